package multiset

import (
	"bytes"
	"encoding/binary"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/state"
)

// lengths sums up the elements' lengths.
type lengths struct{}

func (lengths) Summarize(dst, key []byte, count int64) []byte {
	return binary.AppendVarint(dst, int64(len(key))*count)
}

func (lengths) Merge(dst, a, b []byte) []byte {
	x, _ := binary.Varint(a)
	y, _ := binary.Varint(b)
	return binary.AppendVarint(dst, x+y)
}

func newSpace(t *testing.T) *keyspace.Space {
	store, err := state.Open("state", state.Options{Memory: 4 << 20, FS: vfs.NewMem(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	shard, err := store.Shard(0, 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	return keyspace.Open(shard).Space(1)
}

// A set grows, shrinks to nothing and is closed at random, and always agrees with a sorted list.
func TestAgreesWithASortedList(t *testing.T) {
	for seed := range uint64(12) {
		random, space := rand.New(rand.NewPCG(seed, 1)), newSpace(t)
		set, most, longest := New(space, lengths{}), 30<<(seed%4*2), []int{3, 40, 900}[seed%3]
		var list []string
		notes := map[string]string{}
		set.Open([]byte("key"), 0, nil)
		for step := 0; step < 2*most || len(list) > 0; step++ {
			key := strings.Repeat("p", random.IntN(longest)) + string(rune('a'+random.IntN(26))) + string(rune('a'+random.IntN(26)))
			weight := int64(1)
			if len(list) > 0 && (step >= 2*most || random.IntN(4) == 0) {
				key, weight = list[random.IntN(len(list))], -1
			}
			rank, found := slices.BinarySearch(list, key)
			if old := set.Add([]byte(key), weight); old.Count > 0 != found || string(old.Note) != notes[key] {
				t.Fatalf("seed %d: %q was %+v", seed, key, old)
			}
			if weight > 0 {
				list, notes[key] = slices.Insert(list, rank, key), strings.Repeat("n", random.IntN(longest))
				set.SetNote(int64(rank), []byte(notes[key]))
			} else if list = slices.Delete(list, rank, rank+1); !slices.Contains(list, key) {
				delete(notes, key)
			}
			if random.IntN(1+int(seed)*20) == 0 {
				set.Open([]byte("key"), 0, bytes.Clone(set.Close(nil)))
			}
			if set.Len() != int64(len(list)) || set.Rank([]byte(key)) != int64(rank) {
				t.Fatalf("seed %d: it has %d elements and %d before %q, not %d and %d", seed, set.Len(), set.Rank([]byte(key)), key, len(list), rank)
			}
			if len(list) == 0 {
				continue
			}
			other := random.IntN(len(list))
			if got := set.At(int64(other)); string(got.Key) != list[other] {
				t.Fatalf("seed %d: rank %d is %q, not %q", seed, other, got.Key, list[other])
			}
			other, _ = slices.BinarySearch(list, list[other])
			from, to := min(rank, other), max(rank, other)
			if got, _ := binary.Varint(set.Summary(int64(from), int64(to))); got != int64(len(strings.Join(list[from:to], ""))) {
				t.Fatalf("seed %d: ranks %d to %d sum up to %d", seed, from, to, got)
			}
		}
		if head := set.Close(nil); len(head) > 0 || space.First(nil, nil) != nil {
			t.Errorf("seed %d: an empty set leaves the head %q and the page %q", seed, head, space.First(nil, nil))
		}
	}
}
