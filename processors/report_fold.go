package processors

import (
	"fmt"

	"github.com/weir/weir/internal/aggregate"
	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/vec"
)

// A reportFolder folds rows into one report's partials.
type reportFolder struct {
	*sourceFolder
	report *report
	at     *selection
	groups grouping

	windows  *windows // nil for running totals
	windowed *windowedGroups

	values  []namedValue // each may fail a row
	texts   []keptText
	counter *aggregate.Counter // groupings are shared, so some of their groups have no row in this report
	folds   []fold
	states  []aggregate.Accumulator // by aggregate
	rows    vec.Selection
	args    []*vec.Vector

	// A text is kept once, but is flushed in the key of every group that has it.
	keyBytes int
}

// A fold feeds one accumulator.
type fold struct {
	aggregate.Accumulator
	at  *selection
	arg *value // nil for count(*)
}

// A keptText is a string that ends up in state, and so has a limit.
type keptText struct {
	namedValue
	at *selection
}

func (s *sourceFolder) addReport(r *report) *reportFolder {
	f := &reportFolder{sourceFolder: s, report: r, at: s.streams[r.Input.Stream], counter: new(aggregate.Counter)}
	if r.Where != nil {
		f.at = s.narrow(f.at, f.need(f.at, r.Where, "where").value, keepTrue)
	}
	var by []*expr.Expr
	for _, column := range r.By {
		f.keep(f.need(f.at, column.Expr, column.Name), f.at, column.Expr.Type())
		by = append(by, column.Expr)
	}
	var name string
	f.groups, name = s.groupBy(f.at, by)
	if r.windowed() {
		f.windows = s.windowsOf(r.Window)
		f.windowed = s.groupInWindows(f.at, f.windows, f.groups, name)
		f.groups = f.windowed
	}

	f.folds = []fold{{Accumulator: f.counter, at: f.at}}
	for i, call := range r.Aggregates {
		if call.Arg == nil && call.Filter == nil {
			f.states = append(f.states, f.counter)
			continue
		}
		fold := fold{Accumulator: r.functions[i].NewAccumulator(), at: f.at}
		if call.Filter != nil {
			fold.at = s.narrow(fold.at, f.need(fold.at, call.Filter, call.Text()).value, keepTrue)
		}
		if call.Arg != nil {
			arg := f.need(fold.at, call.Arg, call.Text())
			fold.arg, fold.at = arg.value, s.narrow(fold.at, arg.value, keepNotNull)
			f.keep(arg, fold.at, call.Type)
		}
		f.folds, f.states = append(f.folds, fold), append(f.states, fold.Accumulator)
	}
	for _, fold := range f.folds {
		s.tables = append(s.tables, fold.Accumulator)
	}
	s.step(f.fold)
	return f
}

func (f *reportFolder) need(at *selection, e *expr.Expr, name string) namedValue {
	v := namedValue{f.value(at, e), name}
	if e.Fallible() {
		f.values = append(f.values, v)
	}
	return v
}

func (f *reportFolder) keep(v namedValue, at *selection, t vec.Type) {
	if t == vec.String {
		v.measured = true
		f.texts = append(f.texts, keptText{v, at})
	}
}

func (f *reportFolder) fold() {
	f.failures = f.failures[:0]
	f.findLate()
	for _, v := range f.values {
		v.addFailures(&f.failures)
	}
	f.findLongTexts()
	f.failures.Settle()
	f.reject(f.report.Name, record.Eval, f.failures)

	numbers, groups := f.groups.numbers(), f.groups.groups()
	for group := len(f.counter.Counts()); group < groups; group++ {
		f.keyBytes += f.groups.textBytes(uint32(group))
	}
	for _, fold := range f.folds {
		rows := fold.at.rows
		if len(f.failures) > 0 {
			f.rows = rows.Without(f.failures, f.rows)
			rows = f.rows
		}
		f.args = f.args[:0]
		if fold.arg != nil {
			f.args = append(f.args, fold.arg.vector)
		}
		fold.Grow(groups)
		fold.Update(numbers, rows, f.args)
	}
}

func (f *reportFolder) findLate() {
	if f.windows == nil {
		return
	}
	closed := f.report.closed.Load()
	if f.windows.firstEnd > max(closed, f.program.Watermark(f.source, max(f.before, f.newest))) {
		return
	}
	for _, row := range f.at.rows {
		end, watermark := f.windows.endAt(row), f.watermarkAt(row)
		if end > max(watermark, closed) {
			continue
		}
		why := "had been closed by a drain or while the partition was idle"
		if end <= watermark {
			why = "was behind the partition's watermark, " + f.program.timeText(watermark)
		}
		f.failures.Add(row, reasoned{record.Late, fmt.Errorf("%s: %s is late: its window, which ends at %s, %s",
			f.timeName(), f.program.timeText(f.times[row]), f.program.timeText(end), why)})
	}
}

func (f *reportFolder) findLongTexts() {
	limit := f.report.textLimit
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
