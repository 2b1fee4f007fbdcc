package expr

import (
	"strconv"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/syntax"
)

// An aggregateFunction has its parameters as the manual has them. bind checks the arguments' types,
// may convert them, and sets the result's type.
type aggregateFunction struct {
	parameters string
	bind       func(*call, *Aggregate) bool
}

func aggregateFunctions() map[string]aggregateFunction {
	return map[string]aggregateFunction{
		"count":                 {"x", bindCount},
		"sum":                   {"x", bindSum},
		"avg":                   {"x", bindMoment},
		"stddev":                {"x", bindMoment},
		"min":                   {"x", bindPick},
		"max":                   {"x", bindPick},
		"arg_min":               {"x, by", bindPick},
		"arg_max":               {"x, by", bindPick},
		"approx_count_distinct": {"x", bindCount},
		"approx_quantile":       {"x, fraction", bindQuantile},
	}
}

// Text writes the call as a job would.
func (a Aggregate) Text() string {
	args := "*"
	if a.Arg != nil {
		args = a.Arg.Text()
	}
	switch {
	case a.Distinct:
		args = "distinct " + args
	case a.By != nil:
		args += ", " + a.By.Text()
	case a.Func == "approx_quantile":
		args += ", " + strconv.FormatFloat(a.Quantile, 'f', -1, 64)
	}
	text := a.Func + "(" + args + ")"
	if a.Filter != nil {
		text += " filter (where " + a.Filter.Text() + ")"
	}
	return text
}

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
	agg = Aggregate{Func: name, Distinct: n.Distinct, Type: vec.Int}
	switch {
	case n.Order != nil || n.IgnoreNulls:
		c.fail(n.Start, "%s takes no order by, and no ignore nulls", name)
	case n.Distinct && name != "count":
		c.fail(n.Start, "%s cannot take distinct; only count can", name)
	case name == "count" && !n.Distinct && (len(n.Args) == 0 || n.Args[0].Kind == syntax.Star):
		agg.Canonical = canonicalCall(name, "*")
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

func (c *checker) aggregateArguments(n *syntax.Node, fn aggregateFunction, agg *Aggregate) {
	call := &call{checker: c, node: n, name: agg.Func}
	forms, ok := call.checkArguments(c.check)
	if !ok {
		return
	}
	written := call.args[0].typ
	if !fn.bind(call, agg) {
		return
	}
	arg := *call.args[0]
	if arg.typ != written {
		// Steps share values by their normal forms, and this one is no longer the one written.
		arg.canonical = canonicalCall("cast as "+arg.typ.String(), arg.canonical)
	}
	agg.Arg = &Expr{text: arg.text, root: &arg}
	if agg.Distinct {
		call.name += " distinct"
	}
	agg.Canonical = canonicalCall(call.name, append(forms, call.exactForms...)...)
}

func (c *checker) aggregateFilter(n *syntax.Node) *Expr {
	filter := c.check(n.Filter)
	call := call{checker: c, node: n, name: "filter", args: []*term{filter}}
	if filter == nil || !call.want(vec.Bool) {
		return nil
	}
	return &Expr{text: filter.text, root: call.args[0]}
}

func bindCount(c *call, agg *Aggregate) bool {
	return agg.Func == "count" && !agg.Distinct || c.wantScalars(c.args...)
}

func bindSum(c *call, agg *Aggregate) bool {
	switch arg := c.args[0]; {
	case arg.typ == vec.Bool:
		c.fail(arg.offset, "%s needs a number, but %s is a bool; write %[1]s(cast(%[2]s as int))", c.name, shorten(arg.text))
		return false
	case arg.typ == vec.Null:
		c.args[0] = c.convert(arg, vec.Int)
	case !isNumber(arg.typ):
		c.need(arg, vec.Float)
		return false
	}
	agg.Type = c.args[0].typ
	return true
}

func bindMoment(c *call, agg *Aggregate) bool {
	ok := bindSum(c, agg)
	agg.Type = vec.Float
	return ok
}

// bindPick binds the aggregates that give one of the values that they were given.
func bindPick(c *call, agg *Aggregate) bool {
	agg.Type = c.args[0].typ
	if len(c.args) == 2 {
		agg.By = &Expr{text: c.args[1].text, root: c.args[1]}
	}
	return c.wantScalars(c.args...)
}

func bindQuantile(c *call, agg *Aggregate) bool {
	if c.args[0].typ == vec.Bool {
		c.need(c.args[0], vec.Float)
		return false
	}
	if c.args[1] = c.need(c.args[1], vec.Float); c.args[1] == nil || !bindSum(c, agg) {
		return false
	}
	fraction, ok := setting(c, 1, "fraction", 0.0)
	if ok && (fraction < 0 || fraction > 1) {
		c.fail(c.args[1].offset, "the fraction of %s must be from 0 to 1, such as 0.99 for the 99th percentile", c.name)
		return false
	}
	agg.Quantile = fraction
	return ok
}
