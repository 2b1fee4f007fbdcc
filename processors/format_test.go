package processors_test

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/state"
)

var newFixture = flag.String("new-fixture", "", "write the current formats to this file; never overwrite a released one")

// everyState has each kind of key and of aggregate state.
const everyState = `
  r:
    from: in
    where: n <> 0 and k not like 'x%'
    by: {k: k, odd: n % 2 = 1}
    window: 1m
    columns:
      rows: count(*)
      big: count(n) filter (where n > 2)
      mean: avg(n)
      halves: sum(n / 2)
      low: min(n / 2)
      high: max(upper(k))
      latest: max(ts)
  total: {from: in, by: [k], columns: {total: sum(n)}, having: total < 6}
`

// A fixture is a job stopped with state in the changelog, and messages in the shuffle.
type fixture struct {
	Manifest  *plan.Manifest
	Changelog [][2][]byte
	Shuffle   [][]byte
}

func writeFixture(t *testing.T) {
	r := newRig(t, everyState)
	r.read(0, "1,a,1", "2,a,3", "3,b,2", "4,c,9223372036854775807", "4,c,9223372036854775807")
	r.commit(1 << 30)
	r.read(1, "5,a,5")
	f := fixture{Manifest: r.job.Manifest(), Shuffle: r.shuffle}
	for _, key := range slices.Sorted(maps.Keys(r.changelog)) {
		f.Changelog = append(f.Changelog, [2][]byte{[]byte(key), r.changelog[key]})
	}
	text, err := json.MarshalIndent(f, "", " ")
	r.check(err)
	r.check(os.WriteFile(*newFixture, append(text, '\n'), 0o644))
}

func TestFormat1StillOpens(t *testing.T) {
	if *newFixture != "" {
		writeFixture(t)
	}
	r := newRig(t, everyState)
	text, err := os.ReadFile("testdata/format1.json")
	r.check(err)
	var f fixture
	r.check(json.Unmarshal(text, &f))
	for _, change := range plan.Compare(f.Manifest, r.job.Manifest()) {
		if change.Verdict != plan.Kept || change.Detail != "" {
			t.Errorf("a fingerprint has changed: %v", change)
		}
	}
	restorer := r.store.Restore(0)
	defer restorer.Close()
	for _, record := range f.Changelog {
		r.check(restorer.Add(record[0], record[1]))
	}
	r.check(restorer.Commit(state.Mark{}))
	r.restart(everyState)

	r.shuffle = f.Shuffle
	r.read(0, "6,c,-9223372036854775807", "6,c,-9223372036854775807")
	r.drain(1)
	r.commit(1 << 30)
	r.written = slices.DeleteFunc(r.written, func(row string) bool { return strings.HasPrefix(row, "r final 00:00 k:c") })
	r.expect("r final 00:00 k:a odd:true rows:3 big:2 mean:3 halves:4.5 low:0.5 high:A latest::00:05",
		"r final 00:00 k:b odd:false rows:1 big:0 mean:2 halves:1 low:1 high:B latest::00:03",
		"total delete k:a", "total k:c total:0")
}

func TestGroupsStayOnTheirShards(t *testing.T) {
	var shards []int
	for _, key := range []string{"", "\x01a\x00", "\x02", strings.Repeat("long", 100)} {
		shards = append(shards, shuffle.ShardOf(42, []byte(key), 1000))
	}
	if want := []int{180, 753, 169, 181}; !slices.Equal(shards, want) {
		t.Errorf("the shards are %v, want %v", shards, want)
	}
}

func TestForeignMessagesAreRefused(t *testing.T) {
	r := newRig(t, everyState)
	r.read(0, "1,a,1")
	whole := r.shuffle[0]
	for message, want := range map[string]string{
		"\x02":                       "newer Weir",
		"\x01\x63\x00":               "newer Weir",
		"\x01\x03\x01\x05":           "layout lacks",
		string(whole[:len(whole)-1]): "malformed",
	} {
		r.restart(everyState)
		if err := r.shard.Consume([]byte(message), 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", message, err, want)
		}
	}
}
