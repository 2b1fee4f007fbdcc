package bind

import (
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/syntax"
)

// This file removes any correlation, as in Neumann and Kemper's "Unnesting Arbitrary Queries" (2015). The subquery is worked out
// for its domain: all the values that it takes from the rows around it. It carries those along, and is joined back on them.

// untie rewrites a relation that reads the columns of another, so that decorrelate can take all of that out.
func (b *binder) untie(r *Relation, around Relation) {
	outer := ColumnsOf(around)
	if b.isPullable(*r, outer, false) {
		return
	}
	d := &domain{binder: b, outer: outer, at: b.correlation(*r, outer)}
	read := readBy(*r, Set{})
	d.columns = slices.DeleteFunc(sortedColumns(read), func(column int) bool { return !outer[column] })
	d.source = supplierOf(around, Set{}.Add(d.refs(d.columns)...))
	rows, carried := d.push(*r)
	for _, c := range d.ties(carried, d.columns) {
		rows = &Filter{From: From{rows}, Condition: c}
	}
	*r = rows
}

// isPullable reports whether decorrelate leaves no outer column in a relation. Below a grouping it can take only keys.
func (b *binder) isPullable(r Relation, outer Set, onlyKeys bool) bool {
	fits := func(c *syntax.Node) bool { return !onlyKeys || !readsAny(outer, c) || isKeyed(c, outer) }
	switch r := r.(type) {
	case *Filter:
		return fits(r.Condition) && b.isPullable(r.Input, outer, onlyKeys)
	case *Join:
		if r.Kind == Inner && !r.AsOf {
			return !slices.ContainsFunc(r.On, func(c *syntax.Node) bool { return !fits(c) }) &&
				b.isPullable(r.Sides[0], outer, onlyKeys) && b.isPullable(r.Sides[1], outer, onlyKeys)
		}
		if r.Kind != Right && r.Kind != Full {
			return !readsAny(outer, r.On...) && b.isPullable(r.Sides[0], outer, onlyKeys) && b.correlation(r.Sides[1], outer) == nil
		}
	default:
		if passes, groups := passesConditions(r); passes {
			return !readsAny(outer, r.Exprs()...) && b.isPullable(r.Inputs()[0], outer, onlyKeys || groups)
		}
	}
	return b.correlation(r, outer) == nil
}

func passesConditions(r Relation) (passes, groups bool) {
	switch r := r.(type) {
	case *Compute, *Unnest:
		return true, false
	case *Windows:
		return !r.Window.Session, false
	case *Aggregate:
		return len(r.Groups) > 0, true
	case *Over:
		return true, true
	}
	return false, false
}

func readBy(r Relation, read Set) Set {
	for _, input := range r.Inputs() {
		readBy(input, read)
	}
	return read.Add(r.Exprs()...)
}

// supplierOf returns as little of a relation as has all its values of some columns. It may have more values.
func supplierOf(r Relation, columns Set) Relation {
	below := r.Inputs()
	switch r := r.(type) {
	case *Filter:
		if input := supplierOf(r.Input, columns); ColumnsOf(input).Covers(r.Condition) {
			return &Filter{From: From{input}, Condition: r.Condition}
		}
	case *Join: // the side that an outer join makes null has too few values
		below = map[JoinKind][]Relation{Inner: below, Right: below[1:], Left: below[:1], Semi: below[:1], Anti: below[:1], Mark: below[:1]}[r.Kind]
	case *Aggregate, *Union, *Values:
		return r
	}
	for _, input := range below {
		has := ColumnsOf(input)
		if !slices.ContainsFunc(sortedColumns(columns), func(column int) bool { return !has[column] }) {
			return supplierOf(input, columns)
		}
	}
	return r
}

type domain struct {
	*binder
	at      *syntax.Node
	outer   Set
	columns []int    // the outer ones that are read
	source  Relation // which has their values
}

func (d *domain) refs(columns []int) (refs []*syntax.Node) {
	for _, column := range columns {
		refs = append(refs, Ref(d.at, column))
	}
	return refs
}

func (d *domain) ties(left, right []int) (conditions []*syntax.Node) {
	for i := range left {
		conditions = append(conditions, d.sameAs(Ref(d.at, left[i]), Ref(d.at, right[i]))...)
	}
	return conditions
}

// reading returns a function that makes an expression read the columns that carry the outer values.
func (d *domain) reading(carried []int) func(*syntax.Node) *syntax.Node {
	renamed := map[int]int{}
	for i, column := range d.columns {
		renamed[column] = carried[i]
	}
	return func(e *syntax.Node) *syntax.Node { return renumber(e, renamed) }
}

// push returns a relation's rows for each row of the domain, and the columns that carry that row.
func (d *domain) push(r Relation) (_ Relation, carried []int) {
	if d.isPullable(r, d.outer, false) {
		return d.joinWith(r)
	}
	switch r := r.(type) {
	case *Values:
		return d.push(r.Input)
	case *Union:
		return d.pushIntoUnion(r)
	case *Join:
		return d.pushIntoSides(r)
	}
	from := r.(unary).from()
	from.Input, carried = d.push(from.Input)
	mapExprs(r, d.reading(carried))
	switch r := r.(type) {
	case *Filter:
		return d.filter(r.Input, r.Condition), carried
	case *Windows:
		if r.Window.Session {
			r.Keys = append(r.Keys, d.refs(carried)...)
		}
	case *Over:
		r.Partition = append(r.Partition, d.refs(carried)...)
	case *Aggregate:
		r.Groups, r.unseeded = slices.DeleteFunc(r.Groups, func(group Definition) bool { return d.outer[group.Column] }), nil
		for _, ref := range d.refs(carried) {
			r.Groups = append(r.Groups, Definition{ref.Column, ref})
		}
	}
	return r, carried
}

func (d *domain) joinWith(r Relation) (_ Relation, carried []int) {
	renamed := map[int]int{}
	source := d.clone(d.source, d.at.Start, renamed)
	for _, column := range d.columns {
		carried = append(carried, renamed[column])
	}
	j := &Join{At: d.at.Start, What: "this subquery", Kind: Inner}
	j.On = mapped(d.decorrelate(&r, d.outer), d.reading(carried))
	j.Sides = [2]Relation{d.distinct(source, j.At, j.What, d.refs(carried)), r}
	return d.join(j), carried
}

func (d *domain) pushIntoUnion(u *Union) (_ Relation, carried []int) {
	for i := range u.Branches {
		u.Branches[i], carried = d.push(u.Branches[i])
		u.Sources[i] = slices.Concat(u.Sources[i], carried)
	}
	carried = nil
	for _, column := range d.columns {
		carried = append(carried, d.newColumn(d.at.Start, d.Columns[column].Name, d.Columns[column].Type))
	}
	u.Columns = slices.Concat(u.Columns, carried)
	return u, carried
}

func (d *domain) pushIntoSides(j *Join) (r Relation, _ []int) {
	// Every row of the result needs a row of the domain, and so does each side that reads it.
	needs := [2]bool{d.correlation(j.Sides[0], d.outer) != nil, d.correlation(j.Sides[1], d.outer) != nil}
	needs[1] = needs[1] || j.Kind == Right || j.Kind == Full
	needs[0] = needs[0] || j.Kind != Right && (j.Kind != Inner || j.AsOf || !needs[1])
	var carried [2][]int
	for side := range j.Sides {
		if needs[side] {
			j.Sides[side], carried[side] = d.push(j.Sides[side])
		}
	}
	kept := carried[0]
	if j.Kind == Right || kept == nil {
		kept = carried[1]
	}
	on := mapped(j.On, d.reading(kept))
	if j.On = nil; needs[0] && needs[1] {
		on = append(on, d.ties(carried[0], carried[1])...)
	}
	for _, c := range on {
		d.addCondition(j, c)
	}
	r = j
	for i := 0; j.Kind == Full && i < len(kept); i++ {
		kept[i] = d.compute(&r, d.Columns[kept[i]].Name, syntax.Template(d.at, "coalesce(_0, _1)", Ref(d.at, kept[i]), Ref(d.at, carried[1][i])))
	}
	return r, kept
}

// sameAs returns `a is not distinct from b` as equalities, which a join can use as its key.
func (b *binder) sameAs(left, right *syntax.Node) []*syntax.Node {
	t := b.CommonType(left, right)
	standIn, known := map[vec.Type]string{vec.String: "''", vec.JSON: "'0'", vec.Time: "'1970-01-01'", vec.Date: "'1970-01-01'", vec.Interval: "interval '0 days'"}[t]
	switch {
	case t.IsList() || t == vec.Null:
		return []*syntax.Node{syntax.Template(left, "_0 is not distinct from _1", left, right)}
	case !known:
		standIn = "0"
	}
	standIn = "cast(" + standIn + " as " + t.String() + ")"
	return []*syntax.Node{
		syntax.Template(left, "coalesce(_0, "+standIn+") = coalesce(_1, "+standIn+")", left, right),
		syntax.Template(left, "(_0 is null) = (_1 is null)", left, right),
	}
}
