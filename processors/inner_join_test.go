package processors_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// One key is hot enough for blocks. The others come seldom, so that their rows outlive their time.
func TestInnerJoinPairsExactlyTheRowsWithinReachAndFreesThem(t *testing.T) {
	type row struct{ second, key, n int }
	for _, within := range []int{0, 1, 8} {
		r := newRig(t, withStreams("", signed+fmt.Sprintf(`  pairs: {from: asks, steps: [{join: {with: bids, by: [k], within: %ds}}]}`, within)))
		random := rand.New(rand.NewPCG(uint64(within), 7))
		var rows []row
		for second := range 40 {
			var lines []string
			for i := range 40 {
				next := row{second, max(0, i-32) * random.IntN(4), len(rows) + 1}
				if random.IntN(6) == 0 {
					next.n = -next.n
				}
				rows, lines = append(rows, next), append(lines, fmt.Sprintf("%d,k%d,%d", next.second, next.key, next.n))
			}
			r.read(0, lines...)
			r.both(second)
			r.commit(1 << random.IntN(20))
		}
		r.both(100)
		r.commit(1 << 30)

		var want []string
		for _, ask := range rows {
			for _, bid := range rows {
				if ask.n > 0 && bid.n < 0 && ask.key == bid.key && max(ask.second-bid.second, bid.second-ask.second) <= within {
					want = append(want, fmt.Sprintf("pairs k:k%d n:%d bids_n:%d", ask.key, ask.n, bid.n))
				}
			}
		}
		slices.Sort(want)
		if slices.Sort(r.written); !slices.Equal(r.written, want) {
			t.Errorf("within %ds: %d pairs, which differ from the %d wanted", within, len(r.written), len(want))
		}
		if r.groups() != 0 {
			t.Errorf("within %ds: %d keys are left after their time", within, r.groups())
		}
	}
}
