package expr_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
)

// Stored state is found by these forms. If this test fails, fix the code and not the table.
func TestAggregateCalls(t *testing.T) {
	for text, want := range map[string]string{
		"COUNT(DISTINCT s) filter (where p)": "int filter(count distinct($s),$p) count(distinct s) filter (where p)",
		"stddev_samp(i)":                     "float stddev($i) stddev(i)",
		"max_by(s, ts)":                      "string arg_max($s,$ts) arg_max(s, ts)",
		"arg_min(p, s)":                      "bool arg_min($p,$s) arg_min(p, s)",
		"approx_count_distinct(x)":           "int approx_count_distinct($x) approx_count_distinct(x)",
		"approx_quantile(i, 0.99)":           "int approx_quantile($i,9.9e-01) approx_quantile(i, 0.99)",
		"approx_quantile(x, 1)":              "float approx_quantile($x,1) approx_quantile(x, 1)",
	} {
		var calls []expr.Aggregate
		compile(t, text, reportScope(&calls))
		if got := fmt.Sprint(calls[0].Type, " ", calls[0].Canonical, " ", calls[0].Text()); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

type windowCalls struct {
	aggregates []expr.Aggregate
	overs      []expr.Over
	lags       []expr.Lag
}

func (w *windowCalls) scope() expr.Scope {
	scope := reportScope(&w.aggregates)
	scope.Zone = rowScope().Zone
	scope.Fields = append(scope.Fields,
		expr.Field{Name: "region", Type: vec.String, Slot: 10, Canonical: "$region"},
		expr.Field{Name: "tags", Type: vec.List(vec.String), Slot: 11, Canonical: "$tags"})
	scope.Over = func(o expr.Over) int { w.overs = append(w.overs, o); return 19 + len(w.overs) }
	scope.Lag = func(l expr.Lag) int { w.lags = append(w.lags, l); return 29 + len(w.lags) }
	return scope
}

func TestOver(t *testing.T) {
	var w windowCalls
	e := compile(t, "calls / sum(sum(i)) filter (where calls > 1) OVER (partition by region) + count(*) over ()", w.scope())
	if len(w.overs) != 2 || len(w.aggregates) != 1 || !slices.Equal(e.Slots(), []int{0, 20, 21}) {
		t.Fatalf("got %+v, reading %v", w, e.Slots())
	}
	share, groups := w.overs[0], w.overs[1]
	got := fmt.Sprintln(share.Canonical, share.Arg.Slots(), share.Filter.Slots(), share.Partition[0].Slot, groups.Canonical, groups.Arg == nil)
	if want := "over(filter(sum(sum($i)),>(count(*),1)),$region) [1] [0] 10 over(count(*)) true\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLagFollowsTheCalendar(t *testing.T) {
	at := func(text string) int64 { return must(time.Parse(time.RFC3339, text)).UnixNano() }
	for _, c := range []struct{ interval, from, want, canonical string }{
		{"1 day", "2024-11-04T00:00:00-05:00", "2024-11-03T00:00:00-04:00", "lag@America/New_York(count(*),interval(0,1,0))"},
		{"24 hours", "2024-11-04T00:00:00-05:00", "2024-11-03T01:00:00-04:00", "lag(count(*),interval(0,0,86400000000000))"},
		{"1 month", "2024-11-30T00:00:00-05:00", "2024-10-30T00:00:00-04:00", "lag@America/New_York(count(*),interval(1,0,0))"},
	} {
		var w windowCalls
		e := compile(t, "lag(calls, interval '"+c.interval+"')", w.scope())
		lag := w.lags[0]
		if lag.Earlier(at(c.from)) != at(c.want) || lag.Longest < time.Duration(at(c.from)-at(c.want)) || lag.Earlier(math.MinInt64+1) != math.MinInt64 {
			t.Errorf("%s: got %v, and at most %v", c.interval, time.Unix(0, lag.Earlier(at(c.from))), lag.Longest)
		}
		if e.Canonical() != c.canonical || e.Type() != vec.Int || lag.Field.Name != "calls" {
			t.Errorf("%s: got %s", c.interval, e.Canonical())
		}
	}
}

func TestOverAndLagErrors(t *testing.T) {
	var w windowCalls
	wantErrors(t, w.scope(), map[string]string{
		"sum(‸i) over ()":                           "with over a name is a by field or an earlier column",
		"sum(calls) over (partition by ‸regoin)":    `did you mean "region"?`,
		"sum(calls) over (partition by ‸calls + 1)": "give calls + 1 a column of its own",
		"sum(calls) over (partition by ‸tags)":      "needs a single value",
		"max(‸tags) over ()":                        "max needs a single value, but tags is a list(string)",
		"sum(calls) over (‸order by calls)":         "over takes only partition by",
		"sum(sum(calls) ‸over ()) over ()":          "inside another over",
		"sum(sum(i) ‸over ())":                      "inside an aggregate",
		"abs(calls) ‸over ()":                       "over goes with an aggregate",
		"‸lag(calls)":                               "write lag(calls, interval '1 day')",
		"‸lag(calls, 1)":                            "write lag(calls, interval '1 day')",
		"lag(calls) ‸over ()":                       "lag takes no over",
		"lag(‸count(*), interval '1 day')":          "give count(*) a column of its own",
		"lag(calls, ‸interval '0 days')":            "must be positive",
		"lag(calls, ‸interval '1 day -1 hour')":     "must be positive",
		"lag(calls, ‸interval '500 years')":         "at most 100 years",
		"sum(‸lag(calls, interval '1 day'))":        "inside an aggregate",
	})
	if len(w.overs)+len(w.lags) > 0 {
		t.Errorf("faulty calls were given slots: %+v", w)
	}
}

type median struct{ expr.Implementation }

func userScope(calls *[]expr.Aggregate) expr.Scope {
	scope := reportScope(calls)
	scope.Fields = scope.Input
	scope.Aggregates = map[string]expr.UserAggregate{"median": {Argument: vec.Float, Result: vec.Float, Implementation: median{}}}
	scope.Functions = map[string]expr.UserFunction{
		"Inverse": {Parameters: []vec.Type{vec.Float}, Result: vec.Float, Call: func(args []*vec.Vector, row int32, out *vec.Vector) error {
			switch x := args[0].Floats[row]; {
			case x < -1e9:
				panic("far too low")
			case x < 0:
				return errors.New("too low")
			default:
				out.Floats[row] = 1 / x
				return nil
			}
		}},
		"answer": {Result: vec.Int, Call: func(_ []*vec.Vector, row int32, out *vec.Vector) error {
			out.Ints[row] = 42
			return nil
		}},
	}
	return scope
}

func TestUserFunctions(t *testing.T) {
	scope, batch := userScope(nil), batchOf(testRows()...)
	var failures vec.Failures
	e := compile(t, "inverse(i) * answer()", scope)
	result := e.Evaluator().Eval(batch, vec.Selection{1, 3, 4, 8}, &failures)
	got := fmt.Sprint(failures)
	for _, want := range []string{"{1 inverse(i), where i is -7.0: too low}", "not a finite number} {8", "panic: far too low"} {
		if !strings.Contains(got, want) || len(failures) != 3 || !result.IsNull(4) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := e.Evaluator().Eval(batch, vec.Selection{0}, nil).Floats[0]; got != 6 || e.Canonical() != "*(go:inverse($i),go:answer())" {
		t.Errorf("got %v from %s", got, e.Canonical())
	}
	if compile(t, "inverse(2)", scope).Fallible() || !compile(t, "inverse(-1e10)", scope).Fallible() {
		t.Error("a constant call must be folded unless it fails")
	}
	wantErrors(t, scope, map[string]string{
		"inverse(‸s)":    "inverse needs a number",
		"‸inverse(x, y)": "write inverse(float)",
		"‸answer(1)":     "write answer()",
		"‸medain(x)":     `did you mean "median"?`,
		"median(‸s)":     "median needs a number",
	})
}

func TestUserAggregates(t *testing.T) {
	var calls []expr.Aggregate
	compile(t, "MEDIAN(i) filter (where p)", userScope(&calls))
	a := calls[0]
	if a.User != (median{}) || a.Arg.Type() != vec.Float || a.Arg.Canonical() == "$i" || a.Canonical != "filter(go:median($i),$p)" {
		t.Errorf("got %+v", a)
	}
}

func TestScopeKnowsUsersNames(t *testing.T) {
	scope := userScope(nil)
	scope.Aggregates["spread"], scope.Functions["first"] = scope.Aggregates["median"], scope.Functions["answer"]
	if !scope.Knows("inverse") || !scope.IsAggregate("spread") || scope.IsAggregate("first") || !scope.IsAggregate("arbitrary") {
		t.Error("a user's name must be known, and hide only the built-in that is spelled the same")
	}
}

func TestUserNames(t *testing.T) {
	for _, name := range []string{"", "a b", " a", "1st", "a-b", "LOWER", "len", "sum", "min_by", "lag", "cast", "and", "null"} {
		if expr.CheckUserName(name) == nil {
			t.Errorf("%q is allowed", name)
		}
	}
	if err := expr.CheckUserName("Geo_hash2"); err != nil {
		t.Error(err)
	}
}
