package aggregate

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/keyspace"
)

// A batch of result rows is given once it has this many rows, or this many bytes of state. Every shard keeps one for each report.
const (
	resultRows  = 256
	resultBytes = 1 << 20
)

// results turns a report's groups into rows, a batch at a time.
type results struct {
	*groups
	passed []expr.Field // all that the stages below may read; nil if there are none

	batched []group
	size    int
	final   bool
	arena   vec.Arena

	batch     vec.Batch
	columns   []*expr.Evaluator
	having    *expr.Evaluator
	rows      vec.Selection
	retracted vec.Selection
	failures  vec.Failures
	states    [][]byte
	partOf    []int // by aggregate; -1 if it has none yet

	keyWriter, valueWriter *batch.Writer
	records                *batch.RecordWriter
}

func newResults(g *groups) *results {
	report, r := g.report, &results{groups: g, records: g.NewRecordWriter(g.report.Output)}
	r.batch.Columns = batch.NewColumns(report.Slots)
	for _, column := range report.Columns {
		r.columns = append(r.columns, column.Expr.Evaluator())
	}
	if report.Having != nil {
		r.having = report.Having.Evaluator()
	}
	r.keyWriter, r.valueWriter = g.NewWriter(g.Stage, report.KeyFields(), nil), g.NewWriter(g.Stage, report.WrittenFields(), report.Output)
	if g.Job.IsRead(g.Stage) {
		r.passed = slices.Concat(g.Stage.Fields, report.AggregateFields())
		slices.SortFunc(r.passed, func(a, b expr.Field) int { return a.Slot - b.Slot })
		r.passed = slices.CompactFunc(r.passed, func(a, b expr.Field) bool { return a.Slot == b.Slot })
	}
	return r
}

// addFinal copies a group whose window has closed. Call flush before adding an update.
func (r *results) addFinal(g group) {
	r.final = true
	r.add(r.copyOf(g))
}

func (r *results) copyOf(g group) group {
	keep := func(b []byte) []byte { return vec.AsBytes(r.arena.Keep(b)) }
	if r.spills {
		g.states = r.gather(g.states)
	}
	g.fields, g.flags, g.states = keep(g.fields), keep(g.flags), keep(g.states)
	return g
}

// addUpdate borrows a group until flush, which sets its flags.
func (r *results) addUpdate(g group) {
	if r.final = false; r.spills {
		g.states = vec.AsBytes(r.arena.Keep(r.gather(g.states)))
	}
	r.add(g)
}

func (r *results) add(g group) {
	r.batched, r.size = append(r.batched, g), r.size+len(g.fields)+len(g.states)
	r.Charge(64) // its row is charged only with the batch, and takes time even if having drops it
	if len(r.batched) == resultRows || r.size > resultBytes {
		r.flush()
	}
}

// flush gives the batch. r may be nil.
func (r *results) flush() {
	if r == nil || len(r.batched) == 0 {
		return
	}
	r.compute()
	r.write()
	if r.final || r.report.LiveRanks != nil || r.report.Passes {
		r.pass(r.rows, false)
	}
	if r.report.LiveRanks != nil {
		r.pass(r.retracted, true)
	}
	r.clear()
}

// compute fills the batch from its groups.
func (r *results) compute() {
	r.start(len(r.batched))
	for i, g := range r.batched {
		r.readKey(int32(i), g)
		if !g.hidden {
			r.rows, r.states = append(r.rows, int32(i)), splitStates(r.states, g.states)
			r.finish(int32(i), r.partOf)
		}
	}
	r.evaluate()
}

func (r *results) clear() {
	clear(r.batched)
	r.batched, r.size = r.batched[:0], 0
	r.arena.Reset()
}

func (r *results) start(rows int) {
	columns := r.batch.Columns
	r.batch.Rows, r.rows, r.retracted, r.failures = rows, r.rows[:0], r.retracted[:0], r.failures[:0]
	columns[plan.WindowStartSlot].Reset(vec.Time, rows)
	columns[plan.WindowEndSlot].Reset(vec.Time, rows)
	for _, by := range r.report.By {
		columns[by.Slot].Reset(by.Expr.Type(), rows)
	}
	r.partOf = r.partOf[:0]
	for _, call := range r.report.Aggregates {
		columns[call.Slot].Reset(call.Type, rows)
		r.partOf = append(r.partOf, -1)
	}
	for i, part := range r.Parts {
		if part.ID != 0 {
			r.partOf[part.Own] = i
		}
	}
	r.keyWriter.Use(&r.batch)
}

func (r *results) readKey(row int32, g group) {
	columns, fields := r.batch.Columns, wire.NewReader(g.fields)
	columns[plan.WindowStartSlot].Ints[row], columns[plan.WindowEndSlot].Ints[row] = g.window.Start, g.window.End
	for i := range r.report.By {
		keyspace.ReadField(&fields, columns[r.report.By[i].Slot], row)
	}
}

// finish fills a row's aggregates from r.states, in which aggregate i is at stateOf[i].
func (r *results) finish(row int32, stateOf []int) {
	for i, function := range r.functions {
		call := &r.report.Aggregates[i]
		out, state := r.batch.Columns[call.Slot], stateAt(r.states, stateOf[i])
		if len(state) == 0 {
			out.SetNull(row)
		} else if err := function.Finish(state, out, row); err != nil {
			out.SetNull(row)
			r.failures.Add(row, fmt.Errorf("%s: %w", call.Text(), err))
		}
	}
}

// evaluate computes the columns, and selects the rows to write.
func (r *results) evaluate() {
	eval := func(name string, evaluator *expr.Evaluator) *vec.Vector {
		known := len(r.failures)
		v := evaluator.Eval(&r.batch, r.rows, &r.failures)
		for i := known; i < len(r.failures); i++ {
			r.failures[i].Err = fmt.Errorf("%s: %w", name, r.failures[i].Err)
		}
		return v
	}
	for i, column := range r.report.Columns {
		r.batch.Columns[column.Slot] = eval(column.Name, r.columns[i])
	}
	if r.having != nil {
		r.rows = r.rows.Where(eval("having", r.having), r.rows)
	}
	r.failures.Settle()
	r.rows = r.rows.Without(r.failures, r.rows)
	r.valueWriter.Use(&r.batch)
}

// write writes the rows, and tombstones for the groups that had one and no longer do.
func (r *results) write() {
	output := r.report.Output
	out := &record.Rows{Final: r.final && r.report.Window.Unit != plan.NoWindow}
	if output != nil {
		out.Output = output.Index
		r.records.Use(&r.batch, r.rows)
		out.Grow(len(r.rows), batch.RoomFor(len(r.rows), r.keyWriter.LastBytes()+r.valueWriter.LastBytes()))
	}
	rows := r.rows
	for i, g := range r.batched {
		row, shown := int32(i), g.flags[0]&flagShown != 0
		g.flags[0] &^= flagShown
		if len(rows) > 0 && rows[0] == row {
			rows = rows[1:]
			if output == nil || r.writeRow(out, row, g, shown) {
				g.flags[0] |= flagShown
				continue
			}
		}
		if shown || r.Rebuilt {
			r.retracted = append(r.retracted, row)
		}
		if shown && output != nil {
			out.Add(r.keyWriter.JSON(row), nil)
		}
	}
	r.Write(out)
	for _, f := range r.failures {
		reject := batch.Reject(r.report.Name, record.Eval, f.Err)
		reject.Key, reject.Value = bytes.Clone(r.keyWriter.JSON(f.Row)), bytes.Clone(r.valueWriter.JSON(f.Row))
		r.Reject(reject)
	}
}

func (r *results) writeRow(out *record.Rows, row int32, g group, shown bool) bool {
	value := r.valueWriter.Value(row)
	if g.noteRow(value) && shown {
		return true
	}
	err := r.records.Add(out, row, r.keyWriter.JSON(row), value)
	if err != nil {
		r.failures.Add(row, err)
	}
	return err == nil
}

// pass lends the batch to what reads the report.
func (r *results) pass(rows vec.Selection, retracting bool) {
	if len(rows) == 0 || r.passed == nil {
		return
	}
	if retracting { // these rows have only their keys
		for _, field := range r.passed[len(r.report.Fields(nil)):] {
			for _, row := range rows {
				if column := r.batch.Columns[field.Slot]; !r.isKey(column) {
					column.SetNull(row)
				}
			}
		}
	}
	for _, g := range r.batched {
		r.Out.Mark(g.window.End-1, g.fields)
	}
	r.Out.Lend(&r.batch, r.passed, rows, retracting)
}

// isKey reports whether a column is one of the key's, as that of a formula that only names it is.
func (r *results) isKey(column *vec.Vector) bool {
	return slices.Contains(r.batch.Columns[:plan.FirstResultSlot+len(r.report.By)], column)
}
