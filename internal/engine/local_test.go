package engine_test

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/engine"
)

func TestLocalRunEndsWithAnAlertOnRanks(t *testing.T) {
	j := &modelJob{nodes: []*modelNode{{name: "busy"}}, yaml: `
name: job
sources:
  in: {format: csv, fields: {ts: {type: time, layout: unix}}, time: ts}
reports:
  top: {from: in, window: 1m, columns: {rows: count(*)}, order: rows, to: none}
alerts:
  busy: {from: top, when: rows > 0}
`}
	job, err := j.parse()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	file := engine.File{Source: job.Sources[0], Name: "in/0", Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("1\n")), nil }}
	sink := &modelSink{job: j}
	if _, err := engine.RunLocal(ctx, job, []engine.File{file}, sink, engine.Tuning{}); err != nil {
		t.Fatal(err)
	}
	want := `busy: - => {window_start="1970-01-01T00:00:00Z" window_end="1970-01-01T00:01:00Z" rows=1 rank=1 alert_state="firing"}`
	if !slices.Equal(sink.rows, []string{want}) {
		t.Errorf("got %q, want %q", sink.rows, want)
	}
}
