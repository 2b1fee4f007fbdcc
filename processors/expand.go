package processors

import (
	"fmt"
	"sort"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/vec"
)

// A branch is the provenance of a union's batch, whose rows are those of one of its inputs.
type branch struct {
	provenance
	number int
}

func (b *branch) appendOrder(dst []byte, row int32) []byte {
	return appendOrdinal(b.provenance.appendOrder(dst, row), uint64(b.number))
}

// addBranch lends each batch's columns to a union.
func (w *flow) addBranch(union *flow, edge *plan.Edge, number int) {
	at, from := w.streams[edge.Stream], &branch{number: number}
	w.step(func() {
		if len(at.rows) == 0 {
			return
		}
		for _, field := range edge.Fields {
			union.batch.Columns[field.To] = w.batch.Columns[field.Slot]
		}
		from.provenance = w.from
		union.from, union.batch.Rows, union.times, union.root.rows = from, w.batch.Rows, w.times, at.rows
		union.run()
	})
}

// An expander makes an Expand's batches from its input's, and is their provenance.
type expander struct {
	provenance
	in, out   *flow
	expand    *plan.Expand
	transform plan.Transform
	at        *selection
	needs     needs
	values    []*value

	args []*vec.Vector
	rows vec.Selection
	made plan.Expansion
}

func (w *flow) addExpand(out *flow, expand *plan.Expand) {
	e := &expander{in: w, out: out, expand: expand, transform: expand.New(), at: w.streams[expand.From.Stream]}
	for _, arg := range expand.Args {
		e.values = append(e.values, e.needs.need(w, e.at, arg, expand.Text).value)
	}
	for _, field := range expand.Gives {
		e.made.Columns = append(e.made.Columns, out.batch.Columns[field.Slot])
	}
	out.from = e
	w.step(e.run)
}

func (e *expander) run() {
	in := e.in
	e.provenance, in.failures, e.args = in.from, in.failures[:0], e.args[:0]
	e.needs.addFailures(&in.failures)
	in.failures.Settle()
	e.rows = e.at.rows.Without(in.failures, e.rows)
	for _, v := range e.values {
		e.args = append(e.args, v.vector)
	}
	for rows := e.rows; len(rows) > 0; {
		e.made.Parents, e.made.Failures = e.made.Parents[:0], e.made.Failures[:0]
		rows = rows[e.transform.Apply(e.args, in.times, rows, &e.made):]
		for _, f := range e.made.Failures {
			in.failures.Add(f.Row, fmt.Errorf("%s: %w", e.expand.Text, f.Err))
		}
		if len(e.made.Parents) > 0 {
			e.gather()
			e.out.run()
		}
	}
	in.failures.Settle()
	in.reject(e.out.stage.Node, record.Eval, in.failures)
}

// gather gives each new row the time and the fields of its parent.
func (e *expander) gather() {
	in, out, parents := e.in, e.out, e.made.Parents
	out.batch.Rows, out.root.rows, out.times = len(parents), out.root.rows.All(len(parents)), vec.Resize(out.times, len(parents))
	for row, parent := range parents {
		out.times[row] = in.times[parent]
	}
	for _, field := range e.expand.From.Fields {
		from, to := in.batch.Columns[field.Slot], out.batch.Columns[field.To]
		if !field.Type.IsList() {
			to.Reset(field.Type, len(parents))
			for row, parent := range parents {
				to.Set(int32(row), from, parent)
			}
			continue
		}
		// The items are shared: a copy for each row would take quadratic room.
		to.Items = nil
		to.Reset(field.Type, len(parents))
		to.Items = from.Items
		for row, parent := range parents {
			if to.Spans[row] = from.Spans[parent]; from.IsNull(parent) {
				to.SetNull(int32(row))
			}
		}
	}
}

func (e *expander) reject(row int32, r record.Reject) { e.provenance.reject(e.made.Parents[row], r) }

func (e *expander) watermarkAt(row int32) int64 { return e.provenance.watermarkAt(e.made.Parents[row]) }

func (e *expander) appendOrder(dst []byte, row int32) []byte {
	parents := e.made.Parents
	first := sort.Search(int(row), func(i int) bool { return parents[i] >= parents[row] })
	return appendOrdinal(e.provenance.appendOrder(dst, parents[row]), uint64(int(row)-first))
}
