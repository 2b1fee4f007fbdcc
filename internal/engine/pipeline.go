// Package engine runs a job: over files with RunLocal, or on Kafka as a Service.
//
// Both drive one pipeline. A single goroutine coordinates: it hands batches to the workers, and
// from time to time waits for them all and seals what they have done into a commit. A commit is
// frozen, so it can be written while the workers go on with the next.
package engine

import (
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/dispatch"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/processors"
)

// A pipeline is both tiers on one pool of workers. Its methods belong to the coordinator.
type pipeline struct {
	tuning  Tuning
	chained bool // shards send messages too
	pool    *dispatch.Pool[*worker]
	shards  []*shard // by number; nil where another instance has it

	folded  []*folded // since the last seal, in the order of reading
	waiting int       // bytes in the shards' inboxes
	turn    int       // the shard that was served last
	behind  int       // shards that had work left at the last seal

	bytes   atomic.Int64 // of the open commit
	failure atomic.Pointer[error]
	wake    chan struct{} // a worker has changed what the coordinator may do
}

// A worker is one goroutine's memory.
type worker struct {
	folder   *processors.Folder
	records  record.Batch
	unpacker kafka.Unpacker
}

// folded is what tier 1 made of one run of records.
type folded struct {
	source *plan.Source
	record.Results
}

// A batcher fills w.records with the next records of a run, and says whether more follow.
type batcher func(w *worker, first bool) (more bool, err error)

func newPipeline(program *processors.Program, shards int, tuning Tuning, meter *dispatch.Meter) *pipeline {
	workers := make([]*worker, tuning.Workers)
	for i := range workers {
		workers[i] = &worker{folder: program.NewFolder()}
	}
	return &pipeline{tuning: tuning, chained: program.Chained(), pool: dispatch.New(workers, meter), shards: make([]*shard, shards), wake: make(chan struct{}, 1)}
}

// newestTimes carries a partition's greatest event time from each run of its records to the next.
type newestTimes = dispatch.Relay[int64]

func noTimes() newestTimes { return dispatch.NewRelay[int64](shuffle.Never) }

// fold has a worker take a partition's next run of records through tier 1. Runs are decoded in
// parallel, learn their watermark in order, and are folded in parallel again. release is
// called once the run's bytes are no longer needed.
func (p *pipeline) fold(feed plan.Feed, times *newestTimes, next batcher, release func()) {
	p.pool.Submit(p.folding(feed, times, next, release))
}

// folding returns fold's task. The partition's later tasks wait for it.
func (p *pipeline) folding(feed plan.Feed, times *newestTimes, next batcher, release func()) func(*worker) {
	out, leg := &folded{source: feed.Source}, times.Next()
	p.folded = append(p.folded, out)
	return func(w *worker) {
		defer release()
		partials := w.folder.Bytes()
		var newest int64
		for first, more := true, true; more; first = false {
			var err error
			if more, err = next(w, first); err != nil {
				p.fail(err)
				w.records.Reset()
				more = false
			}
			batchNewest := w.folder.Decode(feed, &w.records, time.Now(), &out.Results)
			if first {
				newest = leg.Receive()
			}
			before := newest
			if newest = max(newest, batchNewest); !more {
				leg.Pass(newest)
			}
			w.folder.Fold(before)
		}
		if p.bytes.Add(int64(out.Bytes+w.folder.Bytes()-partials)) >= int64(p.tuning.CommitBytes) {
			p.signal()
		}
	}
}

// full reports whether the open commit should take no more work.
func (p *pipeline) full() bool { return p.bytes.Load() >= int64(p.tuning.CommitBytes) }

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
