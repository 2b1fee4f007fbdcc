package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"

	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/processors"
	"github.com/weir/weir/state"
)

// A File is one input of a source or table.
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
	times  []newestTimes // by source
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

	own, err := tableFiles(ctx, job)
	if err != nil {
		return nil, err
	}
	tables := processors.NewTables(job)
	for _, file := range slices.Concat(own, files) {
		if file.Source.Stage == nil {
			if err := loadTable(tables, file, sink.Reject); err != nil {
				return nil, err
			}
		}
	}

	shards := cmp.Or(tuning.Shards, 1)
	program := processors.NewProgram(job, plan.Run{Shards: shards, Bounded: true}, tables)
	r := &localRun{newPipeline(program, shards, tuning, unobserved{}.Meter()), job, sink, make([]Totals, len(job.Sources)), nil, shuffle.News{NewSender: true}}
	for range job.Sources {
		r.times = append(r.times, noTimes())
	}
	defer r.pool.Close()
	for i := range r.shards {
		if r.shards[i], err = openShard(program, store, int32(i), tuning.cacheBytes(shards)); err != nil {
			return nil, err
		}
	}
	for i, file := range files {
		if file.Source.Stage == nil {
			continue
		}
		if err := r.read(ctx, file, int32(i)); err != nil {
			return nil, err
		}
	}
	return r.totals, r.finish(ctx)
}

// readBlocks hands each block of a file to take, which has to release it.
func readBlocks(file File, take func(plan.Feed, *format.Block) error) error {
	reader, err := file.Open()
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }() // only read
	blocks, err := file.Source.Format.OpenFile(reader)
	if err != nil {
		return fmt.Errorf("%s: %w", file.Name, err)
	}
	feed := plan.Feed{Source: file.Source, Format: blocks.Spec(), Origin: file.Name}
	for {
		block, err := blocks.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
		if err := take(feed, block); err != nil {
			return err
		}
	}
}

// read takes a file as a partition of its source.
func (r *localRun) read(ctx context.Context, file File, partition int32) error {
	return readBlocks(file, func(feed plan.Feed, block *format.Block) error {
		r.fold(feed, &r.times[file.Source.Index], func(w *worker, _ bool) (bool, error) {
			block.Split(&w.records, r.tuning.BatchRows)
			w.records.Partition = partition
			return block.More(), nil
		}, block.Release)
		if r.full() {
			return r.settle(ctx)
		}
		return ctx.Err()
	})
}

func (r *localRun) finish(ctx context.Context) error {
	for i, source := range r.job.Sources {
		r.news.Progress = append(r.news.Progress,
			shuffle.Progress{Source: source.ID(), Partitions: 1, Newest: r.times[i].Value(), Watermark: shuffle.Never, Drain: 1})
	}
	for more := true; more; more = r.behind > 0 || slices.ContainsFunc(r.shards, func(s *shard) bool { return s.used }) {
		if err := r.settle(ctx); err != nil {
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
		if err := s.Changes.Apply(state.Mark{}); err != nil {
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
