package state

import (
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// serialScheduler runs Pebble's compactions one at a time, and starts the next when one ends. Pebble's own
// scheduler wakes ten times a second to see if it may run more, which even an idle job would pay for.
type serialScheduler struct {
	busy atomic.Bool // not under mu, since Pebble calls TrySchedule with the lock that Done's calls need
	mu   sync.Mutex
	db   pebble.DBForCompaction // nil once it is closing
}

func (s *serialScheduler) Register(_ int, db pebble.DBForCompaction) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.db = db
}

func (s *serialScheduler) Unregister() { s.Register(0, nil) }

func (s *serialScheduler) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	return s.busy.CompareAndSwap(false, true), s
}

// Done ends a compaction. Pebble does not ask again after a refusal, so Done looks for a waiting
// compaction each time that it has cleared busy.
func (s *serialScheduler) Done() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.busy.Store(false); s.db != nil; s.busy.Store(false) {
		waiting, _ := s.db.GetWaitingCompaction()
		if !waiting || !s.busy.CompareAndSwap(false, true) || s.db.Schedule(s) {
			return
		}
	}
}

func (*serialScheduler) UpdateGetAllowedWithoutPermission()                {}
func (*serialScheduler) Started()                                          {}
func (*serialScheduler) MeasureCPU(pebble.CompactionGoroutineKind)         {}
func (*serialScheduler) CumulativeStats(pebble.CompactionGrantHandleStats) {}
