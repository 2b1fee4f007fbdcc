package bind

import (
	"slices"

	"github.com/weir/weir/internal/lang/syntax"
)

// clone copies a relation. The copy's columns have numbers of their own, which it adds to renamed.
func (b *binder) clone(r Relation, at int, renamed map[int]int) Relation {
	input := func(r Relation) Relation { return b.clone(r, at, renamed) }
	fresh := func(column int) int {
		if _, known := renamed[column]; !known {
			renamed[column] = b.newColumn(at, b.Columns[column].Name, b.Columns[column].Type)
		}
		return renamed[column]
	}
	define := func(d Definition) Definition { return Definition{fresh(d.Column), d.Expr} }
	read := func(e *syntax.Node) *syntax.Node { return renumber(e, renamed) }
	var out Relation
	switch r := r.(type) {
	case *Scan:
		b.countTable(at)
		out = &Scan{At: r.At, Name: r.Name, Columns: mapped(r.Columns, fresh), Key: mapped(r.Key, fresh)}
	case *Once:
		out = new(Once)
	case *Values:
		out = &Values{From{input(r.Input)}, mapped(r.Cells, func(row []*syntax.Node) []*syntax.Node { return mapped(row, read) }), mapped(r.Columns, fresh)}
	case *Filter:
		out = &Filter{From: From{input(r.Input)}, Condition: r.Condition}
	case *Compute:
		out = &Compute{From{input(r.Input)}, define(r.Definition)}
	case *Unnest:
		out = &Unnest{From{input(r.Input)}, define(r.Definition)}
	case *Windows:
		out = &Windows{From{input(r.Input)}, r.Time, r.Window, r.Keys, fresh(r.Start), fresh(r.End)}
	case *Aggregate:
		a := *r
		a.Input, a.Groups, a.Calls, a.unseeded, out = input(r.Input), mapped(r.Groups, define), mapped(r.Calls, define), nil, &a
	case *Over:
		o := *r
		o.Input, o.Calls, out = input(r.Input), mapped(r.Calls, define), &o
	case *Join:
		j := *r
		if j.Sides, out = [2]Relation{input(r.Sides[0]), input(r.Sides[1])}, &j; r.Kind == Mark {
			j.Mark = fresh(r.Mark)
		}
	case *Union:
		out = &Union{mapped(r.Branches, input), mapped(r.Columns, fresh), mapped(r.Sources, func(columns []int) []int { return mapped(columns, fresh) })}
	}
	mapExprs(out, read)
	return out
}

// mapExprs replaces a relation's own expressions. It leaves the slices that held them as they were.
func mapExprs(r Relation, replace func(*syntax.Node) *syntax.Node) {
	define := func(d Definition) Definition { return Definition{d.Column, replace(d.Expr)} }
	switch r := r.(type) {
	case *Filter:
		r.Condition = replace(r.Condition)
	case *Compute:
		r.Expr = replace(r.Expr)
	case *Unnest:
		r.Expr = replace(r.Expr)
	case *Windows:
		r.Time, r.Keys = replace(r.Time), mapped(r.Keys, replace)
	case *Aggregate:
		r.Groups, r.Calls = mapped(r.Groups, define), mapped(r.Calls, define)
	case *Over:
		r.Partition, r.Calls, r.Order = mapped(r.Partition, replace), mapped(r.Calls, define), slices.Clone(r.Order)
		for i := range r.Order {
			r.Order[i].Expr = replace(r.Order[i].Expr)
		}
	case *Join:
		r.On = mapped(r.On, replace)
	}
}

func renumber(e *syntax.Node, renamed map[int]int) *syntax.Node {
	return rewrite(e, func(n *syntax.Node) *syntax.Node {
		if column, found := renamed[n.Column]; found && n.Kind == syntax.Bound {
			return Ref(n, column)
		}
		return nil
	})
}

// mapped keeps nil as nil.
func mapped[T any](all []T, replace func(T) T) []T {
	all = slices.Clone(all)
	for i := range all {
		all[i] = replace(all[i])
	}
	return all
}
