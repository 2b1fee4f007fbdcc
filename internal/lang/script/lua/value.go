// Package lua runs most of Lua 5.4, for scripts that must give the same result wherever they run.
//
// It is written here because the job needs three things together: integers of 64 bits, limits that count
// steps and bytes, and tables that are walked in a fixed order. Nothing in it can reach outside the process.
//
// Source is compiled into closures. A failure unwinds them as a panic, which never leaves the package.
package lua

import (
	"math"
	"strconv"
	"strings"
)

// A Kind is a value's type, with integers and floats told apart.
type Kind uint8

// The kinds.
const (
	NilKind Kind = iota
	BoolKind
	IntKind
	FloatKind
	StringKind
	TableKind
	FunctionKind
)

// String is the name that Lua's type gives.
func (k Kind) String() string {
	return [...]string{"nil", "boolean", "number", "number", "string", "table", "function"}[k]
}

// A Value is any of Lua's. The zero Value is nil.
type Value struct {
	Kind  Kind
	Int   int64  // also a boolean as 0 or 1, and a float's bits
	Text  string // also the digits of a Decimal
	Table *Table
	fn    *function
}

// Int makes an integer.
func Int(n int64) Value { return Value{Kind: IntKind, Int: n} }

// Float makes a float.
func Float(x float64) Value { return Value{Kind: FloatKind, Int: int64(math.Float64bits(x))} }

// Decimal makes a float that keeps its exact digits for as long as it is only passed on.
func Decimal(x float64, digits string) Value {
	v := Float(x)
	v.Text = digits
	return v
}

// String makes a string.
func String(s string) Value { return Value{Kind: StringKind, Text: s} }

// Bool makes a boolean.
func Bool(b bool) Value {
	if b {
		return Value{Kind: BoolKind, Int: 1}
	}
	return Value{Kind: BoolKind}
}

func (v Value) isTrue() bool { return v.Kind > BoolKind || v.Int != 0 }

// IsNumber reports whether v is an integer or a float.
func (v Value) IsNumber() bool { return v.Kind == IntKind || v.Kind == FloatKind }

// Float returns a number as a float.
func (v Value) Float() float64 {
	if v.Kind == IntKind {
		return float64(v.Int)
	}
	return math.Float64frombits(uint64(v.Int))
}

// Whole returns a number as an integer, if it is exactly one.
func (v Value) Whole() (int64, bool) {
	if v.Kind != FloatKind {
		return v.Int, v.Kind == IntKind
	}
	if x := v.Float(); x == math.Floor(x) && x >= -(1<<63) && x < 1<<63 {
		return int64(x), true
	}
	return 0, false
}

// String is Lua's tostring, without the addresses that would differ between runs.
func (v Value) String() string {
	switch v.Kind {
	case BoolKind:
		return strconv.FormatBool(v.Int != 0)
	case IntKind:
		return strconv.FormatInt(v.Int, 10)
	case StringKind:
		return v.Text
	case FloatKind:
		text := strconv.FormatFloat(v.Float(), 'g', 14, 64)
		if !strings.ContainsAny(text, ".eIN") {
			return text + ".0"
		}
		return strings.TrimPrefix(strings.ToLower(text), "+")
	}
	return v.Kind.String()
}

// parseNumber gives nil for what is not a numeral.
func parseNumber(text string) Value {
	text = strings.Trim(text, spaces)
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return Int(n)
	}
	unsigned, negative := cutSign(strings.ToLower(text))
	if digits, isHex := strings.CutPrefix(unsigned, "0x"); isHex {
		if n := parseWrapping(digits, 16, negative); n.Kind != NilKind {
			return n
		}
		if !strings.Contains(digits, "p") {
			text += "p0" // Go insists on an exponent
		}
	} else if strings.Trim(unsigned, "0123456789.e+-") != "" { // such as "inf"
		return Value{}
	}
	if x, err := strconv.ParseFloat(text, 64); (err == nil || math.IsInf(x, 0)) && !strings.Contains(text, "_") {
		return Float(x)
	}
	return Value{}
}

func cutSign(text string) (unsigned string, negative bool) {
	if unsigned, negative = strings.CutPrefix(text, "-"); negative {
		return unsigned, true
	}
	return strings.TrimPrefix(text, "+"), false
}

// parseWrapping reads an integer modulo 2^64, as Lua does in any base that is named. It gives nil for a wrong digit.
func parseWrapping(digits string, base int64, negative bool) Value {
	var n int64
	for _, c := range []byte(digits) {
		digit := base
		if letter := (c | ('a' - 'A')) - 'a'; letter < 26 {
			digit = 10 + int64(letter)
		} else if c-'0' < 10 {
			digit = int64(c - '0')
		}
		if digit >= base {
			return Value{}
		}
		n = n*base + digit
	}
	if digits == "" {
		return Value{}
	} else if negative {
		return Int(-n)
	}
	return Int(n)
}

const spaces = " \t\n\v\f\r"
