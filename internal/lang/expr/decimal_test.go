package expr_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weir/weir/internal/data/vec"
)

func TestDecimalErrors(t *testing.T) {
	wantErrors(t, rowScope(), map[string]string{
		"‸cast(i as decimal(1, 2, 3))": "write decimal(2)",
		"‸cast(i as decimal(19))":      "from 0 to 18 fraction digits",
		"‸cast(i as decimal(1.5))":     "from 0 to 18 fraction digits",
		"‸cast(i as decimal(2, 3))":    "from 3 to 38 digits in all",
		"cast(i as decimal(‸-1))":      "expected a number of digits",
		"‸cast(d as time)":             "cannot be cast to time",
		"‸d::decimal(16) * e":          "has 19 fraction digits",
		"round(d, ‸j)":                 "must be a constant",
		"d = ‸'cheap'":                 "'cheap' is not a decimal(2)",
		"d + ‸'1'":                     "+ needs a number",
		"d = ‸s":                       "d is a decimal(2) and s is a string",
		"substring(s, ‸d)":             "use cast(d as int)",
	})
}

// DuckDB's decimals end at 18 digits or go on to 38, so it cannot speak for the edges of 64 bits.
func TestDecimalsBeyondDuckDB(t *testing.T) {
	r := row{"d": []byte(`"92233720368547758.07"`), "e": []byte(`"-7.500"`), "x": []byte("1.1")}
	for text, want := range map[string]string{
		"d + 0.01":                     "overflows a decimal(2)",
		"-d - 0.01":                    "-92233720368547758.08",
		"abs(-d - 0.01)":               "overflows a decimal(2)",
		"d + e":                        "overflows a decimal(3)",
		"d * 2":                        "overflows a decimal(2)",
		"ceil(d)":                      "92233720368547759",
		"d = 92233720368547758.07":     "true",
		"d = 92233720368547758.06":     "false",
		"d > 0.001 and e < d":          "true",
		"d < 1e30 and d > 1e-30":       "true",
		"d in (0.001, e)":              "false",
		"d between e and 1e17":         "true",
		"d is distinct from e":         "true",
		"e // 2":                       "-3",
		"e // 0.0":                     "null",
		"e * 1.50":                     "-11.2500",
		"d * 0.333333333333333 > 3e16": "true",
		"x::decimal(18)":               "1.100000000000000000",
		"x::decimal(18) * 1.5 > 1":     "true",

		"cast(92233720368547758.07 as decimal(2))": "92233720368547758.07",
		"cast('1e999999999' as decimal(2))":        "overflows a decimal(2)",
		"cast('0e999999999' as decimal(2))":        "0.00",
		"cast('1.2.3' as decimal(2))":              "is not a number",
		"cast('e1' as decimal(2))":                 "is not a number",
		"cast('--1' as decimal(2))":                "is not a number",
	} {
		got, failures := evalRow(t, text, r)
		if got != want && (got != failed || !strings.HasSuffix(failures[0].Err.Error(), want)) {
			t.Errorf("%s = %s with failures %v, want %s", text, got, failures, want)
		}
	}
	// Stored state is found by these forms, and literals that are one float may be two decimals.
	for text, want := range map[string]string{
		"d = 92233720368547758.07": "=($d,9.223372036854776e+16,92233720368547758.07)",
		"x::numeric(10, 2)":        "cast as decimal(2) of 10($x)",
		"[i, 1][j]":                "[n]([…]($i,1),$j)",
	} {
		if got := compile(t, text, rowScope()).Canonical(); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestDecimalsAgainstExactArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	operand := func() (string, *big.Rat, int) {
		count, scale := int64(random.Uint64())>>random.IntN(64), random.IntN(10)
		return fmt.Sprintf("'%s'::decimal(%d)", vec.AppendDecimal(nil, count, scale), scale), big.NewRat(count, vec.Pow10(scale)), scale
	}
	// written rounds halves away from zero, and fails where any of the numbers has no count in 64 bits.
	written := func(scale int, numbers ...*big.Rat) (text string) {
		for _, x := range numbers {
			count, _ := new(big.Int).SetString(strings.Replace(x.FloatString(scale), ".", "", 1), 10)
			if !count.IsInt64() {
				return failed
			}
			text = string(vec.AppendDecimal(nil, count.Int64(), scale))
		}
		return text
	}
	for range 300 {
		a, x, aScale := operand()
		b, y, bScale := operand()
		for text, want := range map[string]string{
			a + " + " + b:  written(max(aScale, bScale), x, y, new(big.Rat).Add(x, y)),
			a + " - " + b:  written(max(aScale, bScale), x, y, new(big.Rat).Sub(x, y)),
			a + " * " + b:  written(aScale+bScale, new(big.Rat).Mul(x, y)),
			a + " < " + b:  fmt.Sprint(x.Cmp(y) < 0),
			a + " >= " + b: fmt.Sprint(x.Cmp(y) >= 0),

			a + " = " + x.FloatString(aScale):                          "true",
			fmt.Sprintf("%s::decimal(%d)", a, bScale):                  written(bScale, x),
			fmt.Sprintf("'%s'::decimal(%d)", x.FloatString(9), bScale): written(bScale, x),
		} {
			if got, _ := evalRow(t, text, row{}); got != want {
				t.Fatalf("%s = %s, want %s", text, got, want)
			}
		}
	}
}
