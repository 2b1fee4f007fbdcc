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

// eventTimes are what a partition's records so far mean for those that follow.
type eventTimes struct {
	newest int64 // the greatest, which sets the watermark
	last   int64 // of the last good record, which places a time in a repeated hour
}

// newestTimes carries a partition's eventTimes from each run of its records to the next.
type newestTimes = dispatch.Relay[eventTimes]

func noTimes() newestTimes { return dispatch.NewRelay(eventTimes{shuffle.Never, record.NoTime}) }

// fold has a worker take a partition's next run of records through tier 1. Runs are decoded in
// parallel, learn their watermark in order, and are folded in parallel again. release is
// called once the run's bytes are no longer needed.
func (p *pipeline) fold(feed plan.Feed, times *newestTimes, next batcher, release func()) {
	p.pool.Submit(p.folding(feed, times, false, next, release))
}

// folding returns fold's task. The partition's later tasks wait for it. The files of a source share
// their times, so startsFile says that the run has no previous record.
func (p *pipeline) folding(feed plan.Feed, times *newestTimes, startsFile bool, next batcher, release func()) func(*worker) {
	out, leg := &folded{source: feed.Source}, times.Next()
	p.folded = append(p.folded, out)
	return func(w *worker) {
		defer release()
		partials := w.folder.Bytes()
		var seen eventTimes
		received := false
		receive := func() int64 {
			if !received {
				seen, received = leg.Receive(), true
				if startsFile {
					seen.last = record.NoTime
				}
			}
			return seen.last
		}
		w.records.Previous = receive
		for first, more := true, true; more || w.records.HasMoreRows(); first = false {
			if !w.records.NextRows() {
				more = p.nextBatch(w, next, first, feed, &out.Results)
			}
			batchNewest := w.folder.Decode(feed, &w.records, time.Now(), &out.Results)
			receive()
			before := seen.newest
			seen.newest = max(before, batchNewest)
			if last := w.folder.Last(); last != record.NoTime {
				seen.last = last
			}
			if !more && !w.records.HasMoreRows() {
				leg.Pass(seen)
			}
			w.folder.Fold(before)
		}
		if p.bytes.Add(int64(out.Bytes+w.folder.Bytes()-partials)) >= int64(p.tuning.CommitBytes) {
			p.signal()
		}
	}
}

// nextBatch fills w.records, and says whether more follow. A failure leaves them empty,
// and spoils the pipeline unless it is of one batch that can be rejected.
func (p *pipeline) nextBatch(w *worker, next batcher, first bool, feed plan.Feed, out *record.Results) bool {
	more, err := next(w, first)
	if reject, ok := rejectUnreadable(err, feed, w.records.Partition); ok {
		out.AddReject(reject)
		out.Read += reject.Records
		return more
	}
	if err != nil {
		p.fail(err)
		w.records.Reset()
	}
	return more && err == nil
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
