package engine

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/shuffle"
)

// leastLead is the event time by which a partition may always be ahead of another.
const leastLead = time.Minute

// align pauses the partitions that are far ahead of one that they wait for. Until that catches up, all
// their rows would only pile up in state. It changes when rows are read, and never what comes of them.
func (s *session) align() {
	var behind []*feed
	for _, f := range s.feeds {
		if f.hasBacklog() && !f.stalled {
			behind = append(behind, f)
		}
	}
	for _, f := range s.feeds {
		pause := f.hasBacklog() && slices.ContainsFunc(behind, func(other *feed) bool {
			return f.farAheadOf(other) && s.program.WaitsFor(f.source, other.source)
		})
		if pause && !f.paused {
			s.tags++
			f.paused, f.tag = true, s.tags
			s.sources.Remove(f.partition)
		} else if !pause && f.paused {
			s.follow(f)
		}
	}
}

func (f *feed) hasBacklog() bool { return f.lag() > backlogRecords }

// farAheadOf allows for a partition so sparse that one commit takes it far.
func (f *feed) farAheadOf(other *feed) bool {
	return other.newest != shuffle.Never && plan.Shift(f.newest, -max(leastLead, f.stride, other.stride)) > other.newest
}

// noteStalls finds the partitions that have a backlog and yet give nothing, as behind an open
// transaction or a broker that is down. No other waits for those.
func (s *session) noteStalls() {
	for _, f := range s.feeds {
		f.stalled = !f.paused && time.Since(f.lastRead) > backlogInterval
	}
	s.align()
}
