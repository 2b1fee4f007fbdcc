package expr

import "github.com/weir/weir/internal/vec"

func aggregateNames() []string { return []string{"count", "sum", "avg", "min", "max"} }

// aggregate hands a call over to the scope, and returns a reference to its result.
func (c *checker) aggregate(n *node) *term {
	countsRows := n.value == "count" && (len(n.args) == 0 || n.args[0].kind == starNode)
	switch {
	case c.inAggregate:
		return c.fail(n.start, "%s cannot be used inside another aggregate", n.value)
	case c.scope.Aggregate == nil:
		return c.fail(n.start, "%s is an aggregate, which only a report's columns and having can use", n.value)
	case len(n.args) != 1 && !countsRows:
		return c.fail(n.start, "wrong number of arguments: write %s(x)", n.value)
	}
	c.inAggregate = true
	defer func() { c.inAggregate = false }()

	errorsBefore := len(c.errors)
	agg, form := Aggregate{Func: n.value, Type: vec.Int}, "*"
	if !countsRows {
		if agg.Arg = c.aggregateArgument(n); agg.Arg != nil {
			agg.Type, form = aggregateType(n.value, agg.Arg.Type()), agg.Arg.Canonical()
		}
	}
	agg.Canonical = canonicalCall(n.value, form)
	if n.filter != nil {
		if agg.Filter = c.aggregateFilter(n); agg.Filter != nil {
			agg.Canonical = canonicalCall("filter", agg.Canonical, agg.Filter.Canonical())
		}
	}
	if len(c.errors) > errorsBefore {
		return nil
	}
	return fieldTerm(Field{Type: agg.Type, Slot: c.scope.Aggregate(agg), Canonical: agg.Canonical})
}

func aggregateType(name string, arg vec.Type) vec.Type {
	switch name {
	case "count":
		return vec.Int
	case "avg":
		return vec.Float
	}
	return arg
}

func (c *checker) aggregateArgument(n *node) *Expr {
	arg := c.check(n.args[0])
	if arg == nil {
		return nil
	}
	call := call{checker: c, node: n, name: n.value, args: []*term{arg}}
	if n.value == "sum" || n.value == "avg" {
		if arg.typ == vec.Bool {
			c.fail(arg.offset, "%s needs a number, but %s is a bool; write %[1]s(cast(%[2]s as int))", n.value, shorten(arg.text))
			return nil
		}
		if _, ok := call.wantNumbers(); !ok {
			return nil
		}
	}
	return &Expr{text: arg.text, root: call.args[0]}
}

func (c *checker) aggregateFilter(n *node) *Expr {
	filter := c.check(n.filter)
	call := call{checker: c, node: n, name: "filter", args: []*term{filter}}
	if filter == nil || !call.want(vec.Bool) {
		return nil
	}
	return &Expr{text: filter.text, root: call.args[0]}
}
