package expr

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
)

// A timePart is a whole number that a time or date has, and perhaps an interval.
type timePart struct {
	name       string
	of         func(time.Time) int
	ofInterval func(calendar.Interval) int64 // nil if an interval has none
	result     string
	aliases    []string
}

func timeParts() []timePart {
	months := func(each int64) func(calendar.Interval) int64 {
		return func(iv calendar.Interval) int64 { return iv.Months / each }
	}
	clock := func(each, within time.Duration) func(calendar.Interval) int64 {
		return func(iv calendar.Interval) int64 { return iv.Nanos % int64(within) / int64(each) }
	}
	ofMinute := func(each time.Duration) func(time.Time) int {
		return func(t time.Time) int { return (t.Second()*int(time.Second) + t.Nanosecond()) / int(each) }
	}
	isoYear := func(t time.Time) int { year, _ := t.ISOWeek(); return year }
	isoWeek := func(t time.Time) int { _, week := t.ISOWeek(); return week }
	return []timePart{
		{"year", time.Time.Year, months(12), "An int, as are all parts. An interval has those from `millennium` to `microsecond` too.", nil},
		{"millennium", func(t time.Time) int { return (t.Year() + 999) / 1000 }, months(12_000), "3 from 2001 on", nil},
		{"century", func(t time.Time) int { return (t.Year() + 99) / 100 }, months(1200), "21 from 2001 on", nil},
		{"decade", func(t time.Time) int { return t.Year() / 10 }, months(120), "202 from 2020 on", nil},
		{"quarter", func(t time.Time) int { return int(t.Month()+2) / 3 }, func(iv calendar.Interval) int64 { return iv.Months%12/3 + 1 }, "From 1 to 4", nil},
		{"month", func(t time.Time) int { return int(t.Month()) }, func(iv calendar.Interval) int64 { return iv.Months % 12 }, "From 1 to 12", nil},
		{"day", time.Time.Day, func(iv calendar.Interval) int64 { return iv.Days }, "Of the month", []string{"dayofmonth"}},
		{"hour", time.Time.Hour, clock(time.Hour, math.MaxInt64), "From 0 to 23", nil},
		{"minute", time.Time.Minute, clock(time.Minute, time.Hour), "From 0 to 59", nil},
		{"second", time.Time.Second, clock(time.Second, time.Minute), "From 0 to 59", nil},
		{"millisecond", ofMinute(time.Millisecond), clock(time.Millisecond, time.Minute), "Since the minute began", nil},
		{"microsecond", ofMinute(time.Microsecond), clock(time.Microsecond, time.Minute), "Likewise", nil},
		{"nanosecond", ofMinute(time.Nanosecond), nil, "Likewise", nil},
		{"dayofweek", func(t time.Time) int { return int(t.Weekday()) }, nil, "0 for Sunday to 6 for Saturday", []string{"weekday"}},
		{"isodow", func(t time.Time) int { return int(t.Weekday()+6)%7 + 1 }, nil, "1 for Monday to 7 for Sunday", nil},
		{"dayofyear", time.Time.YearDay, nil, "From 1 to 366", nil},
		{"week", isoWeek, nil, "The ISO week", []string{"weekofyear"}},
		{"isoyear", isoYear, nil, "The year of that week", nil},
		{"yearweek", func(t time.Time) int { return isoYear(t)*100 + isoWeek(t) }, nil, "Both, as in 202501", nil},
		{"era", func(t time.Time) int { return min(t.Year(), 1) }, nil, "1, from the year 1 on", nil},
		{"timezone_hour", func(t time.Time) int { return offsetOf(t) / 3600 }, nil, "The hours of the offset from UTC", nil},
		{"timezone_minute", func(t time.Time) int { return offsetOf(t) / 60 % 60 }, nil, "Its minutes", nil},
	}
}

func offsetOf(t time.Time) int {
	_, offset := t.Zone()
	return offset
}

func (p timePart) bind(c *call) *term {
	if c.args[0].typ == vec.Interval && p.ofInterval != nil {
		return c.apply(map1(vec.Int, func(iv string) int64 { return p.ofInterval(calendar.DecodeInterval(iv)) }), c.args[0])
	}
	return readClock(c, vec.Int, func(t time.Time) int64 { return int64(p.of(t)) })
}

func readClock[R scalar](c *call, result vec.Type, read func(time.Time) R) *term {
	k, ok := c.clockOf(c.args[:1])
	if !ok {
		return nil
	}
	return c.apply(map1(result, func(t int64) R { return read(calendar.Time(t).In(k.zone)) }), c.args[0])
}

func naming(name func(time.Time) string) binder {
	return func(c *call) *term { return readClock(c, vec.String, name) }
}

func endOfMonth(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month()+1, 0, 0, 0, 0, 0, time.UTC)
}

func bindLastDay(c *call) *term {
	k, ok := c.clockOf(c.args)
	if !ok {
		return nil
	}
	return c.apply(try1(vec.Date, func(t int64) (int64, error) { return calendar.DateOf(endOfMonth(calendar.Time(t).In(k.zone))) }), c.args...)
}

func bindDatePart(c *call) *term {
	if c.args[0] = c.need(c.args[0], vec.String); c.args[0] == nil {
		return nil
	}
	written, ok := setting(c, 0, "part", "")
	if !ok {
		return nil
	}
	name, offset := strings.ToLower(written), c.args[0].offset
	c.args = c.args[1:]
	switch name {
	case "epoch":
		return bindEpoch(c)
	case "timezone":
		return timePart{of: offsetOf}.bind(c)
	case "dow":
		name = "dayofweek"
	case "doy":
		name = "dayofyear"
	}
	unit, isUnit := unitNamed(name)
	names := []string{"epoch"}
	for _, p := range timeParts() {
		if own, _ := unitNamed(p.name); p.name == name || slices.Contains(p.aliases, name) || isUnit && own == unit {
			return p.bind(c)
		}
		names = append(names, p.name)
	}
	return c.fail(offset, "unknown part of a time %q%s", shorten(written), didYouMean(name, names))
}
