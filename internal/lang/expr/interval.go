package expr

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"
	"unicode"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
)

// An interval keeps months and days apart from time on the clock, because their lengths vary.
type interval struct {
	months, days, nanos int64
}

var errStrayInterval = errors.New("an interval can only be added to a time, or subtracted from one")

// unitNamed returns the length of a unit that is written in lower case.
func unitNamed(name string) (interval, bool) {
	switch name {
	case "years", "year", "yrs", "yr", "y":
		return interval{months: 12}, true
	case "quarters", "quarter":
		return interval{months: 3}, true
	case "months", "month", "mons", "mon", "mo":
		return interval{months: 1}, true
	case "weeks", "week", "w":
		return interval{days: 7}, true
	case "days", "day", "d":
		return interval{days: 1}, true
	case "hours", "hour", "hrs", "hr", "h":
		return interval{nanos: int64(time.Hour)}, true
	case "minutes", "minute", "mins", "min", "m":
		return interval{nanos: int64(time.Minute)}, true
	case "seconds", "second", "secs", "sec", "s":
		return interval{nanos: int64(time.Second)}, true
	case "milliseconds", "millisecond", "ms":
		return interval{nanos: int64(time.Millisecond)}, true
	case "microseconds", "microsecond", "us":
		return interval{nanos: int64(time.Microsecond)}, true
	}
	return interval{}, false
}

func unknownUnit(name string) error {
	units := []string{"year", "quarter", "month", "week", "day", "hour", "minute", "second", "millisecond", "microsecond"}
	hint := didYouMean(strings.TrimSuffix(name, "s"), units)
	if hint == "" {
		hint = "; the units are " + strings.Join(units, ", ")
	}
	return fmt.Errorf("unknown unit of time %q%s", shorten(name), hint)
}

// parseInterval reads amounts and their units, such as "1 day 1.5 hours".
func parseInterval(text string) (interval, error) {
	const longest = 200
	malformed := fmt.Errorf("%q is not an interval; write it like interval '5 minutes'", shorten(text))
	rest := strings.ToLower(strings.TrimSpace(text))
	if rest == "" || len(rest) > longest {
		return interval{}, malformed
	}
	var total interval
	for rest != "" {
		var number, name string
		number, rest = cutWhile(rest, func(r rune) bool { return strings.ContainsRune("+-.0123456789", r) })
		name, rest = cutWhile(rest, unicode.IsLetter)
		amount, ok := new(big.Rat).SetString(number)
		if !ok || name == "" {
			return interval{}, malformed
		}
		unit, ok := unitNamed(name)
		if !ok {
			return interval{}, unknownUnit(name)
		}
		if !total.add(amount, unit) {
			return interval{}, fmt.Errorf("the interval %q is too long", text)
		}
	}
	return total, nil
}

func cutWhile(text string, belongs func(rune) bool) (head, rest string) {
	rest = strings.TrimLeftFunc(text, belongs)
	return text[:len(text)-len(rest)], strings.TrimSpace(rest)
}

// add passes a fraction of a month on as 30ths, and one of a day as 24 hours' worth.
// It reports whether the sum is within what could separate two times.
func (iv *interval) add(amount *big.Rat, unit interval) bool {
	const years = 10_000
	carry := new(big.Rat)
	for _, part := range []struct {
		total             *int64
		unit, next, limit int64
	}{
		{&iv.months, unit.months, 30, years * 12},
		{&iv.days, unit.days, int64(24 * time.Hour), years * 366},
		{&iv.nanos, unit.nanos, 0, math.MaxInt64},
	} {
		exact := new(big.Rat).Mul(amount, big.NewRat(part.unit, 1))
		exact.Add(exact, carry)
		whole := new(big.Int).Quo(exact.Num(), exact.Denom())
		carry.Sub(exact, new(big.Rat).SetInt(whole)).Mul(carry, big.NewRat(part.next, 1))
		if whole.Add(whole, big.NewInt(*part.total)).CmpAbs(big.NewInt(part.limit)) > 0 {
			return false
		}
		*part.total = whole.Int64()
	}
	return true
}

func bindTimeArithmetic(c *call) *term {
	t, span := c.args[0], c.args[len(c.args)-1]
	if c.name == "+" && t.interval != nil {
		t, span = span, t
	}
	switch {
	case t.interval != nil:
		return c.fail(t.offset, "%s", errStrayInterval)
	case len(c.args) == 2 && c.name == "-" && t.typ == vec.Time && span.typ == vec.Time:
		return c.fail(t.offset, "times cannot be subtracted; for the milliseconds between them write epoch_ms(%s) - epoch_ms(%s)",
			shorten(t.text), shorten(span.text))
	case span.interval == nil:
		return c.fail(span.offset, "a time is moved by an interval, as in ts %s interval '5 minutes'", c.name)
	}
	if t = c.need(t, vec.Time); t == nil {
		return nil
	}
	by := *span.interval
	if c.name == "-" {
		by = interval{-by.months, -by.days, -by.nanos}
	}
	var zone *time.Location
	if by.months != 0 || by.days != 0 {
		zone = c.zone()
	}
	return c.apply(try1(vec.Time, func(t int64) (int64, error) { return by.after(t, zone) }), t)
}

// after moves t by months, days and then the clock. Going back it takes the clock first, as DuckDB does.
func (iv interval) after(t int64, zone *time.Location) (int64, error) {
	parts := [...]interval{{months: iv.months}, {days: iv.days}, {nanos: iv.nanos}}
	if min(iv.months, iv.days, iv.nanos) < 0 {
		parts = [...]interval{parts[2], parts[0], parts[1]}
	}
	for _, part := range parts {
		var err error
		switch {
		case part.months != 0:
			t, err = calendar.AddMonths(t, int(part.months), zone)
		case part.days != 0:
			t, err = calendar.AddDays(t, int(part.days), zone)
		case part.nanos != 0:
			t, err = calendar.Add(t, time.Duration(part.nanos))
		}
		if err != nil {
			return 0, err
		}
	}
	return t, nil
}
