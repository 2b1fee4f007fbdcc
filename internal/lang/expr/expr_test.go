package expr_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
)

func evalRow(t *testing.T, text string, r row) (string, vec.Failures) {
	t.Helper()
	var failures vec.Failures
	result := compile(t, text, rowScope()).Evaluator().Eval(batchOf(r), vec.Selection{0}, &failures)
	return show(result, 0, failures), failures
}

// reportScope has the column calls over the input of rowScope, and collects the aggregates.
func reportScope(aggregates *[]expr.Aggregate) expr.Scope {
	return expr.Scope{
		Fields: []expr.Field{{Name: "calls", Type: vec.Int, Canonical: "count(*)"}},
		Input:  rowScope().Fields,
		Aggregate: func(a expr.Aggregate) int {
			*aggregates = append(*aggregates, a)
			return len(*aggregates)
		},
	}
}

func TestResultsBeyondDuckDB(t *testing.T) {
	r := row{"n": []byte(`"abc"`), "i": []byte("9223372036854775807")}
	for text, want := range map[string]string{
		"7.5 // 2":   "3",
		"-7.5 // 2":  "-3",
		"7.5 // 0":   "null",
		"1e300 // 1": failed,

		"n = '1' and cast(n as int) > 0":   "false",
		"n <> '1' or cast(n as int) > 0":   "true",
		"cast(n as int) > 0 or true":       failed,
		"cast(n as int) is null":           failed,
		"cast(n as int) + cast(n as int)":  failed,
		"i + 1 between 0 and 1":            failed,
		"round(i, -1)":                     failed,
		"round(i, -19)":                    failed,
		"substring(n, -i, i)":              `"abc"`,
		"substring(n, 2, i)":               `"bc"`,
		"split_part(n, 'b', i)":            `""`,
		"split_part(n, 'b', -i - 1)":       `""`,
		"epoch_ms(i)":                      failed,
		"strptime('1970-01-02', '%F')":     "104400000000",
		"cast(epoch_ms(1500) as string)":   `"1969-12-31 19:00:01.5-05"`,
		"'9999-12-31' + interval '1 year'": failed,
		"'0001-01-01' - interval '9000h'":  failed,

		"date_trunc('year', '0000-12-31 23:00')":                    failed,
		"cast(date_trunc('hour', '2024-11-03 01:30-04') as string)": `"2024-11-03 01:00:00-04"`,
		"cast(timestamp '2024-01-01 00:00:00.000000001' as string)": `"2024-01-01 00:00:00.000000001-05"`,
		`json_extract_string('{"a": [1.50, "b c"]}', 'a')`:          `"[1.50,\"b c\"]"`,
		`json_extract_string('"\ud800"', '$')`:                      "\"\uFFFD\"",
	} {
		if got, failures := evalRow(t, text, r); got != want || len(failures) > 1 {
			t.Errorf("%s = %s with failures %v, want %s", text, got, failures, want)
		}
	}
}

func TestFailuresNameExpressionAndValue(t *testing.T) {
	r := row{
		"n": []byte(`"abc"`), "i": []byte("9223372036854775807"), "x": []byte("-1"), "t": []byte(`"("`),
		"s": []byte(`"` + strings.Repeat("a", 5000) + `"`),
	}
	for text, want := range map[string]string{
		"1 + cast(n as int)":        `cast(n as int), where n is "abc": the text is not an int`,
		"(i - 1) * i":               "(i - 1) * i, where i - 1 is 9223372036854775806 and i is 9223372036854775807: the result overflows an int",
		"sqrt(x)":                   "sqrt(x), where x is -1.0: the result is not a finite number",
		"strptime(n, '%Y')":         `where n is "abc": expected a time in the layout "%Y"`,
		"regexp_matches(n, t)":      `and t is "(": invalid regular expression: missing closing )`,
		"replace(s, 'a', s)":        `aaa…": the result is longer than 16 MiB`,
		"json_extract_string(n, 0)": "the text is not valid JSON",

		"regexp_replace(s, 'a', s, 'g')":                  "the result is longer than 16 MiB",
		`regexp_replace(n, 'a', n || '\1')`:               "the pattern has no such group",
		"n like s || s || s || s":                         "a pattern may have at most 16 KiB",
		"json_extract_string(replace(s, 'a', '[[['), '')": "the text is not valid JSON",
	} {
		_, failures := evalRow(t, text, r)
		if len(failures) != 1 || !strings.Contains(failures[0].Err.Error(), want) || len(failures[0].Err.Error()) > 500 {
			t.Errorf("%s: got %v, want %q", text, failures, want)
		}
	}
}

// Stored state is found by these forms. If this test fails, fix the code and not the table.
func TestCanonicalFormsNeverChange(t *testing.T) {
	for want, spellings := range map[string][]string{
		"$i":                                      {"i", `("i")`},
		"+($i,*(2,-1))":                           {"i+2*-1", "i + (02 * (-1)) -- why"},
		"and(<>($x,1.5e+00),not($p))":             {"x != 1.50 AND NOT p", "x <> 15e-1 and not(p)"},
		"not(in($s,'it''s',null))":                {"s not in ('it''s', NULL)", "not s in ('it''s', null)"},
		"not(is null($s))":                        {"s is not null"},
		"is distinct from($p,true)":               {"p is not true", "p is distinct from true"},
		"between($i,1,2)":                         {"i between 1 and 2"},
		"ilike(||($s,$t),'a%')":                   {"s || t ilike 'a%'"},
		"case($p,1,2)":                            {"case when p then 1 else 2 end"},
		"case of($i,1,2)":                         {"case i when 1 then 2 end"},
		"cast as int($s)":                         {"cast(s as int)", "s::BIGINT"},
		"try_cast as float($s)":                   {"try_cast(s as double precision)"},
		"substring($s,1)":                         {"SUBSTRING(s, 1)", "substr(s,1)"},
		"hour@America/New_York($ts)":              {"hour(ts)"},
		">@America/New_York($ts,'2024-1-1')":      {"ts > '2024-1-1'"},
		"-($ts,interval(0,0,60000000000))":        {"ts - interval '1 minute'", "ts - interval 60 second"},
		"||@America/New_York('at ',$ts)":          {"'at ' || ts"},
		"+@America/New_York($ts,interval(1,7,0))": {"ts + interval '1 month 1 week'"},
	} {
		for _, text := range spellings {
			if got := compile(t, text, rowScope()).Canonical(); got != want {
				t.Errorf("%s: got %s, want %s", text, got, want)
			}
		}
	}
	const hashOfLongText = "#f4032d9e431a79e4cf915d51608022818323ede7b2583756044e807c02f687c5"
	if got := compile(t, "'"+strings.Repeat("a", 255)+"'", rowScope()).Canonical(); got != hashOfLongText {
		t.Errorf("a long text: got %s, want %s", got, hashOfLongText)
	}
}

func TestCanonicalStaysShortThroughChains(t *testing.T) {
	field := expr.Field{Name: "a", Type: vec.Int, Canonical: "source.a"}
	seen := map[string]bool{}
	for range 200 {
		field.Canonical = compile(t, "a + a", expr.Scope{Fields: []expr.Field{field}}).Canonical()
		if len(field.Canonical) > 256 || seen[field.Canonical] {
			t.Fatalf("too long, or not new: %s", field.Canonical)
		}
		seen[field.Canonical] = true
	}
}

func TestAggregates(t *testing.T) {
	var aggregates []expr.Aggregate
	e := compile(t, "COUNT(*) filter (where p) / calls + sum(i * j) + avg(j) + count(s) + year(max(ts)) + sum(x)", reportScope(&aggregates))
	var got []string
	for _, a := range aggregates {
		var slots []int
		for _, part := range []*expr.Expr{a.Arg, a.Filter} {
			if part != nil {
				slots = append(slots, part.Slots()...)
			}
		}
		got = append(got, fmt.Sprintf("%s %s %s %v", a.Func, a.Type, a.Canonical, slots))
	}
	want := []string{
		"count int filter(count(*),$p) [7]", "sum int sum(*($i,$j)) [0 1]", "avg float avg($j) [1]",
		"count int count($s) [4]", "max time max($ts) [9]", "sum float sum($x) [2]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if !slices.Equal(e.Slots(), []int{0, 1, 2, 3, 4, 5, 6}) {
		t.Errorf("the expression reads %v", e.Slots())
	}
}

func TestRefIsTheBatchsOwnColumn(t *testing.T) {
	field, batch := rowScope().Fields[4], batchOf(testRows()...)
	e := expr.Ref(field)
	if e.Evaluator().Eval(batch, vec.Selection{0}, nil) != batch.Columns[4] || e.Canonical() != "$s" || e.Text() != "s" {
		t.Errorf("Ref(%v) is not just that field", field)
	}
}

func TestCommonConditionsCannotFail(t *testing.T) {
	for _, text := range []string{"i > 5 and s like 'a%'", "i / j", "try_cast(s as int)", "ts > '2024-01-01'", "i < 60 * 1000"} {
		if compile(t, text, rowScope()).Fallible() {
			t.Errorf("%s is fallible", text)
		}
	}
}

func TestNamesThatLookLikeSyntax(t *testing.T) {
	var scope expr.Scope
	for _, name := range []string{"time", "from", "filter", "interval", "timestamp", "count", "größe", "end", `a "b"`} {
		scope.Fields = append(scope.Fields, expr.Field{Name: name, Type: vec.Int, Slot: len(scope.Fields)})
	}
	e := compile(t, `time + from + filter + interval + timestamp + count + größe + "end" + "a ""b"""`, scope)
	if len(e.Slots()) != len(scope.Fields) {
		t.Errorf("it reads %v", e.Slots())
	}
}

func TestCalendarFunctionsInHalfHourZone(t *testing.T) {
	scope := expr.Scope{Zone: must(time.LoadLocation("Asia/Kolkata"))}
	e := compile(t, "cast(date_trunc('hour', '2024-01-01T00:00:00Z') as string)", scope)
	if got := e.Evaluator().Eval(&vec.Batch{Rows: 1}, vec.Selection{0}, nil).Strings[0]; got != "2024-01-01 05:00:00+05:30" {
		t.Errorf("got %s", got)
	}
}

func TestWorkersShareAnExpr(t *testing.T) {
	e := compile(t, "case md5(s) when 'x' then 'y' else upper(s) || regexp_extract(s, t) end", rowScope())
	batch := batchOf(testRows()...)
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			evaluator := e.Evaluator()
			for range 200 {
				if got := evaluator.Eval(batch, vec.Selection{0, 1}, nil).Strings[0]; got != "HELLOl" {
					t.Errorf("got %q", got)
				}
			}
		})
	}
	workers.Wait()
}

func hotExpressions() []string {
	return []string{
		"x > 500",
		"i // 100 * 100",
		"j <> 0 and s in ('a', 'hello') or s like '%l%'",
		"case when x > 3 then 'high' when x > 0 then lower(s) else concat(s, i, x) end",
		"coalesce(try_cast(s as int), try_cast(n as int), 0)",
		"string_split(s, ',')",
		`regexp_extract_all(s, '\w+')`,
		"contains(coalesce(l, ['a']), t) or array_to_string(k, ',') = l[1]",
		"round(d * 1.2 + e, 2) > 9.995",
		"try_cast(n as decimal(2))",
		"md5(split_part(s, ',', 2))",
		"strftime(date_trunc('day', ts + interval '1 day'), '%F')",
	}
}

// largeBatch repeats rows that fail nowhere.
func largeBatch() (*vec.Batch, vec.Selection) {
	batch := batchOf(slices.Repeat(testRows()[:4], 256)...)
	return batch, vec.Selection{}.All(batch.Rows)
}

func TestEvalDoesNotAllocate(t *testing.T) {
	batch, rows := largeBatch()
	for _, text := range hotExpressions() {
		evaluator := compile(t, text, rowScope()).Evaluator()
		var failures vec.Failures
		if n := testing.AllocsPerRun(10, func() { evaluator.Eval(batch, rows, &failures) }); n > 0 {
			t.Errorf("%s: %v allocations a batch", text, n)
		}
	}
}

func BenchmarkEval(b *testing.B) {
	batch, rows := largeBatch()
	for _, text := range hotExpressions() {
		b.Run(text, func(b *testing.B) {
			evaluator := compile(b, text, rowScope()).Evaluator()
			var failures vec.Failures
			for b.Loop() {
				evaluator.Eval(batch, rows, &failures)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(rows)), "ns/row")
		})
	}
}
