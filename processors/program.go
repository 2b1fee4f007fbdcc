// Package processors is what happens to rows. It knows nothing of Kafka or of the clock.
//
// A Folder, tier 1, decodes batches, runs the streams, and folds the rows into partial aggregates.
// A Shard, tier 2, merges the partials for its share of the groups, closes windows and writes
// result rows. A Shard is a pure function of the messages that it is given.
//
// These types are the engine's parts: they are built from Weir's internal plan, so other modules
// cannot use them.
package processors

import (
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/aggregate"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/internal/vec"
)

// The texts that a group keeps, in its key and in min and max, are limited so that the group always
// fits one Kafka record of the default size.
const (
	maxTextBytes      = 64 << 10
	maxGroupTextBytes = 256 << 10
)

// A Program is a job made ready to run. All Folders and Shards of one run share it.
type Program struct {
	job     *plan.Job
	run     plan.Run
	reports []*report
	layout  shuffle.Layout
}

type report struct {
	*plan.Report
	id        uint64
	source    uint64
	functions []aggregate.Function
	textLimit int

	// closed is how far a shard in this process has closed the report's windows, which a drain or
	// silence can put ahead of the watermarks. With it, tier 1 rejects such late records while it
	// still has their bytes. Shards do not rely on that.
	closed atomic.Int64
}

func (r *report) windowed() bool { return r.Window.Unit != plan.NoWindow }

// NewProgram prepares a job.
func NewProgram(job *plan.Job, run plan.Run) *Program {
	p := &Program{job: job, run: run}
	for i, manifest := range job.Manifest().Reports {
		r := &report{Report: job.Reports[i], id: manifest.ID(), source: job.Reports[i].Input.Source.ID()}
		r.closed.Store(shuffle.Never)
		layout := shuffle.ReportLayout{ID: r.id}
		texts := 0
		for j, a := range r.Aggregates {
			r.functions = append(r.functions, aggregate.For(a.Aggregate))
			layout.Aggregates = append(layout.Aggregates, manifest.Aggregates[j].ID)
			if a.Type == vec.String {
				texts++
			}
		}
		for _, by := range r.By {
			if by.Expr.Type() == vec.String {
				texts++
			}
		}
		r.textLimit = min(maxTextBytes, maxGroupTextBytes/max(texts, 1))
		p.reports, p.layout = append(p.reports, r), append(p.layout, layout)
	}
	return p
}

// Watermark returns the watermark of a partition whose greatest event time is newest.
func (p *Program) Watermark(source *plan.Source, newest int64) int64 {
	if p.run.Bounded || newest < shuffle.Never+int64(source.Lateness) {
		return shuffle.Never
	}
	return newest - int64(source.Lateness)
}

// NextClose returns the silence, longer than the given one, at which event time running on from a
// partition's watermark next closes a window that may hold its rows. It returns false after the last.
func (p *Program) NextClose(source *plan.Source, newest int64, silence time.Duration) (next time.Duration, ok bool) {
	watermark := p.Watermark(source, newest)
	if watermark == shuffle.Never {
		return 0, false
	}
	for _, r := range p.reports {
		if r.Input.Source != source || !r.windowed() {
			continue
		}
		start, end := r.Window.Around(watermark + int64(silence))
		if wait := time.Duration(end - watermark); start <= newest && (!ok || wait < next) {
			next, ok = wait, true
		}
	}
	return next, ok
}
