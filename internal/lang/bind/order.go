package bind

import (
	"slices"

	"github.com/weir/weir/internal/lang/syntax"
)

// innerJoins are inner joins taken apart. Their tables can be joined in any order.
type innerJoins struct {
	tables     []Relation
	joins      []*Join
	conditions []*syntax.Node
}

func (all *innerJoins) add(r Relation) {
	j, ok := r.(*Join)
	if !ok || j.Kind != Inner || j.AsOf {
		all.tables = append(all.tables, r)
		return
	}
	all.add(j.Sides[0])
	all.tables = append(all.tables, j.Sides[1]) // whole, or its tables would lose the bounds in time between them
	all.joins, all.conditions = append(all.joins, j), append(all.conditions, j.On...)
}

// orderJoins avoids cross joins between tables that keys connect through others. With byKeys it also puts off the joins
// that may pair many rows with many. Otherwise it keeps the order that was written, since nothing is known of the tables' sizes.
func orderJoins(r Relation, byKeys bool) Relation {
	var all innerJoins
	all.add(r)
	if len(all.joins) < 2 || !byKeys && !slices.ContainsFunc(all.joins, func(j *Join) bool { return len(equated(j.On, ColumnsOf(j.Sides[0]), ColumnsOf(j.Sides[1]))) == 0 }) {
		return r
	}
	done := []Relation{all.tables[0]}
	r, all.tables = all.tables[0], all.tables[1:]
	for _, j := range all.joins {
		joined := ColumnsOf(r)
		next, best := 0, crossJoin
		for i, table := range all.tables {
			if kind := all.pairing(done, joined, table); kind < best && (byKeys || best == crossJoin) {
				next, best = i, kind
			}
		}
		done = append(done, all.tables[next])
		j.Sides, j.On = [2]Relation{r, all.tables[next]}, nil
		r, all.tables = j, slices.Delete(all.tables, next, next+1)
		joined.addColumnsOf(j.Sides[1])
		all.conditions = slices.DeleteFunc(all.conditions, func(c *syntax.Node) bool {
			fits := len(all.tables) == 0 || joined.Covers(c)
			if fits {
				j.On = append(j.On, c)
			}
			return fits
		})
	}
	return r
}

// A pairing says how many rows a join can make of one. The less the better.
type pairing int

const (
	toOne pairing = iota
	fromOne
	manyToMany
	crossJoin
)

func (all *innerJoins) pairing(done []Relation, joined Set, table Relation) pairing {
	columns := equated(all.conditions, joined, ColumnsOf(table))
	hasKey := func(r Relation) bool {
		key, known := keyOf(r)
		return known && !slices.ContainsFunc(key, func(column int) bool { return !columns[column] })
	}
	switch {
	case len(columns) == 0:
		return crossJoin
	case hasKey(table):
		return toOne
	case slices.ContainsFunc(done, hasKey):
		return fromOne
	}
	return manyToMany
}

// equated returns the columns that the conditions use as the key between two sides.
func equated(conditions []*syntax.Node, left, right Set) Set {
	columns := Set{}
	for _, c := range conditions {
		if c.Is("=") && (left.Gives(c.Args[0]) && right.Gives(c.Args[1]) || left.Gives(c.Args[1]) && right.Gives(c.Args[0])) {
			columns.Add(c)
		}
	}
	return columns
}

func keyOf(r Relation) (key []int, known bool) {
	switch r := r.(type) {
	case *Scan:
		return r.Key, r.Key != nil
	case *Filter, *Compute:
		return keyOf(r.Inputs()[0])
	case *Aggregate:
		for _, group := range r.Groups {
			key = append(key, group.Column)
		}
		return key, true
	}
	return nil, false
}
