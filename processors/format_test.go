package processors_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/state"
)

var newFixtures = flag.String("new-fixtures", "", "write the current formats to this folder; never overwrite released ones")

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

func writeFixture(r *rig, name string) {
	f := fixture{Manifest: r.job.Manifest(), Shuffle: r.shuffle}
	for _, key := range slices.Sorted(maps.Keys(r.changelog)) {
		f.Changelog = append(f.Changelog, [2][]byte{[]byte(key), r.changelog[key]})
	}
	text, err := json.MarshalIndent(f, "", " ")
	r.check(err)
	r.check(os.WriteFile(filepath.Join(*newFixtures, name), append(text, '\n'), 0o644))
}

// openFixture returns a rig with a fixture's state and messages. fill is how the fixture was made.
func openFixture(t *testing.T, name, job string, fill func(*rig)) *rig {
	if *newFixtures != "" {
		r := newRig(t, job)
		fill(r)
		writeFixture(r, name)
	}
	r := newRig(t, job)
	text, err := os.ReadFile(filepath.Join("testdata", name))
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
	r.restart(job)
	r.shuffle, r.offset = f.Shuffle, 1000
	return r
}

func TestFormat1StillOpens(t *testing.T) {
	r := openFixture(t, "format1.json", everyState, func(r *rig) {
		r.read(0, "1,a,1", "2,a,3", "3,b,2", "4,c,9223372036854775807", "4,c,9223372036854775807")
		r.commit(1 << 30)
		r.read(1, "5,a,5")
	})
	r.read(0, "6,c,-9223372036854775807", "6,c,-9223372036854775807")
	r.drain(1)
	r.commit(1 << 30)
	r.written = slices.DeleteFunc(r.written, func(row string) bool { return strings.HasPrefix(row, "r final 00:00 k:c") })
	r.expect("r final 00:00 k:a odd:true rows:3 big:2 mean:3 halves:4.5 low:0.5 high:A latest::00:05",
		"r final 00:00 k:b odd:false rows:1 big:0 mean:2 halves:1 low:1 high:B latest::00:03",
		"total delete k:a", "total k:c total:0")
}

// everyOperator has each kind of keyed state, and the other aggregates.
const everyOperator = `
  small: {from: asks, by: [k], window: 1m, columns: {total: sum(n), share: total / sum(total) over (), before: "lag(total, interval '1 minute')"}, order: total desc}
  hops:
    from: in
    where: k = 'many'
    window: {size: 2m, every: 1m}
    columns: {exactly: count(distinct n), about: approx_count_distinct(n), median: "approx_quantile(n, 0.5)", spread: round(stddev(n)), last: "arg_max(k, n)"}
  visits: {from: asks, by: [k], window: {session: 40s}, columns: {rows: count(*)}}
  best: {from: asks, by: [k], expire: 1h, columns: {total: sum(n)}, order: total desc, limit: 1}
  pairs: {from: paired, window: 1h, columns: {rows: count(*), lone: count(*) filter (where n is null)}}
alerts:
  high: {from: small, when: total > 1, for: 2}
streams:
  asks: {from: in, steps: [{filter: n > 0 and k <> 'many'}, {dedupe: {by: [k, n], within: 10m}}]}
  many: {from: in, steps: [{filter: k = 'many'}, {set: {k: "'a'", half: n / 2, parts: "string_split(k, 'n')"}}]}
  paired: {from: many, steps: [{join: {with: asks, by: [k], within: 5m, kind: full}}, {filter: "half is null or length(parts) = 1"}]}
`

func TestFormat1OfTheOperatorsStillOpens(t *testing.T) {
	r := openFixture(t, "format1-operators.json", everyOperator, func(r *rig) {
		r.cache = 32 << 10 // so that the join files some of its rows by key
		r.restart(everyOperator)
		var many []string
		for n := range 200 {
			many = append(many, fmt.Sprint("50,many,", n))
		}
		r.read(0, append(append([]string{"10,a,2", "20,b,6"}, many...), "62,a,3", "70,b,1")...)
		r.read(1, "70,,")
		for range 8 {
			r.commit(1 << 30)
		}
		r.read(1, "71,a,4")
	})
	r.read(0, "72,a,2", "73,many,7", "73,many,200")
	r.drain(1)
	for len(r.shuffle) > 0 {
		r.commit(1 << 30)
	}
	slices.Sort(r.written)
	r.expect(
		"best k:a total:9 rank:1",
		"high final 01:00 k:a total:7 share:0.875 before:2 rank:1 alert_state:firing",
		"hops final 00:00 exactly:201 about:201 median:99 spread:58 last:many",
		"hops final 01:00 exactly:2 about:2 median:7 spread:136 last:many",
		"pairs final 00:00 rows:608 lone:2",
		"small final 01:00 k:a total:7 share:0.875 before:2 rank:1",
		"small final 01:00 k:b total:1 share:0.125 before:6 rank:2",
		"visits final 01:02 k:a rows:2",
		"visits final 01:10 k:b rows:1")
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
		if _, err := r.shard.Consume([]byte(message), 0, 1<<20); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", message, err, want)
		}
	}
}
