package engine_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/processors/operator"
)

// This is TestEditedJobsEndAsFreshOnes with reshards between the edits. One that falls into a backfill has to be refused.
func TestEditedJobsCanBeResharded(t *testing.T) {
	for seed := *editSeed; seed < *editSeed+*editSeeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			l := newLife(t, rand.New(rand.NewPCG(uint64(seed), 15)), 3, false)
			for range 3 {
				l.step()
				l.step()
				for eager := l.rng.IntN(3) == 0; !l.reshard(eager); eager = false {
					l.restart("a")
				}
				switch l.rng.IntN(3) { // also before the new shards have ever run
				case 0:
					l.versions = append(l.versions, l.versions[max(len(l.versions)-2, 0)])
				case 1:
					l.versions = append(l.versions, l.current().edited(l.rng, 3))
				}
				l.note("start %v", l.current())
				l.restart("a")
			}
			l.compare()
		})
	}
}

func (l *life) reshard(eager bool) (done bool) {
	for _, name := range []string{"b", "a"} {
		if p := l.running[name]; p != nil {
			if p.await("at work", func() bool { return p.Ready() == nil }); !eager {
				p.awaitCaughtUp()
			}
			p.stop()
		}
	}
	clear(l.running)
	shards := map[int]int{3: 6, 6: 4, 4: 3}[l.tuning.Shards]
	_, err := engine.Reshard(l.ctx, l.job("shop", l.current().yaml("shop")), l.options("resharder"), shards)
	l.note("reshard to %d: %v", shards, err)
	if eager && strings.Contains(fmt.Sprint(err), "a backfill is under way") || errors.Is(err, operator.ErrNotAtRest) {
		l.Log(err)
		return false
	}
	l.must(err)
	l.tuning.Shards = shards
	l.client.PurgeTopicsFromClient(l.prefix+"shop.state", l.prefix+"shop.shuffle")
	return true
}
