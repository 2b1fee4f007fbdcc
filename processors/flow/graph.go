// Package flow is tier 1: it runs batches through a job's stateless steps, on any worker.
//
// Each stage has a Flow, a list of steps over the stage's batch. Steps are of three kinds, and run in this order:
//
//   - Computing steps evaluate expressions and narrow selections. They change nothing else, so if their
//     results outgrow sliceBytes they are simply run again on fewer rows.
//   - Effects write rows, fold them into partial aggregates, or reject them.
//   - Readers take the rows on to the flows of unions and expansions.
//
// One record can make any amount of output, so a batch may yield between two slices. All that it leaves
// behind is its marks: for each flow, the last row whose effects are done. To go on, the same batch is run
// again, and the rows up to the marks have no effects. This also works after a crash.
package flow

import (
	"math"
	"sync/atomic"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/table"
)

// sliceBytes is the most text that the rows of a slice may gain, unless it has only one.
const sliceBytes = 4 << 20

// A Graph is one worker's flows.
type Graph struct {
	*batch.Env
	Results *record.Results // where rows and rejects go
	Node    string          // whose sender is being added
	Refills bool            // that operator has had the rows before, though not all their fields

	flows    []*Flow // by stage
	buffers  []Buffer
	halted   *atomic.Bool
	selector Selector

	// Of the batch that is running:
	advanced bool // it has come past its marks
	limit    int  // of Bytes
	scratch  path
}

// A Buffer is memory that grows until the commit is sealed.
type Buffer interface {
	Bytes() int
	Reset()
}

// NewGraph builds some of the job's stateless steps. Once halted is set, every batch yields at its next slice.
func NewGraph(env *batch.Env, tables table.Tables, halted *atomic.Bool, selector Selector) *Graph {
	g := &Graph{Env: env, halted: halted, selector: selector}
	for _, stage := range env.Job.Stages {
		f := &Flow{Graph: g, Stage: stage, Root: newSelection(nil)}
		f.Batch.Columns, f.streams = batch.NewColumns(stage.Slots), map[*plan.Stream]*Selection{nil: f.Root}
		g.flows = append(g.flows, f)
	}
	for _, stream := range env.Job.Streams {
		if selector.Runs(plan.Input{Stage: stream.Input.Stage, Stream: stream}) {
			g.Flow(stream.Input.Stage).addStream(stream, tables, stream.Output != nil && selector.Writes(stream.Output))
		}
	}
	for _, f := range g.flows {
		if !selector.Runs(plan.Input{Stage: f.Stage}) {
			continue
		}
		switch origin := f.Stage.Origin.(type) {
		case *plan.Union:
			for number, edge := range origin.From {
				g.Flow(edge.Stage).addBranch(f, edge, number)
			}
		case *plan.Retime:
			g.Flow(origin.From.Stage).addRetime(f, origin)
		case *plan.Expand:
			g.Flow(origin.From.Stage).addExpand(f, origin)
		}
	}
	return g
}

// Flow returns a stage's flow.
func (g *Graph) Flow(stage *plan.Stage) *Flow { return g.flows[stage.Index] }

// At returns an input's flow, and its rows in that.
func (g *Graph) At(in plan.Input) (*Flow, *Selection) {
	f := g.Flow(in.Stage)
	return f, f.rowsFor(g.Node, in)
}

// Track counts a buffer in Bytes, and resets it with the others.
func (g *Graph) Track(b Buffer) { g.buffers = append(g.buffers, b) }

// Bytes is the memory of the buffers.
func (g *Graph) Bytes() (n int) {
	for _, b := range g.buffers {
		n += b.Bytes()
	}
	return n
}

// Reset empties the buffers.
func (g *Graph) Reset() {
	for _, b := range g.buffers {
		b.Reset()
	}
}

// Run takes some rows of the batch through the flow and those below it. It yields once it has made about room
// bytes, and then returns the marks from which to go on. Those are nil as long as no row has had an effect.
func (f *Flow) Run(rows vec.Selection, from []byte, room int) (next []byte, done bool) {
	g := f.Graph
	g.advanced, g.limit = false, math.MaxInt
	if room > 0 {
		g.limit = g.Results.Bytes + g.Bytes() + room
	}
	f.marks.reset()
	if from != nil {
		f.marks.read(new(wire.NewReader(from)))
	}
	if f.forwarding != nil {
		rows = f.forwarding.withTombstones(f.From.(Originals).Records(), rows)
	}
	if done = f.run(rows, &f.marks); done || len(f.marks.done) == 0 {
		return nil, done
	}
	return f.encode(&f.marks), false
}

func (f *Flow) run(rows vec.Selection, m *marks) (done bool) {
	n := f.countUpTo(rows, m.done)
	return (len(f.readers) == 0 || f.runSlices(rows[:n], m, true)) && f.runSlices(rows[n:], m, false)
}

// runSlices is told whether the rows have had their effects here, and are run again only for the readers.
func (f *Flow) runSlices(rows vec.Selection, m *marks, again bool) (done bool) {
	g := f.Graph
	for size := len(rows); len(rows) > 0; {
		if g.halted.Load() || g.advanced && g.Results.Bytes+g.Bytes() >= g.limit {
			return false
		}
		slice := rows[:min(size, len(rows))]
		if !f.compute(slice) {
			size = max(len(slice)/4, 1)
			continue
		}
		if !again {
			g.advanced, m.done = true, f.appendPath(m.done[:0], slice[len(slice)-1])
			for _, effect := range f.effects {
				effect()
			}
		}
		for i, reader := range f.readers {
			if !reader.run(m.of(i)) {
				return false
			}
		}
		rows = rows[len(slice):]
	}
	return true
}

func (f *Flow) compute(slice vec.Selection) (fits bool) {
	f.Root.Rows, f.room = slice, sliceBytes
	if f.forwarding != nil {
		f.Root.Rows = f.forwarding.setAside(slice)
	}
	if len(slice) == 1 {
		f.room = math.MaxInt
	}
	for _, step := range f.computing {
		if step(); f.room < 0 {
			return false
		}
	}
	return true
}
