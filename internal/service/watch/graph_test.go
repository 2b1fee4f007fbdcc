package watch_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/goapi/dataflow"
	"github.com/weir/weir/internal/service/watch"
	"github.com/weir/weir/table"
)

func TestAGoDataflowsStateHasKeysAndValues(t *testing.T) {
	type count = weir.Pair[string, int]
	flow := weir.New("shop")
	counts := weir.Map(weir.FromTopic[string](flow, "words"), func(word string) (count, error) { return count{Key: word, Value: 1}, nil })
	weir.ReduceByKey(counts, "minutes", weir.Window{Size: time.Minute}, func(a, b int) (int, error) { return a + b, nil }).ToTopic("minutes")
	table.ToTopic(table.Sum(table.FromDebezium[int, float64](flow, "prices"), "sums"), "sums")
	job, err := (*dataflow.Graph)(flow).Job()
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, n := range watch.GraphOf(job, "") {
		got = append(got, n.Name+": "+n.Called)
		for _, field := range n.Current {
			got[len(got)-1] += fmt.Sprintf("|%s %s", field.Name, field.Kind)
		}
	}
	for _, want := range []string{
		"minutes: |window_start time|window_end time|key text|value number", "to_minutes: output",
		"sums: changing table|key number|value number", "sums.to_sums: output",
	} {
		if !slices.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}
