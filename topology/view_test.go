package topology_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/sqltest"
	"github.com/weir/weir/topology"
)

// nodes has the sources a and b, and the table t.
var nodes = []byte((&sqltest.Case{Input: sqltest.New(0).Input, Finite: true}).Job())

func planQuery(sql string, finite bool) error {
	_, err := topology.Extensions{}.ParseQuery("job.yaml", nodes, environment, topology.Query{Node: "result", SQL: sql, Finite: finite})
	return err
}

// chain repeats a text in which %[1]d counts from 1, and %[2]d from 0.
func chain(format string, times int) string {
	var text strings.Builder
	for i := range times {
		fmt.Fprintf(&text, format, i+1, i)
	}
	return text.String()
}

// Without their limits, most of these would not end.
func TestQueryLimits(t *testing.T) {
	nest := func(before, inside, after string, times int) string {
		return strings.Repeat(before, times) + inside + strings.Repeat(after, times)
	}
	for name, c := range map[string]struct{ sql, want string }{
		"long text":             {"select 1" + strings.Repeat(" ", 1<<20), "at most 256 KiB"},
		"parentheses":           {"select " + nest("(", "1", ")", 50_000), "200"},
		"subqueries in from":    {nest("from (", "from a", ")", 10_000), "200"},
		"scalar subqueries":     {nest("select (", "select 1", ")", 10_000), "200"},
		"windows of windows":    {"from " + nest("tumble(", "a", ", ts, '1m')", 5000), "200"},
		"joins":                 {"select 1 from a" + chain(", a t%[1]d_%[2]d", 600), "at most 500 tables"},
		"unions":                {"from a" + strings.Repeat(" union all from a", 10_000), "at most"},
		"doubled tables":        {"with q0 as (from a)" + chain(", q%d as (from q%d union all from q%[2]d)", 60) + " from q60", "at most 500 tables"},
		"doubled stars":         {"with q0 as (from a)" + chain(", q%d as (select *, * from q%d)", 60) + " from q60", "at most 4000 columns"},
		"doubled aliases":       {"select n as c0" + chain(", c%[2]d + c%[2]d as c%[1]d", 60) + " from a", "at most"},
		"aliases in reverse":    {"select 1" + chain(", c%d as c%d", 3000) + ", n as c3000 from a", "at most 200000 terms"},
		"doubled totals":        {"with q0 as (select count(*) as c from a)" + chain(", q%d as (select c + c as c from q%d)", 60) + " from q60", "at most 5000 operators"},
		"doubled in a value":    {"with q0 as (select 1 as c)" + chain(", q%d as (select c + c as c from q%d)", 60) + " select (from q60)", "at most 5000 operators"},
		"tripled by in":         {nest("select true in (", "select true", ")", 30), "at most"},
		"cube":                  {"select 1 from a group by cube (n" + chain(", n + %d + %d", 40) + ")", "at most 256 grouping sets"},
		"windows that go round": {"select sum(n) over v from a window v as (w), w as (v)", "unknown window"},
	} {
		t.Run(name, func(t *testing.T) {
			if err := planQuery(c.sql, false); err == nil || !strings.Contains(strings.SplitN(err.Error(), "\n", 2)[0], c.want) {
				t.Errorf("got %.300v, want %q", err, c.want)
			}
		})
	}
}

func TestDoubledColumnsAreComputedOnce(t *testing.T) {
	sql := "with q0 as (select x.n from a x join b using (k))" + chain(", q%d as (select n + n as n from q%d)", 60) + " from q60 where n > 0"
	if err := planQuery(sql, false); err != nil {
		t.Error(err)
	}
}

func TestOrderingJoinsKeepsASubquerysBounds(t *testing.T) {
	const sql = `select sum(z.n) over (order by x.ts)
		from a x, (select p.ts, q.n from b q join b p on p.k = q.k and p.ts = q.ts) z, a y
		where x.k = y.k and x.ts = y.ts and z.n = y.n and z.ts = y.ts`
	if err := planQuery(sql, false); err != nil {
		t.Error(err)
	}
}

func TestTotalForRowsWhoseListIsUsedUp(t *testing.T) {
	if err := planQuery("select (select count(*) from b y where y.n < x.n) from a x where len(tags) > 0", true); err != nil {
		t.Error(err)
	}
}

// FuzzQuery checks that any text gives a plan, or an error that points into it.
func FuzzQuery(f *testing.F) {
	for seed := range uint64(100) {
		c := sqltest.New(seed)
		f.Add(c.SQL, c.Finite)
	}
	f.Fuzz(func(t *testing.T, sql string, finite bool) {
		if err := planQuery(sql, finite); err != nil {
			fault, ok := errors.AsType[*topology.QueryError](err)
			if !ok || fault.Offset > len(sql) || strings.Contains(err.Error(), "please report that") {
				t.Error(err)
			}
		}
	})
}
