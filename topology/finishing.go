package topology

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/plan"
)

// A report's rows may need values from other rows: totals across a window, or a group's past. Each
// kind takes them through the shuffle once more. All those stages keep the report's slots.

// A trip is one such stage.
type trip struct {
	partition []expr.Field
	overs     []plan.Aggregate
	lags      []plan.LagCall
	gives     []expr.Field
	columns   []plan.Column // that can be computed after it, and no sooner
}

// levelOf returns the number of trips after which some slots are all there.
func (r *reportLoader) levelOf(slots ...int) (level int) {
	for _, slot := range slots {
		level = max(level, r.levels[slot])
	}
	return level
}

// later gives a slot to a value that the first fitting trip after a level provides.
func (r *reportLoader) later(level int, field expr.Field, fits func(*trip) bool) (*trip, int) {
	i := slices.IndexFunc(r.trips[level:], fits)
	if i < 0 {
		i, r.trips = len(r.trips)-level, append(r.trips, new(trip))
	}
	t := r.trips[level+i]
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
	for _, e := range []*expr.Expr{over.Arg, over.By, over.Filter} {
		if e != nil {
			slots = append(slots, e.Slots()...)
		}
	}
	for _, field := range over.Partition {
		r.canBeKey(written, field.Type, "partition by")
		slots = append(slots, field.Slot)
	}
	t, slot := r.later(r.levelOf(slots...), expr.Field{Name: over.Text() + " over (…)", Type: over.Type, Canonical: over.Canonical},
		func(t *trip) bool { return t.overs != nil && slices.Equal(t.partition, over.Partition) })
	t.partition, t.overs = over.Partition, append(t.overs, plan.Aggregate{Aggregate: over.Aggregate, Slot: slot})
	return slot
}

func (r *reportLoader) lagSlot(written *value, lag expr.Lag) int {
	if slot, ok := r.slots[lag.Canonical]; ok {
		return slot
	}
	r.needsFinalRows(written, "lag")
	t, slot := r.later(r.levelOf(lag.Field.Slot), expr.Field{Name: "lag(" + lag.Field.Name + ")", Type: lag.Field.Type, Canonical: lag.Canonical},
		func(t *trip) bool { return t.lags != nil })
	t.lags = append(t.lags, plan.LagCall{Lag: lag, Slot: slot})
	return slot
}

// keepSlots brings all the fields of some rows into a new stage, each in the slot that it has.
func (s *stage) keepSlots(from *rows, edge *plan.Edge, slots int) rows {
	r := s.enter(from)
	edge.Input, r.fields, s.Fields, s.Slots = from.input(), slices.Clone(from.fields), slices.Clone(from.fields), slots
	for _, field := range from.fields {
		edge.Fields = append(edge.Fields, plan.Carried{Field: field, To: field.Slot})
	}
	return r
}

// finish builds the stages of the result rows, and returns those as readers see them.
func (r *reportLoader) finish(n *node, having *expr.Expr) rows {
	report := r.report
	stage := r.addStage(n, report)
	report.Stage, stage.Slots, stage.Fields = stage.Stage, report.Slots, report.Fields(report.Columns)
	at := stage.enter(&r.in)
	at.partial, at.broken = r.result.partial, r.result.broken
	at.fields = slices.DeleteFunc(slices.Clone(r.result.fields), func(f expr.Field) bool { return r.levels[f.Slot] > 0 })
	for _, a := range report.Aggregates {
		at.fields = append(at.fields, expr.Field{Name: a.Text(), Type: a.Type, Slot: a.Slot, Canonical: a.Canonical})
	}
	for _, t := range r.trips {
		at = r.travel(n, at, t)
	}
	if report.Having = having; len(r.trips) > 0 && having != nil {
		at.stage.useAllOf(having)
		report.Having, at.stream.Steps = nil, append(at.stream.Steps, plan.Step{Expr: having})
	}
	if r.order != nil {
		at = r.rank(n, at)
	}
	at.fields = r.result.fields
	if n.stream = at.stream; n.stream != nil {
		n.stream.Final, n.stream.Fields, n.stream.KeyFields = true, at.fields, r.outputKey()
	}
	return at
}

func (r *reportLoader) byFields() (by []expr.Field) {
	for _, column := range r.report.By {
		by = append(by, expr.Field{Name: column.Name, Type: column.Expr.Type(), Slot: column.Slot, Canonical: byCanonical(column.Expr)})
	}
	return by
}

func (r *reportLoader) travel(n *node, from rows, t *trip) rows {
	keyed, exchange := &plan.Keyed{Report: r.report}, new(plan.Exchange)
	keyed.From = []*plan.Exchange{exchange}
	if t.lags != nil {
		exchange.Key = from.refs(r.byFields())
		keyed.Operator, keyed.Identity, keyed.Text = &plan.Lag{Calls: t.lags}, "lag", listNames(t.gives)
	} else {
		exchange.Key, exchange.ByWindow, exchange.Spread = from.refs(t.partition), true, len(t.partition)
		keyed.Operator, keyed.Identity = new(plan.Over), "over"
		var calls []string
		for i, call := range t.overs {
			total := *exchange
			total.Input, total.Aggregate = from.input(), &t.overs[i]
			keyed.From, keyed.Identity, calls = append(keyed.From, &total), keyed.Identity+" "+t.gives[i].Canonical, append(calls, call.Text())
			for _, e := range []*expr.Expr{call.Arg, call.By, call.Filter} {
				from.stage.useAllOf(e)
			}
		}
		if keyed.Text = strings.Join(calls, ", ") + " over each window"; t.partition != nil {
			keyed.Text += fmt.Sprint(" and ", listNames(t.partition))
		}
	}
	stage := r.addStage(n, keyed)
	at := stage.keepSlots(&from, &exchange.Edge, r.report.Slots)
	for _, field := range t.gives {
		stage.Fields, at.fields = append(stage.Fields, field), append(at.fields, field)
		stage.use(field.Slot)
	}
	for _, call := range t.lags {
		stage.use(call.Field.Slot)
	}
	stream := r.beginStream(n, &at)
	for _, column := range t.columns {
		stage.useAllOf(column.Expr)
		stream.Steps = append(stream.Steps, plan.Step{Expr: column.Expr, Name: column.Name, Slot: column.Slot})
		at.fields = append(at.fields, expr.Field{Name: column.Name, Type: column.Expr.Type(), Slot: column.Slot, Canonical: column.Expr.Canonical()})
	}
	return at
}
