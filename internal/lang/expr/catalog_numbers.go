package expr

import (
	"math"
	"math/bits"

	"github.com/weir/weir/internal/data/vec"
)

func choiceFunctions() []declaration {
	return []declaration{
		declare("coalesce(x, …)", bindCoalesce, "The first argument that is not null", "ifnull"),
		declare("nullif(x, y)", bindNullIf, "Null if `x = y`, otherwise `x`"),
		declare("if(condition, then, else)", bindCase, "`else` if the condition is false or null"),
		declare("least(x, …)", bindExtreme, "The least of the arguments that are not null"),
		declare("greatest(x, …)", bindExtreme, "The greatest of them"),
		declare("try(x)", bindTry, "`x`, or null where computing it fails"),
		declare("error(message)", bindError, "Rejects the record. It is for a branch of `case`."),
	}
}

func numberFunctions() []declaration {
	constantly := func(result int64) binder {
		return fixed(map1(vec.Bool, func(float64) int64 { return result }), vec.Float)
	}
	return []declaration{
		declare("abs(x)", bindAbs, "Of the type of `x`"),
		declare("sign(x)", fixed(map1(vec.Int, func(x float64) int64 { return bit(x > 0) - bit(x < 0) }), vec.Float), "-1, 0 or 1"),
		declare("round(x[, digits])", bindRound, "Of the type of `x`, halves away from zero. Negative `digits` round to tens, hundreds and so on."),
		declare("trunc(x[, digits])", bindTrunc, "The same, but cut towards zero"),
		declare("floor(x)", bindWhole, "A float, or for a decimal a `decimal(0)`"),
		declare("ceil(x)", bindWhole, "Likewise", "ceiling"),
		declare("even(x)", floatFunction(even), "The next even number away from zero, as a float"),
		declare("add(x, y)", asOperator("+", bindArithmetic), "`x + y`"),
		declare("subtract(x, y)", asOperator("-", bindArithmetic), "`x - y`"),
		declare("multiply(x, y)", asOperator("*", bindArithmetic), "`x * y`"),
		declare("divide(x, y)", asOperator("//", bindArithmetic), "`x // y`"),
		declare("mod(x, y)", asOperator("%", bindArithmetic), "`x % y`"),
		declare("fdiv(x, y)", flooredDivision(func(_, _, quotient float64) float64 { return quotient }), "`floor(x / y)`"),
		declare("fmod(x, y)", flooredDivision(func(x, y, quotient float64) float64 { return x - float64(y*quotient) }), "What that leaves, with the sign of `y`"),
		declare("gcd(x, y)", fixed(try2(vec.Int, gcd), vec.Int, vec.Int), "The greatest common divisor", "greatest_common_divisor"),
		declare("lcm(x, y)", fixed(try2(vec.Int, lcm), vec.Int, vec.Int), "The least common multiple", "least_common_multiple"),
		declare("factorial(n)", fixed(try1(vec.Int, factorial), vec.Int), "For `n` up to 20"),
		declare("sqrt(x)", floatFunction(math.Sqrt), "The square root"),
		declare("cbrt(x)", floatFunction(math.Cbrt), "The cube root"),
		declare("pow(x, y)", bindPower, "`x` to the power of `y`", "power"),
		declare("exp(x)", floatFunction(exp), "e to the power of `x`"),
		declare("ln(x)", floatFunction(ln), "The natural logarithm"),
		declare("log10(x)", floatFunction(log10), "The logarithm to base 10"),
		declare("log2(x)", floatFunction(log2), "To base 2"),
		declare("log(x[, y])", bindLog, "Of `x` to base 10, or of `y` to base `x`"),
		declare("gamma(x)", floatFunction(math.Gamma), "The gamma function"),
		declare("lgamma(x)", floatFunction(logGamma), "The logarithm of its size"),
		declare("pi()", func(*call) *term { return constantTerm(vec.Float, math.Pi) }, "π"),
		declare("degrees(x)", floatFunction(func(x float64) float64 { return x * (180 / math.Pi) }), "Radians as degrees"),
		declare("radians(x)", floatFunction(func(x float64) float64 { return x * (math.Pi / 180) }), "Degrees as radians"),
		declare("sin(x)", floatFunction(math.Sin), "The sine of `x` radians"),
		declare("cos(x)", floatFunction(math.Cos), "The cosine"),
		declare("tan(x)", floatFunction(math.Tan), "The tangent"),
		declare("cot(x)", floatFunction(func(x float64) float64 { return 1 / math.Tan(x) }), "The cotangent"),
		declare("asin(x)", floatFunction(asin), "The inverse of `sin`"),
		declare("acos(x)", floatFunction(acos), "Of `cos`"),
		declare("atan(x)", floatFunction(math.Atan), "Of `tan`"),
		declare("atan2(y, x)", fixed(map2(vec.Float, math.Atan2), vec.Float, vec.Float), "The angle of the point (`x`, `y`)"),
		declare("sinh(x)", floatFunction(math.Sinh), "The hyperbolic sine"),
		declare("cosh(x)", floatFunction(math.Cosh), "The hyperbolic cosine"),
		declare("tanh(x)", floatFunction(math.Tanh), "The hyperbolic tangent"),
		declare("asinh(x)", floatFunction(math.Asinh), "The inverse of `sinh`"),
		declare("acosh(x)", floatFunction(math.Acosh), "Of `cosh`"),
		declare("atanh(x)", floatFunction(math.Atanh), "Of `tanh`"),
		declare("isfinite(x)", constantly(1), "True, as every float is finite"),
		declare("isnan(x)", constantly(0), "False"),
		declare("isinf(x)", constantly(0), "False"),
		declare("signbit(x)", fixed(map1(vec.Bool, func(x float64) int64 { return bit(math.Signbit(x)) }), vec.Float), "Whether it has a minus sign"),
		declare("nextafter(x, y)", fixed(map2(vec.Float, math.Nextafter), vec.Float, vec.Float), "The float next to `x`, towards `y`"),
		declare("xor(x, y)", bitwise(func(x, y int64) int64 { return x ^ y }), "The bits that just one of two ints has"),
		declare("bit_count(n)", fixed(map1(vec.Int, func(n int64) int64 { return int64(bits.OnesCount64(uint64(n))) }), vec.Int), "How many of an int's 64 bits are set"),
	}
}
