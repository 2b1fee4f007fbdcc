// Package processors is what happens to rows. It knows nothing of Kafka or of the clock.
//
// A Worker, tier 1, decodes records, runs them through the stateless steps of package flow, and gathers
// what the operators' senders make of them for the shuffle. A Shard, tier 2, hands those entries to its
// share of each operator, follows event time, and has the operators give rows again, which a Worker takes
// on from there. A Shard is a pure function of the messages that it is given.
//
// Nothing here knows one operator from another: package operator is all that they have in common.
package processors

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/progress"
	"github.com/weir/weir/processors/table"
)

// A Program is a job made ready to run. All Workers and Shards of one run share it.
type Program struct {
	*batch.Env
	tables    table.Tables
	operators []*prepared
	layout    shuffle.Layout // beside operators
	cachers   int            // the operators that share a shard's spare memory

	tickEdges []TickEdge
	edgesFrom map[*plan.Stage][]TickEdge
	edited

	presences []presence // by source
	halted    atomic.Bool
}

// prepared is an operator, with what follows from its place in the job.
type prepared struct {
	operator.Operator
	role
	place     int // in the layout
	env       *operator.Env
	timing    plan.Timing
	inputs    progress.Inputs
	sources   []*plan.Source // all that are upstream
	awaitsEnd bool           // its rows come in no order of time
	awaited   bool           // another operator waits for its progress in event time

	tickInputs []TickEdge
}

// NewProgram prepares a job. Its tables may go on changing.
func NewProgram(job *plan.Job, run plan.Run, tables table.Tables) *Program {
	p := &Program{Env: &batch.Env{Job: job, Plan: job.Manifest().Plan, Run: run}, tables: tables, presences: newPresences(job)}
	p.Starts, p.Published = job.FixedStarts(), make([]int, len(job.Outputs))
	for _, stage := range job.Stages {
		if stage.Operator() == nil {
			continue
		}
		op := stage.Origin.(operator.Operator)
		o := &prepared{Operator: op, env: &operator.Env{Env: p.Env, Stage: stage, Tables: tables}, timing: op.Timing(), inputs: progress.InputsOf(stage), sources: stage.Sources(), awaitsEnd: stage.AwaitsEnd()}
		o.id, o.place, o.env.Seed = stage.ID, len(p.operators), stage.ID
		o.env.KnownLateBefore.Store(shuffle.Never)
		senders := stage.Senders()
		for _, earlier := range p.operators {
			earlier.awaited = earlier.awaited || !o.timing.Ticks && slices.Contains(senders, earlier.env.Stage)
		}
		if cacher, ok := op.(operator.Cacher); ok && cacher.Caches() {
			p.cachers++
		}
		layout := op.Layout()
		layout.ID = stage.ID
		p.operators, p.layout = append(p.operators, o), append(p.layout, layout)
	}
	p.connectTicks()
	return p
}

// Halt makes every batch yield at its next slice, from any goroutine.
func (p *Program) Halt() { p.halted.Store(true) }

// Halted reports whether Halt was called.
func (p *Program) Halted() bool { return p.halted.Load() }

// Chained reports whether any operator reads what another gives.
func (p *Program) Chained() bool {
	return p.HasTicks() || slices.ContainsFunc(p.operators, func(o *prepared) bool { return o.awaited || o.sends != nil })
}

// WaitsFor reports whether some operator keeps one source's rows until another's watermark has passed them.
func (p *Program) WaitsFor(source, other *plan.Source) bool {
	return slices.ContainsFunc(p.operators, func(o *prepared) bool {
		return !o.timing.Timeless && slices.Contains(o.sources, source) && slices.Contains(o.sources, other)
	})
}

// silenceTick is the pace of time in a silence, for what may end at any moment and not at a window's end.
const silenceTick = time.Second

// NextClose returns the silence, longer than the given one, at which event time running on from a
// partition's watermark may next close something that holds its rows. It returns false after the last.
func (p *Program) NextClose(source *plan.Source, newest int64, silence time.Duration) (next time.Duration, ok bool) {
	watermark := p.Watermark(source, newest)
	if watermark == shuffle.Never {
		return 0, false
	}
	// Time runs on from the highest watermark, and another source's rows are at most its lateness ahead of that.
	reach := p.Job.Reach(func(other *plan.Source) int64 { return plan.Shift(watermark, other.Lateness) })
	now, at := plan.Shift(watermark, silence), int64(shuffle.Forever)
	for _, o := range p.operators {
		holds := now <= reach[o.env.Stage.Index]
		switch t := o.timing; {
		case t.Timeless || !slices.Contains(o.sources, source):
		case t.Window.Fixed() && t.Window != plan.Moment && holds:
			_, end := t.Window.First(now)
			at = min(at, end)
		case holds || t.Timers && !t.Window.Fixed():
			at = min(at, plan.Shift(now, silenceTick))
		}
	}
	return time.Duration(at - watermark), at != shuffle.Forever
}
