package dispatch

import (
	"sync/atomic"
	"time"
)

// A Meter shows how loaded a pool is, to any goroutine at any time. It may outlive its pool and serve the next.
type Meter struct {
	workers, queued, busy atomic.Int64
	worked                atomic.Int64 // nanoseconds
}

// Workers is the size of the pool.
func (m *Meter) Workers() int64 { return m.workers.Load() }

// Queued counts the tasks that wait for a worker, with one whose Submit is blocked.
func (m *Meter) Queued() int64 { return m.queued.Load() }

// Busy counts the workers that have a task.
func (m *Meter) Busy() int64 { return m.busy.Load() }

// Worked is the time that finished tasks took, summed over the workers.
func (m *Meter) Worked() time.Duration { return time.Duration(m.worked.Load()) }

func (m *Meter) begin() time.Time {
	m.queued.Add(-1)
	m.busy.Add(1)
	return time.Now()
}

func (m *Meter) end(began time.Time) {
	m.worked.Add(int64(time.Since(began)))
	m.busy.Add(-1)
}
