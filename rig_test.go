package weir_test

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/goapi/dataflow"
	"github.com/weir/weir/internal/lang/plan"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func sum(a, b int) (int, error) { return a + b, nil }

func collect[T any](s weir.Stream[T]) *[]T {
	values := new([]T)
	s.ToFunc(func(v T) error {
		*values = append(*values, v)
		return nil
	})
	return values
}

// run returns the rejects.
func run(t testing.TB, flow *weir.Dataflow) (rejects []weir.Reject) {
	t.Helper()
	flow.OnReject(func(r weir.Reject) { rejects = append(rejects, r) })
	if err := flow.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	return rejects
}

// runTuned sets what no setting can, and takes any reject for a failure.
func runTuned(t *testing.T, flow *weir.Dataflow, tuning engine.Tuning) {
	t.Helper()
	graph := (*dataflow.Graph)(flow)
	job, err := graph.Job()
	if err != nil {
		t.Fatal(err)
	}
	local, err := engine.OpenLocal(t.Context(), job, plan.Run{Bounded: graph.Bounded()}, noRejects{}, tuning)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(graph.Feed(t.Context(), local, nil, 200*time.Microsecond), local.Close()); err != nil {
		t.Fatal(err)
	}
}

type noRejects struct{}

func (noRejects) Row(*plan.Output, []byte) error { return errors.ErrUnsupported }
func (noRejects) Reject(r record.Reject) error {
	return errors.New(r.Node + " rejected a record: " + r.Error)
}

func texts[T any](values []T) (lines []string) {
	for _, v := range values {
		text, _ := json.Marshal(v)
		lines = append(lines, string(text))
	}
	return lines
}

// same compares values in any order.
func same[T any](t *testing.T, what string, got, want []T) {
	t.Helper()
	a, b := slices.Sorted(slices.Values(texts(got))), slices.Sorted(slices.Values(texts(want)))
	for i := range max(len(a), len(b)) {
		if i >= len(a) || i >= len(b) || a[i] != b[i] {
			t.Errorf("%s: got %d values, want %d; from the first that differs:\n%.300q\n%.300q", what, len(a), len(b), a[i:min(i+2, len(a))], b[i:min(i+2, len(b))])
			return
		}
	}
}
