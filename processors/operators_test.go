package processors_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// withStreams returns the job text for some reports, or none, and some streams.
func withStreams(reports, streams string) string {
	return "  none: {from: in, where: 'false', columns: {rows: count(*)}, to: none}\n" + reports + "\nstreams:\n" + streams
}

const signed = `
  asks: {from: in, steps: [{filter: n > 0}, {select: [k, n]}]}
  bids: {from: in, steps: [{filter: n < 0}, {select: [k, n]}]}
`

func TestALoneRowIsWrittenInASilenceAndReachesItsWindow(t *testing.T) {
	r := newRig(t, withStreams(`  lone: {from: pairs, window: 1m, columns: {unmatched: count(*) filter (where bids_n is null)}}`,
		signed+`  pairs: {from: asks, steps: [{join: {with: bids, by: [k], within: 30s, kind: left}}], to: pairs}`))
	r.read(0, "40,a,1", "41,b,2", "50,b,-2")
	r.idle(1, time.Second)
	r.idle(0, 10*time.Second)
	r.expect("pairs k:b n:2 bids_n:-2")
	r.idle(0, 30*time.Second)
	r.expect("pairs k:a n:1 bids_n:null", "lone final 00:00 unmatched:0")
	r.idle(0, time.Hour)
	r.expect("lone final 01:00 unmatched:1")
}

func TestSilenceIsAnnouncedOnlyWhileItCanCloseSomething(t *testing.T) {
	for job, want := range map[string]string{
		minutely: "[15s]",
		`  r: {from: in, columns: {rows: count(*)}}`:                                 "[]",
		`  r: {from: in, window: {size: 2m, every: 1m}, columns: {rows: count(*)}}`:  "[15s 1m15s]",
		`  r: {from: in, window: {session: 3s}, columns: {rows: count(*)}}`:          "[6s 7s 8s]",
		minutely + `  hourly: {from: r, window: 1h, columns: {most: max(rows)}}`:     "[15s 59m15s]",
		minutely + "alerts:\n" + `  silent: {from: r, when: rows = 0, remember: 2m}`: "[15s 1m15s 2m15s 3m15s]",
	} {
		r := newRig(t, job)
		ticks := []time.Duration{}
		for silence := 5 * time.Second; len(ticks) < 10; {
			next, more := r.senders.NextClose(r.job.Sources[0], int64(50*time.Second), silence)
			if !more {
				break
			}
			silence, ticks = next, append(ticks, next)
		}
		if got := fmt.Sprint(ticks); got != want {
			t.Errorf("%s\nticks at %s, want %s", job, got, want)
		}
	}
}

const watched = `
  r: {from: in, where: n > 0, by: [k], window: 1m, columns: {rows: count(*), mean: avg(n)}, to: none}
alerts:
  silent: {from: r, when: rows = 0, for: 2, remember: 3m}
`

func TestTotalSilenceRaisesAnAlertAndThenForgetsIt(t *testing.T) {
	r := newRig(t, watched)
	r.read(0, "10,a,1")
	r.idle(1, time.Second)
	r.idle(0, 174*time.Second)
	r.expect()
	r.idle(0, 175*time.Second)
	r.expect("silent final 02:00 k:a rows:0 mean:null alert_state:firing")
	r.idle(0, time.Hour)
	r.expect("silent final 04:00 k:a rows:0 mean:null alert_state:expired")
	if r.groups() != 0 {
		t.Errorf("%d keys are left", r.groups())
	}
}

func TestADrainCountsNoGroupAsEmptyInItsLastWindow(t *testing.T) {
	r := newRig(t, watched)
	r.read(0, "10,a,1", "130,b,1")
	r.drain(1)
	r.expect() // a is missing from 01:00, and 02:00 was cut short
	r.both(300)
	r.expect("silent final 03:00 k:a rows:0 mean:null alert_state:firing")
}

func TestATotalThatExpiresIsNotHeldBack(t *testing.T) {
	r := newRig(t, `  r: {from: in, where: n > 0, by: [k], expire: 1m, columns: {total: sum(n)}}`)
	r.both(0)
	r.read(0, "1,a,1", "2,a,2")
	r.expect("r k:a total:3")
	r.read(0, "100,a,10")
	r.expect() // the other partition may yet bridge the pause
	r.read(1, "50,a,100")
	r.both(100)
	r.expect("r k:a total:113")
	r.both(200)
	r.expect("r delete k:a")
}

func TestRanksAreWrittenWhereTheyChange(t *testing.T) {
	r := newRig(t, `  r: {from: in, by: [k], columns: {total: sum(n)}, having: total > 0, order: total desc, limit: 2}`)
	r.read(0, "1,a,5", "1,b,3", "1,c,1")
	r.expect("r k:a total:5 rank:1", "r k:b total:3 rank:2")
	r.read(0, "1,c,1")
	r.expect()
	r.read(0, "1,c,2")
	r.expect("r k:c total:4 rank:2")
	r.read(0, "1,a,-5", "1,b,-3")
	r.expect("r k:c total:4 rank:1", "r delete rank:2")
}

func TestHeldRowsOutliveANewField(t *testing.T) {
	job := func(fields string) string {
		return withStreams("", `  first: {from: in, steps: [{filter: n > 0}, {dedupe: {by: [k], within: 1s}}, {select: [`+fields+`]}]}`)
	}
	r := newRig(t, job("k, ts"))
	r.read(0, "1,a,1")
	r.expect()
	r.read(0, "2,b,2") // still in the shuffle
	r.restart(job("n, k"))
	r.read(0, "3,c,3")
	r.both(100)
	r.expect("first n:null k:a", "first n:null k:b", "first n:3 k:c")
}

func TestAChangedOrderKeepsOpenWindows(t *testing.T) {
	const ranked = `  r: {from: in, where: n > 0, by: [k], window: 1m, columns: {total: sum(n)}, order: total desc, limit: 1}`
	r := newRig(t, ranked)
	r.read(0, "1,a,1", "2,b,2")
	r.expect()
	r.restart(strings.Replace(ranked, "desc", "asc", 1))
	r.both(100)
	r.expect("r final 00:00 k:a total:1 rank:1")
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
