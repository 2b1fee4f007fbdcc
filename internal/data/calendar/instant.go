package calendar

import (
	"errors"
	"math"
	"time"
)

// An instant is nanoseconds since the Unix epoch from October 1677 to March 2262, which is nearly all that an int64
// can count. A few days' worth of numbers at each end are spent on the other years from 1 to 9999, in coarser ticks.
// So instants always compare, hash and sort as int64s, but only near ones may be added to or subtracted.
// State holds instants: this is a stored format.

// A time that an instant cannot hold is one of these errors.
var (
	ErrBeforeRange = errors.New("the time is before the year 1, the earliest that Weir can hold")
	ErrAfterRange  = errors.New("the time is after the year 9999, the latest that Weir can hold")
	ErrTooFine     = errors.New("the time has finer digits than Weir keeps before 1678 and after 2261, which is milliseconds")
)

// NearLimit is the distance from the epoch, in nanoseconds, of the first instant of 1678. Event times are within it.
const NearLimit = 9_214_560_000 * nanosPerSecond

// IsNear reports whether an instant is within NearLimit, and so is a plain count of nanoseconds.
func IsNear(t int64) bool { return -NearLimit <= t && t <= NearLimit }

// An era is a run of seconds that are divided into the same ticks. After a second's last tick come its fractions
// of more and more nines, since .999999 and the like are how databases write the end of a day.
type era struct {
	from, until int64 // Unix seconds
	tick        int64 // nanoseconds
	nines       int64 // how many such fractions are finer than a tick
	first       int64 // the instant of from
}

func (e *era) ticks() int64     { return nanosPerSecond / e.tick }
func (e *era) perSecond() int64 { return e.ticks() + e.nines }
func (e *era) size() int64      { return (e.until - e.from) * e.perSecond() }

var eras = layOutEras()

func layOutEras() []era {
	at := func(year, month, day, hour int) int64 {
		return epochDay(year, month, day)*secondsPerDay + int64(hour)*3600
	}
	const nano, micro, milli, plain = 0, 3, 6, 4
	all := []era{
		{from: at(0, 12, 31, 8), nines: micro}, // the year 1 begins, in the zone that is furthest ahead
		{from: at(2, 1, 2, 0), nines: milli},
		{from: at(1677, 9, 20, 0), nines: nano}, // pandas writes the least int64 for "never"
		{from: at(1677, 9, 22, 0), nines: micro},
		plain: {from: at(1677, 10, 1, 0), nines: nano},
		{from: at(2262, 4, 1, 0), nines: micro},
		{from: at(2262, 4, 11, 0), nines: nano}, // and the greatest
		{from: at(2262, 4, 13, 0), nines: milli},
		{from: at(9998, 12, 31, 0), nines: micro, until: at(10000, 1, 1, 12)},
	}
	for i := range all {
		if all[i].tick = int64(math.Pow10(int(all[i].nines))); i > 0 {
			all[i-1].until = all[i].from
		}
	}
	all[plain].first, all[plain+1].first = all[plain].from*nanosPerSecond, all[plain].until*nanosPerSecond
	for i := plain - 1; i >= 0; i-- {
		all[i].first = all[i+1].first - all[i].size()
	}
	for i := plain + 2; i < len(all); i++ {
		all[i].first = all[i-1].first + all[i-1].size()
	}
	return append(all[:plain], all[plain+1:]...)
}

// Instant returns the instant of a time.
func Instant(t time.Time) (int64, error) { return instant(t.Unix(), int64(t.Nanosecond())) }

// instant joins Unix seconds and a fraction in [0, 1e9).
func instant(seconds, nanos int64) (int64, error) {
	if -NearLimit/nanosPerSecond <= seconds && seconds <= NearLimit/nanosPerSecond {
		return seconds*nanosPerSecond + nanos, nil
	}
	return farInstant(seconds, nanos)
}

func farInstant(seconds, nanos int64) (int64, error) {
	switch {
	case seconds < eras[0].from:
		return 0, ErrBeforeRange
	case seconds >= eras[len(eras)-1].until:
		return 0, ErrAfterRange
	}
	for _, e := range eras {
		if seconds < e.from || seconds >= e.until {
			continue
		}
		start := e.first + (seconds-e.from)*e.perSecond()
		if nanos%e.tick == 0 {
			return start + nanos/e.tick, nil
		}
		for place, rest := e.ticks(), e.tick/10; rest > 0; place, rest = place+1, rest/10 {
			if nanos == nanosPerSecond-rest {
				return start + place, nil
			}
		}
		return 0, ErrTooFine
	}
	return seconds*nanosPerSecond + nanos, nil
}

// Time returns the time of an instant, in UTC.
func Time(t int64) time.Time {
	if IsNear(t) {
		return time.Unix(0, t).UTC()
	}
	for _, e := range eras {
		if t < e.first || t >= e.first+e.size() {
			continue
		}
		seconds, place := e.from+(t-e.first)/e.perSecond(), (t-e.first)%e.perSecond()
		if place < e.ticks() {
			return time.Unix(seconds, place*e.tick).UTC()
		}
		return time.Unix(seconds, nanosPerSecond-int64(math.Pow10(int(e.perSecond()-1-place)))).UTC()
	}
	return time.Unix(0, t).UTC()
}

// Add moves an instant by a length of time.
func Add(t int64, d time.Duration) (int64, error) {
	if moved := t + int64(d); IsNear(t) && IsNear(moved) && moved > t == (d > 0) {
		return moved, nil
	}
	return Instant(Time(t).Add(d))
}

// AppendRFC3339 writes an instant as zone's clocks show it. RFC 3339 has no seconds in an offset, which zones had
// before standard time, and no year beyond 9999. There it takes the nearest offset that names the same instant.
func AppendRFC3339(dst []byte, t int64, zone *time.Location) []byte {
	const wholeMinutesSince = 3 * 365 * secondsPerDay * nanosPerSecond // Liberia was the last, in 1972
	local := Time(t).In(zone)
	if t < wholeMinutesSince || t > NearLimit {
		if _, offset := local.Zone(); offset%60 != 0 { // upwards, so that a midnight keeps its date
			local = local.In(time.FixedZone("", int(math.Ceil(float64(offset)/60))*60))
		}
		for hours := 0; local.Year() < 1; hours++ {
			local = local.In(time.FixedZone("", hours*3600))
		}
		for hours := 0; local.Year() > 9999; hours-- {
			local = local.In(time.FixedZone("", hours*3600))
		}
	}
	return local.AppendFormat(dst, time.RFC3339Nano)
}

// SameSecond is true only for two instants in one second. It is false for those before 1970, and for far ones.
func SameSecond(a, b int64) bool {
	return min(a, b) >= 0 && max(a, b) <= NearLimit && a/nanosPerSecond == b/nanosPerSecond
}

// WithFraction rewrites what AppendRFC3339 wrote for another instant of t's second.
func WithFraction(text []byte, t int64) []byte {
	const wholeBytes = len("2006-01-02T15:04:05")
	var zone [len("+01:00")]byte
	zoneBytes := len(zone)
	if text[len(text)-1] == 'Z' {
		zoneBytes = 1
	}
	copy(zone[:], text[len(text)-zoneBytes:])
	text = text[:wholeBytes]
	if nanos := uint32(t % nanosPerSecond); nanos != 0 {
		text = append(text, '.')
		for ; nanos != 0; nanos = nanos % 1e8 * 10 {
			text = append(text, '0'+byte(nanos/1e8))
		}
	}
	return append(text, zone[:zoneBytes]...)
}
