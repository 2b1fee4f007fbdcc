package weir_test

import (
	"iter"
	"maps"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/goapi/dataflow"
)

// stateIDs returns what each kind of named step is stored under.
func stateIDs[V any](t *testing.T, edit func(numbers) numbers) map[string]uint64 {
	flow, hour := weir.New("stored"), weir.Window{Size: time.Hour}
	pairs := weir.Map(edit(weir.FromTopic[int](flow, "in")), func(int) (p weir.Pair[string, V], _ error) { return p, nil })
	collect(weir.ReduceByKey(pairs, "reduce", hour, func(a, _ V) (V, error) { return a, nil }))
	collect(weir.TopByKey(pairs, "top", hour, 3, func(V) int64 { return 0 }))
	collect(weir.GroupByKey(pairs, "group", hour, func(string, iter.Seq[V]) (int, error) { return 0, nil }))
	collect(weir.Join(pairs, pairs, "join", time.Hour))
	collect(weir.Distinct(pairs, "distinct", time.Hour, func(p weir.Pair[string, V]) string { return p.Key }))
	collect(weir.Process(pairs, "process", func(*weir.Event[string, V, int], V) error { return nil }, nil))
	job, err := (*dataflow.Graph)(flow).Job()
	if err != nil {
		t.Fatal(err)
	}
	ids := map[string]uint64{}
	for _, stage := range job.Stages[1:] {
		if stage.IsSender() {
			ids[stage.Node] = stage.ID
		}
	}
	return ids
}

func TestStateOutlivesEditsAndReleases(t *testing.T) {
	want := map[string]uint64{"distinct": 0x5dc908cff950d5dd, "group": 0x1ff8c9f154d57eb6, "join": 0xe419828b01b81619, "process": 0xcabf3a92b2643fd, "reduce": 0x55d3e4a6db986e0f, "top": 0x28912ecfb7922f3a}
	unedited := func(s numbers) numbers { return s }
	if got := stateIDs[struct{ A int }](t, unedited); !maps.Equal(got, want) {
		t.Errorf("got %#v", got)
	}
	edited := func(s numbers) numbers { return weir.Filter(s, func(n int) bool { return n > 0 }) }
	if got := stateIDs[struct{ A, B int }](t, edited); !maps.Equal(got, want) {
		t.Errorf("a new step and a new field changed them to %#v", got)
	}
	for step, id := range stateIDs[string](t, unedited) {
		if id == want[step] && step != "distinct" { // whose values are still pairs
			t.Errorf("%s would read its structs as strings", step)
		}
	}
}
