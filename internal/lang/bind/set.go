package bind

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/lang/syntax"
)

func (b *binder) setOperation(set *syntax.Set, outer *scope) result {
	at := &syntax.Node{Start: set.Start, End: set.Start + len(set.Operator)}
	sides := [2]result{b.query(set.Left, outer, false), b.query(set.Right, outer, false)}
	names, rows := alignColumns(at, sides, set.ByName)
	relations := []Relation{sides[0].Relation, sides[1].Relation}
	if set.Operator == "union" {
		r := b.union(at, relations, names, rows)
		if !set.All {
			r.Relation = b.distinct(r.Relation, at.Start, "union without all", r.refs(at))
		}
		return r
	}

	// Counting each side's copies of a row treats nulls as equal, as these operations do.
	rows[0], rows[1] = append(rows[0], syntax.Template(at, "true")), append(rows[1], syntax.Template(at, "false"))
	r := b.union(at, relations, append(names, "is_left"), rows)
	isLeft := r.refs(at)[len(names)]
	r.columns = r.columns[:len(names)]
	counts := b.distinct(r.Relation, at.Start, set.Operator, r.refs(at))
	counts.Calls = []Definition{
		b.define("left", syntax.Template(at, "count(*) filter (where _0)", isLeft)),
		b.define("right", syntax.Template(at, "count(*) filter (where not _0)", isLeft)),
	}
	left, right := Ref(at, counts.Calls[0].Column), Ref(at, counts.Calls[1].Column)
	r.Relation = counts
	switch {
	case set.All && set.Operator == "intersect":
		b.unnest(&r.Relation, "copy", syntax.Template(at, "range(least(_0, _1))", left, right))
	case set.All:
		b.unnest(&r.Relation, "copy", syntax.Template(at, "range(_0 - _1)", left, right))
	case set.Operator == "intersect":
		r.Relation = b.filter(counts, syntax.Template(at, "_0 > 0 and _1 > 0", left, right))
	default:
		r.Relation = b.filter(counts, syntax.Template(at, "_0 = 0", right))
	}
	return r
}

// alignColumns returns the names of a set operation's columns, and each side's values for them.
func alignColumns(at *syntax.Node, sides [2]result, byName bool) (names []string, rows [][]*syntax.Node) {
	for _, c := range sides[0].columns {
		names = append(names, c.Name)
	}
	if !byName {
		if len(sides[1].columns) != len(names) {
			Fail(at.Start, "the query before this has %d columns, and the one after it %d; to match them by their names, add \"by name\"", len(names), len(sides[1].columns))
		}
		return names, [][]*syntax.Node{sides[0].refs(at), sides[1].refs(at)}
	}
	for _, c := range sides[1].columns {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, c.Name) }) {
			names = append(names, c.Name)
		}
	}
	for _, side := range sides {
		var row []*syntax.Node
		for _, name := range names {
			value := syntax.Template(at, "null")
			if found := withName(side.columns, name, func(c Output) string { return c.Name }); len(found) > 0 {
				value = Ref(at, found[0].Column)
			}
			row = append(row, value)
		}
		rows = append(rows, row)
	}
	return names, rows
}

// union unites two relations, of which rows has the values for each name.
func (b *binder) union(at *syntax.Node, sides []Relation, names []string, rows [][]*syntax.Node) result {
	u := &Union{Branches: sides, Sources: make([][]int, 2)}
	r, own := result{Relation: u}, []Set{ColumnsOf(sides[0]), ColumnsOf(sides[1])}
	for i, name := range names {
		t := b.unionType(at, name, rows[0][i], rows[1][i])
		for side := range sides {
			value := b.Convert(rows[side][i], t)
			if !own[side].Covers(value) { // an outer column is found only in an expression
				value = syntax.Template(value, "coalesce(_0, _0)", value)
			}
			u.Sources[side] = append(u.Sources[side], b.compute(&u.Branches[side], name, value))
		}
		u.Columns = append(u.Columns, b.newColumn(at.Start, name, t))
		r.columns = append(r.columns, Output{name, u.Columns[i]})
	}
	if first, ok := u.Branches[0].(*Union); ok && slices.Equal(first.Columns, u.Sources[0]) {
		u.Branches, u.Sources = append(first.Branches, u.Branches[1]), append(first.Sources, u.Sources[1])
	}
	return r
}

// distinct keeps one row for each value of some columns.
func (b *binder) distinct(r Relation, at int, what string, columns []*syntax.Node) *Aggregate {
	a := &Aggregate{From: From{r}, At: at, What: what}
	for _, n := range columns {
		if indexOf(a.Groups, n) < 0 {
			a.Groups = append(a.Groups, Definition{n.Column, n})
		}
	}
	return a
}
