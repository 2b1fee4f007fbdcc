package bind

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/lang/syntax"
)

// Now is the column that now() reads. No relation has it, so what reads nothing else counts as constant.
// A planner has to take it out of the conditions.
const Now = -1

// ReadsNow reports whether an expression depends on the time.
func ReadsNow(e *syntax.Node) bool {
	return e.Find(func(n *syntax.Node) bool { return n.Kind == syntax.Bound && n.Column == Now }) != nil
}

// clock returns what a call or a name stands for, if that is the time or the date.
func (b *binder) clock(n *syntax.Node) *syntax.Node {
	switch name := strings.ToLower(n.Value); {
	case len(n.Args) > 0 || n.Table != "":
	case slices.Contains([]string{"now", "current_timestamp", "get_current_timestamp"}, name) && (n.Kind == syntax.Call || name == "current_timestamp"):
		b.ReadsNow = true
		return Ref(n, Now)
	case name == "today" && n.Kind == syntax.Call || name == "current_date":
		b.ReadsNow = true
		return syntax.Template(n, "cast(_0 as date)", Ref(n, Now))
	}
	return nil
}

func refuseNow(n *syntax.Node) {
	Fail(n.Start, "now() can only be compared with a time in where, as in: where ts > now() - interval '1 hour'; anywhere else it would change every row all the time")
}
