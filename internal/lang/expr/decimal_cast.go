package expr

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/data/vec"
)

// decimalCast converts to or from a decimal. The other type is a number, a bool, or text that is read.
func decimalCast(from, to vec.Type, lenient bool) operation {
	fromScale, scale := scaleOf(from), scaleOf(to)
	switch {
	case to == vec.Float:
		return map1(to, func(n int64) float64 { return vec.DecimalFloat(n, fromScale) })
	case to == vec.Bool:
		return map1(to, func(n int64) int64 { return bit(n != 0) })
	case from == vec.Float:
		return conversion(to, lenient, func(x float64) (int64, error) { return floatToDecimal(x, scale) })
	case from == vec.String:
		return conversion(to, lenient, func(text string) (int64, error) {
			count, _, err := parseDecimal(text, scale)
			return count, err
		})
	case scale <= fromScale:
		unit := vec.Pow10(fromScale - scale)
		return map1(to, func(n int64) int64 { return divideRounded(n, unit) })
	}
	unit := vec.Pow10(scale - fromScale)
	return conversion(to, lenient, func(n int64) (int64, error) {
		if count, ok := multiplyInts(n, unit); ok {
			return count, nil
		}
		return 0, errIntOverflow
	})
}

// withinPrecision holds a decimal to the P digits of decimal(P,S).
func (c *call) withinPrecision(x *term, digits int, lenient bool) *term {
	if digits > vec.MaxScale {
		return x
	}
	limit, tooWide := vec.Pow10(digits), fmt.Errorf("the result does not fit a decimal(%d, %d)", digits, x.typ.Scale())
	return c.apply(conversion(x.typ, lenient, func(n int64) (int64, error) {
		if n <= -limit || n >= limit {
			return 0, tooWide
		}
		return n, nil
	}), x)
}

func floatToDecimal(x float64, scale int) (int64, error) {
	if scaled := x * float64(vec.Pow10(scale)); math.Abs(scaled) < 1e15 {
		return int64(math.Round(scaled)), nil
	}
	// The product's last digits would be noise: 1.1 must not become 1.100000000000000128.
	var text [32]byte
	count, _, err := parseDecimal(vec.AsString(strconv.AppendFloat(text[:0], x, 'e', -1, 64)), scale)
	return count, err
}

var errNotDecimal = errors.New("the text is not a number")

// parseDecimal reads a number as a count at that scale, halves away from zero. exact is whether nothing was rounded.
func parseDecimal(text string, scale int) (count int64, exact bool, err error) {
	text, ok := plainNumber(strings.TrimSpace(text))
	if !ok {
		return 0, false, errNotDecimal
	}
	negative := text[0] == '-'
	if negative || text[0] == '+' {
		text = text[1:]
	}
	var exponent int64
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		if exponent, err = strconv.ParseInt(text[at+1:], 10, 32); err != nil {
			return 0, false, errNotDecimal
		}
		text = text[:at]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	if len(whole)+len(fraction) == 0 || strings.ContainsAny(whole, "+-") || strings.ContainsAny(fraction, "+-.") {
		return 0, false, errNotDecimal
	}
	size, exact := leadingDigits(whole, fraction, len(whole)+int(exponent)+scale)
	switch {
	case size > math.MaxInt64+uint64(bit(negative)):
		return 0, false, errIntOverflow
	case negative:
		size = -size
	}
	return int64(size), exact, nil
}

// leadingDigits returns the number made of the first digits of whole, fraction and endless zeros,
// rounded by the next. It saturates.
func leadingDigits(whole, fraction string, digits int) (n uint64, exact bool) {
	const full = math.MaxUint64/10 - 1
	place, exact := 0, true
	for _, part := range [...]string{whole, fraction} {
		for i := range len(part) {
			switch digit := uint64(part[i] - '0'); {
			case place >= digits:
				n += uint64(bit(place == digits && digit >= 5))
				exact = exact && digit == 0
			case n > full:
				return math.MaxUint64, false
			default:
				n = 10*n + digit
			}
			place++
		}
	}
	for ; place < digits && n != 0; place++ {
		if n > full {
			return math.MaxUint64, false
		}
		n *= 10
	}
	return n, exact
}
