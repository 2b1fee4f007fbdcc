package state

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestSnapshotsKeepTheirCommit(t *testing.T) {
	s, random := openStore(t, vfs.NewMem()), rand.New(rand.NewPCG(1, 2))
	shard, now, committed := openShard(t, s, 3, 1<<20), contents{}, contents{}
	type held struct {
		view *Snapshot
		want contents
	}
	var views []held
	for round := range 60 {
		for range random.IntN(40) {
			if key := numbered(random.IntN(100)); random.IntN(3) == 0 {
				shard.Delete(key)
				delete(now, string(key))
			} else {
				shard.Put(key, numbered(round))
				now[string(key)] = string(numbered(round))
			}
		}
		changes := shard.Freeze()
		view, err := s.Snapshot(3)
		must(t, err)
		views, committed = append(views, held{view, committed}), maps.Clone(now)
		if must(t, changes.Apply(markAt(round))); random.IntN(8) == 0 {
			must(t, s.Flush())
		}
	}
	for i, h := range views {
		from, to := numbered(random.IntN(50)), numbered(50+random.IntN(50))
		var got, want []string
		must(t, h.view.Scan(from, to, func(key, value []byte) bool {
			got = append(got, string(key)+"="+string(value))
			return true
		}))
		for _, key := range slices.Sorted(maps.Keys(h.want)) {
			if key >= string(from) && key < string(to) {
				want = append(want, key+"="+h.want[key])
			}
		}
		value, err := h.view.Get(from)
		if must(t, err); !slices.Equal(got, want) || string(value) != h.want[string(from)] {
			t.Errorf("snapshot %d has %q and %q, want %q and %q", i, got, value, want, h.want[string(from)])
		}
		must(t, h.view.Close())
	}
}
