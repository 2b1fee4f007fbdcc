package expr

import (
	"errors"
	"math"

	"github.com/weir/weir/internal/data/vec"
)

func bindPower(c *call) *term { return fixed(try2(vec.Float, power), vec.Float, vec.Float)(c) }

func bindLog(c *call) *term {
	if len(c.args) == 1 {
		return floatFunction(log10)(c)
	}
	return fixed(try2(vec.Float, func(base, x float64) (float64, error) {
		if base == 0 {
			return 0, errNotFinite
		}
		return finite(log10(x) / log10(base))
	}), vec.Float, vec.Float)(c)
}

// log2 keeps its digits near 1, where math.Log2 subtracts nearly equal numbers.
func log2(x float64) float64 {
	if x > 0.5 && x < 2 {
		return math.Log(x) * (1 / math.Ln2)
	}
	return math.Log2(x)
}

// asin and acos keep their digits near 1, which the standard library's lose.
func asin(x float64) float64 { return math.Atan2(x, math.Sqrt((1-x)*(1+x))) }
func acos(x float64) float64 { return math.Atan2(math.Sqrt((1-x)*(1+x)), x) }

func logGamma(x float64) float64 {
	log, _ := math.Lgamma(x)
	return log
}

func even(x float64) float64 { return math.Copysign(2*math.Ceil(math.Ceil(math.Abs(x))/2), x) }

func flooredDivision(result func(x, y, quotient float64) float64) binder {
	return fixed(operation{result: vec.Float, fallible: true, kernel: func(f *frame, rows vec.Selection) {
		for _, row := range rows {
			x, y := f.args[0].Floats[row], f.args[1].Floats[row]
			switch f.out.Floats[row] = result(x, y, math.Floor(x/y)); {
			case y == 0:
				f.out.SetNull(row)
			case !isFinite(f.out.Floats[row]):
				f.fail(row, errFloatOverflow)
			}
		}
	}}, vec.Float, vec.Float)
}

func bindTrunc(c *call) *term {
	if len(c.args) == 1 {
		c.args = append(c.args, constantTerm(vec.Int, int64(0)))
	}
	x := c.args[0]
	switch {
	case x.typ == vec.Int:
		return fixed(map2(vec.Int, truncateInt), vec.Int, vec.Int)(c)
	case !x.typ.IsDecimal():
		return fixed(map2(vec.Float, truncateFloat), vec.Float, vec.Int)(c)
	case !c.want(x.typ, vec.Int):
		return nil
	}
	digits, ok := setting[int64](c, 1, "digits", 0)
	if !ok {
		return nil
	}
	scale := int(max(0, min(digits, int64(x.typ.Scale()))))
	unit := vec.Pow10(x.typ.Scale() - scale)
	return c.apply(map1(vec.Decimal(scale), func(n int64) int64 { return truncateInt(n/unit, digits) }), x)
}

func truncateInt(n, digits int64) int64 {
	switch {
	case digits >= 0:
		return n
	case digits < -vec.MaxScale:
		return 0
	}
	return n - n%vec.Pow10(int(-digits))
}

func truncateFloat(x float64, digits int64) float64 {
	const widest = 308 // exponent of a float
	if digits < -widest {
		return 0
	}
	if digits < 0 {
		unit := math.Pow10(int(-digits))
		return math.Trunc(x/unit) * unit
	}
	scale := math.Pow10(int(min(digits, widest+1)))
	if cut := math.Trunc(x*scale) / scale; isFinite(cut) {
		return cut
	}
	return x
}

func gcd(a, b int64) (int64, error) {
	for b != 0 {
		a, b = b, a%b
	}
	if a < 0 {
		return negate(a)
	}
	return a, nil
}

func lcm(a, b int64) (int64, error) {
	divisor, err := gcd(a, b)
	if a == 0 || b == 0 {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	product, ok := multiplyInts(a/divisor, b)
	if !ok {
		return 0, errIntOverflow
	}
	return gcd(product, 0) // which is its size
}

var errNegative = errors.New("the number is negative")

func factorial(n int64) (int64, error) {
	switch {
	case n < 0:
		return 0, errNegative
	case n > 20:
		return 0, errIntOverflow
	}
	product := int64(1)
	for ; n > 1; n-- {
		product *= n
	}
	return product, nil
}

func bitwise(combine func(x, y int64) int64) binder {
	return fixed(map2(vec.Int, combine), vec.Int, vec.Int)
}

func shiftLeft(n, by int64) (int64, error) {
	switch {
	case n < 0 || by < 0:
		return 0, errNegative
	case n<<by>>by != n:
		return 0, errIntOverflow
	}
	return n << by, nil
}

func shiftRight(n, by int64) int64 {
	if by < 0 || by >= 64 {
		return 0
	}
	return n >> by
}
