package keys

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSortIsStable(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	for range 200 {
		parts := []string{"", "\x00", "\x00\x00\x00\x00\x00\x00\x00\x00", "a", "\xff", "a-long-shared-part", string(make([]byte, 300))}
		parts = parts[:1+r.IntN(len(parts))]
		keys := make([][]byte, r.IntN(1<<r.IntN(12)))
		items := make([]Item, len(keys))
		for i := range keys {
			for range r.IntN(5) {
				keys[i] = append(keys[i], parts[r.IntN(len(parts))]...)
			}
			items[i].ID = uint64(i)
		}
		want := slices.Clone(items)
		slices.SortStableFunc(want, func(a, b Item) int { return bytes.Compare(keys[a.ID], keys[b.ID]) })
		SortItems(items, func(id uint64) []byte { return keys[id] })
		if !slices.EqualFunc(items, want, func(a, b Item) bool { return a.ID == b.ID }) {
			t.Fatalf("%d keys made of %q are out of order", len(keys), parts)
		}
	}
}
