package expr_test

import (
	"testing"

	"github.com/weir/weir/internal/data/vec"
)

// The numbers are DuckDB's.
func TestMathsAtTheEndsOfTheFloats(t *testing.T) {
	for text, want := range map[string]string{
		"ln(5e-324)": "-744.4400719213812", "ln(1e-310)": "-713.8013788281542", "log10(5e-324)": "-323.3062153431158", "log10(1e-320)": "-320.000004834948",
		"exp(709.78)": "1.7928227943945155e308", "exp(709.79)": failed, "exp(-745)": "5e-324", "ln(-5e-324)": failed,
		"pow(-2, 0.25)": failed, "pow(0, -1)": failed, "pow(2, 1024)": failed, "pow(1e300, 1e300)": failed,
	} {
		if got, _ := evalRow(t, text, row{}); !same(vec.Float, got, want) {
			t.Errorf("%s = %s, want %s", text, got, want)
		}
	}
	for text, want := range map[string]string{
		"pow(5e-324, 0.25)":   "1.4908919308538355e-81",
		"pow(1.0000001, 1e9)": "2.6881038582144647e+43",
		"pow(1.05, 300)":      "2273996.128602423",
		"pow(10, 300)":        "1e+300",
		"pow(10, -5)":         "1e-05",
		"pow(-3, 33)":         "-5559060566555523.0",
		"pow(100, 1.5)":       "1000.0",
		"pow(2, -1074)":       "5e-324",
		"pow(0.5, 1e300)":     "0.0",
		"pow(-1, 1e300)":      "1.0",
		"pow(7, 0)":           "1.0",
	} {
		if got, _ := evalRow(t, text, row{}); got == failed || decode[float64]([]byte(got)) != decode[float64]([]byte(want)) {
			t.Errorf("%s = %s, want exactly %s", text, got, want)
		}
	}
}

func TestFarTimes(t *testing.T) {
	const format = ", '%F %T.%f')"
	for text, want := range map[string]string{
		"timestamp '9999-12-31' > timestamp '2999-12-31' and timestamp '0001-01-01' < timestamp '1000-01-01'": "true",
		"timestamp '2262-01-01' between '1753-01-01' and '9999-12-31 23:59:59.999999'":                        "true",

		"epoch_ms(timestamp '9999-12-31 23:59:59.999Z')": "253402300799999",
		"epoch_ms(timestamp '0001-01-01 00:00:00Z')":     "-62135596800000",
		"year(epoch_ms(253402214400000))":                "9999",
		"dayofweek(timestamp '1000-01-01')":              "3",
		"cast(timestamp '9999-12-31' as string)":         `"9999-12-31 00:00:00-05"`,

		"strftime('9999-12-31' - interval '1 microsecond'" + format:               `"9999-12-30 23:59:59.999999"`,
		"strftime('9999-12-31 23:59:59.999999' - interval '5000 years'" + format:  `"4999-12-31 23:59:59.999999"`,
		"strftime('2262-03-31' + interval '48 hours'" + format:                    `"2262-04-02 00:00:00.000000"`,
		"strftime('0001-01-31' + interval '1 month 1 day'" + format:               `"0001-03-01 00:00:00.000000"`,
		"strftime(date_trunc('quarter', '9999-12-31')" + format:                   `"9999-10-01 00:00:00.000000"`,
		"strftime(date_trunc('minute', '2999-12-31 23:59:59.999999999')" + format: `"2999-12-31 23:59:00.000000"`,
		"'2999-12-31' + interval '1 microsecond'":                                 failed,
	} {
		if got, _ := evalRow(t, text, row{}); got != want {
			t.Errorf("%s = %s, want %s", text, got, want)
		}
	}
}
