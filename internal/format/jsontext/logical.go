package jsontext

import (
	"encoding/base64"
	"encoding/hex"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/internal/data/vec"
)

// These are the types that binary formats have and JSON lacks. They are written so that a field of the matching type reads them.

// AppendBytes writes a string in base64.
func AppendBytes(dst []byte, data string) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), vec.AsBytes(data)), '"')
}

// AppendUUID writes 16 bytes in the usual five groups.
func AppendUUID(dst []byte, data string) []byte {
	separator := byte('"')
	for _, size := range [...]int{4, 2, 2, 2, 6} {
		dst = hex.AppendEncode(append(dst, separator), vec.AsBytes(data[:size]))
		data, separator = data[size:], '-'
	}
	return append(dst, '"')
}

// A Clock is what a count of time stands for.
type Clock uint8

// The clocks. All but Instant are written without a zone, and so are read in the job's.
const (
	Instant Clock = iota + 1
	WallClock
	Date
	TimeOfDay
)

// Day is the unit of dates.
const Day = 24 * time.Hour

// AppendCount writes a count of units since the epoch, or since midnight, in ISO 8601.
func AppendCount(dst []byte, count int64, unit time.Duration, clock Clock) []byte {
	if unit == Day {
		const farOff = 1 << 32 // days; it keeps the product from wrapping
		return AppendTime(dst, time.Unix(min(max(count, -farOff), farOff)*int64(Day/time.Second), 0), clock)
	}
	perSecond := int64(time.Second / unit)
	return AppendTime(dst, time.Unix(count/perSecond, count%perSecond*int64(unit)), clock)
}

// AppendTime writes a time in ISO 8601, as the clocks of UTC show it.
func AppendTime(dst []byte, t time.Time, clock Clock) []byte {
	dst, t = append(dst, '"'), t.UTC()
	switch clock {
	case Date:
		dst = t.AppendFormat(dst, time.DateOnly)
	case TimeOfDay:
		dst = t.AppendFormat(dst, "15:04:05.999999999")
	case WallClock:
		dst = t.AppendFormat(dst, time.RFC3339Nano) // which is quicker than other layouts
		dst = dst[:len(dst)-len("Z")]
	default:
		dst = t.AppendFormat(dst, time.RFC3339Nano)
	}
	return append(dst, '"')
}

// Beyond these a decimal is no number that a field could hold, and would be slow to write.
const (
	maxDecimalBytes = 256
	maxScale        = 1000
)

// AppendDecimal writes a big-endian two's complement count of 10^-scale.
func AppendDecimal(dst []byte, count string, scale int) []byte {
	if len(count) > maxDecimalBytes {
		return AppendBytes(dst, count)
	}
	var small int64
	if count != "" {
		small = int64(int8(count[0])) >> 7
	}
	for i := range len(count) {
		if small<<8>>8 != small {
			large := new(big.Int).SetBytes(vec.AsBytes(count))
			if small < 0 {
				large.Sub(large, new(big.Int).Lsh(big.NewInt(1), uint(8*len(count))))
			}
			return AppendBigScaled(dst, large, scale)
		}
		small = small<<8 | int64(count[i])
	}
	return AppendScaled(dst, small, scale)
}

// AppendScaled writes a count of 10^-scale.
func AppendScaled(dst []byte, count int64, scale int) []byte {
	return placePoint(strconv.AppendInt(dst, count, 10), len(dst), scale)
}

// AppendBigScaled is AppendScaled for a count of any size.
func AppendBigScaled(dst []byte, count *big.Int, scale int) []byte {
	return placePoint(count.Append(dst, 10), len(dst), scale)
}

// placePoint divides the whole number at dst[start:] by 10^scale.
func placePoint(dst []byte, start, scale int) []byte {
	switch {
	case scale == 0:
		return dst
	case scale < 0 || scale > maxScale:
		return strconv.AppendInt(append(dst, 'e'), -int64(scale), 10)
	case dst[start] == '-':
		start++
	}
	for len(dst)-start <= scale {
		dst = slices.Insert(dst, start, '0')
	}
	return slices.Insert(dst, len(dst)-scale, '.')
}
