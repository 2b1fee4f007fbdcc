package lua

import (
	"cmp"
	"math"
	"math/bits"
	"strings"
)

func unary(operator string, operand expression) evaluator {
	switch operator {
	case "not":
		return func(f *frame) Value { return Bool(!operand.eval(f).isTrue()) }
	case "-":
		return binary("*", operand, expression{eval: constant(Int(-1))})
	case "~":
		return binary("~", operand, expression{eval: constant(Int(-1))})
	}
	return func(f *frame) Value {
		v := operand.eval(f)
		if v.Kind == TableKind {
			return Int(int64(len(v.Table.Items)))
		}
		if v.Kind != StringKind {
			f.fail("attempt to get length of a %s value%s", v.Kind, operand.name)
		}
		return Int(int64(len(v.Text)))
	}
}

func binary(operator string, left, right expression) evaluator {
	a, b := left.eval, right.eval
	switch operator {
	case "and", "or":
		decides := operator == "or"
		return func(f *frame) Value {
			if v := a(f); v.isTrue() == decides {
				return v
			}
			return b(f)
		}
	case "==", "~=":
		wanted := operator == "=="
		return func(f *frame) Value { return Bool(f.equal(a(f), b(f)) == wanted) }
	case "<", "<=", ">", ">=":
		sign, orEqual := map[byte]int{'<': -1, '>': 1}[operator[0]], len(operator) == 2
		return func(f *frame) Value {
			order := f.compare(a(f), b(f))
			return Bool(order == sign || orEqual && order == 0)
		}
	case "..":
		return func(f *frame) Value {
			x, y := f.text(a(f), left.name), f.text(b(f), right.name)
			f.allocate(len(x) + len(y))
			return String(x + y)
		}
	}
	ints, floats := arithmetic(operator)
	if floats == nil {
		a, b = bitwiseOperand(left), bitwiseOperand(right)
	}
	return func(f *frame) Value {
		x, y := f.number(a(f), left.name), f.number(b(f), right.name)
		if floats != nil && (ints == nil || x.Kind != IntKind || y.Kind != IntKind) {
			return Float(floats(x.Float(), y.Float()))
		}
		n, ok := ints(f.whole(x), f.whole(y))
		if !ok && y.Int == 0 {
			f.fail("integer division by zero")
		} else if !ok {
			f.fail("integer overflow: %d %s %d does not fit 64 bits", x.Int, operator, y.Int)
		}
		return Int(n)
	}
}

// bitwiseOperand refuses strings, which only arithmetic converts.
func bitwiseOperand(operand expression) evaluator {
	return func(f *frame) Value {
		v := operand.eval(f)
		if !v.IsNumber() {
			f.fail("attempt to perform bitwise operation on a %s value%s", v.Kind, operand.name)
		}
		return v
	}
}

// arithmetic returns an operator for integers, for floats or for both. Unlike Lua's, integers never wrap.
func arithmetic(operator string) (func(a, b int64) (int64, bool), func(a, b float64) float64) {
	switch operator {
	case "+":
		return func(a, b int64) (int64, bool) { return a + b, a+b > a == (b > 0) }, func(a, b float64) float64 { return a + b }
	case "-":
		return func(a, b int64) (int64, bool) { return a - b, a-b < a == (b > 0) }, func(a, b float64) float64 { return a - b }
	case "*":
		return multiply, func(a, b float64) float64 { return a * b }
	case "/":
		return nil, func(a, b float64) float64 { return a / b }
	case "^":
		return nil, power
	case "//":
		return floorDivide, func(a, b float64) float64 { return math.Floor(a / b) }
	case "%":
		return func(a, b int64) (int64, bool) { return floored(a%cmp.Or(b, 1), b), b != 0 }, func(a, b float64) float64 { return floored(math.Mod(a, b), b) }
	case "&":
		return func(a, b int64) (int64, bool) { return a & b, true }, nil
	case "|":
		return func(a, b int64) (int64, bool) { return a | b, true }, nil
	case "~":
		return func(a, b int64) (int64, bool) { return a ^ b, true }, nil
	case "<<":
		return shiftLeft, nil
	}
	return func(a, b int64) (int64, bool) { return shiftLeft(a, -max(b, -64)) }, nil
}

func multiply(a, b int64) (int64, bool) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	return int64(low), int64(high)-(a>>63&b)-(b>>63&a) == int64(low)>>63
}

func floorDivide(a, b int64) (int64, bool) {
	if b == 0 || a == math.MinInt64 && b == -1 {
		return 0, false
	}
	if a%b != 0 && (a < 0) != (b < 0) {
		return a/b - 1, true
	}
	return a / b, true
}

// floored gives a remainder the sign of its divisor.
func floored[N int64 | float64](remainder, divisor N) N {
	if remainder != 0 && (remainder < 0) != (divisor < 0) {
		return remainder + divisor
	}
	return remainder
}

func shiftLeft(a, by int64) (int64, bool) {
	if by < 0 {
		return int64(uint64(a) >> uint64(-by)), true
	}
	return a << by, true
}

func (m *Machine) number(v Value, name string) Value {
	if v.IsNumber() {
		return v
	}
	m.spend(len(v.Text))
	n := parseNumber(v.Text)
	if n.Kind == NilKind {
		m.fail("attempt to perform arithmetic on a %s value%s", v.Kind, name)
	}
	return n
}

func (m *Machine) whole(v Value) int64 {
	n, ok := v.Whole()
	if !ok {
		m.fail("number has no integer representation")
	}
	return n
}

func (m *Machine) text(v Value, name string) string {
	if v.Kind != StringKind && !v.IsNumber() {
		m.fail("attempt to concatenate a %s value%s", v.Kind, name)
	}
	return v.String()
}

func (m *Machine) equal(a, b Value) bool {
	if a.IsNumber() && b.IsNumber() {
		return m.compare(a, b) == 0
	}
	m.scan(min(len(a.Text), len(b.Text)))
	return a == b
}

// unordered is how anything compares with a NaN.
const unordered = 2

func (m *Machine) compare(a, b Value) int {
	switch {
	case a.Kind == IntKind && b.Kind == IntKind:
		return cmp.Compare(a.Int, b.Int)
	case a.Kind == StringKind && b.Kind == StringKind:
		m.scan(min(len(a.Text), len(b.Text)))
		return strings.Compare(a.Text, b.Text)
	case !a.IsNumber() || !b.IsNumber():
		m.fail("attempt to compare %s with %s", a.Kind, b.Kind)
	case math.IsNaN(a.Float()) || math.IsNaN(b.Float()):
		return unordered
	}
	if order := cmp.Compare(a.Float(), b.Float()); order != 0 || a.Kind == b.Kind {
		return order
	}
	// An integer has been rounded to the float, which is whole, and fits unless it is 2^63.
	x, aFits := a.Whole()
	y, bFits := b.Whole()
	if !aFits {
		return 1
	} else if !bFits {
		return -1
	}
	return cmp.Compare(x, y)
}
