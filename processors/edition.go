package processors

import (
	"slices"
	"sync"

	"github.com/weir/weir/internal/engine/edition"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/table"
)

// edited is what a program knows of the job's earlier versions.
type edited struct {
	// Edition is nil where there are none, as over files. What is new then starts with the rows to come.
	Edition *edition.Edition

	shadows    []*prepared // behind the operators in the layout
	outputKeys []uint64    // by output: its key as a sink
	sinksOf    map[*plan.Stage][]uint64

	audiences sync.Map // by a text that tells them apart
}

// A role is an operator's or a shadow's part in the edition.
type role struct {
	id, key uint64 // in the layout, and as a sink
	stored  *edition.Operator

	waits []*edition.Backfill // that have an edge to it
	sends []*edition.Backfill // that have an edge from its stage
	twins []*prepared         // its shadows

	// Of a shadow:
	real     *prepared
	backfill *edition.Backfill
	shadow   *edition.Shadow
}

// NewEditedProgram is NewProgram for a job that keeps its state from one version to the next.
func NewEditedProgram(job *plan.Job, run plan.Run, tables table.Tables, e *edition.Edition) *Program {
	p := NewProgram(job, run, tables)
	p.Edition, p.Starts, p.sinksOf = e, e.Starts, map[*plan.Stage][]uint64{}
	for _, out := range job.Outputs {
		stored := e.Output(out)
		p.outputKeys, p.Published[out.Index] = append(p.outputKeys, stored.Key()), stored.Published
		for _, sender := range job.SendersOf(out) {
			p.sinksOf[sender] = append(p.sinksOf[sender], stored.Key())
		}
	}
	for _, o := range p.operators {
		o.stored = e.Operator(o.id)
		o.key, o.env.Seed, o.env.Born = o.stored.Key(), o.stored.Seed, o.stored.Born
		for _, b := range e.Backfills {
			if shadow := b.Shadow(o.id); shadow != nil {
				p.addShadow(o, b, shadow)
			}
		}
	}
	for _, o := range slices.Concat(p.operators, p.shadows) {
		for _, sender := range o.env.Stage.Senders() {
			p.sinksOf[sender] = append(p.sinksOf[sender], o.key)
		}
		for _, b := range e.Backfills {
			if slices.ContainsFunc(b.Edges, func(edge edition.Edge) bool { return edge.To == o.key }) {
				o.waits = append(o.waits, b)
			}
			if b.Sends(o.id) {
				o.sends = append(o.sends, b)
			}
		}
	}
	return p
}

func (p *Program) addShadow(of *prepared, b *edition.Backfill, shadow *edition.Shadow) {
	twin, layout := new(*of), p.layout[of.place]
	twin.env = &operator.Env{Env: p.Env, Stage: of.env.Stage, Tables: p.tables, Seed: of.env.Seed}
	twin.env.KnownLateBefore.Store(shuffle.Never)
	twin.role = role{id: b.ID(of.id), key: b.ID(of.id), stored: of.stored, real: of, backfill: b, shadow: shadow}
	twin.place, twin.awaited, layout.ID = len(p.layout), false, twin.id
	p.shadows, p.layout, of.twins = append(p.shadows, twin), append(p.layout, layout), append(of.twins, twin)
}

// at returns the operator or shadow at a place in the layout.
func (p *Program) at(place int) *prepared {
	if place < len(p.operators) {
		return p.operators[place]
	}
	return p.shadows[place-len(p.operators)]
}

// isDormant reports whether an edit has dropped an operator, whose state waits for a rollback.
func (p *Program) isDormant(id uint64, born int) bool {
	if p.Edition == nil {
		return false
	}
	o := p.Edition.Operator(id)
	return o != nil && o.Dropped != nil && o.Born == born
}

// born is the edition from which the operator's state dates.
func (o *prepared) born() int {
	switch {
	case o.real != nil:
		return o.backfill.Edition
	case o.stored != nil:
		return o.stored.Born
	}
	return 0
}
