package plan_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/weir/weir/internal/lang/plan"
)

func withView(sql, more string) string {
	sources, _, _ := strings.Cut(job, "reports:")
	return sources + "views:\n  r:\n    sql: " + sql + "\n    " + more + "\n"
}

func TestAViewThatSaysWhatAReportSaysHasItsState(t *testing.T) {
	for _, sql := range []string{
		"select window_start, service, count(*), max(seconds) from tumble(real, ts, interval '1 minute') where service <> 'test' group by all",
		"select time_bucket(interval '1 minute', ts), service, count(*), max(seconds) from real where service <> 'test' group by 1, 2",
		"with r as (select *, date_trunc('minute', ts) as m from real) select service, count(*), max(seconds) from r where service <> 'test' group by service, m",
	} {
		if got, want := manifest(t, withView(sql, "")).Reports, manifest(t, job).Reports; !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\ngot  %v\nwant %v", sql, got, want)
		}
	}
}

func TestWhatSurvivesAChangeOfAView(t *testing.T) {
	const top = " qualify rank() over (partition by m order by n desc) <= 3"
	const sql = "select date_trunc('minute', ts) as m, service, count(*) as n from calls where ms > 0 group by m, service" + top
	old := manifest(t, withView(sql, ""))
	for _, c := range []struct{ from, to, more, verdict, detail string }{
		{"count(*) as n", "count(*) as n, n * 2 as twice", "", plan.Kept, ""},
		{"count(*) as n", "count(*) as n, sum(ms)", "", plan.Kept, ""},
		{"ms > 0", "ms > 1", "", plan.Refused, "give the view `revision: 1`"},
		{"n desc", "n", "", plan.Refused, "give the view `revision: 1`"},
		{top, "", "", plan.Refused, "give the view `revision: 1`"},
		{top, "", "revision: 1", plan.Reset, "from 0 to 1"},
		{sql, "from calls", "", plan.Dropped, ""},
	} {
		got := plan.Compare(old, manifest(t, withView(strings.Replace(sql, c.from, c.to, 1), c.more)))
		if len(got) != 1 || got[0].Node != "r" || got[0].Verdict != c.verdict || !strings.Contains(got[0].Detail, c.detail) || c.detail == "" && got[0].Detail != "" {
			t.Errorf("%s to %s: got %v, want %s with %q", c.from, c.to, got, c.verdict, c.detail)
		}
	}
}
