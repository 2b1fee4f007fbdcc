package flow

import (
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/plan"
)

// A Selector picks the steps of a job that a graph has.
type Selector interface {
	// Runs reports whether a stream, or a stage without a sender of its own, is needed.
	Runs(plan.Input) bool
	Writes(*plan.Output) bool
	// Feeds reports whether a node gets the rows of one of its inputs.
	Feeds(node string, in plan.Input) bool
}

// rowsFor returns the rows that a node takes from an input of the flow: those from its start on, if it has one.
func (f *Flow) rowsFor(node string, in plan.Input) *Selection {
	from := f.streams[in.Stream]
	if in.Node() != node && !f.selector.Feeds(node, in) {
		return newSelection(from)
	}
	start, starts := f.Starts[node]
	if !starts || in.Node() == node || f.Job.Restates(f.Stage) || f.Stage.Changes() {
		return from
	}
	s, own := newSelection(from), vec.Selection(nil)
	f.computing = append(f.computing, func() {
		own = own[:0]
		for _, row := range from.Rows {
			if f.Times[row] >= start {
				own = append(own, row)
			}
		}
		s.Rows = own
	})
	return s
}
