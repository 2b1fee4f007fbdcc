package format

import (
	"errors"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"testing"
)

func TestScalars(t *testing.T) {
	expect(t, source(CSV, "n:int", "f:float", "b:bool").with(func(c *Config) { c.Separator = ";" }),
		" 42 ;.5;TRUE", "42|0.5|true",
		"+007;1e3;no", "7|1000|false",
		"1.5;;", "!is not a whole number",
		";1,5;", "!decimal_mark",
		";NaN;", "!is not a number",
		";1e999;", "!too large",
		";;maybe", "!is not true or false",
	)
}

func FuzzNumbers(f *testing.F) {
	for _, seed := range []string{
		"0", "-0", "42.0", "1e2", "1200e-2", "0.5", ".5", "5.", ".", "-", "1e", "1e+", "0e9999", "1e-400", "1e400", "0x10", "1_0", "inf",
		"9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809", "18446744073709551617",
		"922337203685477580.7e1", "0.1234567890123456", "999999999999999", "10.357019999999999", "000000000000000000000001",
	} {
		f.Add(seed, uint8(0))
		f.Add(seed, uint8(6))
	}
	decimal := regexp.MustCompile(`^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?(\d+))?$`)
	f.Fuzz(func(t *testing.T, text string, scale uint8) {
		scale %= 10
		float, floatErr := parseFloat(text)
		whole, wholeErr := parseScaled(text, int(scale))
		parts := decimal.FindStringSubmatch(text)
		if parts == nil {
			if floatErr == nil || wholeErr == nil {
				t.Fatalf("%q passed as a number", text)
			}
			return
		}
		want, err := strconv.ParseFloat(text, 64)
		if (err == nil) != (floatErr == nil) || err == nil && math.Float64bits(want) != math.Float64bits(float) {
			t.Fatalf("parseFloat(%q) = %v, %v; strconv has %v, %v", text, float, floatErr, want, err)
		}
		if len(parts[1]) > 4 { // too slow for math/big
			return
		}
		exact, _ := new(big.Rat).SetString(text)
		exact.Mul(exact, big.NewRat(powerOfTen(int(scale)), 1))
		truncated := new(big.Int).Quo(exact.Num(), exact.Denom())
		var wantErr error
		if !truncated.IsInt64() {
			truncated, wantErr = new(big.Int), errIntRange
		} else if !exact.IsInt() {
			wantErr = errFraction
		}
		if whole != truncated.Int64() || !errors.Is(wholeErr, wantErr) {
			t.Fatalf("parseScaled(%q, %d) = %d, %v; want %v, %v", text, scale, whole, wholeErr, truncated, wantErr)
		}
	})
}

func TestWordTestsFindEveryByteInEveryPlace(t *testing.T) {
	for c := range 256 {
		for place := range wordBytes {
			text := []byte("12345678")
			text[place] = byte(c)
			w := load(string(text), 0)
			check := func(name string, got int, stops bool) {
				if stops && got != place || !stops && got != wordBytes {
					t.Errorf("%s in %q: got %d", name, text, got)
				}
			}
			unusual := c < ' ' || c >= 0x80 || c == '"'
			check("stringStops", firstMarked(stringStops(w)), unusual || c == '\\')
			check("cellStops", firstMarked(cellStops(w, ';'*eachByte)), unusual || c == ';')
			check("leadingDigits", leadingDigits(w), c < '0' || c > '9')
		}
	}
}
