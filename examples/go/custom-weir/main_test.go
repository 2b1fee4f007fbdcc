package main

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/weirtest"
)

func TestJob(t *testing.T) {
	job := weirtest.Job(t, "job.yaml", extensions()...)
	job.Push("requests",
		`{"ts":"2026-03-02T09:00:01Z","client":"203.0.113.7","url":"/?q=a","ms":20}`,
		`{"ts":"2026-03-02T09:00:02Z","client":"10.1.2.3","url":"/?q=b","ms":1}`,
		`{"ts":"2026-03-02T09:00:03Z","client":"203.0.113.7","url":"/?q=c","ms":0}`,
		`{"ts":"2026-03-02T09:00:04Z","client":"203.0.113.7","url":"/?q=d","ms":80}`)
	job.Expect("by_parameter")

	job.Advance(time.Date(2026, 3, 2, 9, 1, 0, 0, time.UTC))
	job.Expect("by_parameter",
		`{"window_start":"2026-03-02T09:00:00Z","window_end":"2026-03-02T09:01:00Z","parameter":"q","requests":2,"values":2,"typical_ms":40}`)
	if rejects := job.Rejects(); len(rejects) != 1 || !strings.Contains(rejects[0].Cause, "positive") {
		t.Errorf("got the rejects %+v, want the request of 0 ms", rejects)
	}
}
