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

// orderJoins avoids cross joins between tables that keys connect through others. Otherwise it keeps the order
// that was written, which is the only knowledge there is of the tables' sizes.
func orderJoins(r Relation) Relation {
	var all innerJoins
	all.add(r)
	if len(all.joins) < 2 || !slices.ContainsFunc(all.joins, func(j *Join) bool { return !hasKey(j.On, ColumnsOf(j.Sides[0]), ColumnsOf(j.Sides[1])) }) {
		return r
	}
	r, all.tables = all.tables[0], all.tables[1:]
	for _, j := range all.joins {
		joined := ColumnsOf(r)
		next := max(0, slices.IndexFunc(all.tables, func(table Relation) bool { return hasKey(all.conditions, joined, ColumnsOf(table)) }))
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

func hasKey(conditions []*syntax.Node, left, right Set) bool {
	return slices.ContainsFunc(conditions, func(c *syntax.Node) bool {
		return c.Is("=") && (left.Gives(c.Args[0]) && right.Gives(c.Args[1]) || left.Gives(c.Args[1]) && right.Gives(c.Args[0]))
	})
}
