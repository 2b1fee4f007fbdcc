package format

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/data/vec"
)

// These follow the quoted value in a message.
var (
	errNotNumber  = errors.New("is not a number")
	errFraction   = errors.New("is not a whole number; declare the field as a float to keep fractions")
	errIntRange   = errors.New("does not fit in a 64-bit int")
	errFloatRange = errors.New("is too large for a float")
	errNotBool    = errors.New("is not true or false")
)

// A numeral is a decimal number taken apart: ±whole.fraction × 10^exponent.
type numeral struct {
	negative        bool
	whole, fraction string
	exponent        int
}

// maxExponent is beyond what the digits of any record could make up for.
const maxExponent = 4 * MaxRecordBytes

func isDigit(c byte) bool { return c-'0' <= 9 }

func skipDigits(text string, i int) int {
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	return i
}

func cutSign(text string) (negative bool, rest string) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text string) (digits, rest string) {
	end := skipDigits(text, 0)
	return text[:end], text[end:]
}

func (n *numeral) parse(text string) bool {
	n.negative, text = cutSign(text)
	n.whole, text = cutDigits(text)
	if text != "" && text[0] == '.' {
		n.fraction, text = cutDigits(text[1:])
	}
	if n.whole == "" && n.fraction == "" {
		return false
	}
	if text == "" || text[0]|0x20 != 'e' {
		return text == ""
	}
	negative, text := cutSign(text[1:])
	digits, text := cutDigits(text)
	for i := range len(digits) {
		n.exponent = min(n.exponent*10+int(digits[i]-'0'), maxExponent)
	}
	if negative {
		n.exponent = -n.exponent
	}
	return digits != "" && text == ""
}

// parseScaled returns a decimal number times 10^scale, exactly. With errFraction it returns the whole part.
func parseScaled(text string, scale int) (int64, error) {
	var n numeral
	if !n.parse(text) {
		return 0, errNotNumber
	}
	const limit = 1 << 63
	var magnitude uint64
	var err error
	places := len(n.whole) + n.exponent + scale // the digits still to come before the point
	for _, digits := range [...]string{n.whole, n.fraction} {
		for i := range len(digits) {
			switch digit := uint64(digits[i] - '0'); {
			case places <= 0 && digit != 0:
				err = errFraction
			case places <= 0:
			case magnitude > limit/10:
				return 0, errIntRange
			default:
				magnitude = magnitude*10 + digit
				places--
			}
		}
	}
	for ; places > 0 && magnitude != 0; places-- {
		if magnitude > limit/10 {
			return 0, errIntRange
		}
		magnitude *= 10
	}
	switch {
	case n.negative && magnitude <= limit:
		return -int64(magnitude), err
	case magnitude <= math.MaxInt64:
		return int64(magnitude), err
	}
	return 0, errIntRange
}

// parseDecimal returns a count of the type's last digit.
func parseDecimal(text string, t vec.Type) (int64, error) {
	count, err := parseScaled(text, t.Scale())
	switch {
	case err == nil:
	case errors.Is(err, errFraction):
		err = fmt.Errorf("has more fraction digits than a %s keeps", t)
	case errors.Is(err, errIntRange):
		err = fmt.Errorf("is too large for a %s, which has 18 digits in all", t)
	}
	return count, err
}

// exactDigits is how many decimal digits a float64 always holds.
const exactDigits = 15

// parseFloat reads a finite decimal number.
func parseFloat(text string) (float64, error) {
	var n numeral
	if !n.parse(text) {
		return 0, errNotNumber
	}
	if n.exponent != 0 || len(n.whole)+len(n.fraction) > exactDigits {
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return 0, errFloatRange
		}
		return value, nil
	}
	// Both operands are exact, so their quotient is correctly rounded.
	value := float64(appendDigits(appendDigits(0, n.whole), n.fraction)) / float64(powerOfTen(len(n.fraction)))
	if n.negative {
		value = -value
	}
	return value, nil
}

func appendDigits(n int64, digits string) int64 {
	for i := range len(digits) {
		n = n*10 + int64(digits[i]-'0')
	}
	return n
}

var powersOfTen = [exactDigits + 1]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

func powerOfTen(exponent int) int64 { return powersOfTen[exponent&exactDigits] }

func parseBool(text string) (int64, error) {
	for i, word := range [...]string{"false", "true", "0", "1", "f", "t", "no", "yes", "n", "y"} {
		if len(text) == len(word) && strings.EqualFold(text, word) {
			return int64(i % 2), nil
		}
	}
	return 0, errNotBool
}
