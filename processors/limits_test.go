package processors_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// withStreams returns the job text for some reports, or none, and some streams.
func withStreams(reports, streams string) string {
	return "  none: {from: in, where: 'false', columns: {rows: count(*)}, to: none}\n" + reports + "\nstreams:\n" + streams
}

const signed = `
  asks: {from: in, steps: [{filter: n > 0}, {select: [k, n]}]}
  bids: {from: in, steps: [{filter: n < 0}, {select: [k, n]}]}
`

func TestABusyRankingStarvesNoOther(t *testing.T) {
	r := newRig(t, `  top: {from: in, by: [k, n], columns: {rows: count(*)}, order: rows desc, per: [k]}`)
	for n := range 5 {
		r.read(0, fmt.Sprint("1,a,", n))
	}
	r.read(0, "1,z,1")
	for range 20 {
		r.read(0, "1,a,1")
		r.commit(1)
	}
	if !slices.Contains(r.written, "top k:z n:1 rows:1 rank:1") {
		t.Errorf("z was never ranked:\n%s", strings.Join(r.written, "\n"))
	}
}

// Pairs that are only counted take no room in a commit, but they take time.
func TestAHotKeysPairsTakeSeveralCommits(t *testing.T) {
	r := newRig(t, withStreams(`  all: {from: pairs, window: 1m, columns: {pairs: count(*)}}`,
		signed+`  pairs: {from: asks, steps: [{join: {with: bids, by: [k], within: 1h}}]}`))
	r.read(0, slices.Repeat([]string{"1,a,1", "1,a,-1"}, 1000)...)
	r.both(100)
	if r.commit(1 << 20); !r.shard.Behind() {
		t.Error("one small commit made a million pairs")
	}
	r.expect("all final 00:00 pairs:1000000")
}

func TestALargeWindowClosesOverManyCommitsAndRestarts(t *testing.T) {
	r := newRig(t, minutely)
	var want []string
	for i := range 50 {
		r.read(0, fmt.Sprintf("1,k%02d,1", i))
		want = append(want, fmt.Sprintf("r final 00:00 k:k%02d rows:1", i))
	}
	r.drain(1)
	commits := 0
	for r.commit(2000); r.shard.Behind(); r.commit(2000) {
		if commits++; r.shard.Drained() != 0 {
			t.Fatal("drained with rows left to write")
		}
		r.restart(minutely)
	}
	r.expect(want...)
	if commits < 5 || r.groups() != 0 {
		t.Errorf("%d commits left %d groups", commits, r.groups())
	}
}

func TestAGroupKeepsNoGiantText(t *testing.T) {
	r := newRig(t, `
  r: {from: in, columns: {last: max(k)}}
  unaffected: {from: in, columns: {rows: count(k)}}
`)
	giant := "1," + strings.Repeat("x", 64<<10+1) + ",1"
	r.read(0, "1,a,1", giant)
	r.expect("r too_large "+giant[:200], "r last:a", "unaffected rows:2")
}

func TestACommitsSizeCoversItsKeys(t *testing.T) {
	r := newRig(t, `
  r: {from: in, by: [k, n], columns: {rows: count(*)}}
`)
	var rows []string
	for i := range 100 {
		rows = append(rows, fmt.Sprint("1,", strings.Repeat("x", 10_000), ",", i))
	}
	r.read(0, rows...)
	if sent := len(bytes.Join(r.shuffle, nil)); r.folded < sent {
		t.Errorf("partials said to take %d bytes were sent as %d", r.folded, sent)
	}
}

func TestALargeSetIsKeptInSmallBlocksAndFreed(t *testing.T) {
	const values = 30_000
	r := newRig(t, `  r: {from: in, where: n > 0, window: {size: 2m, every: 1m}, columns: {different: count(distinct n)}}`)
	for commit, second := range []int{1, 2, 61} {
		var rows []string
		for n := range values {
			rows = append(rows, fmt.Sprintf("%d,a,%d", second, 1+n+commit*values/2))
		}
		r.read(0, rows...)
		r.expect()
	}
	for _, value := range r.changelog {
		if len(value) > 1<<10 {
			t.Fatalf("a stored value has %d bytes", len(value))
		}
	}
	r.both(200)
	r.commit(1 << 30)
	if got := strings.Join(r.written, " "); strings.Count(got, "final") != 3 || !strings.Contains(got, "different:45000 r final 00:00 different:60000 r final 01:00 different:30000") || r.groups() != 0 {
		t.Errorf("wrote %s, and keeps %d keys", got, r.groups())
	}
}
