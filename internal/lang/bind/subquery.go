package bind

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/syntax"
)

// Every subquery in an expression becomes a join. What it takes from the row around it becomes that join's condition.

func (b *binder) joinSubqueries(r *Relation, e *syntax.Node, s *scope) *syntax.Node {
	return rewrite(e, func(n *syntax.Node) *syntax.Node { return b.joinSubquery(r, n, s) })
}

// joinSubquery returns a subquery's value, or nil if n is none.
func (b *binder) joinSubquery(r *Relation, n *syntax.Node, s *scope) *syntax.Node {
	if !isSubquery(n) {
		return nil
	}
	n = n.Map(func(arg *syntax.Node) *syntax.Node { return b.joinSubqueries(r, arg, s) })
	exists := func(condition string) *syntax.Node {
		j := b.testingJoin(*r, n, s, Mark, condition)
		j.Mark = b.newColumn(n.Start, "exists", vec.Bool)
		*r = b.join(j)
		return Ref(n, j.Mark)
	}
	comparison, quantifier, _ := strings.Cut(n.Value, " ")
	switch {
	case n.Value == "scalar":
		return b.scalar(r, n, s)
	case n.Value == "exists":
		return exists("")
	case n.Args[0].Is("row"):
		Fail(n.Start, "several values can be compared with a subquery's only by a plain in at the top of where; use exists")
	}
	// Without a row that decides it, the answer is null if any comparison is.
	decides, then, otherwise := "_0 "+comparison+" _1", "true", "false"
	if quantifier == "all" {
		decides, then, otherwise = "_0 "+negated[comparison]+" _1", "false", "true"
	}
	return syntax.Template(n, "case when _0 then "+then+" when _1 or _2 is null and _3 then null else "+otherwise+" end",
		exists(decides), exists("_1 is null"), n.Args[0], exists("true"))
}

var negated = map[string]string{"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}

func (b *binder) filterBySubqueries(r *Relation, conditions []*syntax.Node, s *scope, clause string) {
	for _, c := range conditions {
		if !b.semiJoin(r, c, s) {
			c = b.condition(b.joinSubqueries(r, c, s), clause)
			*r = b.filter(*r, c)
		}
	}
}

// semiJoin applies a condition that is nothing but exists, not exists or in.
func (b *binder) semiJoin(r *Relation, c *syntax.Node, s *scope) bool {
	comparison, isAny := strings.CutSuffix(c.Value, " any")
	switch {
	case c.Is("not") && isSubquery(c.Args[0]) && c.Args[0].Value == "exists":
		*r = b.join(b.testingJoin(*r, c.Args[0], s, Anti, ""))
	case isSubquery(c) && c.Value == "exists":
		*r = b.join(b.testingJoin(*r, c, s, Semi, ""))
	case isSubquery(c) && isAny && (comparison == "=" || !c.Args[0].Is("row")):
		c = c.Map(func(arg *syntax.Node) *syntax.Node { return b.joinSubqueries(r, arg, s) })
		*r = b.join(b.testingJoin(*r, c, s, Semi, "_0 "+comparison+" _1"))
	default:
		return false
	}
	return true
}

// testingJoin joins a subquery on a condition, in which _0 is the subquery's operand and _1 its column.
func (b *binder) testingJoin(r Relation, n *syntax.Node, s *scope, kind JoinKind, condition string) *Join {
	if q := n.Query; n.Value == "exists" && q.Offset == nil && q.Limit != nil && q.Limit.Kind == syntax.Number && b.Count(q.Limit, "limit") > 0 {
		q.Limit = nil // which changes nothing
	}
	inner := b.subquery(r, n, s)
	j := &Join{At: n.Start, What: "this subquery", Kind: kind, Sides: [2]Relation{r, inner.Relation}}
	var operands []*syntax.Node
	if operands = n.Args; condition != "" && operands[0].Is("row") {
		operands = operands[0].Args
	}
	if condition != "" && len(operands) != len(inner.columns) {
		Fail(n.Start, "the subquery has %d columns, but is compared with %d", len(inner.columns), len(operands))
	}
	for i, operand := range operands {
		j.On = append(j.On, b.condition(syntax.Template(n, condition, operand, inner.refs(n)[i]), "where"))
	}
	return j
}

func (b *binder) subquery(r Relation, n *syntax.Node, s *scope) result {
	inner, gone := b.query(n.Query, s, false), Set{}
	has := ColumnsOf(r)
	for _, f := range s.fields {
		gone[f.column] = !has[f.column]
	}
	for _, c := range inner.columns {
		if gone[c.Column] {
			Fail(n.Start, "%q is not in group by, so the subquery cannot use it", b.Columns[c.Column].Name)
		}
	}
	if ref := b.correlation(inner.Relation, gone); ref != nil {
		Fail(ref.Start, "%s is not in group by, so the subquery cannot use it", b.TextOf(ref))
	}
	return inner
}

func (b *binder) scalar(r *Relation, n *syntax.Node, s *scope) *syntax.Node {
	inner := b.subquery(*r, n, s)
	if len(inner.columns) != 1 {
		Fail(n.Start, "a subquery that stands for a value has one column, and this one has %d", len(inner.columns))
	}
	value, rows := inner.refs(n)[0], inner.Relation
	for c, ok := rows.(*Compute); ok; c, ok = rows.(*Compute) {
		if value, rows = Substitute(value, c.Definition), c.Input; value.Size(syntax.MaxTerms) > syntax.MaxTerms {
			Fail(n.Start, "%w", syntax.ErrTooManyTerms)
		}
	}
	if isOnce(rows) {
		return value
	}
	total, isTotal := rows.(*Aggregate)
	if isTotal = isTotal && total.unseeded != nil; isTotal {
		total = total.unseeded
	} else {
		total = &Aggregate{From: From{inner.Relation}, At: n.Start, What: "this subquery", Calls: []Definition{
			b.define("value", syntax.Template(n, "any_value(_0)", inner.refs(n)[0])), b.define("rows", syntax.Template(n, "count(*)")),
		}}
		value = syntax.Template(n, "case when _1 > 1 then error('a subquery that stands for a value has more than one row') else _0 end",
			Ref(n, total.Calls[0].Column), Ref(n, total.Calls[1].Column))
	}
	b.untie(&total.Input, *r)
	outer := ColumnsOf(*r)
	ties := b.decorrelate(&total.Input, outer)
	if slices.ContainsFunc(ties, func(c *syntax.Node) bool { return !isKeyed(c, outer) }) || readsAny(outer, total.Exprs()...) {
		*r = b.totalPerRow(*r, total, ties)
		return value
	}
	for _, call := range total.Calls { // a row without a partner gets the total of no rows
		if slices.Contains([]string{"count", "approx_count_distinct", "regr_count"}, call.Expr.Value) {
			value = Substitute(value, Definition{call.Column, syntax.Template(n, "coalesce(_0, 0)", Ref(n, call.Column))})
		}
	}
	on := b.regroup(total, ties, outer)
	*r = b.join(&Join{At: n.Start, What: "this subquery", Kind: Left, Sides: [2]Relation{*r, total}, On: on})
	return value
}
