package bind

import (
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/syntax"
)

// A windowFunction is one that is no aggregate.
type windowFunction struct {
	parameters  string
	least, most int
	result      vec.Type // Null for that of its first argument
}

var windowFunctions = map[string]windowFunction{
	"row_number":   {result: vec.Int},
	"rank":         {result: vec.Int},
	"dense_rank":   {result: vec.Int},
	"percent_rank": {result: vec.Float},
	"cume_dist":    {result: vec.Float},
	"ntile":        {"buckets", 1, 1, vec.Int},
	"lag":          {"x[, offset[, default]]", 1, 3, vec.Null},
	"lead":         {"x[, offset[, default]]", 1, 3, vec.Null},
	"first_value":  {"x", 1, 1, vec.Null},
	"last_value":   {"x", 1, 1, vec.Null},
	"nth_value":    {"x, n", 2, 2, vec.Null},
}

// IsWindowFunction reports whether a name is that of a function that is used with over, and is no aggregate.
func IsWindowFunction(name string) bool {
	_, is := windowFunctions[name]
	return is
}

// windowFunctions adds an Over for each partition and order that the select uses.
func (s *selection) windowFunctions() {
	var overs []*Over
	var calls []Definition // as they were written
	s.replace(func(n *syntax.Node) *syntax.Node {
		if n.Kind == syntax.Call && n.Over == nil && IsWindowFunction(n.Value) {
			Fail(n.Start, "%s needs over, as in %s over (partition by card order by ts)", n.Value, s.TextOf(n))
		}
		if n.Over == nil {
			return nil
		}
		if i := indexOf(calls, n); i >= 0 {
			return Ref(n, calls[i].Column)
		}
		call := n.Map(func(arg *syntax.Node) *syntax.Node {
			return s.plain(s.joinSubqueries(&s.rows, arg, s.scope), "a window function")
		})
		w := call.Over
		i := slices.IndexFunc(overs, func(o *Over) bool {
			return syntax.Equal(&syntax.Node{Args: o.Partition, Order: o.Order}, &syntax.Node{Args: w.Partition, Order: w.Order})
		})
		if i < 0 {
			i, overs = len(overs), append(overs, &Over{At: n.Start, What: n.Value, Partition: w.Partition, Order: w.Order})
		}
		column := s.newColumn(n.Start, s.nameOf(n), s.windowType(call))
		overs[i].Calls, calls = append(overs[i].Calls, Definition{column, call}), append(calls, Definition{column, n})
		return Ref(n, column)
	})
	for _, o := range overs {
		o.Input, s.rows = s.rows, o
	}
}

func (b *binder) windowType(call *syntax.Node) vec.Type {
	for _, e := range (&Over{Partition: call.Over.Partition, Order: call.Over.Order}).Exprs() {
		b.Check(e)
	}
	f, isOwn := windowFunctions[call.Value]
	switch {
	case !isOwn && !b.scope.IsAggregate(call.Value):
		Fail(call.Start, "%s is neither an aggregate nor a window function%s", call.Value, Advice(call.Value, "window functions", sortedNames(windowFunctions)))
	case !isOwn:
		alone := *call
		alone.Over = nil
		return b.Check(&alone).Type()
	case len(call.Args) < f.least || len(call.Args) > f.most:
		Fail(call.Start, "wrong number of arguments: write %s(%s)", call.Value, f.parameters)
	case call.Distinct || call.Filter != nil || call.Order != nil:
		Fail(call.Start, "%s takes no distinct, filter or order of its own; the order goes in over", call.Value)
	case f.result == vec.Null:
		return b.Check(call.Args[0]).Type()
	}
	return f.result
}
