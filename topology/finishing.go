package topology

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/analytic"
	"github.com/weir/weir/topology/build"
)

// A report's rows may need values from other rows: totals across a window, or a group's past. Each
// kind takes them through the shuffle once more. All those stages keep the report's slots.

// A pass is one such stage.
type pass struct {
	partition []expr.Field
	overs     []plan.Aggregate
	lags      []analytic.LagCall
	gives     []expr.Field
	columns   []plan.Column // that can be computed after it, and no sooner
}

// levelOf returns the number of passes after which some slots are all there.
func (r *reportLoader) levelOf(slots ...int) (level int) {
	for _, slot := range slots {
		level = max(level, r.levels[slot])
	}
	return level
}

// later gives a slot to a value that the first fitting pass after a level provides.
func (r *reportLoader) later(level int, field expr.Field, fits func(*pass) bool) (*pass, int) {
	i := slices.IndexFunc(r.passes[level:], fits)
	if i < 0 {
		i, r.passes = len(r.passes)-level, append(r.passes, new(pass))
	}
	t := r.passes[level+i]
	field.Slot = r.newSlot()
	r.slots[field.Canonical], r.levels[field.Slot] = field.Slot, level+i+1
	t.gives, r.report.LaterFields = append(t.gives, field), append(r.report.LaterFields, field)
	return t, field.Slot
}

func (r *reportLoader) needsFinalRows(written *value, what string) {
	if !r.report.Window.Fixed() {
		r.Errorf(written, "%s needs a report with fixed windows", what)
	} else if r.report.Updates {
		r.Errorf(written, "%s is known only when a window closes, so it needs emit: final", what)
	}
}

func (r *reportLoader) overSlot(written *value, over expr.Over) int {
	if slot, ok := r.slots[over.Canonical]; ok {
		return slot
	}
	r.needsFinalRows(written, "over")
	var slots []int
	for _, e := range over.Inputs() {
		slots = append(slots, e.Slots()...)
	}
	for _, field := range over.Partition {
		r.canBeKey(written, field.Type, "partition by")
		slots = append(slots, field.Slot)
	}
	t, slot := r.later(r.levelOf(slots...), expr.Field{Name: over.Text() + " over (…)", Type: over.Type, Canonical: over.Canonical},
		func(t *pass) bool { return t.overs != nil && slices.Equal(t.partition, over.Partition) })
	t.partition, t.overs = over.Partition, append(t.overs, plan.Aggregate{Aggregate: over.Aggregate, Slot: slot})
	return slot
}

func (r *reportLoader) lagSlot(written *value, lag expr.Lag) int {
	if slot, ok := r.slots[lag.Canonical]; ok {
		return slot
	}
	r.needsFinalRows(written, "lag")
	if w := r.report.Window; w.Fixed() && !(analytic.LagCall{Lag: lag}).Fits(w) {
		r.Errorf(written, "lag must go back by whole windows, and this interval does not always lead from the start of a window of %s to the start of another; "+
			"use a multiple of the windows' step, in hours or less for a fixed length and in days or more for the calendar's", w)
	}
	t, slot := r.later(r.levelOf(lag.Field.Slot), expr.Field{Name: "lag(" + lag.Field.Name + ")", Type: lag.Field.Type, Canonical: lag.Canonical},
		func(t *pass) bool { return t.lags != nil })
	t.lags = append(t.lags, analytic.LagCall{Lag: lag, Slot: slot})
	return slot
}

// finish builds the stages of the result rows, and returns those as readers see them.
func (r *reportLoader) finish(n *node, having *expr.Expr) rows {
	report := r.report
	at := r.result.then(build.Rows{Stage: r.Report(report), Depth: r.in.Depth + 1})
	at.Stage.Fields = report.Fields(report.Columns)
	at.Fields = slices.DeleteFunc(slices.Clone(r.result.Fields), func(f expr.Field) bool { return r.levels[f.Slot] > 0 })
	at.Fields = append(at.Fields, report.AggregateFields()...)
	for _, t := range r.passes {
		at = r.addPass(n, at, t)
	}
	if len(r.passes) > 0 && having != nil {
		at.Filter(having)
	} else {
		report.Having = having
	}
	if r.order != nil {
		at = r.rank(n, at)
	}
	start, end := build.WindowBounds(report.Window)
	at.Fields, at.Times = r.result.Fields, map[string]build.Time{plan.WindowStart: start, plan.WindowEnd: end}
	n.stream = at.Stream
	if n.stream != nil {
		n.stream.Final, n.stream.Fields, n.stream.KeyFields = true, at.Fields, r.outputKey()
	}
	return at
}

func (r *reportLoader) byFields() (by []expr.Field) {
	for _, column := range r.report.By {
		by = append(by, expr.Field{Name: column.Name, Type: column.Expr.Type(), Slot: column.Slot, Canonical: build.ByCanonical(column.Expr)})
	}
	return by
}

func (r *reportLoader) addPass(n *node, from rows, t *pass) rows {
	var op plan.Operator
	keyed, exchange := plan.Keyed{Report: r.report}, new(plan.Exchange)
	keyed.From = []*plan.Exchange{exchange}
	if t.lags != nil {
		exchange.Key = build.Refs(r.byFields())
		keyed.Identity, keyed.Text = "lag", plan.Names(t.gives)
		op = build.Lag(keyed, t.lags)
	} else {
		exchange.Key, exchange.ByWindow, exchange.Spread = build.Refs(t.partition), true, len(t.partition)
		keyed.Identity = "over"
		var calls []string
		for i, call := range t.overs {
			total := *exchange
			total.Input, total.Aggregate = from.Input(), &t.overs[i]
			keyed.From, keyed.Identity, calls = append(keyed.From, &total), keyed.Identity+" "+t.gives[i].Canonical, append(calls, call.Text())
		}
		keyed.Text = strings.Join(calls, ", ") + " over each window"
		if t.partition != nil {
			keyed.Text += fmt.Sprint(" and ", plan.Names(t.partition))
		}
		op = build.Over(keyed)
	}
	at := from.then(r.CarryInPlace(n.name, op, from.Rows, &exchange.Edge, r.report.Slots))
	at.Stage.Fields, at.Fields = append(at.Stage.Fields, t.gives...), append(at.Fields, t.gives...)
	stream := r.Begin(n.name, &at.Rows)
	for _, column := range t.columns {
		stream.Steps = append(stream.Steps, plan.Step{Expr: column.Expr, Name: column.Name, Slot: column.Slot})
		at.Fields = append(at.Fields, expr.Field{Name: column.Name, Type: column.Expr.Type(), Slot: column.Slot, Canonical: column.Expr.Canonical()})
	}
	return at
}
