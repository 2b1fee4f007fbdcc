package script

import (
	"math/big"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/lang/script/lua"
)

// A script sees a time as nanoseconds since 1970. Where an integer cannot hold them they are a float that
// remembers its digits, as a decimal is, so that the time can be compared and passed on.

func loadTime(t int64) lua.Value {
	if calendar.IsNear(t) {
		return lua.Int(t)
	}
	at := calendar.Time(t)
	nanos := big.NewInt(at.Unix())
	nanos.Mul(nanos, big.NewInt(int64(time.Second))).Add(nanos, big.NewInt(int64(at.Nanosecond())))
	if nanos.IsInt64() {
		return lua.Int(nanos.Int64())
	}
	nearest, _ := nanos.Float64()
	return lua.Decimal(nearest, nanos.String())
}

func instantOf(v lua.Value) (_ int64, ok bool) {
	var at time.Time
	if n, ok := exactInt(v); ok {
		at = time.Unix(0, n)
	} else if nanos, ok := new(big.Int).SetString(v.Text, 10); ok {
		seconds, fraction := nanos.DivMod(nanos, big.NewInt(int64(time.Second)), new(big.Int))
		at = time.Unix(seconds.Int64(), fraction.Int64())
	} else {
		return 0, false
	}
	t, err := calendar.Instant(at)
	return t, err == nil
}

// dateOf takes a date as a script is given one, as in "2025-03-10", or as days since 1970.
func dateOf(v lua.Value) (_ int64, ok bool) {
	if v.Kind == lua.StringKind {
		date, err := calendar.ParseDate(v.Text)
		return date, err == nil
	}
	days, ok := exactInt(v)
	_, err := calendar.CheckDate(days)
	return days, ok && err == nil
}
