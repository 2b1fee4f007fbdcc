package plan_test

import (
	"strings"
	"testing"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology"
)

const job = `
name: j
timezone: UTC
sources:
  calls:
    topic: calls
    fields: {ts: time, seen: time, service: string, app: string, ms: int}
    time: ts
    lateness: 5s
streams:
  real:
    from: calls
    steps:
      - filter: ms > 0
      - set: {seconds: ms / 1000}
reports:
  r:
    from: real
    where: service <> 'test'
    by: [service]
    window: 1m
    columns: {calls: count(*), slowest: max(seconds)}
    having: calls > 1
    to: out
`

func manifest(t *testing.T, text string) *plan.Manifest {
	j, err := topology.Parse("job.yaml", []byte(text), func(string) (string, bool) { return "", false })
	if err != nil {
		t.Fatal(err)
	}
	return j.Manifest()
}

func TestWhatSurvivesAChange(t *testing.T) {
	old := manifest(t, job)
	for _, c := range []struct{ from, to, verdict, detail string }{
		{"calls > 1", "calls > 2", plan.Kept, ""},
		{"to: out", "to: elsewhere", plan.Kept, ""},
		{"5s", "1m", plan.Kept, ""},
		{"{ts: time,", "{extra: int, ts: time,", plan.Kept, ""},
		{"{seconds:", "{tag: upper(app), seconds:", plan.Kept, ""},
		{"slowest:", "worst:", plan.Kept, ""},
		{"slowest:", "total: sum(ms), slowest:", plan.Kept, ""},
		{"ms / 1000", "ms / 1024", plan.Kept, ""},
		{"[service]", "[service, app]", plan.Refused, "`by`"},
		{"service: string", "service: {type: string, from: svc}", plan.Refused, "`by`"},
		{"'test'", "'dev'", plan.Refused, "`where`"},
		{"window: 1m", "window: 5m", plan.Refused, "`window`"},
		{"time: ts", "time: seen", plan.Refused, "event time"},
		{"ms > 0", "ms > 1", plan.Refused, "input"},
		{"topic: calls", "topic: others", plan.Refused, "revision: 1"},
		{"UTC", "Europe/Oslo", plan.Refused, "time zone"},
		{"window: 1m", "window: 5m\n    revision: 1", plan.Reset, "from 0 to 1"},
		{"  r:", "  renamed:", plan.New, ""},
	} {
		changed := manifest(t, strings.Replace(job, c.from, c.to, 1))
		got := plan.Compare(old, changed)[0]
		if got.Verdict != c.verdict || !strings.Contains(got.Detail, c.detail) || c.detail == "" && got.Detail != "" {
			t.Errorf("%s to %s: got %v, want %s with %q", c.from, c.to, got, c.verdict, c.detail)
		}
		if changed.Plan == old.Plan {
			t.Errorf("%s to %s: the two jobs could work at once", c.from, c.to)
		}
	}
}

func TestSpellingIsNoChange(t *testing.T) {
	respelled := strings.NewReplacer("count(*)", "COUNT( * )", "ms > 0", "(ms>0)", "1m", "60s").Replace(job)
	if manifest(t, respelled).Plan != manifest(t, job).Plan {
		t.Error("the plans differ")
	}
}
