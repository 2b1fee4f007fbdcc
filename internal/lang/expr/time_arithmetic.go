package expr

import (
	"cmp"
	"math"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
)

func isTemporal(t *term) bool { return t.typ == vec.Time || t.typ == vec.Date || t.typ == vec.Interval }

// bindTimeArithmetic binds an operator that has a time, a date or an interval among its operands.
func bindTimeArithmetic(c *call) *term {
	a, b := c.args[0], c.args[len(c.args)-1]
	if c.name == "+" && (a.typ == vec.Interval || a.typ == vec.Int) || c.name == "*" && a.typ != vec.Interval {
		a, b = b, a
	}
	adds, subtracts := c.name == "+", c.name == "-"
	switch {
	case len(c.args) == 1 && a.typ == vec.Interval && subtracts:
		return c.scale(a, constantTerm(vec.Int, int64(-1)))
	case len(c.args) == 1, !adds && !subtracts && (a.typ != vec.Interval || c.name != "*" && c.name != "/"):
		return c.fail(c.node.Start, "%s does not apply to times, dates or intervals in this way; epoch gives their seconds", c.name)
	case !adds && !subtracts:
		return c.scale(a, b)
	case a.typ == vec.Interval:
		return c.addIntervals(a, c.need(b, vec.Interval), subtracts)
	case b.typ == vec.Interval:
		return c.bindMove(a, b, subtracts)
	case a.typ == vec.Date && (b.typ == vec.Int || b.typ == vec.Null):
		return c.apply(try2(vec.Date, func(date, days int64) (int64, error) {
			if days = max(-1<<32, min(days, 1<<32)); subtracts {
				days = -days
			}
			return calendar.CheckDate(date + days)
		}), a, c.convert(b, vec.Int))
	case adds || !isTemporal(b) && !b.literal && b.typ != vec.Null:
		return c.fail(b.offset, "a time is moved by an interval, as in ts %s interval '5 minutes'", c.name)
	case a.typ != vec.Time && b.typ != vec.Time:
		return fixed(map2(vec.Int, func(a, b int64) int64 { return a - b }), vec.Date, vec.Date)(c)
	}
	k, ok := c.clockOf(c.args)
	if !ok {
		return nil
	}
	return c.apply(intervals(func(args []*vec.Vector, row int32) (calendar.Interval, error) {
		return calendar.Between(args[1].Ints[row], args[0].Ints[row], k.zone)
	}), c.args...)
}

func (c *call) bindMove(t, by *term, back bool) *term {
	c.result.writtenIn = t.writtenIn
	times, usedZone := []*term{t}, c.usesZone
	k, ok := c.clockOf(times)
	if !ok {
		return nil
	}
	if by.isKnown() && t.typ != vec.Date {
		if iv := calendar.DecodeInterval(by.constant.Strings[0]); iv.Months == 0 && iv.Days == 0 {
			c.usesZone = usedZone // hours are as long in every zone
		}
	}
	return c.onClock(k, c.move(times[0], by, back, k.zone))
}

func (c *call) move(t, by *term, back bool, zone *time.Location) *term {
	decode := func(encoded string) calendar.Interval {
		if back {
			return calendar.DecodeInterval(encoded).Negated()
		}
		return calendar.DecodeInterval(encoded)
	}
	if by.isKnown() {
		iv := decode(by.constant.Strings[0])
		return c.apply(try1(vec.Time, func(t int64) (int64, error) { return iv.After(t, zone) }), t)
	}
	return c.apply(try2(vec.Time, func(t int64, by string) (int64, error) { return decode(by).After(t, zone) }), t, by)
}

// intervals is the operation that computes an interval for each row.
func intervals(compute func(args []*vec.Vector, row int32) (calendar.Interval, error)) operation {
	return builder(func(dst []byte, args []*vec.Vector, row int32) ([]byte, error) {
		iv, err := compute(args, row)
		return iv.Encode(dst), cmp.Or(err, iv.Check())
	}).operation(vec.Interval)
}

func (c *call) addIntervals(a, b *term, subtracts bool) *term {
	if b == nil {
		return nil
	}
	return c.apply(intervals(func(args []*vec.Vector, row int32) (calendar.Interval, error) {
		x, y := calendar.DecodeInterval(args[0].Strings[row]), calendar.DecodeInterval(args[1].Strings[row])
		if subtracts {
			y = y.Negated()
		}
		nanos, ok := addInts(x.Nanos, y.Nanos)
		if !ok {
			return x, calendar.ErrLongInterval
		}
		return calendar.Interval{Months: x.Months + y.Months, Days: x.Days + y.Days, Nanos: nanos}, nil
	}), a, b)
}

// scale multiplies an interval by a number, or divides it.
func (c *call) scale(span, by *term) *term {
	divides := c.name == "/"
	if by.typ == vec.Int && !divides {
		return c.apply(intervals(func(args []*vec.Vector, row int32) (calendar.Interval, error) {
			return multiplyInterval(calendar.DecodeInterval(args[0].Strings[row]), args[1].Ints[row])
		}), span, by)
	}
	if by = c.need(by, vec.Float); by == nil {
		return nil
	}
	if divides { // by zero is null
		by = c.share(by, func(x *term) *term {
			return c.choose([]*term{c.compare("=", x, constantTerm(vec.Float, 0.0)), nullTerm(vec.Null), x})
		}).standingFor(by)
	}
	return c.apply(intervals(func(args []*vec.Vector, row int32) (calendar.Interval, error) {
		factor := args[1].Floats[row]
		return scaleInterval(calendar.DecodeInterval(args[0].Strings[row]), func(part float64) float64 {
			if divides {
				return part / factor
			}
			return float64(part * factor)
		})
	}), span, by)
}

func multiplyInterval(iv calendar.Interval, n int64) (calendar.Interval, error) {
	for _, part := range []*int64{&iv.Months, &iv.Days, &iv.Nanos} {
		var ok bool
		if *part, ok = multiplyInts(*part, n); !ok {
			return iv, calendar.ErrLongInterval
		}
	}
	return iv, nil
}

// scaleInterval passes fractions of months on to the days, and theirs to the clock. Like DuckDB it rounds each to six digits.
func scaleInterval(iv calendar.Interval, scale func(float64) float64) (calendar.Interval, error) {
	const secondsPerDay = 86_400
	round := func(x float64) float64 { return math.RoundToEven(x*1e6) / 1e6 }
	months, ofMonth := math.Modf(scale(float64(iv.Months)))
	days, ofDay := math.Modf(scale(float64(iv.Days)))
	moreDays, moreOfDay := math.Modf(round(ofMonth * calendar.DaysPerMonth))
	seconds := round((ofDay + moreOfDay) * secondsPerDay)
	carried := math.Trunc(seconds / secondsPerDay)
	micros := math.RoundToEven(scale(float64(iv.Nanos)/1000) + (seconds-carried*secondsPerDay)*1e6)
	if !fitsInt(months) || !fitsInt(2*days) || !fitsInt(micros*1001) {
		return iv, calendar.ErrLongInterval
	}
	return calendar.Interval{Months: int64(months), Days: int64(days + moreDays + carried), Nanos: int64(micros) * 1000}, nil
}

func takesFractions(unit calendar.Interval) bool {
	return unit.Nanos == int64(time.Second) || unit.Nanos == int64(time.Millisecond)
}

// intervalOf binds to_seconds and the like.
func intervalOf(unit calendar.Interval) binder {
	if takesFractions(unit) {
		return fixed(intervals(func(args []*vec.Vector, row int32) (calendar.Interval, error) {
			return scaleInterval(unit, func(part float64) float64 { return part * args[0].Floats[row] })
		}), vec.Float)
	}
	return fixed(intervals(func(args []*vec.Vector, row int32) (calendar.Interval, error) {
		return multiplyInterval(unit, args[0].Ints[row])
	}), vec.Int)
}

// bindComputedInterval binds interval (n) minute, which drops a fraction that its unit cannot take.
func bindComputedInterval(c *call) *term {
	unit, err := compileUnit(c.node.Target.Name)
	if err != nil {
		return c.fail(c.node.Start, "%s", err)
	}
	if n := c.args[0]; isNumber(n.typ) && n.typ != vec.Int && !takesFractions(unit) {
		c.args[0] = c.cast(c.apply(map1(vec.Float, math.Trunc), c.convert(n, vec.Float)), vec.Int).standingFor(n)
	}
	t := intervalOf(unit)(c)
	c.name = intervalForm(unit)
	return t
}

// comparand returns what is compared of a value. Of an interval that is its length alone.
func (c *call) comparand(t *term) *term {
	if t.typ != vec.Interval {
		return t
	}
	return c.apply(map1(vec.String, func(encoded string) string { return encoded[:calendar.IntervalLengthBytes] }), t).standingFor(t)
}
