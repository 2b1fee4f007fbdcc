package weirtest

import (
	"maps"
	"slices"

	"github.com/weir/weir/internal/lang/plan"
)

// A Record is a value with a Kafka key, for [Tester.Push]. A key is a string or a []byte, or else something to marshal as JSON.
//
// For a table, or a source with changes, it is an upsert. Without a Value it is a tombstone, which deletes its key's row.
type Record struct{ Key, Value any }

// Current returns the rows that a changing node or a table's topic has now, as their values by their Kafka keys.
// Running totals are such rows too. It leaves [Tester.Rows] as it is.
func (t *Tester) Current(name string) map[string]string {
	t.t.Helper()
	outputs := t.outputs(name)
	if !slices.ContainsFunc(outputs, func(out *plan.Output) bool { return out.Updates }) {
		t.t.Fatalf("the rows of %s are only appended, so use Rows or Expect", name)
	}
	current := map[string]string{}
	maps.Copy(current, t.taken.current[outputs[0]])
	return current
}

// ExpectCurrent fails the test unless [Tester.Current] returns just these.
func (t *Tester) ExpectCurrent(name string, want map[string]string) {
	t.t.Helper()
	if got := t.Current(name); !maps.Equal(got, want) {
		t.t.Errorf("%s has %d rows:\n%swant %d:\n%s", name, len(got), listed(got), len(want), listed(want))
	}
}

func listed(rows map[string]string) (text string) {
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		text += key + ": " + rows[key] + "\n"
	}
	return text
}
