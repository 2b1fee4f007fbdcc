package engine

import (
	"math"
	"sync/atomic"
)

// An intake is the changes that tier 1 adds to one commit. It is limited so that the shards can take those and finish
// their tick in one commit too. What they leave over has to be stored in their queues, and read back.
type intake struct {
	bytes atomic.Int64
	limit atomic.Int64

	least, most, learnt int64
}

func (in *intake) open(commitBytes int) {
	in.least, in.most = int64(commitBytes/8+1), int64(commitBytes/2+1)
	in.learnt = in.least
	in.lift()
}

// add is for a worker. It reports whether the intake is full.
func (in *intake) add(bytes int) bool { return in.bytes.Add(int64(bytes)) >= in.limit.Load() }

func (in *intake) full() bool { return in.bytes.Load() >= in.limit.Load() }

func (in *intake) halfFull() bool { return in.bytes.Load() > in.limit.Load()/2 }

func (in *intake) lift() { in.limit.Store(math.MaxInt64) }

// adapt sets the limit after a seal, at which it may have been reached, and the shards may have had work left over.
func (in *intake) adapt(reached, leftOver bool) {
	if leftOver {
		in.learnt = max(in.learnt-in.learnt/4, in.least)
	} else if reached {
		in.learnt = min(in.learnt+in.learnt/16, in.most)
	}
	in.limit.Store(in.learnt)
}
