package engine

import "time"

// In a job with an alert that has to last, ticks follow event time, so that a backlog is taken in the order in which it
// happened. docs/architecture.md explains it.

// catchUpTimeout is how long a partition may give nothing, as behind an open transaction, and still hold the ticks back.
const catchUpTimeout = 10 * time.Second

// isCatchingUp reports whether a partition that stands at an offset has a backlog's records before it.
// It does not tick along then, since all those would get one tick.
func (s *sources) isCatchingUp(p *partition, offset int64) bool {
	return s.pipeline.program.HasTimedTicks() && offset < min(p.backlogEnd, p.until, p.stop) && (p.paused || time.Since(p.lastRead) < catchUpTimeout)
}

// sealTicks moves a partition that stands at a cut on to the next tick, as far as it may.
func (s *sources) sealTicks(p *partition, at cut, next int64) {
	last := p.source.TickAt(p.ticks.open, at.times.newest)
	if s.isCatchingUp(p, at.offset) {
		next = last
		if p.hasBacklog() && at.offset > p.sealed { // its views go on, even if its event time is behind the ticks
			next++
		}
	}
	p.ticks.seal(at, at.offset > p.sealed, last, next)
}
