package engine

import "time"

// checkDrained asks, once this instance has nothing left to do, whether every shard has written its
// last row. An instance that left earlier would only hand its partitions to the others.
func (s *session) checkDrained() {
	if !s.options.Drain || s.awaiting || s.loading != nil || s.inFlight != nil || s.waiting.Load() > 0 || !s.sources.ended() {
		return
	}
	s.awaiting = true
	drain := s.sources.drain.id
	s.background.Go(func() {
		if !s.allDrained(drain) {
			drain = 0
			select {
			case <-time.After(drainInterval):
			case <-s.ctx.Done():
			}
		}
		s.drained <- drain
	})
}

func (s *session) allDrained(drain uint64) bool {
	offsets, err := s.cluster.LastCommitted(s.ctx, s.names.group)
	if err != nil {
		return false // it is asked again, and a lasting fault ends the commits too
	}
	positions := positionsIn(offsets)
	for number := range s.topics.shuffle.Partitions {
		if positions[s.names.inbox(number)].Drained != drain {
			return false
		}
	}
	return true
}
