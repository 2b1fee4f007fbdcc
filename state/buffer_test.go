package state

import (
	"slices"
	"sync"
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

func TestWriteBuffersTogetherStayWithinTheirMemory(t *testing.T) {
	store := openStore(t, vfs.NewMem())
	for id := range int32(20) {
		fill(t, openShard(t, store, id, 1<<30), 500)
		if size := store.buffered.Load(); size > store.bufferBytes {
			t.Fatalf("the write buffers hold %d bytes, and may hold %d", size, store.bufferBytes)
		}
	}
}

// A scheduler that misses one waiting compaction never runs another, and the writers then wait for ever.
func TestCompactionsKeepUpWithConcurrentWriters(t *testing.T) {
	store := openStore(t, vfs.NewMem())
	var writers sync.WaitGroup
	for id := range int32(4) {
		shard := openShard(t, store, id, 0)
		writers.Go(func() {
			for n := range 4 * maxSublevels {
				shard.Put([]byte("k"), numbered(n))
				if err := shard.Freeze().Apply(markAt(n)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	if n := store.db.Metrics().Compact.Count; n < 2 {
		t.Errorf("%d compactions ran", n)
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
