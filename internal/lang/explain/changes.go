package explain

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/display"
)

// Changes says what becomes of each node in an edit, and names those that would be refused.
func Changes(changes []plan.Change) (text string, refused []string) {
	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for _, change := range changes {
		_, _ = fmt.Fprintf(w, "%s\t%s\t%s\n", change.Node, change.Verdict, display.Escape(cmp.Or(change.Detail, "as it is")))
		if change.Verdict == plan.Refused {
			refused = append(refused, change.Node)
		}
	}
	_ = w.Flush() // a strings.Builder takes everything
	return table.String(), refused
}
