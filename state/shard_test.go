package state

import (
	"bytes"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/data/keys"
	"github.com/weir/weir/internal/invariants"
)

// cachedKeys closes the store, so that only the cache can answer, and counts the numbered keys it answers for.
func cachedKeys(t *testing.T, shard *Shard, from, to int) (n int) {
	t.Helper()
	must(t, shard.store.Close())
	for i := from; i < to; i++ {
		if _, _, err := shard.Get(numbered(i)); err == nil {
			n++
		}
	}
	return n
}

func TestSmallShardNeedsNoReads(t *testing.T) {
	store := openStore(t, vfs.NewMem())
	fill(t, openShard(t, store, 0, 0), 100)
	// The absent keys overflow the cache many times, which must not cost it a live one.
	if n := cachedKeys(t, openShard(t, store, 0, 32<<10), 0, 5000); n != 5000 {
		t.Errorf("answered for %d of 5000 keys", n)
	}
}

func TestCacheIsBoundedAndKeepsHotKeys(t *testing.T) {
	const limit, hot = 64 << 10, 100
	shard := openShard(t, openStore(t, vfs.NewMem()), 0, limit)
	fill(t, shard, 10_000)
	shard.Freeze()
	for i := hot; i < 10_000; i++ {
		for _, key := range [][]byte{numbered(i), numbered(i % hot)} {
			value, _, err := shard.Get(key)
			if err != nil || !bytes.Equal(value, key) {
				t.Fatalf("Get(%s) = %s, %v", key, value, err)
			}
		}
		if size, _ := shard.cache.Size(); size > limit+1<<10 {
			t.Fatalf("the cache has %d bytes, and its limit is %d", size, limit)
		}
	}
	if n := cachedKeys(t, shard, 0, hot); n != hot {
		t.Errorf("kept %d of %d hot keys", n, hot)
	}
}

func TestWritesDoNotAllocatePerKey(t *testing.T) {
	if invariants.Enabled {
		t.Skip("the checks allocate")
	}
	const keys = 50_000
	shard := openShard(t, openStore(t, vfs.NewMem()), 0, 64<<20)
	key := make([]byte, 3)
	allocations := testing.AllocsPerRun(1, func() {
		key[2]++
		for i := range keys {
			key[0], key[1] = byte(i), byte(i>>8)
			_, _, _ = shard.Get(key)
			shard.Put(key, key)
		}
		shard.Freeze()
	})
	if allocations > 100 {
		t.Errorf("%v allocations for %d new keys", allocations, keys)
	}
}

func TestQueueScansPassEachTombstoneAboutOnce(t *testing.T) {
	const keys, perCommit = 5000, 100
	shard := openShard(t, openStore(t, vfs.NewMem()), 0, 0)
	fill(t, shard, keys)
	for next := 0; next < keys; {
		end := next + perCommit
		must(t, shard.Scan([]byte("key"), nil, func(key, _ []byte) bool {
			if !bytes.Equal(key, numbered(next)) {
				t.Fatalf("got %s, want %s", key, numbered(next))
			}
			shard.Delete(key)
			next++
			return next < end
		}))
		must(t, shard.Freeze().Apply(markAt(next)))
		shard.Freeze() // forgets the applied deletions, so that Pebble's tombstones are all there is
	}
	if len(shard.empty) != 1 || !shard.empty[0].Contains(numbered(keys/2)) || shard.empty[0].tombstones > 4*keys {
		t.Errorf("empty ranges are %v, want one over the deleted keys, passed over once", shard.empty)
	}
}

func TestEmptyRangesAreLimited(t *testing.T) {
	var g emptyRanges
	for i := range 3 * maxEmptyRanges {
		g.add(keys.Range{From: numbered(2 * i), To: numbered(2*i + 1)}, minTombstones)
	}
	if len(g) != maxEmptyRanges || g.around(numbered(2*(3*maxEmptyRanges-1))) == nil {
		t.Errorf("got %d ranges, want %d with the newest among them", len(g), maxEmptyRanges)
	}
}

func TestChangedBytes(t *testing.T) {
	shard := openShard(t, openStore(t, vfs.NewMem()), 0, 1<<20)
	for _, step := range []struct {
		do   func()
		want int
	}{
		{func() { shard.Put([]byte("ab"), []byte("12345")) }, 7},
		{func() { shard.Put([]byte("ab"), []byte("1")) }, 3},
		{func() { shard.Delete([]byte("absent")) }, 3},
		{func() { shard.Freeze() }, 0},
		{func() { shard.Delete([]byte("ab")) }, 2},
	} {
		if step.do(); shard.ChangedBytes() != step.want {
			t.Fatalf("got %d, want %d", shard.ChangedBytes(), step.want)
		}
	}
}

func TestApplyRefusesDisorder(t *testing.T) {
	shard := openShard(t, openStore(t, vfs.NewMem()), 0, 0)
	shard.Put([]byte("k"), []byte("1"))
	first := shard.Freeze()
	shard.Put([]byte("k"), []byte("2"))
	second := shard.Freeze()
	if second.Apply(markAt(2)) == nil {
		t.Error("skipped the first changes")
	}
	must(t, first.Apply(markAt(1)))
	must(t, second.Apply(markAt(2)))
	if first.Apply(markAt(1)) == nil {
		t.Error("went back to the first changes")
	}
}

func TestLargeKeysAndValues(t *testing.T) {
	store := openStore(t, vfs.NewMem())
	shard, want := openShard(t, store, 0, 1<<20), contents{}
	for i := range 12 {
		key, value := append(make([]byte, 70_000), byte(-i)), bytes.Repeat([]byte{byte(i)}, 1<<(9+i))
		shard.Put(key, value)
		want[string(key)] = string(value)
	}
	must(t, shard.Freeze().Apply(markAt(1)))
	wantContents(t, store, 0, want)
}

func TestNewKeysStopCostingReadsAndOldOnesAreStillFound(t *testing.T) {
	const keys = 20_000
	store := openStore(t, vfs.NewMem())
	shard := openShard(t, store, 0, 256<<10)
	for i := range 2 * keys {
		key := numbered(i % keys)
		value, found, err := shard.Get(key)
		if err != nil || found != (i >= keys) || found && !bytes.Equal(value, key) {
			t.Fatalf("call %d: Get(%s) = %s, %v", i, key, value, err)
		}
		if shard.Put(key, key); i%500 == 0 {
			must(t, shard.Freeze().Apply(markAt(i)))
		}
	}
	if n := cachedKeys(t, shard, keys, keys+1000); n < 950 {
		t.Errorf("answered for %d of 1000 new keys without a read", n)
	}
}

func TestDeletedKeysDoNotFillTheCache(t *testing.T) {
	const window = 1000
	shard := openShard(t, openStore(t, vfs.NewMem()), 0, 1<<30)
	for i := range 300 * window {
		shard.Put(numbered(i+window), []byte("value"))
		if shard.Delete(numbered(i)); i%window == 0 {
			must(t, shard.Freeze().Apply(markAt(i)))
		}
	}
	if size, live := shard.cache.Size(); size > 200*live {
		t.Errorf("%d bytes of cache hold %d live ones", size, live)
	}
}

func TestALargeShardIsLoadedOnlyOnceItIsBusy(t *testing.T) {
	const keys = 60_000
	store := openStore(t, vfs.NewMem())
	fill(t, openShard(t, store, 0, 0), keys)
	shard := openShard(t, store, 0, 64<<20)
	if size, _ := shard.cache.Size(); size > preloadBytes {
		t.Errorf("opening loaded %d bytes", size)
	}
	changed, deleted := numbered(keys-1), numbered(keys-2)
	shard.Put(changed, []byte("new"))
	shard.Delete(deleted)
	for i := keys - 3; i > keys-10_000; i-- {
		if value, _, err := shard.Get(numbered(i)); !bytes.Equal(value, numbered(i)) {
			t.Fatalf("Get(%s) = %s, %v", numbered(i), value, err)
		}
	}
	if n := cachedKeys(t, shard, 0, keys); n != keys {
		t.Errorf("answered for %d of %d keys", n, keys)
	}
	if value, _, _ := shard.Get(changed); string(value) != "new" {
		t.Errorf("loading overwrote a write with %s", value)
	}
	if _, found, _ := shard.Get(deleted); found {
		t.Error("loading brought back a deleted key")
	}
}

func TestSmallShardScansWithoutPebbleUntilItOutgrowsItsCache(t *testing.T) {
	for keys, needsPebble := range map[int]bool{100: false, 5000: true} {
		store := openStore(t, vfs.NewMem())
		fill(t, openShard(t, store, 0, 0), 50)
		shard := openShard(t, store, 0, 64<<10)
		for i := 50; i < keys; i++ {
			shard.Put(numbered(i), numbered(i))
		}
		must(t, shard.Freeze().Apply(markAt(keys)))
		must(t, store.Close())
		shard.Freeze()
		visited := 0
		err := shard.Scan(nil, nil, func(_, _ []byte) bool { visited++; return true })
		if (err != nil) != needsPebble || err == nil && visited != keys {
			t.Errorf("visited %d of %d keys: %v", visited, keys, err)
		}
	}
}

func TestLentBytesAreScrambled(t *testing.T) {
	if !invariants.Enabled {
		t.Skip("needs -tags invariants")
	}
	shard, key := openShard(t, openStore(t, vfs.NewMem()), 0, 1<<20), numbered(0)
	fill(t, shard, 1)
	for name, call := range map[string]func(lent []byte){
		"Get":    func(lent []byte) { _, _, _ = shard.Get(lent) },
		"Put":    func(lent []byte) { shard.Put(lent, lent) },
		"Delete": func([]byte) { shard.Delete([]byte("other")) },
		"Freeze": func([]byte) { shard.Freeze() },
	} {
		value, _, _ := shard.Get(key)
		call(value)
		if bytes.Equal(value, key) {
			t.Errorf("a value from Get outlived %s", name)
		}
	}
	var keptKey, keptValue []byte
	must(t, shard.Scan(nil, nil, func(k, v []byte) bool {
		keptKey, keptValue = k, v
		return true
	}))
	if len(keptKey) != len(key) || bytes.Equal(keptKey, key) || bytes.Equal(keptValue, key) {
		t.Errorf("after the visit, it has %q=%q", keptKey, keptValue)
	}
	if value, _, _ := shard.Get(key); !bytes.Equal(value, key) {
		t.Errorf("the shard's own value is %q", value)
	}
}
