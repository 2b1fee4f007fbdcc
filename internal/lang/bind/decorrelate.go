package bind

import (
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/syntax"
)

// decorrelate takes the conditions that read outer columns out of a relation. untie prepares one for which that is not enough.
func (b *binder) decorrelate(r *Relation, outer Set) (pulled []*syntax.Node) {
	isOuter := func(c *syntax.Node) bool { return readsAny(outer, c) }
	if passes, _ := passesConditions(*r); passes {
		pulled = b.decorrelate((*r).(interface{ input() *Relation }).input(), outer)
	}
	switch rel := (*r).(type) {
	case *Filter:
		if pulled = b.decorrelate(&rel.Input, outer); isOuter(rel.Condition) {
			*r, pulled = rel.Input, append(pulled, rel.Condition)
		}
	case *Aggregate:
		return b.regroup(rel, pulled, outer)
	case *Over:
		for _, c := range pulled {
			if key, _ := correlatedKey(c, outer); key != nil {
				rel.Partition = append(slices.Clip(rel.Partition), key)
			}
		}
	case *Join:
		if rel.Kind != Right && rel.Kind != Full {
			pulled = b.decorrelate(&rel.Sides[0], outer)
		}
		if rel.Kind == Inner && !rel.AsOf {
			pulled = append(pulled, b.decorrelate(&rel.Sides[1], outer)...)
			pulled = append(pulled, slices.DeleteFunc(slices.Clone(rel.On), func(c *syntax.Node) bool { return !isOuter(c) })...)
			rel.On = slices.DeleteFunc(rel.On, isOuter)
		}
	}
	return pulled
}

// regroup gives an aggregate a group for each value that an outer row may ask for by the ties taken out of its input.
func (b *binder) regroup(a *Aggregate, ties []*syntax.Node, outer Set) (pulled []*syntax.Node) {
	for _, c := range ties {
		if key, wanted := correlatedKey(c, outer); key != nil {
			group := b.define(b.TextOf(key), b.Convert(key, b.CommonType(key, wanted)))
			a.Groups, c = append(a.Groups, group), syntax.Template(c, "_0 = _1", Ref(key, group.Column), wanted)
		}
		pulled = append(pulled, c)
	}
	return pulled
}

// correlatedKey returns the inner and the outer side of an equality. They are nil if c reads only outer columns.
func correlatedKey(c *syntax.Node, outer Set) (key, wanted *syntax.Node) {
	switch {
	case outer.Covers(c):
		return nil, nil
	case outer.Covers(c.Args[0]):
		return c.Args[1], c.Args[0]
	}
	return c.Args[0], c.Args[1]
}

// isKeyed reports whether a condition reads only outer columns, or equates some with inner ones.
func isKeyed(c *syntax.Node, outer Set) bool {
	equates := func(key, wanted *syntax.Node) bool { return outer.Covers(wanted) && !readsAny(outer, key) }
	return outer.Covers(c) || c.Is("=") && (equates(c.Args[0], c.Args[1]) || equates(c.Args[1], c.Args[0]))
}

// correlation returns a use of an outer column, if a relation has one.
func (b *binder) correlation(r Relation, outer Set) *syntax.Node {
	for _, e := range r.Exprs() {
		if ref := e.Find(func(n *syntax.Node) bool { return n.Kind == syntax.Bound && outer[n.Column] }); ref != nil {
			return ref
		}
	}
	for _, input := range r.Inputs() {
		if ref := b.correlation(input, outer); ref != nil {
			return ref
		}
	}
	return nil
}

func (b *binder) refuseCorrelation(r Relation, outer Set) {
	if ref := b.correlation(r, outer); ref != nil {
		Fail(ref.Start, "%q belongs to the left side of this join, which the right side of a right, full or asof join cannot read", b.Columns[ref.Column].Name)
	}
}

// totalPerRow gives each row of a relation a total of the rows that any conditions tie to it.
// Equal rows are numbered, joined with their partners, and grouped again.
func (b *binder) totalPerRow(r Relation, total *Aggregate, ties []*syntax.Node) Relation {
	at, outer, read := place(total.At), ColumnsOf(r), Set{}.Add(ties...)
	a := &Aggregate{At: total.At, What: "this subquery", PerRow: true}
	result := Relation(a)
	for _, column := range sortedColumns(outer) {
		switch value, t := Ref(at, column), b.Columns[column].Type; {
		case t.IsList(): // which no aggregate takes
			packed := b.define(b.Columns[column].Name, syntax.Template(at, "any_value(to_json(_0))", value))
			a.Calls, result = append(a.Calls, packed), &Compute{From{result}, Definition{column, b.Convert(Ref(at, packed.Column), t)}}
		case read[column]:
			a.Groups = append(a.Groups, Definition{column, value})
		default:
			a.Calls = append(a.Calls, Definition{column, syntax.Template(at, "any_value(_0)", value)})
		}
	}
	number := b.numberRows(&r, at, a.What, exprsOf(a.Groups), nil)
	a.Groups = append(a.Groups, Definition{number.Column, number})
	isPartner := Definition{b.newColumn(at.Start, "is_partner", vec.Bool), syntax.Template(at, "true")}
	for _, call := range total.Calls {
		if outer.Gives(call.Expr) { // which SQL makes an aggregate of the outer query
			Fail(call.Expr.Start, "this reads only columns of the query around the subquery; move it there")
		}
		a.Calls = append(a.Calls, Definition{call.Column, onlyWhere(call.Expr, Ref(at, isPartner.Column))})
	}
	a.Input = b.join(&Join{At: a.At, What: a.What, Kind: Left, Sides: [2]Relation{r, &Compute{total.From, isPartner}}, On: ties})
	return result
}

// joinTotal returns the join with a lateral subquery that is a total, or nil if j is none.
func (b *binder) joinTotal(j *Join) Relation {
	outer, core := ColumnsOf(j.Sides[0]), &j.Sides[1]
	for c, ok := (*core).(*Compute); ok; c, ok = (*core).(*Compute) {
		core = &c.Input
	}
	total, ok := (*core).(*Aggregate)
	if !ok || total.unseeded == nil || j.AsOf || j.Kind != Inner && (j.Kind != Left || !isAlwaysTrue(j.On)) || b.correlation(total, outer) == nil {
		return nil
	}
	b.untie(&total.unseeded.Input, j.Sides[0])
	*core = b.totalPerRow(j.Sides[0], total.unseeded, b.decorrelate(&total.unseeded.Input, outer))
	return b.filter(j.Sides[1], j.On...)
}

func readsAny(columns Set, exprs ...*syntax.Node) bool {
	return slices.ContainsFunc(exprs, func(e *syntax.Node) bool { return reads(e, func(column int) bool { return columns[column] }) })
}
