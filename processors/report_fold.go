package processors

import (
	"fmt"
	"math"
	"slices"

	"github.com/weir/weir/internal/aggregate"
	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/vec"
)

// A reportFolder folds rows into one report's partials.
type reportFolder struct {
	*flow
	node   *node
	at     *selection
	groups grouping

	windows  *windows // nil for running totals that never expire
	windowed *windowedGroups
	extents  []extent // by group, for sessions and expiry

	needs   needs
	texts   []keptText
	counter *aggregate.Counter      // groupings are shared, so some of their groups have no row in this report
	folds   []fold                  // those that may refuse a row come first
	states  []aggregate.Accumulator // by aggregate
	rows    vec.Selection
	args    []*vec.Vector
	partly  vec.Failures // rows that are late for some of their windows

	// A text is kept once, but is flushed in the key of every group that has it.
	keyBytes int
}

// An extent is the times of the first and the last of some rows.
type extent struct{ first, last int64 }

// A fold feeds one accumulator.
type fold struct {
	aggregate.Accumulator
	at   *selection
	args []*value

	fallible aggregate.Fallible // nil for a built-in
	name     string
}

// A keptText is a string that ends up in state, and so has a limit.
type keptText struct {
	namedValue
	at *selection
}

func (w *flow) addReport(n *node) *reportFolder {
	r := n.report
	f := &reportFolder{flow: w, node: n, at: w.streams[r.Input.Stream], counter: new(aggregate.Counter)}
	if r.Where != nil {
		f.at = w.narrow(f.at, f.needs.need(w, f.at, r.Where, "where").value, keepTrue)
	}
	var by []*expr.Expr
	for _, column := range r.By {
		f.keep(f.needs.need(w, f.at, column.Expr, column.Name), f.at, column.Expr.Type())
		by = append(by, column.Expr)
	}
	var name string
	f.groups, name = w.groupBy(f.at, by)
	if r.Expire != 0 {
		f.windows = w.windowsOf(plan.Window{Unit: plan.Nanoseconds, Length: int64(r.Expire), Session: true}, true)
	} else if r.Window.Unit != plan.NoWindow {
		f.windows = w.windowsOf(r.Window, false)
	}
	if f.windows != nil {
		f.windowed = w.groupInWindows(f.at, f.windows, f.groups, name)
		f.groups = f.windowed
	}

	f.folds = []fold{{Accumulator: f.counter, at: f.at}}
	for i, call := range r.Aggregates {
		if call.Arg == nil && call.Filter == nil {
			f.states = append(f.states, f.counter)
			continue
		}
		fold := fold{Accumulator: n.functions[i].NewAccumulator()}
		fold.at, fold.args = w.arguments(f.at, call, &f.needs)
		if call.Arg != nil && call.Type == call.Arg.Type() {
			f.keep(namedValue{fold.args[0], call.Text()}, fold.at, call.Type)
		}
		if call.By != nil {
			f.keep(namedValue{fold.args[1], call.Text()}, fold.at, call.By.Type())
		}
		at := len(f.folds)
		if fold.fallible, _ = fold.Accumulator.(aggregate.Fallible); fold.fallible != nil {
			at, fold.name = 0, call.Text()
		}
		f.folds, f.states = slices.Insert(f.folds, at, fold), append(f.states, fold.Accumulator)
	}
	for _, fold := range f.folds {
		w.tables = append(w.tables, fold.Accumulator)
	}
	w.step(f.fold)
	return f
}

// arguments returns an aggregate's arguments, and the rows that pass its filter and have them all.
func (w *flow) arguments(at *selection, call plan.Aggregate, needs *needs) (_ *selection, args []*value) {
	if call.Filter != nil {
		at = w.narrow(at, needs.need(w, at, call.Filter, call.Text()).value, keepTrue)
	}
	for _, e := range []*expr.Expr{call.Arg, call.By} {
		if e != nil {
			args = append(args, needs.need(w, at, e, call.Text()).value)
		}
	}
	for _, arg := range args {
		at = w.narrow(at, arg, keepNotNull)
	}
	return at, args
}

func vectorsOf(dst []*vec.Vector, values []*value) []*vec.Vector {
	dst = dst[:0]
	for _, v := range values {
		dst = append(dst, v.vector)
	}
	return dst
}

func (f *reportFolder) keep(v namedValue, at *selection, t vec.Type) {
	if t == vec.String {
		v.measured = true
		f.texts = append(f.texts, keptText{v, at})
	}
}

func (f *reportFolder) fold() {
	f.failures, f.partly = f.failures[:0], f.partly[:0]
	if window := f.node.report.Window; window.Session {
		f.findOld(f.at.rows, f.node.closed.Load())
	} else if window.Fixed() {
		f.findLate()
	}
	f.needs.addFailures(&f.failures)
	f.findLongTexts()
	f.failures.Settle()
	f.tryLaterFolds()

	numbers, groups := f.groups.numbers(), f.groups.groups()
	for group := len(f.counter.Counts()); group < groups; group++ {
		f.keyBytes += f.groups.textBytes(uint32(group))
	}
	for _, fold := range f.folds {
		f.args = vectorsOf(f.args, fold.args)
		fold.Grow(groups)
		if fold.Update(numbers, f.unfailed(fold.at.rows), f.args); fold.fallible != nil {
			f.refuse(fold, fold.fallible.Refused())
		}
	}
	f.reject(f.node.report.Name, record.Eval, f.failures)
	f.reject(f.node.report.Name, record.Late, f.partly)
	if f.node.report.Gap() != 0 {
		f.extents = append(f.extents, slices.Repeat([]extent{{math.MaxInt64, math.MinInt64}}, groups-len(f.extents))...)
		for _, row := range f.unfailed(f.at.rows) {
			e, t := &f.extents[numbers[row]], f.windows.times[row]
			*e = extent{min(e.first, t), max(e.last, t)}
		}
	}
}

// tryLaterFolds finds the rows that a user's aggregate refuses, before another has counted them.
func (f *reportFolder) tryLaterFolds() {
	for _, fold := range f.folds[1:] {
		if fold.fallible == nil {
			return
		}
		var refused vec.Failures
		f.args = vectorsOf(f.args, fold.args)
		fold.fallible.Try(f.unfailed(fold.at.rows), f.args, &refused)
		f.refuse(fold, refused)
	}
}

func (f *reportFolder) refuse(by fold, refused vec.Failures) {
	for _, r := range refused {
		f.failures.Add(r.Row, fmt.Errorf("%s: %w", by.name, r.Err))
	}
	f.failures.Settle()
}

func (f *reportFolder) unfailed(rows vec.Selection) vec.Selection {
	if len(f.failures) == 0 {
		return rows
	}
	f.rows = rows.Without(f.failures, f.rows)
	return f.rows
}

func (f *reportFolder) findLate() {
	closed := f.node.closed.Load()
	if f.windows.firstEnd > max(closed, f.from.highestWatermark()) {
		return
	}
	for _, row := range f.at.rows {
		pane, watermark := f.windows.paneAt(row), f.from.watermarkAt(row)
		if pane.firstEnd > max(watermark, closed) {
			continue
		}
		failures, end, rest := &f.failures, pane.lastEnd, ""
		if end > max(watermark, closed) {
			failures, end, rest = &f.partly, pane.firstEnd, "; it counts in those of its windows that were still open"
		}
		why := "had been closed by a drain or while the partition was idle"
		if end <= watermark {
			why = "was behind the partition's watermark, " + f.program.timeText(watermark)
		}
		failures.Add(row, reasoned{record.Late, fmt.Errorf("%s: %s is late: its window, which ends at %s, %s%s",
			f.from.timeName(), f.program.timeText(f.times[row]), f.program.timeText(end), why, rest)})
	}
}

func (f *reportFolder) findLongTexts() {
	limit := f.node.textLimit
	for _, text := range f.texts {
		if text.longest <= limit {
			continue
		}
		for _, row := range text.at.rows {
			if s := text.vector.Strings[row]; !text.vector.IsNull(row) && len(s) > limit {
				f.failures.Add(row, reasoned{record.TooLarge, fmt.Errorf("%s: %.40q… takes %d bytes, and this report keeps texts of up to %d", text.name, s, len(s), limit)})
			}
		}
	}
}
