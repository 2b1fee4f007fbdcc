package processors

import (
	"github.com/weir/weir/internal/intern"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/internal/vec"
)

// A Folder is one worker's share of tier 1. It takes batches of any source, partition and shard.
type Folder struct {
	program *Program
	flows   []*flow   // by stage
	inlets  []*inlet  // by source
	outlets []*outlet // by stage; nil unless a shard makes its rows
	parts   []part    // by node

	current  *inlet // of the batch between Decode and Fold
	results  *record.Results
	combiner combiner
}

// A part gathers what a worker sends to one node in a commit.
type part interface {
	bytes() int
	flush() shuffle.FlushedNode
}

// NewFolder returns a worker's tier 1.
func (p *Program) NewFolder() *Folder {
	f := &Folder{program: p, inlets: make([]*inlet, len(p.job.Sources)), outlets: make([]*outlet, len(p.job.Stages)), parts: make([]part, len(p.nodes))}
	f.combiner.keys = intern.NewStrings()
	for _, stage := range p.job.Stages {
		flow := f.newFlow(stage)
		if source, ok := stage.Origin.(*plan.Source); ok {
			f.inlets[source.Index] = newInlet(flow, source)
		} else if stage.IsSender() {
			f.outlets[stage.Index] = newOutlet(flow)
		}
		f.flows = append(f.flows, flow)
	}
	for _, stream := range p.job.Streams {
		f.flowOf(stream.Input).addStream(stream)
	}
	for _, flow := range f.flows {
		switch origin := flow.stage.Origin.(type) {
		case *plan.Union:
			for branch, edge := range origin.From {
				f.flowOf(edge.Input).addBranch(flow, edge, branch)
			}
		case *plan.Expand:
			f.flowOf(origin.From.Input).addExpand(flow, origin)
		}
	}
	// Reports without a where go first, because the others can use their groupings.
	for _, filtered := range []bool{false, true} {
		for i, n := range p.nodes {
			if n.report != nil && (n.report.Where != nil) == filtered {
				f.parts[i] = f.flowOf(n.report.Input).addReport(n)
			}
		}
	}
	for i, n := range p.nodes {
		if n.keyed != nil {
			f.parts[i] = f.addExchanges(n)
		}
	}
	return f
}

func (f *Folder) flowOf(in plan.Input) *flow { return f.flows[in.Stage.Index] }

func newVectors(n int) []*vec.Vector {
	vectors := make([]*vec.Vector, n)
	for i := range vectors {
		vectors[i] = new(vec.Vector)
	}
	return vectors
}

// Bytes is the memory that the partials and keyed rows take, flushed and packed too.
func (f *Folder) Bytes() (n int) {
	for _, part := range f.parts {
		n += part.bytes()
	}
	for _, flow := range f.flows {
		for _, t := range flow.tables {
			n += t.Bytes()
		}
	}
	return n
}
