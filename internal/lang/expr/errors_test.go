package expr_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
)

// wantErrors takes texts in which ‸ marks the place of their only error.
func wantErrors(t *testing.T, scope expr.Scope, cases map[string]string) {
	t.Helper()
	for marked, want := range cases {
		before, after, _ := strings.Cut(marked, "‸")
		e, errs := expr.Compile(before+after, scope)
		if e != nil || len(errs) != 1 || errs[0].Offset != len(before) || !strings.Contains(errs[0].Message, want) {
			t.Errorf("%s: got %#v, want %q", marked, errs, want)
		}
	}
}

func TestSyntaxErrors(t *testing.T) {
	wantErrors(t, rowScope(), map[string]string{
		"‸ ":                           "the expression is empty",
		"i +‸":                         "expected a value, but the expression ends",
		"(i + 1‸":                      `expected ")"`,
		"i ‸j":                         "expected an operator or the end of the expression, found j",
		"s = ‸'abc":                    "this ' is never closed",
		"i ‸/* why":                    "is never closed",
		"p ‸&& q":                      "write and instead",
		"‸!p":                          "write not",
		"s‸.id":                        "declare a field with from",
		"i > ‸5m":                      "5m is not a number",
		"‸1.2.3":                       "is not a number",
		"‸9223372036854775808":         "too large for an int",
		"‸1e999":                       "too large for a float",
		"1 < i ‸< 3":                   "cannot be chained",
		"i is ‸5":                      "expected null, true, false or distinct from",
		"i not ‸null":                  "expected in, between, like or ilike",
		"i in (‸)":                     "expected a value, found )",
		"case when p then 1‸":          `expected "end"`,
		"‸end > 1":                     `a field of that name is written "end"`,
		"cast(i‸, int)":                `expected "as"`,
		"‸\xff":                        "not valid UTF-8",
		"ts + ‸interval 'soon'":        "is not an interval",
		"ts + ‸interval '5 minuts'":    `did you mean "minute"?`,
		"ts + ‸interval '99999 years'": "is too long",
	})
}

func TestNameAndTypeErrors(t *testing.T) {
	wantErrors(t, rowScope(), map[string]string{
		"1 + ‸tss":                  `unknown field "tss"; did you mean "ts"?`,
		"‸nothing":                  "the fields here are i, j, x",
		`s = ‸"web"`:                "text is written 'web'",
		"‸p95(x)":                   "use quantile_cont",
		"‸lowr(s)":                  `unknown function "lowr"; did you mean "lower"?`,
		"‸round()":                  "write round(x[, digits])",
		"‸if(p, 1)":                 "write if(condition, then, else)",
		"‸lower(s, t)":              "write lower(text)",
		"‸cast(s as flot)":          `did you mean "float"?`,
		"‸cast(ts as int)":          "epoch_ms converts",
		"i * ‸s":                    "* needs a number, but s is a string; use cast(s as float)",
		"1 + ‸'a'":                  "join text with ||",
		"p and ‸i":                  "and needs a condition, but i is an int",
		"s = ‸5":                    "s is a string and 5 is an int",
		"i = ‸'many'":               "'many' is not an int",
		"i = ‸'1.5'":                "'1.5' is not an int",
		"ts > ‸'yesterday'":         "'yesterday' is not a time",
		"ts > ‸s":                   "ts is a time and s is a string",
		"if(p, i, ‸s)":              "if needs values of one type",
		"case i when ‸s then 1 end": "case needs values of one type",
		"length(‸i)":                "use cast(i as string)",
		"ts + ‸5":                   "a time is moved by an interval",
		"‸i + interval '1 day'":     "needs an interval",
		"ts > ‸interval '1 day'":    "is an interval",
		"abs(‸*)":                   "only in count(*)",
		"‸sum(i) > 1":               "only a report's columns and having",

		"abs(i) filter (where ‸p)":        "goes with an aggregate",
		"regexp_matches(s, ‸'(' || 'a')":  "invalid regular expression: missing closing )",
		"regexp_matches(s, 'a', ‸'g')":    "has no option 'g'",
		"regexp_extract(s, 'a', ‸i)":      "must be a constant",
		"regexp_extract(s, 'a', ‸-1)":     "from 0 to 9",
		`regexp_replace(s, 'a', ‸'\1')`:   "no such group",
		`regexp_replace(s, 'a', ‸'\')`:    "must be followed by a digit",
		"s like ‸'a!' escape '!'":         "ends with its escape character",
		"s like 'a' escape ‸'!!'":         "must be one character",
		"strftime(ts, ‸'%Q')":             "unknown specifier %Q",
		"date_trunc(‸'huor', ts)":         `did you mean "hour"?`,
		"json_extract_string(s, ‸'$[a]')": "invalid JSON path",
	})
}

func TestWhatHasNoValueIsRefused(t *testing.T) {
	wantErrors(t, rowScope(), map[string]string{
		"‸now()":                            "depends on the clock",
		"‸random()":                         "depends on chance",
		"‸from_base64(s)":                   "write decode(from_base64(s))",
		"upper(‸unhex(s))":                  "gives bytes",
		"format(‸'{:.2f}', i)":              "cannot write a value of type int",
		"printf(‸'%d %d', i)":               "more fields than there are values",
		"printf(‸'%*d', i, j)":              "cannot fill",
		"json_keys(doc, ‸'$[*]')":           "only to extract values",
		"doc -> 'a' = ‸'x'":                 "->> extracts a value as text",
		"doc -> 'a' ‸|| 'b'":                "needs parentheses",
		"‸doc = 1.5":                        "cast(doc as double)",
		"ts at time zone ‸'Local'":          "unknown time zone",
		"time_bucket(‸'1 month 1 day', ts)": "cannot mix",
		"time_bucket(‸ts - tu, ts)":         "must be a constant",
		"extract(‸dwo from ts)":             "unknown part",
		"date ‸'2024-02-30'":                "is not a date",
		"‸ts * 2":                           "does not apply",
		"‸make_date(2024, 1)":               "takes 3 parts",
		"list_filter(k, ‸p)":                "needs a lambda",
		"list_filter(k, v -> ‸v)":           "needs a condition",
		"list_transform(‸i, v -> v)":        "needs a list",
		"list_transform(k, v -> ‸[v])":      "needs a single value",
		"list_aggregate(k, ‸'entropy')":     "cannot compute",
	})
}

func TestAggregateErrors(t *testing.T) {
	var aggregates []expr.Aggregate
	wantErrors(t, reportScope(&aggregates), map[string]string{
		"calls + ‸x":                     `"x" is an input field: use it inside an aggregate`,
		"sum(‸calls)":                    "inside an aggregate a name is an input field",
		"sum(‸max(i))":                   "inside another aggregate",
		"sum(‸s)":                        "sum needs a number, but s is a string",
		"avg(‸i > 0)":                    "write avg(cast(i > 0 as int))",
		"sum(‸*)":                        "only in count(*)",
		"‸max(i, j)":                     "write max(x)",
		"‸count(j, i)":                   "wrong number of arguments",
		"count(*) filter (where ‸i)":     "filter needs a condition",
		"‸cuont(i)":                      `did you mean "count"?`,
		"string_agg(s, ‸s)":              "separator of string_agg must be a constant",
		"quantile_cont(‸s, 0.5)":         "needs a number",
		"quantile_disc(s, ‸[0.5, 2])":    "must be from 0 to 1",
		"quantile_disc(s, ‸[0.5, null])": "must be from 0 to 1",
		"list(‸[i])":                     "needs a single value",
		"list(i order by ‸[i])":          "order by needs a single value",
		"bool_or(‸i)":                    "needs a condition",
		"sum(‸(i, j))":                   "can only be counted",
		"‸abs(distinct calls)":           "distinct goes with an aggregate",
		"count(distinct ‸*)":             "expected a value",
		"‸count(distinct i, j)":          "write count(x)",
		"‸arg_min(s)":                    "write arg_min(x, by)",
		"stddev(‸s)":                     "stddev needs a number",
		"approx_quantile(‸ts, 0.5)":      "needs a number, but ts is a time",
		"approx_quantile(x, ‸99)":        "must be from 0 to 1",
		"approx_quantile(x, ‸y)":         "must be a constant",
		"approx_quantile(x, ‸null)":      "must be a constant",
		"sum(calls) ‸over ()":            "a report with a window and emit: final",

		"‸lag(calls, interval '1 day')": "a report with a window and emit: final",
	})
	if len(aggregates) > 0 {
		t.Errorf("faulty aggregates were given slots: %v", aggregates)
	}
}

func TestEveryErrorIsReportedOnce(t *testing.T) {
	_, errs := expr.Compile("first + 1 > 2 and length(i) = 3 or abs(second) > 0", rowScope())
	var got []string
	for _, err := range errs {
		got = append(got, fmt.Sprint(err.Offset, ":", err.Name))
	}
	if want := "0:first 25: 39:second"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestLimits(t *testing.T) {
	for text, want := range map[string]string{
		strings.Repeat(" ", 300_000) + "1":               "at most 256 KiB",
		strings.Repeat("(", 100_000):                     "at most 200 levels",
		strings.Repeat("not ", 50_000) + "p":             "at most 200 levels",
		strings.Repeat("- ", 50_000) + "i":               "at most 200 levels",
		strings.Repeat("i+", 100_000) + "i":              "at most 5000 operators",
		"concat(" + strings.Repeat("s,", 100_000) + "s)": "at most 5000 operators",
		"i in (" + strings.Repeat("j,", 100_000) + "j)":  "at most 5000 operators",
	} {
		if _, errs := expr.Compile(text, rowScope()); len(errs) != 1 || !strings.Contains(errs[0].Message, want) {
			t.Errorf("%.30s: got %.200v, want %q", text, fmt.Sprint(errs), want)
		}
	}
	for _, text := range []string{
		"i in (" + strings.Repeat("1000, ", 20_000) + "1)",
		strings.Repeat("i = 1 or ", 500) + "p",
		strings.Repeat("nullif(", 150) + "i" + strings.Repeat(", 1)", 150),
	} {
		evalRow(t, text, row{})
	}
}

// Whatever the text, it is refused with a place, or gives values that keep a vector's promises.
func FuzzCompile(f *testing.F) {
	for _, cells := range goldenCases() {
		f.Add(cells[0])
	}
	scope, batch := rowScope(), batchOf(testRows()...)
	f.Fuzz(func(t *testing.T, text string) { refusedOrValid(t, text, scope, batch) })
}

func TestOperatorsTakeOrRefuseAnyOperands(t *testing.T) {
	forms := []string{
		"? + ?", "? * ?", "? / ?", "? // ?", "? % ?", "- ?", "? = ?", "? < ?", "? || ?", "? is distinct from ?", "? is null",
		"? in (?, ?)", "? between ? and ?", "coalesce(?, ?)", "nullif(?, ?)", "if(p, ?, ?)", "case ? when ? then ? end",
		"least(?, ?)", "[?, ?]", "?[?]", "contains(?, ?)", "list_contains(?, ?)", "array_to_string(?, ?)", "string_split(?, ?)",
		"round(?, ?)", "ceil(?)", "?::decimal(17)", "?::decimal(3, 1)[]", "try_cast(? as list(time))", "?::string", "?::int",
	}
	leaves := strings.Fields("i x s p ts l k d e d e null 1 -2 1.5 0.1234567 1e30 '1.5' 'a' [] [null] [1] 1::decimal(18) null::decimal(1)")
	random, scope, batch := rand.New(rand.NewPCG(1, 2)), rowScope(), batchOf(testRows()...)
	var generate func(depth int) string
	generate = func(depth int) string {
		if depth == 0 {
			return leaves[random.IntN(len(leaves))]
		}
		text := forms[random.IntN(len(forms))]
		for range strings.Count(text, "?") {
			text = strings.Replace(text, "?", "("+generate(random.IntN(depth))+")", 1)
		}
		return text
	}
	for range 20_000 {
		refusedOrValid(t, generate(1+random.IntN(3)), scope, batch)
	}
}

func refusedOrValid(t *testing.T, text string, scope expr.Scope, batch *vec.Batch) {
	t.Helper()
	defer func() {
		if cause := recover(); cause != nil {
			t.Fatalf("%s: %v\n%s", text, cause, debug.Stack())
		}
	}()
	rows := vec.Selection{}.All(batch.Rows)
	e, errs := expr.Compile(text, scope)
	if e == nil {
		if len(errs) == 0 || errs[0].Offset > len(text) {
			t.Fatalf("%s: refused with %#v", text, errs)
		}
		return
	}
	var failures vec.Failures
	result := e.Evaluator().Eval(batch, rows, &failures)
	if result.Type != e.Type() || len(failures) > 0 && !e.Fallible() {
		t.Fatalf("%s: a %s, fallible %t, gave a %s and %v", text, e.Type(), e.Fallible(), result.Type, failures)
	}
	for _, i := range rows {
		switch {
		case result.IsNull(i):
		case result.Type == vec.Null,
			result.Type.IsList() && (result.Items.Type != result.Type.Item() || int(result.Spans[i].End) > result.Items.Len()),
			result.Type == vec.Bool && result.Ints[i]>>1 != 0,
			result.Type == vec.Float && (math.IsNaN(result.Floats[i]) || math.IsInf(result.Floats[i], 0)),
			result.Type == vec.String && !utf8.ValidString(result.Strings[i]):
			t.Fatalf("%s: row %d is not a valid %s", text, i, result.Type)
		}
	}
}
