package expr

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
)

func bindListConcat(c *call) *term {
	if !c.wantLists() {
		return nil
	}
	return c.apply(operation{result: c.args[0].typ, seesNulls: c.name != "||", fallible: true, kernel: func(f *frame, rows vec.Selection) {
		for _, row := range rows {
			list, fits := f.beginList(), true
			for _, arg := range f.args {
				for at := arg.Spans[row].Start; at < arg.Spans[row].End && fits && !arg.IsNull(row); at++ {
					fits = list.addFrom(arg.Items, at)
				}
			}
			f.endList(row, list)
		}
	}}, c.args...)
}

// adding binds a function of an element and a list, which is the argument at that index.
func adding(index int, atEnd bool) binder {
	return func(c *call) *term {
		list, item := c.args[index], c.args[1-index]
		c.args = []*term{item}
		single := bindList(c)
		if single == nil {
			return nil
		}
		if c.args = []*term{single.standingFor(item), list}; atEnd {
			slices.Reverse(c.args)
		}
		return bindListConcat(c)
	}
}

// series binds range and generate_series.
func series(withStop bool) binder {
	return func(c *call) *term {
		if len(c.args) == 3 && c.args[2].typ == vec.Interval {
			return c.timeSeries(withStop)
		}
		if len(c.args) == 1 {
			c.args = slices.Insert(c.args, 0, constantTerm(vec.Int, int64(0)))
		}
		if len(c.args) == 2 {
			c.args = append(c.args, constantTerm(vec.Int, int64(1)))
		}
		return fixed(operation{result: vec.List(vec.Int), fallible: true, kernel: func(f *frame, rows vec.Selection) {
			for _, row := range rows {
				step := f.args[2].Ints[row]
				f.setSeries(row, cmp.Compare(step, 0), withStop, func(n int64) (int64, bool) { return addInts(n, step) })
			}
		}}, vec.Int, vec.Int, vec.Int)(c)
	}
}

// setSeries goes from the first argument towards the second, upwards if direction is 1.
func (f *frame) setSeries(row int32, direction int, withStop bool, next func(int64) (int64, bool)) {
	list, stop := f.beginList(), f.args[1].Ints[row]
	for n, more := f.args[0].Ints[row], direction != 0; more && (cmp.Compare(stop, n) == direction || withStop && n == stop); {
		at := list.items.AddRow()
		list.items.Ints[at] = n
		n, more = next(n)
		more = more && list.fits()
	}
	f.endList(row, list)
}

var errMixedStep = errors.New("the step has both positive and negative parts")

func (c *call) timeSeries(withStop bool) *term {
	k, ok := c.clockOf(c.args[:2])
	if !ok {
		return nil
	}
	times := c.apply(operation{result: vec.List(vec.Time), fallible: true, kernel: func(f *frame, rows vec.Selection) {
		for _, row := range rows {
			step := calendar.DecodeInterval(f.args[2].Strings[row])
			up, down := max(step.Months, step.Days, step.Nanos) > 0, min(step.Months, step.Days, step.Nanos) < 0
			if up && down {
				f.fail(row, errMixedStep)
				continue
			}
			f.setSeries(row, int(bit(up)-bit(down)), withStop, func(t int64) (int64, bool) {
				t, err := step.After(t, k.zone)
				return t, err == nil
			})
		}
	}}, c.args...)
	if k.isWall {
		return c.mapList(times, c.rezone(elementOf(times), time.UTC, c.zone()))
	}
	return times
}

func bindListPosition(c *call) *term {
	if !c.wantListAndElement() {
		return nil
	}
	return c.apply(operation{result: vec.Int, seesNulls: true, kernel: func(f *frame, rows vec.Selection) {
		list := f.args[0]
		for _, row := range rows {
			span, wanted := list.Spans[row], keyOf(f.args[1], row)
			if list.IsNull(row) {
				span = vec.Span{}
			}
			at := span.Start
			for at < span.End && keyOf(list.Items, at) != wanted {
				at++
			}
			if f.out.Ints[row] = int64(at-span.Start) + 1; at == span.End {
				f.out.SetNull(row)
			}
		}
	}}, c.args...)
}
