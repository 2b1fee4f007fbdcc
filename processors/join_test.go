package processors_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

type joinRow struct{ second, key, n int }

// One key is hot enough for blocks. The others come seldom, so that their rows outlive their time.
// The cache decides whether rows stay in the log, are filed by key, or both, and changes at restarts.
func TestAJoinPairsExactlyTheRowsWithinReachAndFreesThem(t *testing.T) {
	for seed, kind := range []string{"inner", "left", "right", "full"} {
		for _, within := range []int{0, 1, 8} {
			for _, caches := range [][]int64{{1 << 20}, {1}, {16 << 10}, {1 << 20, 1, 16 << 10, 64 << 10}} {
				t.Run(fmt.Sprint(kind, within, caches), func(t *testing.T) {
					job := withStreams("", signed+fmt.Sprintf(`  pairs: {from: asks, steps: [{join: {with: bids, by: [k], within: %ds, kind: %s}}]}`, within, kind))
					r, random := newRig(t, job), rand.New(rand.NewPCG(uint64(within), uint64(seed)))
					var rows []joinRow
					for second := range 18 {
						if second%4 == 0 {
							r.cache = caches[second/4%len(caches)]
							r.restart(job)
						}
						var lines []string
						for i := range 40 {
							next := joinRow{second, max(0, i-24) * random.IntN(9), len(rows) + 1}
							if random.IntN(6) == 0 {
								next.n = -next.n
							}
							rows, lines = append(rows, next), append(lines, fmt.Sprintf("%d,k%d,%d", next.second, next.key, next.n))
						}
						r.read(0, lines...)
						r.both(second)
						r.commit(1 << random.IntN(24))
					}
					for r.both(100); len(r.shuffle) > 0 || r.shard.Behind(); {
						r.commit(1 << (10 + random.IntN(12)))
					}

					want := joined(rows, within, kind == "left" || kind == "full", kind == "right" || kind == "full")
					if slices.Sort(r.written); !slices.Equal(r.written, want) {
						t.Errorf("%d rows, which differ from the %d wanted", len(r.written), len(want))
					}
					if r.groups() != 0 {
						t.Errorf("%d keys are left after their time", r.groups())
					}
				})
			}
		}
	}
}

func joined(rows []joinRow, within int, loneAsks, loneBids bool) (want []string) {
	for _, row := range rows {
		lone := true
		for _, other := range rows {
			if row.n*other.n > 0 || row.key != other.key || max(row.second-other.second, other.second-row.second) > within {
				continue
			}
			if lone = false; row.n > 0 {
				want = append(want, fmt.Sprintf("pairs k:k%d n:%d bids_n:%d", row.key, row.n, other.n))
			}
		}
		if lone && row.n > 0 && loneAsks {
			want = append(want, fmt.Sprintf("pairs k:k%d n:%d bids_n:null", row.key, row.n))
		} else if lone && row.n < 0 && loneBids {
			want = append(want, fmt.Sprintf("pairs k:k%d n:null bids_n:%d", row.key, row.n))
		}
	}
	slices.Sort(want)
	return want
}

func TestAJoinStoresItsRecentRowsInBlocksAndOnlyTheRestByKey(t *testing.T) {
	job := withStreams("", signed+`  pairs: {from: asks, steps: [{join: {with: bids, by: [k], within: 1h}}]}`)
	stored := func(cache int64) int {
		r := newRig(t, job)
		r.cache = cache
		r.restart(job)
		for key := range 1000 {
			r.read(0, fmt.Sprintf("1,k%d,1", key))
		}
		r.both(100)
		r.expect()
		return r.groups()
	}
	if ample, scarce := stored(1<<20), stored(64<<10); ample > 10 || scarce < 800 {
		t.Errorf("a thousand rows take %d keys with ample memory, and %d with little", ample, scarce)
	}
}

// Both rows of key a expire at one moment, and the row of key b has made the log's timer the first.
func TestAStragglerIsNotGivenAloneIfItsPartnerWasQueuedBehindIt(t *testing.T) {
	r := newRig(t, withStreams("", signed+`  pairs: {from: asks, steps: [{join: {with: bids, by: [k], within: 5s, kind: left}}]}`))
	r.read(0, "100,b,-1")
	r.idle(0, time.Second)
	r.read(1, "100,a,-2", "107,,")
	r.read(0, "100,a,2")
	r.both(200)
	r.expect("pairs k:a n:2 bids_n:-2")
}
