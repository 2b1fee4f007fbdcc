package processors_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir"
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
func openFixture(t *testing.T, name string, job *plan.Job, fill func(*rig)) *rig {
	if *newFixtures != "" {
		r := openRig(t, setup{shards: 1}, job)
		fill(r)
		writeFixture(r, name)
	}
	return loadFixture(t, name, job)
}

func loadFixture(t *testing.T, name string, job *plan.Job) *rig {
	r := openRig(t, setup{shards: 1}, job)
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
	r.restartAs(job)
	r.shuffle, r.offset = f.Shuffle, 1000
	return r
}

func TestFormat1StillOpens(t *testing.T) {
	r := openFixture(t, "format1.json", parse(t, source+"reports:"+everyState), func(r *rig) {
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
	r := openFixture(t, "format1-operators.json", parse(t, source+"reports:"+everyOperator), func(r *rig) {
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

// The first release kept no list of the groups that fire. In its fixture a and b do, d has been resolved, and c never fired.
func TestWhatFiredInFormat1IsListed(t *testing.T) {
	for _, resharded := range []bool{false, true} {
		r := loadFixture(t, "format1-alert.json", parse(t, source+`reports:
  small: {from: in, by: [k], window: 1m, columns: {total: sum(n)}}
alerts:
  high: {from: small, when: total > 1}`))
		if rows, _, catchingUp := r.query("high", nil); !catchingUp {
			t.Errorf("before the list is made, the alert answers %q", rows)
		}
		if resharded {
			r.reshard()
		}
		expectFiring := func(want string) {
			t.Helper()
			r.settle(ample)
			rows, _, catchingUp := r.query("high", nil)
			if got := gjson.Get("["+strings.Join(rows, ",")+"]", "#.k").Raw; catchingUp || got != want {
				t.Errorf("resharded: %v; %s fire (catching up: %v), want %s", resharded, got, catchingUp, want)
			}
		}
		expectFiring(`["a","b"]`)
		r.expect()
		r.read(0, "190,c,0")
		r.read(1, "190,c,0")
		expectFiring(`["a"]`)
	}
}

// everyGoStep has each of a dataflow's steps that keep state.
func everyGoStep(t testing.TB) *plan.Job {
	flow, minute := weir.New("t"), weir.Window{Size: time.Minute}
	rows := weir.Distinct(goSource(flow), "distinct", time.Hour, func(p weir.Pair[string, timed]) int64 { return p.Value.N })
	numbers := weir.Map(rows, func(p weir.Pair[string, timed]) (weir.Pair[string, int64], error) {
		return weir.Pair[string, int64]{Key: p.Key, Value: p.Value.N}, nil
	})
	sum := func(a, b int64) (int64, error) { return a + b, nil }
	weir.ReduceByKey(numbers, "totals", weir.Window{}, sum).ToTopic("totals")
	weir.ReduceByKey(numbers, "hops", weir.Window{Size: time.Minute, Every: 30 * time.Second}, sum).ToTopic("hops")
	weir.TopByKey(numbers, "top", minute, 2, func(n int64) int64 { return n }).ToTopic("top")
	weir.GroupByKey(numbers, "visits", weir.Window{Session: time.Minute}, func(_ string, all iter.Seq[int64]) ([]int64, error) {
		return slices.Collect(all), nil
	}).ToTopic("visits")
	first := weir.Filter(numbers, func(p weir.Pair[string, int64]) bool { return p.Value <= 2 })
	weir.Join(first, numbers, "pairs", time.Minute).ToTopic("pairs")
	weir.Process(numbers, "timers", func(e *weir.Event[string, int64, string], n int64) error {
		if e.State += n; e.State == n {
			e.SetTimer(e.Time.Add(time.Hour))
		}
		return nil
	}, func(e *weir.Event[string, int64, string]) error {
		e.Emit(fmt.Sprint(e.Key, " ", e.State))
		return nil
	}).ToTopic("timers")
	return goJob(t, flow)
}

func fillGoSteps(r *rig) {
	r.read(0, "10,a,1", "20,b,2", "30,a,1", "50,a,4")
	r.read(1, "52,b,8")
	for range 8 {
		r.commit(1 << 30)
	}
	r.read(1, "53,a,16")
}

func TestFormat1OfAGoDataflowStillOpens(t *testing.T) {
	r := openFixture(t, "format1-go.json", everyGoStep(t), fillGoSteps)
	r.read(0, "55,a,1", "56,b,32")
	r.drain(1)
	r.settle(ample)
	slices.Sort(r.written)
	r.expect(
		"hops final 00:00 key:a value:21",
		"hops final 00:00 key:b value:42",
		"hops final 00:30 key:a value:20",
		"hops final 00:30 key:b value:40",
		"pairs key:a left:1 right:16",
		"pairs key:a left:1 right:4",
		"pairs key:b left:2 right:32",
		"pairs key:b left:2 right:8",
		"timers a 21",
		"timers b 42",
		"top final 00:00 key:a value:[16 4]",
		"top final 00:00 key:b value:[32 8]",
		"totals key:a value:21",
		"totals key:b value:42",
		"visits final 00:10 key:a value:[1 4 16]",
		"visits final 00:20 key:b value:[2 8 32]")
}

const addedInFormat2 = `
streams:
  first: {from: in, steps: [{filter: n > 0}, {dedupe: {by: [k], within: 1m}}, {select: [k, n]}], to: none}
  kept: {from: first, steps: [{filter: n < 9}]}
  letters: {from: first, steps: [{filter: n = 9}, {explode: {letter: "string_split(k, '')"}}], to: none}
reports:
  counted: {from: letters, window: 1h, columns: {rows: count(*)}}
  visits: {from: in, where: n > 0 and n < 9, by: [k], window: {session: 1m}, columns: {total: sum(n)}}
  hops: {from: in, where: k = 'c', window: {size: 3m, every: 1m}, emit: updates, columns: {total: sum(n)}}
`

// The fixture has an idle partition, what stragglers need to know, a parked batch, and a message that is half taken.
func TestFormat2StillOpens(t *testing.T) {
	r := openFixture(t, "format2.json", parse(t, source+addedInFormat2), func(r *rig) {
		r.batchBytes = 1
		r.restartAs(r.job)
		r.idle(1, time.Minute)
		r.read(0, "110,a,1", "120,b,2", "175,a,3", "190,,")
		r.settle(ample)
		r.read(0, "186,"+strings.Repeat("x", 2500)+",9", "192,,")
		r.read(0, "193,c,4")
		_, err := r.shard.Consume(r.shuffle[0], r.shard.Offset(), ample)
		r.check(err)
		r.shuffle, r.tiny = r.shuffle[1:], true
		r.commit(1)
		if !slices.ContainsFunc(slices.Collect(maps.Values(r.changelog)), func(value []byte) bool { return bytes.Contains(value, []byte(`"marks"`)) }) {
			r.Fatal("no batch is parked")
		}
	})
	r.read(1, "150,a,5", "151,b,6", "152,d,7")
	r.drain(1)
	r.settle(ample)
	r.written = slices.DeleteFunc(r.written, func(row string) bool {
		return strings.HasPrefix(row, "hops 0") || strings.HasPrefix(row, "visits late")
	})
	slices.Sort(r.written)
	r.expect("counted final 00:00 rows:2500", "hops final 01:00 total:4", "hops final 02:00 total:4", "hops final 03:00 total:4",
		"kept k:c n:4", "kept k:d n:7", "visits final 02:32 k:d total:7", "visits final 02:55 k:a total:3", "visits final 03:13 k:c total:4")
	if late := r.net["visits late"]; late != 2 {
		t.Errorf("%d stragglers were rejected, want those of the 2 written sessions", late)
	}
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
