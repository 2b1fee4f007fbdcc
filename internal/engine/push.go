package engine

import (
	"context"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
)

// This file is how a Go program feeds a local run, and takes rows from any run. Each source has one watermark.

// BatchRows is the most records that one Push should have.
func (r *Local) BatchRows() int { return r.tuning.BatchRows }

// Totals returns what has been committed, by source.
func (r *Local) Totals() []Totals { return r.totals }

// Push hands a source's or a table's next records to a worker, which has fill add them to an empty batch.
func (r *Local) Push(ctx context.Context, source *plan.Source, fill func(*record.Batch)) error {
	feed := plan.Feed{Source: source, Format: source.Format, Origin: source.Name, Topic: source.TopicFor(source.Name), Registry: r.tuning.Registry}
	if source.Stage == nil {
		var records record.Batch
		var out record.Results
		fill(&records)
		r.tables[source.Index].Add(feed, &records, &out)
		if twin := r.job.Tables[source.Index].Changes; twin != nil {
			return r.Push(ctx, twin, fill)
		}
		return r.write(ctx, &out)
	}
	return r.submit(ctx, &run{feed: feed, relay: &r.relays[source.Index], read: func(b *buffers, _ bool, _ int) (bool, error) {
		b.records.Reset()
		b.records.Partition = 0
		fill(&b.records)
		return false, nil
	}})
}

// Raise moves a source's watermark on to t, as a record would.
func (r *Local) Raise(source *plan.Source, t int64) {
	leg := r.relays[source.Index].Next()
	b := leg.Receive()
	b.newest = max(b.newest, plan.Shift(t, source.Lateness))
	leg.Pass(b)
}

// A Stillness says that a source holds no other back.
type Stillness struct {
	Silence time.Duration // 0 unless it is idle
	Ended   bool
}

// Advance announces the watermarks, and writes all that they close. stillness may be nil.
func (r *Local) Advance(ctx context.Context, stillness []Stillness) error {
	if err := r.finishRuns(ctx); err != nil {
		return err
	}
	for i, source := range r.job.Sources {
		newest := r.relays[i].Value().newest
		p := shuffle.Progress{Source: source.ID(), Partitions: 1, Newest: newest, Watermark: r.program.Watermark(source, newest)}
		if stillness != nil {
			p.Silence = stillness[i].Silence
			if stillness[i].Ended {
				p.Watermark = newest
			}
		}
		r.news.progress = append(r.news.progress, p)
	}
	return r.catchUp(ctx)
}

// deliver hands over the rows that the program takes itself. Those that it refuses join the rejects.
func deliver(ctx context.Context, job *plan.Job, results *record.Results) error {
	for _, rows := range results.Rows {
		if out := job.Outputs[rows.Output]; !out.HasTopic() {
			if err := out.Sink.Deliver(ctx, rows, results.AddReject); err != nil {
				return err
			}
		}
	}
	return nil
}
