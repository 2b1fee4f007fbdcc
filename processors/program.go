// Package processors is what happens to rows. It knows nothing of Kafka or of the clock.
//
// A Folder, tier 1, runs batches through a stage's streams, and turns their rows into partial
// aggregates or keyed rows for the shuffle. A Shard, tier 2, takes those for its share of the keys,
// closes windows, and gives rows again, which a Folder takes on from there. A Shard is a pure
// function of the messages that it is given.
//
// These types are the engine's parts: they are built from Weir's internal plan, so other modules
// cannot use them.
package processors

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/aggregate"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/internal/vec"
)

// What state keeps is limited, so that each of its records fits a Kafka record of the default size.
const (
	maxTextBytes      = 64 << 10 // in a group's key, or in min and max
	maxGroupTextBytes = 256 << 10
	maxItemBytes      = 384 << 10 // a row on its way to a keyed stage, with its key
)

// A Program is a job made ready to run. All Folders and Shards of one run share it.
type Program struct {
	job    *plan.Job
	run    plan.Run
	tables Tables
	nodes  []*node
	layout shuffle.Layout // beside nodes

	presences []presence // by source
}

// A node is a report or a keyed stage: something that has state on the shards.
type node struct {
	stage   *plan.Stage
	senders []*plan.Stage
	kin     []kin          // the same, by their sources
	sources []*plan.Source // all that are upstream
	sends   bool           // another node waits for its progress

	keyed   *plan.Keyed
	schemas []shuffle.Schema // by exchange
	watched []*plan.Stage    // an alert's sources

	report    *plan.Report
	functions []aggregate.Function
	textLimit int
	hasSets   bool

	// closed is how far a shard in this process has closed the node, which a drain or silence can
	// put ahead of the watermarks. With it, tier 1 rejects such late records while it still has
	// their bytes. Shards do not rely on that.
	closed atomic.Int64
}

// NewProgram prepares a job. Its tables may go on changing.
func NewProgram(job *plan.Job, run plan.Run, tables Tables) *Program {
	p := &Program{job: job, run: run, tables: tables, presences: newPresences(job)}
	manifests := job.Manifest().Reports
	for _, stage := range job.Stages {
		n, layout := &node{stage: stage}, shuffle.NodeLayout{ID: stage.ID}
		switch origin := stage.Origin.(type) {
		case *plan.Report:
			n.prepareReport(origin)
			for _, a := range manifests[origin.Index].Aggregates {
				layout.Aggregates = append(layout.Aggregates, a.ID)
			}
		case *plan.Keyed:
			n.keyed = origin
			for side, exchange := range origin.From {
				n.schemas = append(n.schemas, schemaOf(side, exchange.Fields))
			}
			layout.Schemas = n.schemas
			if _, ok := origin.Operator.(*plan.Alert); ok {
				n.watched = sourcesOf(stage)
			}
		default:
			continue
		}
		n.senders, n.sources = stage.Senders(), stage.Sources()
		n.kin = kinAmong(n.senders)
		n.closed.Store(shuffle.Never)
		for _, earlier := range p.nodes {
			earlier.sends = earlier.sends || slices.Contains(n.senders, earlier.stage)
		}
		p.nodes, p.layout = append(p.nodes, n), append(p.layout, layout)
	}
	return p
}

func (n *node) prepareReport(r *plan.Report) {
	n.report = r
	texts := 0
	for _, a := range r.Aggregates {
		n.functions, n.hasSets = append(n.functions, aggregate.For(a.Aggregate)), n.hasSets || a.Distinct
		if a.Type == vec.String {
			texts++
		}
		if a.By != nil && a.By.Type() == vec.String {
			texts++
		}
	}
	for _, by := range r.By {
		if by.Expr.Type() == vec.String {
			texts++
		}
	}
	n.textLimit = min(maxTextBytes, maxGroupTextBytes/max(texts, 1))
}

// Chained reports whether any node reads what a shard gives, through the shuffle.
func (p *Program) Chained() bool {
	return slices.ContainsFunc(p.nodes, func(n *node) bool { return n.sends })
}

// WaitsFor reports whether some node keeps one source's rows until another's watermark has passed them.
func (p *Program) WaitsFor(source, other *plan.Source) bool {
	return slices.ContainsFunc(p.nodes, func(n *node) bool {
		timeless := n.report != nil && n.report.Window.Unit == plan.NoWindow && n.report.Expire == 0 || n.keyed != nil && n.keyed.Report != nil
		return !timeless && slices.Contains(n.sources, source) && slices.Contains(n.sources, other)
	})
}

// Watermark returns the watermark of a partition whose greatest event time is newest.
func (p *Program) Watermark(source *plan.Source, newest int64) int64 {
	if p.run.Bounded {
		return shuffle.Never
	}
	return plan.Shift(newest, -source.Lateness)
}

func (p *Program) timeText(t int64) string {
	return time.Unix(0, t).In(p.job.Zone).Format(time.RFC3339Nano)
}

// checkSize refuses a row that its topic would not take.
func (p *Program) checkSize(out *plan.Output, key, value []byte) error {
	if size := len(key) + len(value); p.run.RowBytes != nil && size > p.run.RowBytes[out.Index] {
		return reasoned{record.TooLarge, fmt.Errorf("the row takes %d bytes, and max.message.bytes of topic %s leaves room for %d", size, out.Topic, p.run.RowBytes[out.Index])}
	}
	return nil
}
