package expr

import (
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// This file reads numbers and bools from text.

var (
	errNotInt   = errors.New("the text is not an int")
	errNotFloat = errors.New("the text is not a finite number")
	errNotBool  = errors.New("the text is not a bool")
)

// plainNumber drops the underscores between digits, and refuses what only Go reads as a number.
func plainNumber(text string) (digits string, ok bool) {
	grouped := false
	for i := range len(text) {
		switch c := text[i]; {
		case isDigit(c):
			ok = true
		case c == '_' && i > 0 && i+1 < len(text) && isDigit(text[i-1]) && isDigit(text[i+1]):
			grouped = true
		case c != '.' && c != '-' && c != '+' && c != 'e' && c != 'E':
			return "", false
		}
	}
	if grouped {
		text = strings.ReplaceAll(text, "_", "")
	}
	return text, ok
}

func parseFloat(text string) (float64, error) {
	if digits, ok := plainNumber(strings.TrimSpace(text)); ok {
		if x, err := strconv.ParseFloat(digits, 64); err == nil {
			return x, nil
		}
	}
	return 0, errNotFloat
}

func parseInt(text string) (int64, error) {
	text = strings.TrimSpace(text)
	base := 10
	if len(text) > 2 && text[0] == '0' && (text[1]|0x20 == 'x' || text[1]|0x20 == 'b') {
		base = 0
	} else {
		var ok bool
		if text, ok = plainNumber(text); !ok {
			return 0, errNotInt
		}
		if strings.ContainsAny(text, ".eE") {
			return roundDecimal(text)
		}
	}
	n, err := strconv.ParseInt(text, base, 64)
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, strconv.ErrRange):
		return 0, errIntOverflow
	}
	return 0, errNotInt
}

// roundDecimal rounds a number with a fraction or an exponent, halves away from zero.
func roundDecimal(text string) (int64, error) {
	const exactInFloat, longest = 15, 400 // digits
	x, err := strconv.ParseFloat(text, 64)
	switch size := math.Abs(x); {
	case err != nil || len(text) > longest:
		return 0, errNotInt
	case size > 1<<63:
		return 0, errIntOverflow
	case size < 0.25 || len(text) <= exactInFloat && size < 1e15:
		return int64(math.Round(x)), nil
	}
	exact, ok := new(big.Rat).SetString(text)
	if !ok {
		return 0, errNotInt
	}
	return parseInt(exact.FloatString(0))
}

func parseBool(text string) (int64, error) {
	for i, word := range [...]string{"false", "true", "f", "t", "no", "yes", "n", "y", "0", "1"} {
		if strings.EqualFold(text, word) {
			return int64(i % 2), nil
		}
	}
	return 0, errNotBool
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
