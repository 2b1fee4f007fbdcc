package alert

import (
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/accumulate"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
)

// An emptyWindow is the row of a group that had no input in a window: counts are 0, and most else is null.
type emptyWindow struct {
	*batch.Row
	report   *plan.Report
	states   [][]byte // of no rows, by aggregate
	columns  []plan.Column
	formulas []*expr.Evaluator
	failures vec.Failures

	measures        []int // the slots that the condition reads, but for the group's own fields
	differsByWindow bool  // the condition reads the window's bounds, or what is made from them
}

func newEmptyWindow(o *Operator, stage *plan.Stage) *emptyWindow {
	r := o.Report
	e := &emptyWindow{report: r, columns: slices.Concat(r.Columns, r.LaterColumns)}
	e.Row = batch.NewRow(stage, r.Fields(nil), r.LaterFields, r.AggregateFields())
	for _, call := range r.Aggregates {
		e.states = append(e.states, accumulate.AppendEmpty(nil, accumulate.For(call.Aggregate)))
	}
	timed := map[int]bool{plan.WindowStartSlot: true, plan.WindowEndSlot: true}
	isTimed := func(slot int) bool { return timed[slot] }
	for _, column := range e.columns {
		e.formulas, timed[column.Slot] = append(e.formulas, column.Expr.Evaluator()), slices.ContainsFunc(column.Expr.Slots(), isTimed)
	}
	e.differsByWindow = slices.ContainsFunc(o.When.Slots(), isTimed)
	e.measures = slices.DeleteFunc(o.When.Slots(), func(slot int) bool {
		return slices.ContainsFunc(r.By, func(by plan.Column) bool { return by.Slot == slot })
	})
	return e
}

// fill works out the row for the group and the window of a timer.
func (e *emptyWindow) fill(timer exchange.Item) *batch.Row {
	columns, key := e.Clear(), wire.NewReader(timer.Key)
	columns[plan.WindowStartSlot].Ints[0], columns[plan.WindowEndSlot].Ints[0] = e.report.Window.First(timer.Time())
	for _, by := range e.report.By {
		keyspace.ReadField(&key, columns[by.Slot], 0)
	}
	for i, call := range e.report.Aggregates {
		if accumulate.For(call.Aggregate).Finish(e.states[i], columns[call.Slot], 0) != nil {
			columns[call.Slot].SetNull(0)
		}
	}
	for _, field := range e.report.LaterFields {
		columns[field.Slot].SetNull(0)
	}
	e.failures = e.failures[:0]
	for i, column := range e.columns {
		columns[column.Slot] = e.formulas[i].Eval(&e.Batch, batch.First, &e.failures) // one that fails is null
	}
	return e.Row
}

// lacksEvidence reports whether the condition reads a column that is null for want of rows. A failing
// service that goes silent has not recovered, so such a window resolves nothing.
func (e *emptyWindow) lacksEvidence() bool {
	return slices.ContainsFunc(e.measures, func(slot int) bool { return e.Columns[slot].IsNull(0) })
}
