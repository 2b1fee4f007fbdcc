// Package engine runs a job: over files as a Local, or on Kafka as a Service. Both drive one pipeline.
//
// One goroutine, the coordinator, hands runs of records and turns of shards to a pool of workers. From time
// to time it waits for them all and seals what they have done into a commit. A commit is frozen, so it can be
// written while the workers go on with the next. The coordinator alone decides, so there are few locks.
package engine

import (
	"sync/atomic"

	"github.com/weir/weir/internal/engine/dispatch"
	"github.com/weir/weir/processors"
)

// A pipeline is both tiers on one pool of workers. Its methods belong to the coordinator.
type pipeline struct {
	tuning  Tuning
	program *processors.Program
	pool    *dispatch.Pool[*worker]
	shards  []*shard // by number; nil where another instance has it

	// positioned says that a commit has to name where each partition stands, so a batch of several records cannot be cut.
	positioned bool

	runs   []*run // since the last seal or still unfinished, in the order of reading
	paused bool   // some of them were unfinished at the last seal, and have yet to be resumed
	turn   int    // the shard that was served last
	behind int    // shards that had work left at the last seal

	announced map[uint64][][]byte // the summaries last sent, by sender

	waiting atomic.Int64 // bytes in the shards' inboxes
	bytes   atomic.Int64 // of the open commit
	intake  intake
	failure atomic.Pointer[error]
	wake    chan struct{} // a worker has changed what the coordinator may do
}

// A worker is one goroutine's memory.
type worker struct {
	*processors.Worker
	spare *buffers // for its next run
}

func newPipeline(program *processors.Program, tuning Tuning, meter *dispatch.Meter) *pipeline {
	workers := make([]*worker, tuning.Workers)
	for i := range workers {
		workers[i] = &worker{Worker: program.NewWorker()}
	}
	p := &pipeline{
		tuning: tuning, program: program, pool: dispatch.New(workers, meter), shards: make([]*shard, program.Shards),
		announced: map[uint64][][]byte{}, wake: make(chan struct{}, 1),
	}
	p.intake.open(tuning.CommitBytes)
	return p
}

// full reports whether the open commit should take no more work.
func (p *pipeline) full() bool { return p.bytes.Load() >= int64(p.tuning.CommitBytes) }

// grow adds to the open commit's size, from a worker.
func (p *pipeline) grow(bytes int) {
	if p.bytes.Add(int64(bytes)) >= int64(p.tuning.CommitBytes) {
		p.signal()
	}
}

func (p *pipeline) signal() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// fail spoils the pipeline: nothing more can be sealed.
func (p *pipeline) fail(err error) {
	p.failure.CompareAndSwap(nil, &err)
	p.signal()
}

func (p *pipeline) err() error {
	if err := p.failure.Load(); err != nil {
		return *err
	}
	return nil
}
