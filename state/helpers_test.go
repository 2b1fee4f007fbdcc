package state

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	testDir = "/state"
	// tinyMemory makes Pebble flush and compact within a short test.
	tinyMemory = 1
)

// contents is a shard's keys and values.
type contents map[string]string

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(t testing.TB, fs vfs.FS) *Store {
	t.Helper()
	s, err := Open(testDir, Options{FS: fs, Memory: tinyMemory})
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func openShard(t testing.TB, s *Store, id int32, cacheBytes int64) *Shard {
	t.Helper()
	shard, err := s.Shard(id, cacheBytes)
	must(t, err)
	return shard
}

func markAt(offset int) Mark {
	return Mark{Topic: [16]byte{1, 15: 2}, Offset: int64(offset), Time: time.Unix(1_700_000_000, 5).UTC()}
}

func numbered(i int) []byte { return fmt.Appendf(nil, "key-%07d", i) }

// fill applies the numbered keys below n, each with itself as its value.
func fill(t testing.TB, shard *Shard, n int) {
	t.Helper()
	for i := range n {
		shard.Put(numbered(i), numbered(i))
	}
	must(t, shard.Freeze().Apply(markAt(n)))
}

func readAll(s *Store, id int32) (contents, error) {
	shard, err := s.Shard(id, 0)
	if err != nil {
		return nil, err
	}
	got := contents{}
	return got, shard.Scan(nil, nil, func(key, value []byte) bool {
		got[string(key)] = string(value)
		return true
	})
}

func wantContents(t testing.TB, s *Store, id int32, want contents) {
	t.Helper()
	got, err := readAll(s, id)
	must(t, err)
	if !maps.Equal(got, want) {
		t.Fatalf("shard %d has %d keys, which differ from the %d wanted", id, len(got), len(want))
	}
}
