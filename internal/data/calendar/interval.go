package calendar

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
)

// An Interval keeps months and days apart from time on the clock, because their lengths vary.
type Interval struct {
	Months, Days, Nanos int64
}

// NanosPerDay and DaysPerMonth are the lengths by which intervals compare.
const (
	NanosPerDay  = secondsPerDay * nanosPerSecond
	DaysPerMonth = 30
)

// The limits are what could separate two times.
const (
	maxMonths = 10_000 * 12
	maxDays   = 10_000 * 366
)

// ErrLongInterval is the error for an interval that Weir cannot hold.
var ErrLongInterval = errors.New("the interval is too long: it may have 10,000 years of months or days, and 292 years of hours")

// Check refuses an interval that is past the limits.
func (iv Interval) Check() error {
	if iv.Months < -maxMonths || iv.Months > maxMonths || iv.Days < -maxDays || iv.Days > maxDays || iv.Nanos == math.MinInt64 {
		return ErrLongInterval
	}
	return nil
}

// Negated returns the interval that goes as far the other way.
func (iv Interval) Negated() Interval { return Interval{-iv.Months, -iv.Days, -iv.Nanos} }

// IntervalLengthBytes is how much of an encoded interval is its length. So '1 day' and '24 hours' start alike.
const IntervalLengthBytes = 12

const intervalBias = 1 << 31

// Encode appends bytes that sort as intervals do: the length in days and nanoseconds, and then the
// interval's own months and days. State holds them: this is a stored format.
func (iv Interval) Encode(dst []byte) []byte {
	days, nanos := iv.Months*DaysPerMonth+iv.Days+iv.Nanos/NanosPerDay, iv.Nanos%NanosPerDay
	if nanos < 0 {
		days, nanos = days-1, nanos+NanosPerDay
	}
	dst = binary.BigEndian.AppendUint32(dst, uint32(days+intervalBias))
	dst = binary.BigEndian.AppendUint64(dst, uint64(nanos))
	dst = binary.BigEndian.AppendUint32(dst, uint32(iv.Months))
	return binary.BigEndian.AppendUint32(dst, uint32(iv.Days))
}

// DecodeInterval undoes Encode.
func DecodeInterval(encoded string) Interval {
	var b [IntervalLengthBytes + 8]byte
	copy(b[:], encoded)
	months, days := int64(int32(binary.BigEndian.Uint32(b[12:]))), int64(int32(binary.BigEndian.Uint32(b[16:])))
	clockDays := int64(binary.BigEndian.Uint32(b[:])) - intervalBias - months*DaysPerMonth - days
	return Interval{months, days, clockDays*NanosPerDay + int64(binary.BigEndian.Uint64(b[4:]))}
}

// Append writes the interval as DuckDB does, as in "1 year 2 days 03:04:05.6".
func (iv Interval) Append(dst []byte) []byte {
	start := len(dst)
	for i, amount := range [...]int64{iv.Months / 12, iv.Months % 12, iv.Days} {
		if amount == 0 {
			continue
		}
		if dst = append(strconv.AppendInt(dst, amount, 10), [...]string{" year", " month", " day"}[i]...); amount != 1 && amount != -1 {
			dst = append(dst, 's')
		}
		dst = append(dst, ' ')
	}
	nanos := iv.Nanos
	switch {
	case nanos == 0 && len(dst) > start:
		return dst[:len(dst)-1]
	case nanos < 0:
		dst, nanos = append(dst, '-'), -nanos
	}
	seconds := nanos / nanosPerSecond
	dst = fmt.Appendf(dst, "%02d:%02d:%02d.%09d", seconds/3600, seconds/60%60, seconds%60, nanos%nanosPerSecond)
	return bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte("."))
}

// After moves t by months, days and then the clock. Going back it takes the clock first, as DuckDB does.
func (iv Interval) After(t int64, zone *time.Location) (int64, error) {
	parts := [...]Interval{{Months: iv.Months}, {Days: iv.Days}, {Nanos: iv.Nanos}}
	if min(iv.Months, iv.Days, iv.Nanos) < 0 {
		parts = [...]Interval{parts[2], parts[0], parts[1]}
	}
	for _, part := range parts {
		var err error
		switch {
		case part.Months != 0:
			t, err = AddMonths(t, int(part.Months), zone)
		case part.Days != 0:
			t, err = AddDays(t, int(part.Days), zone)
		case part.Nanos != 0:
			t, err = Add(t, time.Duration(part.Nanos))
		}
		if err != nil {
			return 0, err
		}
	}
	return t, nil
}
