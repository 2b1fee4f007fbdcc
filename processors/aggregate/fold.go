package aggregate

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/data/intern"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/accumulate"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/operator"
)

// A folder is one worker's sender: it folds rows into a report's partials.
type folder struct {
	*flow.Flow
	report    Operator
	env       *operator.Env
	functions []accumulate.Function
	at        *flow.Selection
	groups    grouping

	panes   *paneGroups // nil for running totals that never expire
	inPanes *groupsInPanes
	extents []extent // by group, for sessions and expiry

	checks    *flow.Checks
	partly    *flow.Checks // of the rows that are late for some of their windows
	texts     []keptText
	textLimit int
	counter   *accumulate.Counter      // groupings are shared, so some of their groups have no row in this report
	folds     []fold                   // those that may refuse a row come first
	states    []accumulate.Accumulator // by aggregate
	args      []*vec.Vector

	keyBytes int // a text is kept once, but is flushed in the key of every group that has it
}

// An extent is the times of the first and the last of some rows.
type extent struct{ first, last int64 }

// A fold feeds one accumulator.
type fold struct {
	accumulate.Accumulator
	at   *flow.Selection
	args []*flow.Value

	fallible accumulate.Fallible // nil for a built-in
	name     string
}

// A keptText is a string that ends up in state, and so has a limit.
type keptText struct {
	*flow.Value
	name string
	at   *flow.Selection
}

// NewSender implements operator.Operator.
func (o Operator) NewSender(env *operator.Env, graph *flow.Graph) operator.Sender {
	f := &folder{report: o, env: env, functions: o.functions(), textLimit: o.textLimit(), counter: new(accumulate.Counter)}
	f.Flow, f.at = graph.At(o.Input)
	f.checks, f.partly = f.NewChecks(o.Name), f.NewChecks(o.Name)
	f.partly.Missed = func(int32) record.Missed { return record.MissedSome }
	if o.Where != nil {
		f.at = f.Narrow(f.at, f.checks.Need(f.at, o.Where, "where"), flow.KeepTrue)
	}
	f.addGrouping()
	f.folds = []fold{{Accumulator: f.counter, at: f.at}}
	for i, call := range o.Aggregates {
		f.addFold(call, f.functions[i])
	}
	for _, fold := range f.folds {
		graph.Track(fold.Accumulator)
	}
	graph.Track(f)
	f.Effect(f.fold)
	return f
}

func (f *folder) addGrouping() {
	var by []*expr.Expr
	for _, column := range f.report.By {
		f.keep(f.checks.Need(f.at, column.Expr, column.Name), column.Name, f.at, column.Expr.Type())
		by = append(by, column.Expr)
	}
	var name string
	f.groups, name = groupBy(f.Flow, f.at, by)
	if expire := f.report.Expire; expire != 0 {
		f.panes = groupByPane(f.Flow, plan.Window{Unit: plan.Nanoseconds, Length: int64(expire), Session: true}, true)
	} else if f.report.Window.Unit != plan.NoWindow {
		f.panes = groupByPane(f.Flow, f.report.Window, false)
	}
	if f.panes != nil {
		f.inPanes = groupInPanes(f.Flow, f.at, f.panes, f.groups, name)
		f.groups = f.inPanes
	}
}

func (f *folder) addFold(call plan.Aggregate, function accumulate.Function) {
	if call.Arg == nil && call.Filter == nil {
		f.states = append(f.states, f.counter)
		return
	}
	fold := fold{Accumulator: function.NewAccumulator(), name: call.Text()}
	fold.at, fold.args = f.checks.Arguments(f.at, call)
	if keepsText(call) {
		f.keep(fold.args[0], fold.name, fold.at, vec.String)
	}
	if sortsByText(call) {
		f.keep(fold.args[len(fold.args)-1], "the order of "+fold.name, fold.at, vec.String)
	}
	if call.By != nil {
		f.keep(fold.args[1], fold.name, fold.at, call.By.Type())
	}
	place := len(f.folds)
	if fallible, ok := fold.Accumulator.(accumulate.Fallible); ok {
		place, fold.fallible = 0, fallible
	}
	f.folds, f.states = slices.Insert(f.folds, place, fold), append(f.states, fold.Accumulator)
}

func (f *folder) keep(v *flow.Value, name string, at *flow.Selection, t vec.Type) {
	if t.InStrings() {
		v.Measured, f.texts = true, append(f.texts, keptText{v, name, at})
	}
}

func (f *folder) Bytes() int { return 2*f.keyBytes + 16*len(f.extents) }

func (f *folder) Reset() { f.keyBytes, f.extents = 0, intern.Emptied(f.extents) }

func (f *folder) fold() {
	checks := f.checks
	if window := f.report.Window; window.Session {
		checks.FindLate(f.at.Rows, f.env.KnownLateBefore.Load())
	} else if window.Fixed() {
		f.findLate()
	}
	checks.FindFailed()
	f.findLongTexts()
	f.tryLaterFolds()

	numbers, groups := f.groups.numbers(), f.groups.groups()
	for group := len(f.counter.Counts()); group < groups; group++ {
		f.keyBytes += f.groups.textBytes(uint32(group))
	}
	for _, fold := range f.folds {
		f.args = flow.Vectors(f.args, fold.args)
		fold.Grow(groups)
		fold.Update(numbers, checks.Passed(fold.at.Rows), f.args)
		if fold.fallible != nil {
			f.refuse(fold, fold.fallible.Refused())
		}
	}
	if f.report.Gap() != 0 {
		f.extents = append(f.extents, slices.Repeat([]extent{{shuffle.Forever, shuffle.Never}}, groups-len(f.extents))...)
		for _, row := range checks.Passed(f.at.Rows) {
			e, t := &f.extents[numbers[row]], f.panes.times[row]
			*e = extent{min(e.first, t), max(e.last, t)}
		}
	}
	checks.Reject()
	f.partly.Reject()
}

// tryLaterFolds finds the rows that a user's aggregate refuses, before another has counted them.
func (f *folder) tryLaterFolds() {
	for _, fold := range f.folds[1:] {
		if fold.fallible == nil {
			return
		}
		var refused vec.Failures
		f.args = flow.Vectors(f.args, fold.args)
		fold.fallible.Try(f.checks.Passed(fold.at.Rows), f.args, &refused)
		f.refuse(fold, refused)
	}
}

func (f *folder) refuse(by fold, refused vec.Failures) {
	for _, r := range refused {
		f.checks.Failures.Add(r.Row, fmt.Errorf("%s: %w", by.name, r.Err))
	}
}

func (f *folder) findLate() {
	closed := f.env.KnownLateBefore.Load()
	if f.panes.firstEnd > max(closed, f.From.HighestWatermark()) {
		return
	}
	for _, row := range f.at.Rows {
		pane, watermark := f.panes.paneAt(row), f.From.WatermarkAt(row)
		if pane.firstEnd > max(watermark, closed) {
			continue
		}
		checks, end, rest := f.checks, pane.lastEnd, ""
		if end > max(watermark, closed) {
			checks, end, rest = f.partly, pane.firstEnd, "; it counts in those of its windows that were still open"
		}
		why := "had been closed by a drain or while the partition was idle"
		if end <= watermark {
			why = "was behind the partition's watermark, " + f.TimeText(watermark)
		}
		checks.Failures.Add(row, batch.Refuse(record.Late, "%s: %s is late: its window, which ends at %s, %s%s",
			f.From.TimeName(), f.TimeText(f.Times[row]), f.TimeText(end), why, rest))
	}
}

func (f *folder) findLongTexts() {
	for _, text := range f.texts {
		if text.Longest <= f.textLimit {
			continue
		}
		for _, row := range text.at.Rows {
			if s := text.Strings[row]; !text.IsNull(row) && len(s) > f.textLimit {
				f.checks.Failures.Add(row, batch.Refuse(record.TooLarge, "%s: %.40q… takes %d bytes, and this report keeps texts of up to %d", text.name, s, len(s), f.textLimit))
			}
		}
	}
}
