package processors

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine/edition"
	"github.com/weir/weir/internal/lang/plan"
)

// A detour is the way of a rejected record through the job: into the node that refused it, and on to all that read
// that node. Everything else has had the record.
type detour struct {
	node   string
	reject record.Replay

	above, below map[string]bool // the nodes that lead to it from the source, and those that it leads to; without an operator between
}

// Replaying returns the audience of a source's reject, or nil if its node does not read that source now.
// The program must have an edition.
func (p *Program) Replaying(source *plan.Source, r record.Reject) *Audience {
	r.Replay.Timestamp = 0
	name := fmt.Sprintf("replay %d %q %v", source.Index, r.Node, r.Replay)
	if known, ok := p.audiences.Load(name); ok {
		return known.(*Audience)
	}
	d := p.detourOf(source, r)
	if d == nil {
		return nil
	}
	a := &Audience{program: p, detour: d}
	for _, out := range p.Job.Outputs {
		in := p.Job.InputOf(out)
		isMissed := d.passes(in) && (r.Replay.Missed == record.MissedAll || out.Node == r.Node)
		if isMissed && comesFrom(in, source) && d.lacks(&p.Edition.Output(out).Sink) {
			a.sinks = append(a.sinks, p.outputKeys[out.Index])
		}
	}
	for _, o := range slices.Concat(p.operators, p.shadows) {
		isMissed := func(in plan.Input) bool { return comesFrom(in, source) && (o.env.Stage.Node == r.Node || d.passes(in)) }
		if r.Replay.Missed == record.MissedAll && slices.ContainsFunc(o.Inputs(), isMissed) && d.lacks(&o.stored.Sink) {
			a.sinks = append(a.sinks, o.key)
		}
	}
	a.traceSteps()
	known, _ := p.audiences.LoadOrStore(name, a)
	return known.(*Audience)
}

func (p *Program) detourOf(source *plan.Source, r record.Reject) *detour {
	d := &detour{node: r.Node, reject: r.Replay, above: map[string]bool{}, below: map[string]bool{}}
	reads := r.Node == source.Name
	eachEdge(p.Job, func(in plan.Input, node string) {
		switch {
		case !comesFrom(in, source):
		case node == r.Node:
			reads = true
			in.Trace(func(up plan.Input) bool {
				d.above[up.Node()] = true
				return true
			})
		case d.passes(in):
			d.below[node] = true
		}
	})
	if !reads {
		return nil
	}
	return d
}

// eachEdge visits every input of the job's streams and stages, with the node that takes it.
func eachEdge(job *plan.Job, visit func(in plan.Input, node string)) {
	for _, stream := range job.Streams {
		visit(stream.Input, stream.Name)
	}
	for _, stage := range job.Stages {
		for _, in := range stage.Origin.Inputs() {
			visit(in, stage.Node)
		}
	}
}

// leadsTo reports whether an input is, or comes without an operator between from, one that matches.
func leadsTo(in plan.Input, matches func(plan.Input) bool) (found bool) {
	in.Trace(func(up plan.Input) bool {
		found = found || matches(up)
		return !found
	})
	return found
}

func comesFrom(in plan.Input, source *plan.Source) bool {
	return leadsTo(in, func(up plan.Input) bool { return up.Stage == source.Stage })
}

// passes reports whether some of an input's rows have come through the node.
func (d *detour) passes(in plan.Input) bool {
	return leadsTo(in, func(up plan.Input) bool { return up.Node() == d.node })
}

// lacks is false for a sink that a backfill has offered the record to since. A backfill's own reject was missed only by what it fed.
func (d *detour) lacks(sink *edition.Sink) bool {
	return sink.Reread == d.reject.Edition || sink.Reread < d.reject.Edition && !d.reject.Backfill
}

// feeds is false for the other inputs of a node below, such as a union of the node and its source.
func (d *detour) feeds(node string, in plan.Input) bool { return !d.below[node] || d.passes(in) }

// adopt makes what the replay has rejected stand for what is still missing. It is false for a node that has had its own turn.
func (d *detour) adopt(r *record.Reject) bool {
	switch {
	case r.Node == d.node || d.above[r.Node]:
		if r.Node = d.node; r.Replay.Missed == record.MissedAll {
			r.Replay.Missed = d.reject.Missed
		}
	case !d.below[r.Node]:
		return false
	}
	if r.Replay.Missed != record.MissedSome {
		r.Replay.Run, r.Replay.Edition, r.Replay.Backfill = d.reject.Run, d.reject.Edition, d.reject.Backfill
	}
	return true
}

// forkedNodes lists the nodes in which a source's record takes several ways, of which one can refuse it and another not.
func forkedNodes(job *plan.Job, source *plan.Source) map[string]bool {
	forked, entered, taken := map[string]bool{}, map[string]bool{}, map[plan.Input]bool{}
	eachEdge(job, func(in plan.Input, node string) {
		switch {
		case node == source.Name || !comesFrom(in, source):
		case in.Node() == node:
			forked[node], taken[in] = forked[node] || taken[in], true
		default:
			forked[node], entered[node] = forked[node] || entered[node] || waysTo(in, source) > 1, true
		}
	})
	return forked
}

func waysTo(in plan.Input, source *plan.Source) (ways int) {
	in.Trace(func(up plan.Input) bool {
		if up == (plan.Input{Stage: source.Stage}) {
			ways++
		}
		return ways < 2
	})
	return ways
}
