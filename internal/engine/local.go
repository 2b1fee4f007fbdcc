package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors"
	"github.com/weir/weir/processors/table"
	"github.com/weir/weir/state"
)

// A Sink takes a local run's results, from one goroutine.
type Sink interface {
	// Row borrows one JSON object.
	Row(out *plan.Output, value []byte) error
	Reject(record.Reject) error
}

// A RecordSink is a Sink that takes the keys and tombstones too.
type RecordSink interface {
	Records(out *plan.Output, rows *record.Rows) error
}

// Totals count a source's records. Read includes the others; Rejected is by the source itself.
type Totals struct {
	Read, Skipped, Rejected int64
	EmptyFields             []string // that are used, and had no value in any record; known once the input has ended
}

// A Local is a run with no broker. It carries the shuffle in memory, and keeps state that outgrows memory in a temporary folder.
type Local struct {
	*pipeline
	tables  table.Tables
	store   *state.Store
	dir     string
	unwatch func() bool

	job    *plan.Job
	sink   Sink
	totals []Totals
	relays []relay // by source
	news   news

	drain         uint64 // once the input has ended
	ticks         ticks  // of all the sources
	readSinceTick bool
	inBacklog     bool     // a followed run has yet to read what its inputs held at the start
	promised      [2]int64 // the last tick and drain
}

// start is pipeline.start for a run that has the one tick of all the sources.
func (r *Local) start(task *run) func(*worker) {
	task.ticks, r.readSinceTick = &r.ticks, true
	return r.pipeline.start(task)
}

// RunLocal runs a job over files, and returns the totals by source. With one shard, the default,
// a report's rows come sorted by window and group.
func RunLocal(ctx context.Context, job *plan.Job, files []File, sink Sink, tuning Tuning) ([]Totals, error) {
	return RunInputs(ctx, job, Inputs{Files: files}, sink, tuning)
}

// OpenLocal loads the job's own table files, and returns a run that waits for input. The shards are the tuning's.
func OpenLocal(ctx context.Context, job *plan.Job, run plan.Run, sink Sink, tuning Tuning) (_ *Local, err error) {
	tuning = tuning.withDefaults()
	run.Shards, run.BatchBytes = cmp.Or(tuning.Shards, 1), tuning.BatchBytes
	r := &Local{job: job, sink: sink, tables: table.New(job), totals: make([]Totals, len(job.Sources)), news: news{newSender: true}, ticks: ticks{open: plan.FirstTick}}
	if r.dir, err = os.MkdirTemp("", "weir-local-"); err != nil {
		return nil, err
	}
	if r.store, err = state.Open(r.dir, state.Options{Memory: tuning.pebbleBytes(), Logger: slog.New(slog.DiscardHandler)}); err != nil {
		return nil, errors.Join(err, os.RemoveAll(r.dir))
	}
	r.pipeline = newPipeline(processors.NewProgram(job, run, r.tables), tuning, unobserved{}.Meter())
	r.unwatch = context.AfterFunc(ctx, r.program.Halt)
	defer func() {
		if err != nil {
			_ = r.Close()
		}
	}()
	for range job.Sources {
		r.relays = append(r.relays, newRelay(noTimes))
	}
	for i := range r.shards {
		if r.shards[i], err = openShard(r.program, r.store, int32(i), tuning.cacheBytes(run.Shards)); err != nil {
			return nil, err
		}
	}
	own, err := tableFiles(ctx, job)
	for i := 0; err == nil && i < len(own); i++ {
		err = loadTable(r.tables, own[i], tuning.Registry, sink.Reject)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Close stops the workers, and deletes the state.
func (r *Local) Close() error {
	r.unwatch()
	r.program.Halt()
	r.pool.Close()
	return errors.Join(r.store.Close(), os.RemoveAll(r.dir))
}

// Finish ends the input, and writes all that is open.
func (r *Local) Finish(ctx context.Context) error {
	if err := r.finishRuns(ctx); err != nil {
		return err
	}
	r.drain = 1
	for i, source := range r.job.Sources {
		r.news.progress = append(r.news.progress,
			shuffle.Progress{Source: source.ID(), Partitions: 1, Newest: r.relays[i].Value().newest, Watermark: shuffle.Never, Drain: r.drain, Until: shuffle.Forever})
	}
	err := r.catchUp(ctx)
	for i, source := range r.job.Sources {
		r.totals[i].EmptyFields, _ = r.program.EmptyFields(source)
	}
	return err
}

// catchUp commits until nothing more follows from the input so far.
func (r *Local) catchUp(ctx context.Context) error {
	r.promiseTicks()
	for more := true; more; more = r.promiseTicks() || r.behind > 0 || slices.ContainsFunc(r.shards, func(s *shard) bool { return s.used }) {
		if err := r.settle(ctx); err != nil {
			return err
		}
	}
	return nil
}

// finishRuns returns once all the records so far have been through tier 1.
func (r *Local) finishRuns(ctx context.Context) error {
	if r.pool.Wait(); r.full() {
		return r.settle(ctx)
	}
	return nil
}

// settle commits, has the shards take the messages that this gave, and finishes the runs that have paused.
func (r *Local) settle(ctx context.Context) error {
	err := r.commit(ctx)
	for err == nil && (r.waiting.Load() > 0 || r.paused) {
		if r.waiting.Load() > 0 {
			r.runShards()
		} else {
			r.resume()
		}
		r.pool.Wait()
		if r.full() || r.err() != nil {
			err = r.commit(ctx)
		}
	}
	return err
}

func (r *Local) commit(ctx context.Context) error {
	r.pool.Wait()
	if err := cmp.Or(ctx.Err(), lostBatch(r.tuning.Registry)); err != nil {
		return err
	}
	work, err := r.seal(r.news)
	if err != nil {
		return err
	}
	r.news = news{newSender: r.news.newSender && !work.sentLayout}
	for i, messages := range work.messages {
		for _, m := range messages {
			r.deliver(r.shards[i], message{bytes: m})
		}
	}
	for _, s := range work.shards {
		if err := s.Changes.Apply(state.Mark{}); err != nil {
			return err
		}
	}
	for _, f := range work.folded {
		t := &r.totals[f.source.Index]
		t.Read, t.Skipped, t.Rejected = t.Read+f.Read, t.Skipped+f.Skipped, t.Rejected+f.Undecoded
	}
	for _, results := range work.results() {
		if err := r.write(ctx, results); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *Local) write(ctx context.Context, results *record.Results) error {
	if err := deliver(ctx, r.job, results); err != nil {
		return err
	}
	for _, rows := range results.Rows {
		if out := r.job.Outputs[rows.Output]; out.HasTopic() {
			if err := r.writeRows(out, rows); err != nil {
				return err
			}
		}
	}
	for _, reject := range results.Rejects {
		if err := r.sink.Reject(reject); err != nil {
			return err
		}
	}
	return nil
}

func (r *Local) writeRows(out *plan.Output, rows *record.Rows) error {
	if sink, ok := r.sink.(RecordSink); ok {
		return sink.Records(out, rows)
	}
	for _, value := range rows.All() {
		if err := r.sink.Row(out, value); err != nil {
			return err
		}
	}
	return nil
}
