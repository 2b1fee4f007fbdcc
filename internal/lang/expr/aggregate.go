package expr

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/syntax"
)

// Text writes the call as a job would.
func (a Aggregate) Text() string {
	text := a.written
	switch {
	case text != "":
	case a.Arg == nil:
		text = a.Func + "(*)"
	default:
		text = a.Func + "(" + a.Arg.Text() + ")"
	}
	if a.Filter != nil && a.Filter.Text() != "" { // without a text it is the planner's own
		text += " filter (where " + a.Filter.Text() + ")"
	}
	return text
}

func exprOf(t *term) *Expr { return &Expr{text: t.text, root: t} }

// aggregate hands a call over to the scope, and returns a reference to its result.
func (c *checker) aggregate(n *syntax.Node, name string, fn aggregateFunction) *term {
	switch {
	case n.Over != nil:
		return c.over(n, name, fn)
	case c.inAggregate:
		return c.fail(n.Start, "%s cannot be used inside another aggregate", name)
	case c.scope.Aggregate == nil:
		return c.fail(n.Start, "%s is an aggregate, which only a report's columns and having can use", name)
	}
	c.inAggregate = true
	agg, ok := c.aggregateCall(n, name, fn)
	c.inAggregate = false
	if !ok {
		return nil
	}
	return fieldTerm(Field{Type: agg.Type, Slot: c.scope.Aggregate(agg), Canonical: agg.Canonical})
}

func (c *checker) aggregateCall(n *syntax.Node, name string, fn aggregateFunction) (agg Aggregate, ok bool) {
	errorsBefore := len(c.errors)
	n = withinGroup(n)
	agg = Aggregate{Func: name, Distinct: n.Distinct, Type: vec.Int, Order: c.sortKeys(n)}
	switch {
	case name == "count" && !n.Distinct && (len(n.Args) == 0 || n.Args[0].Kind == syntax.Star):
		agg.Canonical, agg.Order = canonicalCall(name, "*"), nil
	case !takes(fn.parameters, len(n.Args)):
		c.fail(n.Start, "wrong number of arguments: write %s(%s)", name, fn.parameters)
	default:
		c.aggregateArguments(n, fn, &agg)
	}
	if n.Filter != nil {
		if agg.Filter = c.aggregateFilter(n); agg.Filter != nil {
			agg.Canonical = canonicalCall("filter", agg.Canonical, agg.Filter.Canonical())
		}
	}
	return agg, len(c.errors) == errorsBefore
}

// withinGroup makes percentile_cont(0.5) within group (order by x) a call whose first argument is x, and likewise for mode().
func withinGroup(n *syntax.Node) *syntax.Node {
	takesOrder := strings.HasPrefix(n.Value, "percentile_") && len(n.Args) == 1 || n.Value == "mode" && len(n.Args) == 0
	if len(n.Order) != 1 || !takesOrder {
		return n
	}
	whole := *n
	whole.Args = append([]*syntax.Node{n.Order[0].Expr}, n.Args...)
	return &whole
}

func (c *checker) sortKeys(n *syntax.Node) (keys []SortKey) {
	call := call{checker: c, node: n, name: "order by"}
	for _, item := range n.Order {
		if t := c.check(item.Expr); t != nil && call.wantScalars(t) {
			keys = append(keys, SortKey{exprOf(t), item.Descending, item.NullsFirst})
		}
	}
	return keys
}

func (k SortKey) direction() (words string) {
	if k.Descending {
		words = " desc"
	}
	if k.NullsFirst {
		words += " nulls first"
	}
	return words
}

func (c *checker) aggregateArguments(n *syntax.Node, fn aggregateFunction, agg *Aggregate) {
	call := &call{checker: c, node: n, name: agg.Func}
	check := c.check
	if n.Args[0].Kind == syntax.Operator && n.Args[0].Value == "row" && (agg.Func == "count" || agg.Func == "approx_count_distinct") {
		check = c.combination
	}
	forms, ok := call.checkArguments(check)
	if !ok {
		return
	}
	written := slices.Clone(call.args)
	if agg.written = writeCall(*agg, written); !fn.bind(call, agg) {
		return
	}
	if agg.Arg = argument(call.args[0], written[0]); len(call.args) > 1 {
		agg.By = argument(call.args[1], written[1])
	}
	if agg.Distinct {
		call.name += " distinct"
	}
	if call.usesZone && agg.User == nil {
		call.name += "@" + c.scope.Zone.String()
	}
	if agg.Ordered && !agg.KeepsNulls {
		call.name += " in order"
	}
	agg.Canonical = canonicalCall(call.name, append(forms, call.exactForms...)...)
	if !agg.Ordered {
		agg.Order = nil
	}
	for _, key := range agg.Order {
		agg.Canonical = canonicalCall("order"+key.direction(), agg.Canonical, key.Expr.Canonical())
	}
}

func argument(bound, written *term) *Expr {
	arg := *bound
	if arg.typ != written.typ {
		// Steps share values by their normal forms, and this one is no longer the one written.
		arg.canonical = canonicalCall("cast as "+arg.typ.String(), arg.canonical)
	}
	return exprOf(&arg)
}

func writeCall(agg Aggregate, args []*term) string {
	var texts, keys []string
	for _, arg := range args {
		texts = append(texts, arg.text)
	}
	for _, key := range agg.Order {
		keys = append(keys, key.Expr.Text()+key.direction())
	}
	text := strings.Join(texts, ", ")
	if agg.Distinct {
		text = "distinct " + text
	}
	if keys != nil {
		text += " order by " + strings.Join(keys, ", ")
	}
	return agg.Func + "(" + text + ")"
}

// combination checks several values in parentheses. It gives bytes that differ as the values do, and are never null.
func (c *checker) combination(n *syntax.Node) *term {
	t := c.bind(n, "row", func(c *call) *term {
		if !c.wantScalars(c.args...) {
			return nil
		}
		return c.apply(operation{result: vec.String, kernel: combine, seesNulls: true, fallible: true}, c.args...)
	})
	if t != nil {
		t.offset, t.text = n.Start, c.textOf(n)
	}
	return t
}

func combine(f *frame, rows vec.Selection) {
	for _, row := range rows {
		result := f.scratch[:0]
		for _, arg := range f.args {
			switch {
			case arg.IsNull(row):
				result = append(result, 0)
			case arg.Type.InStrings():
				result = append(binary.AppendUvarint(result, uint64(1+len(arg.Strings[row]))), arg.Strings[row]...)
			default:
				result = binary.AppendVarint(append(result, 1), vec.WordInt(arg.Word(row)))
			}
		}
		f.setString(row, result)
	}
}

func (c *checker) aggregateFilter(n *syntax.Node) *Expr {
	filter := c.check(n.Filter)
	call := call{checker: c, node: n, name: "filter", args: []*term{filter}}
	if filter == nil || !call.want(vec.Bool) {
		return nil
	}
	return &Expr{text: filter.text, root: call.args[0]}
}
