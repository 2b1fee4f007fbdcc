package state

import (
	"encoding/binary"
	"testing"
)

const benchKeys = 1 << 20

func benchStore(b *testing.B) *Store {
	store, err := Open(b.TempDir(), Options{})
	must(b, err)
	b.Cleanup(func() { must(b, store.Close()) })
	return store
}

// scattered returns a changelog key for i, in no relation to its neighbours' order.
func scattered(dst []byte, i int) []byte {
	return binary.BigEndian.AppendUint64(append(dst[:0], "\x01node-and-window:"...), uint64(i)*0x9E3779B97F4A7C15)
}

func restoreKeys(b *testing.B, store *Store, n int) {
	r := store.Restore(0)
	defer r.Close()
	var key []byte
	for i := range n {
		key = scattered(key, i)
		if err := r.Add(key, key[9:]); err != nil {
			b.Fatal(err)
		}
		if r.Bytes() > 4<<20 {
			must(b, r.Commit(markAt(i)))
		}
	}
	must(b, r.Commit(markAt(n)))
	must(b, store.Flush())
}

func BenchmarkRestore(b *testing.B) { restoreKeys(b, benchStore(b), b.N) }

// BenchmarkUpdate reads and rewrites one of a million keys.
func BenchmarkUpdate(b *testing.B) {
	for _, c := range []struct {
		name       string
		cacheBytes int64
		apply      bool
	}{
		{"cached", 256 << 20, false},
		{"cached+apply", 256 << 20, true},
		{"uncached+apply", 8 << 20, true},
	} {
		b.Run(c.name, func(b *testing.B) {
			store := benchStore(b)
			restoreKeys(b, store, benchKeys)
			shard := openShard(b, store, 0, c.cacheBytes)
			var key []byte
			for i := 1; b.Loop(); i++ {
				key = scattered(key, i%benchKeys)
				value, found, err := shard.Get(key[1:])
				if !found {
					b.Fatal(err)
				}
				shard.Put(key[1:], value)
				if c.apply && i%50_000 == 0 {
					must(b, shard.Freeze().Apply(markAt(i)))
				}
			}
		})
	}
}

// BenchmarkNarrowScan writes a key and scans for it, among many that are not applied.
func BenchmarkNarrowScan(b *testing.B) {
	shard := openShard(b, benchStore(b), 0, 256<<20)
	var key []byte
	for i := 0; b.Loop(); i++ {
		key = append(scattered(key, i), 0)
		shard.Put(key[:len(key)-1], key)
		if err := shard.Scan(key[:len(key)-1], key, func(_, _ []byte) bool { return true }); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkDrain deletes keys ten thousand a commit, scanning from the start each time.
func BenchmarkDrain(b *testing.B) {
	store := benchStore(b)
	restoreKeys(b, store, b.N)
	shard := openShard(b, store, 0, 8<<20)
	b.ResetTimer()
	for deleted := 0; deleted < b.N; {
		must(b, shard.Scan(nil, nil, func(key, _ []byte) bool {
			shard.Delete(key)
			deleted++
			return deleted%10_000 != 0
		}))
		must(b, shard.Freeze().Apply(markAt(deleted)))
	}
}

// BenchmarkShortScan works as a sliding window does: it adds a pane of eight keys, reads an older one
// and deletes it, among 4,000 live keys. With "saved", Pebble has some of them.
func BenchmarkShortScan(b *testing.B) {
	const groups, panes = 8, 500
	for name, save := range map[string]bool{"unsaved": false, "saved": true} {
		b.Run(name, func(b *testing.B) {
			shard := openShard(b, benchStore(b), 0, 64<<20)
			var key, end []byte
			keyOf := func(dst []byte, pane, group int) []byte {
				return append(binary.BigEndian.AppendUint64(append(dst[:0], "node"...), uint64(pane)), byte(group))
			}
			for pane := 0; b.Loop(); pane++ {
				for group := range groups {
					key = keyOf(key, pane+panes, group)
					shard.Put(key, key)
				}
				key, end = keyOf(key, pane, 0), keyOf(end, pane+1, 0)
				if err := shard.Scan(key, end, func(key, _ []byte) bool { shard.Delete(key); return true }); err != nil {
					b.Fatal(err)
				}
				if pane%200 == 0 {
					if changes := shard.Freeze(); save {
						must(b, changes.Apply(markAt(pane)))
					}
				}
			}
		})
	}
}
