package expr

import (
	"errors"
	"math"

	"github.com/weir/weir/internal/data/vec"
)

var errNotFinite = errors.New("the result is not a finite number")

func finite(x float64) (float64, error) {
	if !isFinite(x) {
		return 0, errNotFinite
	}
	return x, nil
}

func floatFunction(fn func(float64) float64) binder {
	return fixed(try1(vec.Float, func(x float64) (float64, error) { return finite(fn(x)) }), vec.Float)
}

func bindAbs(c *call) *term {
	typ, ok := c.args[0].typ, true
	if !typ.IsDecimal() {
		typ, ok = c.wantNumbers()
	}
	switch {
	case !ok:
		return nil
	case typ == vec.Float:
		return c.apply(map1(typ, math.Abs), c.args...)
	}
	return c.apply(try1(typ, func(n int64) (int64, error) {
		if n < 0 {
			return negate(n)
		}
		return n, nil
	}), c.args...)
}

func bindRound(c *call) *term {
	if len(c.args) == 1 {
		c.args = append(c.args, constantTerm(vec.Int, int64(0)))
	}
	if c.args[0].typ.IsDecimal() {
		return bindRoundDecimal(c)
	}
	if c.args[0].typ == vec.Int {
		return fixed(try2(vec.Int, roundInt), vec.Int, vec.Int)(c)
	}
	return fixed(try2(vec.Float, roundFloat), vec.Float, vec.Int)(c)
}

func roundInt(n, digits int64) (int64, error) {
	const widest = 19 // digits of an int
	switch {
	case digits >= 0:
		return n, nil
	case digits == -widest && n/5e18 != 0:
		return 0, errIntOverflow
	case digits <= -widest:
		return 0, nil
	}
	unit := int64(math.Pow10(int(-digits)))
	rounded, ok := multiplyInts(divideRounded(n, unit), unit)
	if !ok {
		return 0, errIntOverflow
	}
	return rounded, nil
}

func roundFloat(x float64, digits int64) (float64, error) {
	const widest = 308 // exponent of a float
	switch {
	case digits < -widest:
		return 0, nil
	case digits < 0:
		unit := math.Pow10(int(-digits))
		scaled := x / unit
		return finite(roundExact(scaled, math.FMA(-scaled, unit, x)) * unit)
	}
	scale := math.Pow10(int(min(digits, widest+1)))
	if scaled := x * scale; math.Abs(scaled) < 1<<53 {
		return roundExact(scaled, math.FMA(x, scale, -scaled)) / scale, nil
	}
	return x, nil // it has no digits that fine
}

// roundExact rounds scaled plus a tiny rest that scaling lost. The float 2.675 is a little less than
// it looks, so it rounds to 2.67, although 2.675 * 100 comes to exactly 267.5.
func roundExact(scaled, rest float64) float64 {
	if whole, fraction := math.Modf(scaled); fraction == 0.5 && rest < 0 || fraction == -0.5 && rest > 0 {
		return whole
	}
	return math.Round(scaled)
}
