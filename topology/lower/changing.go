package lower

import (
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/bind"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/syntax"
	"github.com/weir/weir/processors/delta/group"
	"github.com/weir/weir/processors/window"
	"github.com/weir/weir/topology/build"
)

// This file plans the steps with state of a changing view. None of them looks at event time, so no row is late.

func (p *planner) step(text string) build.Step {
	return build.Step{Node: p.Node, Revision: p.Revision, Text: text}
}

// holds notes a changing operator's state, which grows for ever unless its inputs are bounded.
func (p *planner) holds(at int, what, state string, inputs ...*plan.Stage) {
	remedy := ""
	if slices.ContainsFunc(inputs, func(s *plan.Stage) bool { return !s.IsBounded() }) {
		remedy = "if new rows keep coming, take only recent ones, as in: where ts > now() - interval '1 day'"
	}
	p.keeps(at, what, state, remedy)
}

func (p *planner) constant(text string, table *plan.Table, fields []expr.Field) build.Rows {
	return p.builder.Constant(p.step(text), p.sources()[0], table, fields)
}

func (p *planner) changingGroup(a *bind.Aggregate) *stream {
	in, report := p.relation(a.Input), new(plan.Report)
	newSlot := func() int {
		report.Slots++
		return report.Slots - 1
	}
	for _, by := range a.Groups {
		report.By = append(report.By, plan.Column{Name: p.outputName(by.Column), Expr: in.key(by.Expr, a.What), Slot: newSlot()})
	}
	values := map[int]*expr.Expr{}
	for _, call := range a.Calls {
		values[call.Column] = in.Compile(call.Expr, in.value, func(aggregate expr.Aggregate) int {
			slot, fault := build.AddAggregate(report, aggregate, newSlot)
			if fault != "" {
				bind.Fail(call.Expr.Start, "%s", fault)
			}
			return slot
		})
	}
	in.input()
	rows, fault := p.builder.ChangingGroup(p.step("folds "+plan.List(report.Aggregates, plan.Aggregate.Text, "no aggregates")), in.rows, report.By, report.Aggregates, report.Slots)
	if fault != "" {
		bind.Fail(a.At, "%s", fault)
	}
	switch keepsValues := slices.ContainsFunc(report.Aggregates, func(a plan.Aggregate) bool { return group.KeepsValues(a, in.rows.Stage) }); {
	case len(a.Groups) == 0 && !keepsValues:
		p.holds(a.At, a.What, "one row of totals")
	case keepsValues:
		p.holds(a.At, a.What, "the totals of each group, and the values that they are taken from", in.rows.Stage)
	default:
		p.holds(a.At, a.What, "the totals of each group", in.rows.Stage)
	}
	out := p.newStream(rows)
	out.values = values
	for i, group := range a.Groups {
		if p.Columns[group.Column].Type != vec.Null {
			out.put(group.Column, rows.Fields[i])
		}
	}
	return out
}

func (g *joining) changing() *stream {
	spec := build.JoinSpec{Pairs: g.Kind.Pairs(), Unmatched: [2]bool{g.isOuter(0), g.isOuter(1)}, Mark: -1}
	spec.Matched[0] = g.Kind == bind.Semi || g.Kind == bind.Mark
	if spec.Unmatched[0] = spec.Unmatched[0] || g.Kind == bind.Anti || g.Kind == bind.Mark; g.Kind == bind.Mark {
		spec.Mark = 0
	}
	var from [2]build.Rows
	var columns [2][]int
	exchanges := g.exchanges()
	for side, s := range g.sides {
		from[side], columns[side] = s.pack()
	}
	j := g.builder.ChangingJoin(g.step(g.text(string(g.Kind))), from, [2][]*expr.Expr{exchanges[0].Key, exchanges[1].Key}, spec)
	g.holds(g.At, g.What, "the rows of both sides", from[0].Stage, from[1].Stage)
	out := g.newStream(j.Rows)
	for side, s := range g.sides {
		for i, column := range columns[side] {
			out.put(column, j.Sides[side][i])
		}
		maps.Copy(out.times, s.times)
	}
	switch {
	case g.Kind == bind.Inner: // a filter does the same, a batch at a time
		g.filterPairs(out)
	case g.others != nil:
		j.SetCondition(out.compile(syntax.Chain("and", g.others)))
	}
	if g.Kind == bind.Mark {
		out.put(g.Mark, j.Mark)
	}
	return g.leave(out)
}

func (w *windowing) changing() {
	o := build.WindowFunctions{Order: w.sortKeys(), First: w.over.First}
	for _, key := range w.over.Partition {
		o.Partition = append(o.Partition, w.key(key, "partition by"))
	}
	var given []int
	for _, d := range w.over.Calls {
		if w.Columns[d.Column].Type != vec.Null {
			call, field, _ := w.call(d, w.rows.Depth+1)
			o.Calls, o.Gives, given = append(o.Calls, call), append(o.Gives, field), append(given, d.Column)
		}
	}
	if len(given) > build.MaxWindowCalls {
		bind.Fail(w.over.At, "at most %d window functions over changing rows may share a partition and an order", build.MaxWindowCalls)
	}
	from, columns := w.pack()
	text, onlyFirst := plan.Names(o.Gives), o.First > 0 && !from.Stage.Retracts()
	switch {
	case onlyFirst && o.Partition == nil:
		w.holds(w.over.At, w.over.What, "its first rows")
	case onlyFirst:
		w.holds(w.over.At, w.over.What, "the first rows of each partition", from.Stage)
	default:
		w.holds(w.over.At, w.over.What, "all its rows, in order", from.Stage)
	}
	if o.First > 0 {
		text += fmt.Sprint(", first ", o.First)
	}
	if onlyFirst && w.isWholeResult() {
		w.materializeFirst(o, text)
		return
	}
	w.unpack(w.builder.ChangingOver(w.step(text), from, o), append(columns, given...))
}

// wholePartitions is the operator whose rules for frames hold for changing rows too: nothing is known of their order in time.
func wholePartitions() *window.Operator { return &window.Operator{Spec: window.Spec{Instant: true}} }

func (p *planner) materialize(result *Result, fields []expr.Field, s *stream) {
	if p.current == nil {
		s.input()
		rows := s.rows
		rows.Fields = fields
		if p.final, p.current = p.builder.Materialize(p.step(""), rows); p.view.Growth == nil {
			p.holds(0, "it", "its current rows", rows.Stage)
		} else {
			p.holds(0, "", "its current rows")
		}
	}
	result.Rows, result.Current = p.final, p.current
	p.view.Changing, p.view.Key = true, p.current.KeyNames(fields)
}
