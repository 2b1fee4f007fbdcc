package expr_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
)

func TestListErrors(t *testing.T) {
	wantErrors(t, rowScope(), map[string]string{
		"l[‸x]":                           "needs an int",
		"l[1‸":                            `expected "]"`,
		"[i, ‸s]":                         "needs values of one type",
		"[‸l]":                            "needs a single value",
		"‸l = l":                          "= needs a single value, but l is a list(string); use [1]",
		"s in (‸l)":                       "contains to look for one",
		"‸l || 'a'":                       "array_to_string to join them",
		"upper(‸l)":                       "upper needs a string, but l is a list(string)",
		"‸k + 1":                          "+ needs a number",
		"least(‸k, k)":                    "needs a single value",
		"coalesce(l, ‸k)":                 "l is a list(string) and k is a list(int)",
		"coalesce(l, ‸'a')":               "needs values of one type",
		"coalesce('a', ‸l)":               "needs values of one type",
		"contains(k, ‸s)":                 "an element of k is an int and s is a string",
		"list_contains(‸s, 'a')":          "needs a list",
		"‸cast(l as int)":                 "cannot be cast to int; use [1]",
		"‸cast(s as list(string))":        "string_split and [a, b] make lists",
		"‸cast(l as list(int)[])":         "cannot hold lists",
		"regexp_extract_all(s, ‸'a', 1)":  "the pattern has no group 1",
		"regexp_extract_all(s, 'a', ‸-1)": "cannot be negative",
	})
	var calls []expr.Aggregate
	wantErrors(t, reportScope(&calls), map[string]string{
		"min(‸l)": "needs a single value", "count(distinct ‸l)": "needs a single value", "arg_max(i, ‸l)": "needs a single value",
		"approx_count_distinct(‸l)": "needs a single value", "sum(‸k)": "needs a number",
	})
	compile(t, "count(l)", reportScope(&calls))
}

func TestObjectsAreOpaque(t *testing.T) {
	wantErrors(t, expr.Scope{Fields: []expr.Field{{Name: "o", Type: vec.Object}}}, map[string]string{
		"‸o = o": "o is an object", "coalesce(‸o, o)": "o is an object", "‸o || ''": "o is an object", "‸cast(o as string)": "o is an object",
	})
}

func TestListFailures(t *testing.T) {
	r := row{"s": []byte(`"` + strings.Repeat("a,", 1_000_001) + `"`), "l": []byte(`["1", "two"]`)}
	for text, want := range map[string]string{
		"string_split(s, ',')":            "more than 1000000 elements",
		"string_split(s, '')":             "more than 1000000 elements",
		`regexp_extract_all(s, '\w+')`:    "more than 1000000 elements",
		"cast(l as list(int))":            `cast(l as list(int)), where an element of l is "two": the text is not an int`,
		"cast([1, 10] as decimal(1,0)[])": "does not fit a decimal(1, 0)",
	} {
		if _, failures := evalRow(t, text, r); len(failures) != 1 || !strings.Contains(failures[0].Err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, failures, want)
		}
	}
}

func TestRunsOfAClassAreTheRegexpsMatches(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("azAZ09_' \n-éß本\u212a\U0010ffff")
	for _, pattern := range []string{`\w+`, `\S+`, `\PL+`, `[a-z']+`, `(?i)[a-z]+`, `([^é ]+)`, `(?U)\w+`, `(?U)\w+?`} {
		evaluator, re := compile(t, "regexp_extract_all(s, '"+strings.ReplaceAll(pattern, "'", "''")+"')", rowScope()).Evaluator(), regexp.MustCompile(pattern)
		batch := batchOf(row{"s": []byte(`""`)})
		for range 200 {
			text := make([]rune, random.IntN(12))
			for i := range text {
				text[i] = alphabet[random.IntN(len(alphabet))]
			}
			batch.Columns[4].Strings[0] = string(text)
			got := evaluator.Eval(batch, vec.Selection{0}, nil).Items.Strings
			if want := re.FindAllString(string(text), -1); !slices.Equal(got, want) {
				t.Fatalf("%s in %q: got %q, want %q", pattern, string(text), got, want)
			}
		}
	}
}
