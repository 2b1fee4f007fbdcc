package processors_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/diff"
)

// A row counts in each of its windows that ends after both its partition's watermark and the shard's frontier. The
// cache decides whether the windows slide or are merged from their panes, and changes at restarts.
func TestSlidingWindowsWithLateRowsAgreeWithBruteForce(t *testing.T) {
	for seed := range 4 * *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 3))
			shape := [][2]int{{40, 5}, {60, 2}, {35, 10}, {20, 10}, {47, 7}}[seed%5]
			size, every, emit := shape[0], shape[1], []string{"final", "final", "updates"}[seed%3]
			job := parse(t, source+fmt.Sprintf(
				"reports:\n  r: {from: in, by: [k], window: {size: %ds, every: %ds}, emit: %s, columns: {rows: count(*), total: sum(n), most: max(n)}}", size, every, emit))
			r := openRig(t, setup{shards: 1 + seed%2, tiny: seed%16 == 15, resharded: seed%3 == 0}, job)

			type group struct{ start, key int }
			groups, newest, frontier := map[group][]int{}, [2]int{100, 100}, 0
			send := func(p, second int) {
				key, n := random.IntN(3), random.IntN(1000)
				r.read(int32(p), fmt.Sprintf("%d,k%d,%d", second, key, n))
				for start := second / every * every; start+size > max(second, newest[p]-5, frontier); start -= every {
					groups[group{start, key}] = append(groups[group{start, key}], n)
				}
				newest[p] = max(newest[p], second)
			}
			send(0, 100)
			send(1, 100)
			for idle := false; newest[0] < 400; {
				switch p := random.IntN(2); random.IntN(12) {
				case 0:
					r.idle(1, time.Second)
					idle = true
				case 1:
					r.cache = 1 << (8 + 3*random.IntN(5))
					r.restartAs(job)
				case 2, 3:
					r.commit(1 << random.IntN(14))
				case 4:
					r.settle(ample)
				case 5, 6:
					send(p, newest[p]-random.IntN(size+10))
					idle = idle && p == 0
				default:
					send(p, newest[p]+random.IntN(1+random.IntN(30)))
					idle = idle && p == 0
				}
				if frontier = max(frontier, min(newest[0], newest[1])-5); idle {
					frontier = max(frontier, newest[0]-5)
				}
			}
			r.drain(1)
			r.settle(1 << random.IntN(20))

			var want []string
			for g, values := range groups {
				total := 0
				for _, n := range values {
					total += n
				}
				want = append(want, fmt.Sprintf("r final %02d:%02d k:k%d rows:%d total:%d most:%d", g.start/60, g.start%60, g.key, len(values), total, slices.Max(values)))
			}
			got := slices.DeleteFunc(r.written, func(line string) bool { return !strings.HasPrefix(line, "r final") })
			lines := func(all []string) []byte { return []byte(strings.Join(slices.Sorted(slices.Values(all)), "\n")) }
			if differences := diff.Diff("want", lines(want), "got", lines(got)); differences != nil {
				t.Errorf("%s", differences)
			}
			if r.groups() != 0 {
				t.Errorf("%d keys are left", r.groups())
			}
		})
	}
}
