package bind

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/syntax"
)

func (b *binder) isAggregate(n *syntax.Node) bool {
	return n.Kind == syntax.Call && n.Over == nil && (b.scope.IsAggregate(n.Value) || isGroupingCall(n))
}

func isGroupingCall(n *syntax.Node) bool {
	return n.Kind == syntax.Call && (n.Value == "grouping" || n.Value == "grouping_id")
}

func isSubquery(n *syntax.Node) bool { return n.Kind == syntax.Subquery }

// plain refuses an expression that needs more than one row.
func (b *binder) plain(e *syntax.Node, clause string) *syntax.Node {
	e.Find(func(n *syntax.Node) bool {
		switch {
		case n.Over != nil && (clause == "where" || clause == "having"):
			Fail(n.Start, "%s cannot test a window function; use qualify", clause)
		case n.Over != nil:
			Fail(n.Start, "a window function cannot be used in %s", clause)
		case b.isAggregate(n) && clause == "where":
			Fail(n.Start, "where tests rows before they are grouped, so it cannot use %s; use having", b.TextOf(n))
		case b.isAggregate(n):
			Fail(n.Start, "the aggregate %s cannot be used in %s", n.Value, clause)
		case isUnnest(n):
			Fail(n.Start, "unnest cannot be used in %s; put it in from, as in from orders, unnest(tags) as t(tag)", clause)
		case isSubquery(n):
			Fail(n.Start, "a subquery cannot be used in %s; put it in where", clause)
		}
		return false
	})
	return e
}

func (b *binder) condition(e *syntax.Node, clause string) *syntax.Node {
	if t := b.Check(b.plain(e, clause)).Type(); t != vec.Bool && t != vec.Null {
		Fail(e.Start, "%s needs a condition, but %s is of type %s", clause, b.TextOf(e), t)
	}
	return b.Convert(e, vec.Bool)
}

func (b *binder) unionType(at *syntax.Node, name string, left, right *syntax.Node) (t vec.Type) {
	types := []vec.Type{b.Check(left).Type(), b.Check(right).Type()}
	var fault *Fault
	func() {
		defer Catch(&fault)
		t = b.CommonType(left, right)
	}()
	switch {
	case fault == nil:
		return t
	case !slices.Contains(types, vec.String):
		Fail(at.Start, "the column %q is of type %s before this and %s after it; cast one of them", name, types[0], types[1])
	}
	return vec.String
}

// refuseForeignCall explains the functions of Flink and ksqlDB that people bring along.
func refuseForeignCall(n *syntax.Node) {
	switch kind, _, _ := strings.Cut(n.Value, "_"); {
	case windowUsage[kind] != "":
		Fail(n.Start, "that is Flink's spelling; write from %s, and select and group by window_start and window_end", windowUsage[kind])
	case n.Value == "proctime":
		Fail(n.Start, "there is no processing time; event time is the field that the source names in its time key")
	case n.Value == "latest_by_offset" || n.Value == "earliest_by_offset":
		Fail(n.Start, "that is ksqlDB's spelling; write last(x) or first(x), which go by event time")
	}
}
