package expr

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
)

// unitNamed returns the length of a unit that is written in lower case.
func unitNamed(name string) (calendar.Interval, bool) {
	switch name {
	case "millennia", "millennium", "millenniums":
		return calendar.Interval{Months: 12_000}, true
	case "centuries", "century":
		return calendar.Interval{Months: 1200}, true
	case "decades", "decade":
		return calendar.Interval{Months: 120}, true
	case "years", "year", "yrs", "yr", "y":
		return calendar.Interval{Months: 12}, true
	case "quarters", "quarter":
		return calendar.Interval{Months: 3}, true
	case "months", "month", "mons", "mon", "mo":
		return calendar.Interval{Months: 1}, true
	case "weeks", "week", "w":
		return calendar.Interval{Days: 7}, true
	case "days", "day", "d":
		return calendar.Interval{Days: 1}, true
	case "hours", "hour", "hrs", "hr", "h":
		return calendar.Interval{Nanos: int64(time.Hour)}, true
	case "minutes", "minute", "mins", "min", "m":
		return calendar.Interval{Nanos: int64(time.Minute)}, true
	case "seconds", "second", "secs", "sec", "s":
		return calendar.Interval{Nanos: int64(time.Second)}, true
	case "milliseconds", "millisecond", "msecs", "msec", "ms":
		return calendar.Interval{Nanos: int64(time.Millisecond)}, true
	case "microseconds", "microsecond", "usecs", "usec", "us":
		return calendar.Interval{Nanos: int64(time.Microsecond)}, true
	}
	return calendar.Interval{}, false
}

func unknownUnit(name string) error {
	units := []string{"year", "quarter", "month", "week", "day", "hour", "minute", "second", "millisecond", "microsecond"}
	hint := didYouMean(strings.TrimSuffix(name, "s"), units)
	if hint == "" {
		hint = "; the units are " + strings.Join(units, ", ")
	}
	return fmt.Errorf("unknown unit of time %q%s", shorten(name), hint)
}

var clockPattern = regexp.MustCompile(`(-?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$`)

// parseInterval reads amounts and their units, such as "1 day 1.5 hours" or "1 day 01:30:00".
func parseInterval(text string) (calendar.Interval, error) {
	const longest = 200
	malformed := fmt.Errorf("%q is not an interval; write it like interval '5 minutes'", shorten(text))
	rest := strings.ToLower(strings.TrimSpace(text))
	if rest == "" || len(rest) > longest {
		return calendar.Interval{}, malformed
	}
	rest, ago := strings.CutSuffix(rest, " ago")
	if !strings.ContainsFunc(rest, func(r rune) bool { return unicode.IsLetter(r) || r == ':' }) {
		rest += " seconds"
	}
	rest = clockPattern.ReplaceAllString(rest, "$1$2 hours $1$3 minutes ${1}0$4 seconds")
	var total calendar.Interval
	for rest != "" {
		var number, name string
		number, rest = cutWhile(rest, func(r rune) bool { return strings.ContainsRune("+-.0123456789", r) })
		name, rest = cutWhile(rest, unicode.IsLetter)
		amount, ok := new(big.Rat).SetString(number)
		if !ok || name == "" {
			return calendar.Interval{}, malformed
		}
		unit, ok := unitNamed(name)
		if !ok {
			return calendar.Interval{}, unknownUnit(name)
		}
		if !addAmount(&total, amount, unit) {
			return calendar.Interval{}, fmt.Errorf("the interval %q is too long", text)
		}
	}
	if ago {
		return total.Negated(), nil
	}
	return total, nil
}

func cutWhile(text string, belongs func(rune) bool) (head, rest string) {
	rest = strings.TrimLeftFunc(text, belongs)
	return text[:len(text)-len(rest)], strings.TrimSpace(rest)
}

// addAmount passes a fraction of a month on as 30ths, and one of a day as 24 hours' worth.
// It reports whether the sum is within what could separate two times.
func addAmount(iv *calendar.Interval, amount *big.Rat, unit calendar.Interval) bool {
	const years = 10_000
	carry := new(big.Rat)
	for _, part := range []struct {
		total             *int64
		unit, next, limit int64
	}{
		{&iv.Months, unit.Months, 30, years * 12},
		{&iv.Days, unit.Days, int64(24 * time.Hour), years * 366},
		{&iv.Nanos, unit.Nanos, 0, math.MaxInt64},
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

// intervalForm is an interval's normal form.
func intervalForm(iv calendar.Interval) string {
	return fmt.Sprintf("interval(%d,%d,%d)", iv.Months, iv.Days, iv.Nanos)
}

func textToInterval(lenient bool) operation {
	return conversion(vec.Interval, lenient, func(text string) (string, error) {
		iv, err := parseInterval(text)
		return string(iv.Encode(nil)), err
	})
}
