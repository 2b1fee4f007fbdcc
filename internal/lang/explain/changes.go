package explain

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/display"
)

// Changes says what becomes of each report's state when job takes over from old, and names those that would be refused.
func Changes(old, job *plan.Job) (text string, refused []string) {
	if old.Name != job.Name {
		return fmt.Sprintf("%s is another job than %s: it starts afresh, with a group and state of its own.\n", job.Name, old.Name), nil
	}
	changes := plan.Compare(old.Manifest(), job.Manifest())
	if len(changes) == 0 {
		return "Neither job has a report, so there is no state to lose.\n", nil
	}
	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for _, change := range changes {
		detail := change.Detail
		if detail == "" {
			detail = "all of its state"
		}
		_, _ = fmt.Fprintf(w, "%s\t%s\t%s\n", change.Node, change.Verdict, display.Escape(detail))
		if change.Verdict == plan.Refused {
			refused = append(refused, change.Node)
		}
	}
	_ = w.Flush() // a strings.Builder takes everything
	return table.String(), refused
}
