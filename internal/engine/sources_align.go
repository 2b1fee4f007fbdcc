package engine

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
)

// leastLead is the event time by which a partition may always be ahead of another.
const leastLead = time.Minute

// align pauses the partitions that are far ahead of one that they wait for. Until that catches up, all
// their rows would only pile up in state. It changes when rows are read, and never what comes of them.
func (s *sources) align() {
	var behind []*partition
	for _, p := range s.partitions {
		if p.hasBacklog() && !p.stalled {
			behind = append(behind, p)
		}
	}
	for _, p := range s.partitions {
		pause := p.hasBacklog() && slices.ContainsFunc(behind, func(other *partition) bool {
			return p.farAheadOf(other) && s.pipeline.program.WaitsFor(p.source, other.source)
		})
		if pause && !p.paused {
			s.tags++
			p.paused, p.tag = true, s.tags
			s.reader.Remove(p.Partition)
		} else if !pause && p.paused {
			s.follow(p)
		}
	}
}

func (p *partition) hasBacklog() bool { return p.lag() > backlogRecords }

// farAheadOf allows for a partition so sparse that one commit takes it far.
func (p *partition) farAheadOf(other *partition) bool {
	return other.newest != shuffle.Never && plan.Shift(p.newest, -max(leastLead, p.stride, other.stride)) > other.newest
}

// noteStalls finds the partitions that have a backlog and yet give nothing, as behind an open
// transaction or a broker that is down. No other waits for those.
func (s *sources) noteStalls() {
	for _, p := range s.partitions {
		p.stalled = !p.paused && time.Since(p.lastRead) > backlogInterval
	}
	if s.usedTick > 0 { // one may have ceased to hold the ticks back
		s.tickAlong(s.usedTick)
	}
	s.align()
}
