package expr

import (
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/weir/weir/internal/data/vec"
)

var (
	errIntOverflow   = errors.New("the result overflows an int")
	errFloatOverflow = errors.New("the result overflows a float")
)

func bindArithmetic(c *call) *term {
	if slices.ContainsFunc(c.args, isTemporal) {
		return bindTimeArithmetic(c)
	}
	scale := finestScale(c.args)
	literalScale := max(maxLiteralScale, scale)
	if c.name == "*" {
		literalScale = min(maxLiteralScale, vec.MaxScale-scale)
	}
	if c.name != "/" && !slices.ContainsFunc(c.args, func(t *term) bool { return t.literal }) && c.exactly(c.args, literalScale) {
		return bindDecimalArithmetic(c)
	}
	typ, ok := c.wantNumbers()
	switch {
	case !ok:
		return nil
	case len(c.args) == 1 && c.name == "+":
		return c.args[0]
	case len(c.args) == 1 && typ == vec.Int:
		return c.apply(try1(typ, negate), c.args...)
	case len(c.args) == 1:
		return c.apply(map1(typ, func(x float64) float64 { return -x }), c.args...)
	case c.name == "/":
		// A quotient of ints is always finite.
		op := operation{result: vec.Float, kernel: floatArithmetic(c.name), fallible: typ == vec.Float}
		return c.apply(op, c.convert(c.args[0], vec.Float), c.convert(c.args[1], vec.Float))
	case typ == vec.Int:
		return c.apply(operation{result: typ, kernel: intArithmetic(c.name), fallible: c.name != "%"}, c.args...)
	case c.name == "//":
		return c.apply(operation{result: vec.Int, kernel: truncatedQuotients, fallible: true}, c.args...)
	}
	return c.apply(operation{result: typ, kernel: floatArithmetic(c.name), fallible: c.name != "%"}, c.args...)
}

func negate(n int64) (int64, error) {
	if n == math.MinInt64 {
		return 0, errIntOverflow
	}
	return -n, nil
}

func addInts(a, b int64) (sum int64, ok bool) {
	sum = a + b
	return sum, (a^sum)&(b^sum) >= 0
}

func subtractInts(a, b int64) (difference int64, ok bool) {
	difference = a - b
	return difference, (a^b)&(a^difference) >= 0
}

func multiplyInts(a, b int64) (product int64, ok bool) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	signedHigh := int64(high) - a>>63&b - b>>63&a
	return int64(low), signedHigh == int64(low)>>63
}

func intArithmetic(symbol string) kernel {
	return func(f *frame, rows vec.Selection) {
		a, b, out := f.args[0].Ints, f.args[1].Ints, f.out.Ints
		var ok bool
		switch symbol {
		case "+":
			for _, row := range rows {
				if out[row], ok = addInts(a[row], b[row]); !ok {
					f.fail(row, errIntOverflow)
				}
			}
		case "-":
			for _, row := range rows {
				if out[row], ok = subtractInts(a[row], b[row]); !ok {
					f.fail(row, errIntOverflow)
				}
			}
		case "*":
			for _, row := range rows {
				if out[row], ok = multiplyInts(a[row], b[row]); !ok {
					f.fail(row, errIntOverflow)
				}
			}
		case "//":
			for _, row := range rows {
				switch {
				case b[row] == 0:
					f.out.SetNull(row)
				case b[row] == -1 && a[row] == math.MinInt64:
					f.fail(row, errIntOverflow)
				default:
					out[row] = a[row] / b[row]
				}
			}
		case "%":
			for _, row := range rows {
				if b[row] == 0 {
					f.out.SetNull(row)
				} else {
					out[row] = a[row] % b[row]
				}
			}
		}
	}
}

func floatArithmetic(symbol string) kernel {
	return func(f *frame, rows vec.Selection) {
		a, b, out := f.args[0].Floats, f.args[1].Floats, f.out.Floats
		switch symbol {
		case "+":
			for _, row := range rows {
				out[row] = a[row] + b[row]
			}
		case "-":
			for _, row := range rows {
				out[row] = a[row] - b[row]
			}
		case "*":
			for _, row := range rows {
				out[row] = a[row] * b[row]
			}
		case "/":
			for _, row := range rows {
				out[row] = a[row] / b[row]
			}
		case "%":
			for _, row := range rows {
				out[row] = math.Mod(a[row], b[row])
			}
		}
		for _, row := range rows {
			switch {
			case isFinite(out[row]):
			case b[row] == 0: // only a division can come to this
				f.out.SetNull(row)
			default:
				f.fail(row, errFloatOverflow)
			}
		}
	}
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

func fitsInt(x float64) bool { return x >= -(1<<63) && x < 1<<63 }

func truncatedQuotients(f *frame, rows vec.Selection) {
	a, b := f.args[0].Floats, f.args[1].Floats
	for _, row := range rows {
		switch quotient := a[row] / b[row]; {
		case b[row] == 0:
			f.out.SetNull(row)
		case fitsInt(quotient):
			f.out.Ints[row] = int64(quotient)
		default:
			f.fail(row, errIntOverflow)
		}
	}
}
