package watch

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
)

// A Wait says what a node's next results are waiting for.
type Wait struct {
	State  WaitState `json:"state"`
	Window *[2]int64 `json:"window,omitempty"` // the oldest that is open, if that is known

	// The partition that holds it, or in a quiet input the one from which time runs on:
	Source    string `json:"source,omitempty"`
	Partition int32  `json:"partition"`
	Others    int    `json:"others,omitempty"` // that hold it too
	Trails    int64  `json:"trails,omitempty"` // behind the partition that is furthest ahead
	Until     int64  `json:"until,omitempty"`  // when the clock ends the wait, if it ever does
	// Overdue says that Until has long passed, and that the partition's instance has not said that it is idle.
	Overdue bool `json:"overdue,omitempty"`
}

// A WaitState is the kind of a Wait.
type WaitState string

const (
	NoInput WaitState = "none"
	Open    WaitState = "open"  // event time is moving, and has not reached the window's end
	Held    WaitState = "held"  // a partition keeps event time back
	Quiet   WaitState = "quiet" // all input has stopped
	Closed  WaitState = "closed"
)

func (p Partition) watermark() int64 {
	if p.checkpoint.Newest == shuffle.Never {
		return shuffle.Never
	}
	return plan.Shift(p.checkpoint.Newest, -p.source.Lateness)
}

// idleAt is when the partition stops holding the others back if it stays silent, or 0 for never.
func (p Partition) idleAt() int64 {
	if p.source.Idle == 0 || p.Heard == 0 {
		return 0
	}
	return p.Heard + p.source.Idle.Milliseconds()
}

// holdsTimeBack reports that the partition holds time back whatever the others do.
func (p Partition) holdsTimeBack() bool {
	return slices.Contains([]Condition{Unassigned, Leaderless, Behind, Blocked}, p.Condition)
}

func byWatermark(a, b Partition) int { return cmp.Compare(a.watermark(), b.watermark()) }

// waitOf follows the shards' rules for event time, which docs/time.md states, from the partitions' positions.
func waitOf(window plan.Window, partitions []Partition, now time.Time, stallAfter time.Duration) Wait {
	newest, drained := int64(shuffle.Never), int64(shuffle.Never)
	for _, p := range partitions {
		newest, drained = max(newest, p.checkpoint.Newest), max(drained, cmp.Or(p.checkpoint.Ended, shuffle.Never))
	}
	for _, p := range partitions { // a drain that was not final has left open what the clock had not passed
		if until := p.checkpoint.Until; until != 0 && drained != shuffle.Never && window.Fixed() && window.Due(drained) > until {
			drained = window.Closed(until) - 1
		} else if until != 0 && drained >= until {
			drained = until - 1
		}
	}
	active := slices.DeleteFunc(slices.Clone(partitions), func(p Partition) bool { return p.Condition == Idle })
	slices.SortStableFunc(active, byWatermark)
	if len(active) == 0 || !active[0].holdsTimeBack() {
		if newest == shuffle.Never {
			return Wait{State: NoInput}
		} else if newest <= drained {
			return Wait{State: Closed}
		}
	}
	leader := slices.MaxFunc(partitions, byWatermark)

	at := plan.Shift(leader.watermark(), now.Sub(time.UnixMilli(leader.Heard))) // if all are idle
	if len(active) > 0 {
		at = active[0].watermark()
	}
	wait, end := Wait{State: Open}, plan.Shift(at, stallAfter)
	if window.Fixed() && at != shuffle.Never {
		if drained != shuffle.Never {
			_, closed := window.Last(drained)
			at = max(at, closed)
		}
		var start int64
		start, end = window.First(at)
		if wait.Window = &[2]int64{millis(start), millis(end)}; start > newest && (len(active) == 0 || !active[0].holdsTimeBack()) {
			return Wait{State: Closed}
		}
	}
	switch {
	case len(active) > 0 && holds(active[0], leader, end, now, stallAfter):
		holder := active[0]
		wait.State, wait.Source, wait.Partition = Held, holder.source.Name, holder.Index
		for _, p := range active[1:] {
			if p.watermark() < end && holds(p, leader, end, now, stallAfter) {
				wait.Others++
			}
		}
		if holder.EventTime != nil {
			wait.Trails = millis(leader.watermark()) - millis(holder.watermark())
		}
		if holder.Condition == Empty || holder.Condition == Silent {
			wait.Until = holder.idleAt()
		}
	case wait.Window != nil && !slices.ContainsFunc(active, func(p Partition) bool { return p.Condition == Live || p.holdsTimeBack() }):
		wait.State, wait.Source, wait.Partition = Quiet, leader.source.Name, leader.Index
		wait.Until = leader.Heard + millis(end) - millis(leader.watermark())
		for _, p := range active {
			if p.idleAt() == 0 || p.Condition == Stale { // one that is heard does not turn idle
				wait.Source, wait.Partition, wait.Until = p.source.Name, p.Index, 0
				break
			}
			if wait.Until = max(wait.Until, p.idleAt()); p.idleAt() < now.Add(-stallAfter).UnixMilli() {
				wait.Source, wait.Partition, wait.Until = p.source.Name, p.Index, p.idleAt()
				break
			}
		}
	}
	wait.Overdue = wait.Until != 0 && wait.Until < now.Add(-stallAfter).UnixMilli()
	return wait
}

// holds reports whether p keeps a window open for longer than partitions always differ by.
func holds(p, leader Partition, end int64, now time.Time, stallAfter time.Duration) bool {
	switch {
	case p.holdsTimeBack():
		return true
	case p.Condition == Empty:
		return p.Heard != 0 && now.Sub(time.UnixMilli(p.Heard)) > stallAfter
	case p.Condition == Live:
		return leader.watermark() >= end && leader.watermark() >= plan.Shift(p.watermark(), stallAfter)
	}
	return leader.watermark() >= end
}
