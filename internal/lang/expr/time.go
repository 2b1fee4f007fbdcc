package expr

import (
	"strings"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/syntax"
)

func compileUnit(name string) (calendar.Interval, error) {
	unit, ok := unitNamed(strings.ToLower(name))
	if !ok {
		return unit, unknownUnit(name)
	}
	return unit, nil
}

// byUnit binds a call whose first argument names a unit, and whose others are times.
func (c *call) byUnit(result vec.Type, compute func(times []*vec.Vector, row int32, unit calendar.Interval, k clock) (int64, error)) (*term, clock) {
	if c.args[0] = c.need(c.args[0], vec.String); c.args[0] == nil {
		return nil, clock{}
	}
	k, ok := c.clockOf(c.args[1:])
	if !ok {
		return nil, k
	}
	run := func(f *frame, unit calendar.Interval, rows vec.Selection) {
		for _, row := range rows {
			var err error
			if f.out.Ints[row], err = compute(f.args[1:], row, unit, k); err != nil {
				f.fail(row, err)
			}
		}
	}
	return patterned[calendar.Interval]{result: result, compile: compileUnit, run: run, fallible: true}.bind(c, c.args...), k
}

func bindDateTrunc(c *call) *term {
	c.result.writtenIn = c.args[1].writtenIn
	t, k := c.byUnit(vec.Time, func(times []*vec.Vector, row int32, unit calendar.Interval, k clock) (int64, error) {
		return calendar.Truncate(times[0].Ints[row], unit, k.zone)
	})
	return c.onClock(k, t)
}

func bindDateDiff(c *call) *term {
	t, _ := c.byUnit(vec.Int, func(times []*vec.Vector, row int32, unit calendar.Interval, k clock) (int64, error) {
		return calendar.Boundaries(times[0].Ints[row], times[1].Ints[row], unit, k.zone)
	})
	return t
}

func bindDateSub(c *call) *term {
	t, _ := c.byUnit(vec.Int, func(times []*vec.Vector, row int32, unit calendar.Interval, k clock) (int64, error) {
		start, end := times[0].Ints[row], times[1].Ints[row]
		if k.isWall && start > end { // without a zone, DuckDB always counts from the earlier
			return -calendar.WholeUnits(end, start, unit, k.zone), nil
		}
		return calendar.WholeUnits(start, end, unit, k.zone), nil
	})
	return t
}

func bindAge(c *call) *term {
	k, ok := c.clockOf(c.args)
	if !ok {
		return nil
	}
	return c.apply(intervals(func(args []*vec.Vector, row int32) (calendar.Interval, error) {
		return calendar.Age(args[1].Ints[row], args[0].Ints[row], k.zone), nil
	}), c.args...)
}

func bindTimeBucket(c *call) *term {
	if c.args[0] = c.need(c.args[0], vec.Interval); c.args[0] == nil {
		return nil
	}
	encoded, ok := setting(c, 0, "width", "")
	if !ok {
		return nil
	}
	width, isDate := calendar.DecodeInterval(encoded), c.args[1].typ == vec.Date
	var third vec.Type
	if len(c.args) == 3 {
		third = c.args[2].typ
	}
	switch {
	case min(width.Months, width.Days, width.Nanos) < 0 || width == calendar.Interval{} || width.Nanos%1000 != 0:
		return c.fail(c.args[0].offset, "the width of %s must be positive, and in whole microseconds", c.name)
	case width.Months != 0 && (width.Days != 0 || width.Nanos != 0), third == vec.String && width.Days != 0 && width.Nanos != 0:
		return c.fail(c.args[0].offset, "the width of %s cannot mix months, days and hours", c.name)
	case third == vec.String:
		return c.inZone(c.args[2], c.need(c.args[1], vec.Time), func(t int64, zone *time.Location) (int64, error) {
			return calendar.Bucket(t, width, calendar.BucketOrigin(width, zone), zone)
		})
	}
	times := c.args[1:]
	if third == vec.Interval {
		times = times[:1]
	}
	isDate = isDate && third != vec.Time
	k, ok := c.clockOf(times)
	if !ok {
		return nil
	}
	origin := constantTerm(vec.Time, calendar.BucketOrigin(width, time.UTC))
	bucket := try2(vec.Time, func(t, origin int64) (int64, error) { return calendar.Bucket(t, width, origin, time.UTC) })
	var start *term
	switch {
	case third == vec.Interval:
		start = c.share(c.args[2], func(offset *term) *term {
			return c.move(c.apply(bucket, c.move(times[0], offset, true, time.UTC), origin), offset, false, time.UTC)
		})
	case len(times) == 2:
		start = c.apply(bucket, times...)
	default:
		start = c.apply(bucket, times[0], origin)
	}
	if isDate {
		return c.apply(try1(vec.Date, func(t int64) (int64, error) { return calendar.DateOf(calendar.Time(t)) }), start)
	}
	return c.onClock(k, start)
}

func bindStrftime(c *call) *term {
	if typ := c.args[1].typ; typ == vec.Time || typ == vec.Date { // DuckDB takes them in either order
		c.args[0], c.args[1] = c.args[1], c.args[0]
	}
	k, ok := c.clockOf(c.args[:1])
	if c.args[1] = c.need(c.args[1], vec.String); !ok || c.args[1] == nil {
		return nil
	}
	run := func(f *frame, layout *calendar.Layout, rows vec.Selection) {
		times := f.args[0].Ints
		for i, row := range rows {
			if i > 0 && layout.Confuses(times[row], times[rows[i-1]]) && f.out.Strings[rows[i-1]] != "" {
				f.out.Strings[row] = f.out.Strings[rows[i-1]]
				f.charge(len(f.out.Strings[row]))
			} else {
				f.out.Strings[row] = ""
				f.setString(row, layout.Append(f.scratch[:0], times[row], k.zone))
			}
		}
	}
	return patterned[*calendar.Layout]{result: vec.String, index: 1, compile: calendar.NewLayout, run: run}.bind(c, c.args...)
}

func bindStrptime(c *call) *term {
	if !c.want(vec.String, vec.String) {
		return nil
	}
	zone, lenient := c.zone(), c.name == "try_strptime"
	if layout := c.args[1]; !layout.isKnown() || !strings.Contains(strings.ToLower(layout.constant.Strings[0]), "%z") {
		c.result.writtenIn = zone
	}
	run := func(f *frame, layout *calendar.Layout, rows vec.Selection) {
		for _, row := range rows {
			var err error
			if f.out.Ints[row], err = layout.Parse(f.args[0].Strings[row], zone); err != nil && lenient {
				f.out.SetNull(row)
			} else if err != nil {
				f.fail(row, err)
			}
		}
	}
	return patterned[*calendar.Layout]{result: vec.Time, index: 1, compile: calendar.NewLayout, run: run, fallible: true}.
		bind(c, c.args...)
}

// bindTypedLiteral binds timestamp '…', date '…' and json '…'.
func bindTypedLiteral(c *call) *term {
	c.noteWrittenZone(c.node.Target)
	return c.convert(c.args[0], typeNames()[c.name])
}

// noteWrittenZone marks the result of a cast to a type that has no zone in DuckDB.
func (c *call) noteWrittenZone(target syntax.Type) {
	if target.Lists == 0 && (target.Name == "timestamp" || target.Name == "datetime") {
		c.result.writtenIn, c.result.wall = c.scope.Zone, c.args[0].wall
	}
}
