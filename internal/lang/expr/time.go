package expr

import (
	"strings"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
)

func timePart[T ~int](part func(time.Time) T) binder {
	return func(c *call) *term {
		zone := c.zone()
		return fixed(map1(vec.Int, func(t int64) int64 { return int64(part(calendar.Time(t).In(zone))) }), vec.Time)(c)
	}
}

// bindEpochMillis converts in whichever direction its argument allows.
func bindEpochMillis(c *call) *term {
	if typ := c.args[0].typ; !isNumber(typ) {
		return fixed(map1(vec.Int, epochMillis), vec.Time)(c)
	}
	return fixed(try1(vec.Time, func(millis int64) (int64, error) { return calendar.Instant(time.UnixMilli(millis)) }), vec.Int)(c)
}

// epochMillis rounds to the nearest, and halves away from zero, as DuckDB does.
func epochMillis(t int64) int64 {
	if calendar.IsNear(t) {
		const milli = int64(time.Millisecond)
		return t/milli + t%milli/(milli/2)
	}
	micros := calendar.Time(t).UnixMicro()
	return micros/1000 + micros%1000/500
}

func bindDateTrunc(c *call) *term {
	if !c.want(vec.String, vec.Time) {
		return nil
	}
	zone := c.zone()
	compile := func(name string) (interval, error) {
		unit, ok := unitNamed(strings.ToLower(name))
		if !ok {
			return unit, unknownUnit(name)
		}
		return unit, nil
	}
	run := func(f *frame, unit interval, rows vec.Selection) {
		for _, row := range rows {
			var err error
			if f.out.Ints[row], err = truncate(f.args[1].Ints[row], unit, zone); err != nil {
				f.fail(row, err)
			}
		}
	}
	return patterned[interval]{result: vec.Time, compile: compile, run: run, fallible: true}.bind(c, c.args...)
}

// truncate returns the start of the unit that holds t.
func truncate(t int64, unit interval, zone *time.Location) (int64, error) {
	local := calendar.Time(t).In(zone)
	if unit.nanos != 0 {
		_, minute, second := local.Clock()
		into := (int64(minute*60+second)*int64(time.Second) + int64(local.Nanosecond())) % unit.nanos
		return calendar.Add(t, -time.Duration(into))
	}
	year, month, day := local.Date()
	switch {
	case unit.months != 0:
		month, day = month-(month-1)%time.Month(unit.months), 1
	case unit.days == 7:
		day -= int(local.Weekday()+6) % 7
	}
	return calendar.Instant(calendar.Midnight(year, month, day, zone))
}

func bindStrftime(c *call) *term {
	if c.args[1].typ == vec.Time { // DuckDB takes them in either order
		c.args[0], c.args[1] = c.args[1], c.args[0]
	}
	if !c.want(vec.Time, vec.String) {
		return nil
	}
	zone := c.zone()
	run := func(f *frame, layout *calendar.Layout, rows vec.Selection) {
		for _, row := range rows {
			f.setString(row, layout.Append(f.scratch[:0], f.args[0].Ints[row], zone))
		}
	}
	return patterned[*calendar.Layout]{result: vec.String, index: 1, compile: calendar.NewLayout, run: run}.bind(c, c.args...)
}

func bindStrptime(c *call) *term {
	if !c.want(vec.String, vec.String) {
		return nil
	}
	zone := c.zone()
	run := func(f *frame, layout *calendar.Layout, rows vec.Selection) {
		for _, row := range rows {
			var err error
			if f.out.Ints[row], err = layout.Parse(f.args[0].Strings[row], zone); err != nil {
				f.fail(row, err)
			}
		}
	}
	return patterned[*calendar.Layout]{result: vec.Time, index: 1, compile: calendar.NewLayout, run: run, fallible: true}.
		bind(c, c.args...)
}
