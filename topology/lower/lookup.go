package lower

import (
	"maps"
	"slices"

	"github.com/weir/weir/internal/lang/bind"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/syntax"
	"github.com/weir/weir/topology/build"
)

func (p *planner) isTable(r bind.Relation) bool {
	core, _ := peel(r)
	scan, ok := core.(*bind.Scan)
	return ok && p.inputs[scan.Name].Table != nil
}

// asLookup returns a join on the whole key of one of the job's tables, with that on the right, and the side
// that the other rows were written on. It returns nil for any other join.
func (p *planner) asLookup(written *bind.Join) (_ *joining, side int) {
	j := *written
	if swapped := map[bind.JoinKind]bind.JoinKind{bind.Inner: bind.Inner, bind.Right: bind.Left}[j.Kind]; swapped != "" && p.isTable(j.Sides[0]) {
		j.Kind, j.Sides, side = swapped, [2]bind.Relation{j.Sides[1], j.Sides[0]}, 1
	}
	if !p.isTable(j.Sides[1]) || j.Kind == bind.Right || j.Kind == bind.Full || j.AsOf {
		return nil, 0
	}
	g := p.newJoining(&j)
	core, steps := peel(j.Sides[1])
	readsNow := func(r bind.Relation) bool { return slices.ContainsFunc(r.Exprs(), bind.ReadsNow) }
	if slices.ContainsFunc(core.(*bind.Scan).Key, func(column int) bool { return g.equating(column) < 0 }) || slices.ContainsFunc(append(steps, &j), readsNow) {
		return nil, 0
	}
	return g, side
}

// equating returns the place of the condition that equates a right column with something of the left, or -1.
func (g *joining) equating(column int) int {
	return slices.IndexFunc(g.On, func(c *syntax.Node) bool {
		found := g.compare(c)
		return c.Is("=") && len(found) == 1 && found[0].operands[1].Kind == syntax.Bound && found[0].operands[1].Column == column
	})
}

// lookUp adds the table's columns to the rows of the left side.
func (g *joining) lookUp(s *stream) *stream {
	j, at := g.Join, &syntax.Node{Start: g.At, End: g.At}
	core, steps := peel(j.Sides[1])
	marker := bind.Ref(at, g.find(s, core.(*bind.Scan)))
	conditions := []*syntax.Node{syntax.Template(j.On[0], "_0 is not null", marker)}
	for _, step := range steps {
		if c, ok := step.(*bind.Compute); ok {
			s.define(c.Definition)
		} else {
			conditions = append(conditions, step.Exprs()...)
		}
	}
	found := syntax.Template(at, "coalesce(_0, false)", syntax.Chain("and", append(conditions, g.others...)))
	switch j.Kind {
	case bind.Anti:
		s.filters = append(s.filters, syntax.Template(at, "not _0", found))
	case bind.Mark:
		s.define(bind.Definition{Column: j.Mark, Expr: found})
	case bind.Left:
		if len(steps) > 0 || len(g.others) > 0 {
			matched := bind.Ref(at, s.column(found))
			for _, column := range slices.Sorted(maps.Keys(g.columns[1])) {
				s.define(bind.Definition{Column: column, Expr: syntax.Template(at, "case when _0 then _1 end", matched, bind.Ref(at, column))})
			}
		}
	default:
		s.filters = append(s.filters, append(conditions, g.others...)...)
	}
	return s
}

// find adds the step that looks a table's row up. It returns a column that is null only if there is none.
func (g *joining) find(s *stream, scan *bind.Scan) (marker int) {
	in := g.inputs[scan.Name]
	lookup, origin, unused := &plan.Lookup{Table: in.Table}, []string{in.Name}, slices.Clone(g.On)
	for _, key := range in.Table.Key {
		marker = scan.Columns[in.Rows.Index(key.Name)]
		c := g.On[g.equating(marker)]
		value := g.compare(c)[0].operands[0]
		if g.Check(value).Type() == key.Type {
			unused = slices.DeleteFunc(unused, func(other *syntax.Node) bool { return other == c })
		} else {
			value = syntax.Template(value, "try_cast(_0 as "+key.Type.String()+")", value)
		}
		by := s.fieldOf(value)
		lookup.By, origin = append(lookup.By, expr.Ref(by)), append(origin, by.Canonical, key.Canonical)
	}
	g.others = unused
	rows := s.steps()
	for i, field := range in.Rows.Fields {
		slot := build.NewSlot(rows.Stage)
		lookup.Fields = append(lookup.Fields, plan.Carried{Field: field, To: slot})
		s.put(scan.Columns[i], expr.Field{Name: field.Name, Type: field.Type, Slot: slot, Canonical: build.Derived("lookup", append(origin, field.Canonical)...)})
	}
	rows.Stream.Steps = append(rows.Stream.Steps, plan.Step{Lookup: lookup})
	return marker
}
