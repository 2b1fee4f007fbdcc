package join

import (
	"time"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/exchange"
)

// reaches says how long a logged join holds its rows. They differ by side only in an inner join.
type reaches struct {
	bySide   [2]time.Duration
	distance time.Duration // the greater
	lanes    int           // a lane is the sides whose rows expire together
	outer    [2]bool
	inner    bool
}

func reachesOf(s *Spec) reaches {
	r := reaches{bySide: s.Reach, distance: max(s.Reach[left], s.Reach[right]), lanes: 2, outer: s.Outer, inner: s.Outer == [2]bool{}}
	if s.symmetric() {
		r.lanes = 1
	}
	return r
}

// laneOf returns the first side of a side's lane.
func (r *reaches) laneOf(side int) int { return side % r.lanes }

var bothSides = []int{left, right}

// sidesWith returns the sides of a side's lane.
func (r *reaches) sidesWith(side int) []int {
	if r.lanes == 1 {
		return bothSides
	}
	return bothSides[side : side+1]
}

// end is the latest time of a partner of a side's row of time t.
func (r *reaches) end(side int, t int64) int64 { return plan.Shift(t, r.bySide[side]) }

// reach is that for a row of either side.
func (r *reaches) reach(t int64) int64 { return plan.Shift(t, r.distance) }

// within reports whether a row pairs with the other side's rows of a time.
func (r *reaches) within(it exchange.Item, other int64) bool {
	own := it.Time()
	return r.end(1-it.Side, other) >= own && r.end(it.Side, own) >= other
}

// due is when a row is to be taken out. An inner join owes nothing then, so it waits and takes many at once.
func (r *reaches) due(side int, t int64) int64 {
	if r.inner {
		t = plan.Shift(t, r.bySide[side]/4)
	}
	return r.end(side, t)
}
