package lower

import (
	"slices"

	"github.com/weir/weir/internal/lang/bind"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/syntax"
	"github.com/weir/weir/topology/build"
)

func (p *planner) outputIndex(column int) int {
	return slices.IndexFunc(p.Output, func(out bind.Output) bool { return out.Column == column })
}

// outputName is what a column is called in the result, or else inside the query.
func (p *planner) outputName(column int) string {
	if i := p.outputIndex(column); i >= 0 {
		return p.Output[i].Name
	}
	name := p.Columns[column].Name
	for slices.ContainsFunc(p.Output, func(out bind.Output) bool { return out.Name == name }) {
		name += "_"
	}
	return name
}

// finish computes the view's columns.
func (p *planner) finish(s *stream) *Result {
	result := &Result{View: p.view}
	if r := s.report; r != nil && !r.Inner {
		result.Report = r
		s.finishInReport(r)
	}
	if p.Updates && result.Report == nil && !p.Changes {
		bind.Fail(0, "emit: updates writes the running rows of a view whose last step is a group by, and this one's is not")
	}
	var fields []expr.Field
	times := map[string]build.Time{}
	for _, out := range p.Output {
		field := s.field(out.Column)
		field.Name = out.Name
		fields = append(fields, field)
		if t, known := s.times[out.Column]; known {
			times[field.Canonical] = t
		}
	}
	p.notePrinting()
	if p.Changes {
		p.materialize(result, fields, s)
		return result
	}
	if r := result.Report; r != nil {
		r.Written, p.view.Changing = fields, r.Window.Unit == plan.NoWindow
		for _, field := range r.Key {
			p.view.Key = append(p.view.Key, field.Name)
		}
	} else {
		s.steps().Stream.Fields = fields
	}
	result.Rows = s.rows
	result.Rows.Fields, result.Rows.Times = fields, times
	return result
}

// finishInReport leaves the last filters and columns to a report, which then writes the rows itself.
func (s *stream) finishInReport(r *plan.Report) {
	r.Having = s.takeFilters()
	for _, out := range s.Output {
		if _, inSlot := s.fields[out.Column]; !inSlot {
			column := plan.Column{Name: out.Name, Expr: s.value(out.Column), Slot: build.NewSlot(r.Stage)}
			r.Columns = append(r.Columns, column)
			s.put(out.Column, expr.Field{Name: out.Name, Type: column.Expr.Type(), Slot: column.Slot, Canonical: column.Expr.Canonical()})
		}
	}
	r.Slots, r.Stage.Fields = r.Stage.Slots, r.Fields(r.Columns)
}

func (p *planner) notePrinting() {
	p.view.InOrder, p.view.Limit, p.view.Offset = p.Sorted, p.Limit, p.Offset
	for _, key := range p.Order {
		i := p.outputIndex(key.Expr.Column)
		if i < 0 || key.Expr.Kind != syntax.Bound {
			return
		}
		p.view.Order = append(p.view.Order, plan.PrintOrder{Field: i, Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
}
