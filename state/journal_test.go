package state

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestKeysThatCameAndWentNeverReachPebble(t *testing.T) {
	store := openStore(t, vfs.NewMem())
	shard := openShard(t, store, 0, 1<<20)
	shard.Put([]byte("old"), []byte("v"))
	must(t, shard.Freeze().Apply(markAt(1)))
	must(t, store.Flush())
	for i := range 3 {
		shard.Put([]byte("passing"), numbered(i))
		shard.Put([]byte("old"), numbered(i))
		must(t, shard.Freeze().Apply(markAt(2+i)))
	}
	shard.Delete([]byte("passing"))
	shard.Delete([]byte("old"))
	must(t, shard.Freeze().Apply(markAt(5)))
	if marks, err := store.Marks(); marks[0] != markAt(5) {
		t.Errorf("before saving, the marks are %v: %v", marks, err)
	}
	wantContents(t, store, 0, nil)

	levels, err := store.db.SSTables(pebble.WithProperties())
	must(t, err)
	var deletions uint64
	for _, table := range slices.Concat(levels...) {
		deletions += table.Properties.NumDeletions
	}
	if deletions > 1 {
		t.Errorf("Pebble has %d tombstones, and one key needed one", deletions)
	}
}

func TestJournalsTogetherStayWithinTheirMemory(t *testing.T) {
	store := openStore(t, vfs.NewMem())
	for id := range int32(20) {
		fill(t, openShard(t, store, id, 1<<30), 500)
		if size := store.journaled.Load(); size > store.journalBytes {
			t.Fatalf("the journals hold %d bytes, and may hold %d", size, store.journalBytes)
		}
	}
}

func TestDropForgetsWhatWasNotSaved(t *testing.T) {
	store := openStore(t, vfs.NewMem())
	fill(t, openShard(t, store, 0, 1<<20), 10)
	must(t, store.Drop(0))
	if _, found, err := store.Mark(0); found || err != nil {
		t.Errorf("the dropped shard's mark: %v, %v", found, err)
	}
	wantContents(t, store, 0, nil)
}

func TestSortIsStable(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	for range 200 {
		parts := []string{"", "\x00", "\x00\x00\x00\x00\x00\x00\x00\x00", "a", "\xff", "a-long-shared-part", string(make([]byte, 300))}
		parts = parts[:1+r.IntN(len(parts))]
		keys := make([][]byte, r.IntN(1<<r.IntN(12)))
		items := make([]sortItem, len(keys))
		for i := range keys {
			for range r.IntN(5) {
				keys[i] = append(keys[i], parts[r.IntN(len(parts))]...)
			}
			items[i].id = uint64(i)
		}
		want := slices.Clone(items)
		slices.SortStableFunc(want, func(a, b sortItem) int { return bytes.Compare(keys[a.id], keys[b.id]) })
		sortItems(items, func(id uint64) []byte { return keys[id] })
		if !slices.EqualFunc(items, want, func(a, b sortItem) bool { return a.id == b.id }) {
			t.Fatalf("%d keys made of %q are out of order", len(keys), parts)
		}
	}
}
