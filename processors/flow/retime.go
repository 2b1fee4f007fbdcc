package flow

import (
	"math"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/keyspace"
)

// A retimer lends each batch's columns to a stage with other event times, and is that stage's provenance.
type retimer struct {
	Provenance
	in, out *Flow
	retime  *plan.Retime
	at      *Selection
	to      *Value
	checks  *Checks
}

func (f *Flow) addRetime(out *Flow, retime *plan.Retime) {
	r := &retimer{in: f, out: out, retime: retime, at: f.rowsFor(out.Stage.Node, retime.From.Input), checks: f.NewChecks(out.Stage.Node)}
	if retime.To != nil {
		r.to = r.checks.Need(r.at, retime.To, retime.To.Text())
	}
	out.From, out.pathOf = r, f.appendPath
	f.addReader(out, r.run, "retime", plan.Canonical(retime.To))
}

func (r *retimer) run(m *marks) (done bool) {
	in, out := r.in, r.out
	r.Provenance, r.checks.Failures = in.From, r.checks.Failures[:0]
	r.checks.FindFailed()
	rows := r.checks.Passed(r.at.Rows)
	out.Batch.Rows, out.Times = in.Batch.Rows, vec.Resize(out.Times, in.Batch.Rows)
	for _, field := range r.retime.From.Fields {
		out.Batch.Columns[field.To] = in.Batch.Columns[field.Slot]
	}
	for _, row := range rows {
		out.Times[row] = r.timeOf(row)
	}
	m.reject(r.checks)
	return out.run(rows, m)
}

func (r *retimer) timeOf(row int32) int64 {
	switch {
	case r.to != nil && r.to.IsNull(row):
		return math.MinInt64 + 1
	case r.to != nil:
		return min(plan.Shift(r.to.Ints[row], r.retime.Shift), plan.LastMoment)
	case r.retime.Window.Fixed():
		return r.retime.Window.Due(r.in.Times[row]) - 1
	}
	return plan.LastMoment
}

// WatermarkAt implements Provenance. No row is late that may go back in time.
func (r *retimer) WatermarkAt(row int32) int64 {
	if r.retime.Backwards {
		return math.MinInt64
	}
	return r.Provenance.WatermarkAt(row)
}

// AppendOrder keeps rows that now share a time in the order of their old times.
func (r *retimer) AppendOrder(dst []byte, row int32) []byte {
	return r.Provenance.AppendOrder(keyspace.AppendTime(dst, r.in.Times[row]), row)
}
