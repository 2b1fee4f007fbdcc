package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/processors"
	"github.com/weir/weir/state"
)

// A File is one input of a source.
type File struct {
	Source *plan.Source
	Name   string
	Open   func() (io.ReadCloser, error)
}

// A Sink takes a local run's results, from one goroutine.
type Sink interface {
	// Row borrows one JSON object.
	Row(out *plan.Output, value []byte) error
	Reject(record.Reject) error
}

// Totals count a source's records. Read includes the others; Rejected is by the source itself.
type Totals struct{ Read, Skipped, Rejected int64 }

// A localRun carries the shuffle in memory, and keeps state that outgrows memory in a temporary folder.
type localRun struct {
	*pipeline
	job    *plan.Job
	sink   Sink
	totals []Totals
	news   shuffle.News
}

// RunLocal runs a job over files, and returns the totals by source. With one shard, the default,
// a report's rows come sorted by window and group.
func RunLocal(ctx context.Context, job *plan.Job, files []File, sink Sink, tuning Tuning) (_ []Totals, err error) {
	tuning = tuning.withDefaults()
	dir, err := os.MkdirTemp("", "weir-local-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	store, err := state.Open(dir, state.Options{Memory: tuning.pebbleBytes(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, store.Close()) }()

	shards := cmp.Or(tuning.Shards, 1)
	program := processors.NewProgram(job, plan.Run{Shards: shards, Bounded: true})
	r := &localRun{newPipeline(program, shards, tuning), job, sink, make([]Totals, len(job.Sources)), shuffle.News{NewSender: true}}
	defer r.pool.Close()
	for i := range r.shards {
		if r.shards[i], err = openShard(program, store, int32(i), tuning.cacheBytes(shards)); err != nil {
			return nil, err
		}
	}
	for _, file := range files {
		if err := r.read(ctx, file); err != nil {
			return nil, err
		}
	}
	return r.totals, r.finish(ctx)
}

func (r *localRun) read(ctx context.Context, file File) error {
	reader, err := file.Open()
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }() // only read
	blocks, err := file.Source.Format.OpenFile(reader)
	if err != nil {
		return fmt.Errorf("%s: %w", file.Name, err)
	}
	feed, times := plan.Feed{Source: file.Source, Format: blocks.Spec(), Origin: file.Name}, noTimes()
	for ctx.Err() == nil {
		block, err := blocks.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
		r.fold(feed, &times, func(w *worker, _ bool) (bool, error) {
			block.Split(&w.records, r.tuning.BatchRows)
			return block.More(), nil
		}, block.Release)
		if r.full() {
			if err := r.settle(ctx); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (r *localRun) finish(ctx context.Context) error {
	for _, source := range r.job.Sources {
		r.news.Progress = append(r.news.Progress,
			shuffle.Progress{Source: source.ID(), Partitions: 1, Newest: shuffle.Never, Watermark: shuffle.Never, Drain: 1})
	}
	if err := r.settle(ctx); err != nil {
		return err
	}
	for more := true; more; more = r.behind > 0 {
		if err := r.commit(ctx); err != nil {
			return err
		}
	}
	return nil
}

// settle commits, and has the shards take the messages that this gave.
func (r *localRun) settle(ctx context.Context) error {
	err := r.commit(ctx)
	for err == nil && r.waiting > 0 {
		r.runShards()
		r.pool.Wait()
		if err = r.err(); err == nil && r.full() {
			err = r.commit(ctx)
		}
	}
	return err
}

func (r *localRun) commit(ctx context.Context) error {
	r.pool.Wait()
	if err := lostBatch(r.job); err != nil {
		return err
	}
	work, err := r.seal(r.news)
	if err != nil {
		return err
	}
	r.news = shuffle.News{}
	for i, messages := range work.messages {
		for _, m := range messages {
			r.deliver(r.shards[i], message{bytes: m})
		}
	}
	for _, s := range work.shards {
		if err := s.changes.Apply(state.Mark{}); err != nil {
			return err
		}
	}
	for _, f := range work.folded {
		t := &r.totals[f.source.Index]
		*t = Totals{t.Read + f.Read, t.Skipped + f.Skipped, t.Rejected + f.Undecoded}
	}
	for _, results := range work.results() {
		if err := r.write(results); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *localRun) write(results *record.Results) error {
	for _, rows := range results.Rows {
		for _, value := range rows.All() {
			if err := r.sink.Row(r.job.Outputs[rows.Output], value); err != nil {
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
