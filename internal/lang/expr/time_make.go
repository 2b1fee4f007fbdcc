package expr

import (
	"errors"
	"math"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
)

// This file converts between times and numbers.

// bindEpochMillis converts in whichever direction its argument allows.
func bindEpochMillis(c *call) *term {
	switch x := c.args[0]; {
	case isNumber(x.typ):
		c.result.writtenIn = time.UTC
		return fixed(try1(vec.Time, func(millis int64) (int64, error) { return calendar.Instant(time.UnixMilli(millis)) }), vec.Int)(c)
	case x.typ == vec.Interval:
		return epochCount(time.Millisecond)(c)
	case x.typ == vec.Date || x.wall != nil:
		c.clockOf(c.args)
	}
	return fixed(map1(vec.Int, epochMillis), vec.Time)(c)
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

func bindEpoch(c *call) *term {
	if c.args[0].typ != vec.Interval {
		return readClock(c, vec.Float, func(t time.Time) float64 { return float64(t.UnixMicro())/1e6 + float64(t.Nanosecond()%1000)/1e9 })
	}
	return c.apply(map1(vec.Float, func(encoded string) float64 {
		const day, year = 86_400, 31_557_600 // of 365.25 days
		iv := calendar.DecodeInterval(encoded)
		return float64(iv.Months/12*year+(iv.Months%12*calendar.DaysPerMonth+iv.Days)*day) + float64(iv.Nanos)/1e9
	}), c.args...)
}

func bindJulian(c *call) *term {
	const epochDay = 2_440_588
	return readClock(c, vec.Float, func(t time.Time) float64 { return epochDay + float64(t.UnixMicro()+int64(offsetOf(t))*1e6)/86_400e6 })
}

func epochCount(unit time.Duration) binder {
	count := func(seconds, nanos int64) (int64, error) {
		whole, fits := multiplyInts(seconds, int64(time.Second/unit))
		sum, stillFits := addInts(whole, nanos/int64(unit))
		if !fits || !stillFits {
			return 0, errIntOverflow
		}
		return sum, nil
	}
	return func(c *call) *term {
		if c.args[0].typ == vec.Interval {
			return c.apply(try1(vec.Int, func(encoded string) (int64, error) {
				iv := calendar.DecodeInterval(encoded)
				return count((iv.Months*calendar.DaysPerMonth+iv.Days)*86_400, iv.Nanos)
			}), c.args...)
		}
		if _, ok := c.clockOf(c.args); !ok {
			return nil
		}
		return c.apply(try1(vec.Int, func(t int64) (int64, error) {
			at := calendar.Time(t)
			return count(at.Unix(), int64(at.Nanosecond()))
		}), c.args...)
	}
}

func fromSeconds(seconds float64) (int64, error) {
	micros := max(-1e18, min(seconds*1e6, 1e18)) // beyond every time, and within an int
	return calendar.Instant(time.UnixMicro(int64(math.RoundToEven(micros))))
}

func instantsOf(unit time.Duration) binder {
	perSecond := int64(time.Second / unit)
	return fixed(try1(vec.Time, func(n int64) (int64, error) { return calendar.Instant(time.Unix(n/perSecond, n%perSecond*int64(unit))) }), vec.Int)
}

func fromCount(unit time.Duration) binder {
	return func(c *call) *term { return c.onClock(clock{isWall: true}, instantsOf(unit)(c)) }
}

var errNoSuchTime = errors.New("there is no such date or time in the years 1 to 9999")

// fromParts reads a year, a month and a day, and then any hour, minute and seconds, on UTC's clocks.
func fromParts(args []*vec.Vector, row int32) (time.Time, error) {
	var parts [5]int
	for i, limit := range []int64{9999, 12, 31, 24, 59}[:min(len(args), len(parts))] {
		n := args[i].Ints[row]
		if n < bit(i < 3) || n > limit {
			return time.Time{}, errNoSuchTime
		}
		parts[i] = int(n)
	}
	seconds := 0.0
	if len(args) > len(parts) {
		seconds = args[len(parts)].Floats[row]
	}
	day := time.Date(parts[0], time.Month(parts[1]), parts[2], 0, 0, 0, 0, time.UTC)
	clock := time.Duration(parts[3]*60+parts[4])*time.Minute + time.Duration(math.Round(seconds*1e6))*time.Microsecond
	if day.Day() != parts[2] || seconds < 0 || seconds > 60 || clock > 24*time.Hour {
		return time.Time{}, errNoSuchTime
	}
	return day.Add(clock), nil
}

// ofParts binds a call that must have that many parts.
func (c *call) ofParts(count int, result vec.Type, convert func(time.Time) (int64, error)) *term {
	if len(c.args) != count {
		return c.fail(c.node.Start, "%s takes %d parts, or one number", c.name, count)
	}
	return fixed(operation{result: result, fallible: true, kernel: func(f *frame, rows vec.Selection) {
		for _, row := range rows {
			t, err := fromParts(f.args, row)
			if err == nil {
				f.out.Ints[row], err = convert(t)
			}
			if err != nil {
				f.fail(row, err)
			}
		}
	}}, vec.Int, vec.Int, vec.Int, vec.Int, vec.Int, vec.Float)(c)
}

func bindMakeDate(c *call) *term {
	if len(c.args) == 1 {
		return fixed(try1(vec.Date, calendar.CheckDate), vec.Int)(c)
	}
	return c.ofParts(3, vec.Date, calendar.DateOf)
}

func bindMakeTimestamp(c *call) *term {
	if len(c.args) == 1 {
		return fromCount(time.Microsecond)(c)
	}
	return c.onClock(clock{isWall: true}, c.ofParts(6, vec.Time, calendar.Instant))
}

func bindMakeTimestampInZone(c *call) *term {
	if len(c.args) == 1 {
		return instantsOf(time.Microsecond)(c)
	}
	zone := constantTerm(vec.String, c.zone().String())
	if len(c.args) == 7 {
		zone, c.args = c.args[6], c.args[:6]
	}
	return c.inZone(zone, c.ofParts(6, vec.Time, calendar.Instant), fromWall)
}
