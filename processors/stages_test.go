package processors_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// A drain closes the ranks' windows over several commits, and their watermark runs past the end of the input meanwhile.
func TestAlertWaitsToLearnThatADrainCutItsWindowsShort(t *testing.T) {
	r := newRig(t, `  top: {from: in, by: [k], window: {size: 40s, every: 10s}, columns: {rows: count(*)}, order: k, limit: 1, to: none}
alerts:
  gone: {from: top, when: rows = 0}`)
	r.read(0, "25,a,1", "55,b,1", "55,c,1", "55,d,1", "55,e,1", "55,f,1")
	r.drain(1)
	for r.commit(1); len(r.shuffle) > 0 || r.shard.Behind(); {
		r.commit(1)
	}
	r.expect()
}

func TestAnEarlierDrainDoesNotCloseANewNode(t *testing.T) {
	const first = "  first: {from: in, window: 10s, columns: {rows: count(*)}, to: none}\n"
	r := newRig(t, first)
	r.read(0, "1,a,1")
	r.drain(1)
	r.expect()

	r.restart(first + "  second: {from: first, window: 1m, columns: {rows: sum(rows)}}")
	r.both(61)
	r.both(81)
	r.expect()
	r.both(130)
	r.expect("second final 01:00 rows:4")
}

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

func TestKeyFieldsThatAreAlikeOnOneSideOfAJoinStayApart(t *testing.T) {
	r := newRig(t, withStreams("", `
  twins: {from: in, steps: [{filter: n < 0}, {set: {m: n}}]}
  others: {from: in, steps: [{filter: n > 0}, {set: {m: n + 1}}]}
  pairs: {from: twins, steps: [{join: {with: others, by: [n, m], within: 1s, kind: right}}, {set: {x: n, y: m}}, {select: [x, y]}]}`))
	r.read(0, "1,a,1")
	r.both(100)
	r.expect("pairs x:1 y:2")
}

func TestAStageIsNotIdleOnceItsSourceHasWoken(t *testing.T) {
	r := newRig(t, withStreams(`  all: {from: [first, in], where: n > 0, window: 10s, columns: {rows: count(*)}}`,
		`  first: {from: in, steps: [{dedupe: {by: [k], within: 1s}}]}`))
	r.idle(0, time.Second)
	r.idle(1, time.Second)
	r.expect()
	r.read(0, "1,a,1", "60,,")
	r.expect("all final 00:00 rows:2")
}

// The alert's rows reach the join at once, and also a commit later, by way of a stage that was idle.
func TestAnAlertInASilenceIsNotLateBelowItself(t *testing.T) {
	r := newRig(t, withStreams(`  r: {from: in, by: [k], window: 10s, columns: {rows: count(*)}, to: none}
alerts:
  gone: {from: r, when: rows = 0, to: none}`,
		`  pairs: {from: gone, steps: [{dedupe: {by: [k], within: 1s}}, {join: {with: gone, by: [k], within: 0s}}, {select: [k, alert_state]}]}`))
	r.read(0, "1,a,1")
	r.idle(1, time.Second)
	r.idle(0, 15*time.Second)
	r.expect()
	r.idle(0, 25*time.Second)
	r.expect("pairs k:a alert_state:firing")
}
