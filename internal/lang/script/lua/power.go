package lua

import "math"

// Go's Pow, Exp and Log can be wrong in their last digits, and in other ones on other processors: its 27^(1/3) is
// below 3. These work in double-double arithmetic and round once, so they agree with C's on any processor.

// A double is the unevaluated sum of two floats, which holds about 106 bits.
type double struct{ high, low float64 }

var (
	ln2  = double{math.Ln2, 2.3190468138462996e-17}
	ln10 = double{math.Ln10, -2.1707562233822494e-16}
)

func (a double) plus(b double) double {
	sum := a.high + b.high
	part := sum - a.high
	return normalized(sum, (a.high-(sum-part))+(b.high-part)+a.low+b.low)
}

func (a double) times(b double) double {
	product := float64(a.high * b.high) // the conversion keeps the compiler from fusing operations
	return normalized(product, math.FMA(a.high, b.low, math.FMA(a.low, b.high, math.FMA(a.high, b.high, -product))))
}

func (a double) over(b double) double {
	quotient := a.high / b.high
	return normalized(quotient, a.plus(b.times(double{high: -quotient})).high/b.high)
}

func normalized(large, small float64) double {
	sum := large + small
	return double{sum, small - (sum - large)}
}

// expTerms are 1/n!, and logTerms 1/(2n+1). Each series has enough for about 75 bits.
var expTerms, logTerms = func() (exp [18]double, log [15]double) {
	one, factorial := double{high: 1}, 1.0
	for n := range exp {
		factorial *= float64(max(n, 1))
		exp[n] = one.over(double{high: factorial})
	}
	for n := range log {
		log[n] = one.over(double{high: float64(2*n + 1)})
	}
	return exp, log
}()

func (a double) series(terms []double) (sum double) {
	for i := len(terms) - 1; i >= 0; i-- {
		sum = sum.times(a).plus(terms[i])
	}
	return sum
}

func (a double) exp() float64 {
	if !(math.Abs(a.high) < 1000) { // the result is 0, infinite or NaN
		return math.Exp(a.high)
	}
	power := math.Round(a.high / math.Ln2)
	return math.Ldexp(a.plus(ln2.times(double{high: -power})).series(expTerms[:]).high, int(power))
}

// logOf takes a positive finite number. It sums the series of 2 atanh((x-1)/(x+1)).
func logOf(x float64) double {
	fraction, power := math.Frexp(x)
	if fraction < math.Sqrt2/2 {
		fraction, power = 2*fraction, power-1
	}
	ratio := double{high: fraction - 1}.over(double{high: fraction}.plus(double{high: 1}))
	half := ratio.times(ratio).series(logTerms[:]).times(ratio)
	return half.plus(half).plus(ln2.times(double{high: float64(power)}))
}

func isPositiveFinite(x float64) bool { return x > 0 && x <= math.MaxFloat64 }

// logarithm is to the base whose natural logarithm is given.
func logarithm(x float64, lnBase double) float64 {
	if !isPositiveFinite(x) {
		return math.Log(x)
	}
	return logOf(x).over(lnBase).high
}

func power(x, y float64) float64 {
	switch {
	case y == 2:
		return x * x
	case !isPositiveFinite(math.Abs(x)) || !(math.Abs(y) < 1e300) || x < 0 && y != math.Trunc(y): // the result is 0, 1, infinite or NaN
		return math.Pow(x, y)
	case x < 0 && math.Mod(y, 2) != 0:
		return -power(-x, y)
	case y == math.Trunc(y) && y > 0 && y <= 64 && math.Abs(x) < 1e4 && math.Abs(x) > 1e-4:
		return wholePower(math.Abs(x), int(y))
	}
	return logOf(math.Abs(x)).times(double{high: y}).exp()
}

// wholePower is quicker than the series, and rounds a result that lies halfway between two floats to the even one.
func wholePower(x float64, n int) float64 {
	result := double{high: 1}
	for square := (double{high: x}); n > 0; n, square = n/2, square.times(square) {
		if n%2 == 1 {
			result = result.times(square)
		}
	}
	return result.high
}
