package expr

import "math"

// The standard library falls short of C's, which databases use: on some processors its logarithm is wrong for
// subnormal numbers and its exponential overflows early, and its powers lose a digit for each tenfold exponent.

func ln(x float64) float64 {
	const leastNormal, shift = 0x1p-1022, 64
	if x < leastNormal {
		return math.Log(x*(1<<shift)) - shift*math.Ln2
	}
	return math.Log(x)
}

// log10 is exact at the powers of ten, unlike math.Log10: floor(log10(1000)) must be 3.
func log10(x float64) float64 {
	log := ln(x) * (1 / math.Ln10)
	if whole := math.Round(log); math.Abs(log-whole) < 1e-9 && math.Pow10(int(whole)) == x {
		return whole
	}
	return log
}

// maxExponent is beyond the logarithm of any float but zero.
const maxExponent = 750

func exp(x float64) float64 {
	if x > 700 && x < maxExponent {
		return wide{x, 0}.exp()
	}
	return math.Exp(x)
}

func power(x, y float64) (float64, error) {
	switch {
	case y == 2:
		return finite(x * x)
	case x == 0 || y == 0.5 || x < 0 && y != math.Trunc(y):
		return finite(math.Pow(x, y))
	}
	sign, log := 1.0, wideLn(math.Abs(x))
	if x < 0 && math.Mod(y, 2) != 0 {
		sign = -1
	}
	if rough := log.high * y; math.Abs(rough) > maxExponent {
		return finite(sign * math.Exp(rough))
	}
	return finite(sign * log.times(wide{y, 0}).exp())
}

// A wide is a number with twice a float's digits, as the sum of a float and what rounding left out of it.
type wide struct{ high, low float64 }

var wideLn2 = wide{math.Ln2, 2.3190468138462996e-17}

func sumOf(a, b float64) wide {
	sum := a + b
	ofB := sum - a
	return wide{sum, (a - (sum - ofB)) + (b - ofB)}
}

func (a wide) plus(b wide) wide {
	sum := sumOf(a.high, b.high)
	return sumOf(sum.high, sum.low+a.low+b.low)
}

func (a wide) times(b wide) wide {
	product := float64(a.high * b.high) // the conversion keeps the compiler from fusing it with a sum
	return sumOf(product, math.FMA(a.high, b.high, -product)+a.high*b.low+a.low*b.high)
}

func (a wide) over(b float64) wide {
	quotient := a.high / b
	return wide{quotient, (math.FMA(-quotient, b, a.high) + a.low) / b}
}

// expMinusOne sums the Taylor series, for an argument of at most half the logarithm of 2.
func (a wide) expMinusOne() (sum wide) {
	for n := 16.0; n > 0; n-- {
		sum = sum.plus(wide{1, 0}).times(a.over(n))
	}
	return sum
}

func (a wide) exp() float64 {
	twos := math.Round(a.high / math.Ln2)
	rest := a.plus(wideLn2.times(wide{-twos, 0}))
	return math.Ldexp(rest.expMinusOne().plus(wide{1, 0}).high, int(twos))
}

// wideLn improves the library's logarithm by one step of Newton's method.
func wideLn(x float64) wide {
	fraction, twos := math.Frexp(x)
	if fraction < math.Sqrt2/2 {
		fraction, twos = 2*fraction, twos-1
	}
	rough := math.Log(fraction)
	step := wide{-rough, 0}.expMinusOne().times(wide{fraction, 0}).plus(wide{fraction - 1, 0})
	return step.plus(wide{rough, 0}).plus(wideLn2.times(wide{float64(twos), 0}))
}
