package processors

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/vec"
	"github.com/weir/weir/internal/wire"
)

// emitRows is the size of a batch of result rows. Every shard keeps one for each report.
const emitRows = 256

// An emitter turns a report's groups into result rows, a batch at a time.
type emitter struct {
	*groups

	batched []group
	final   bool
	arena   vec.Arena

	batch     vec.Batch
	columns   []*expr.Evaluator
	having    *expr.Evaluator
	rows      vec.Selection
	retracted vec.Selection
	failures  vec.Failures
	states    [][]byte

	keyWriter, valueWriter *rowWriter
}

type group struct {
	window span
	fields []byte
	flags  []byte // one
	states []byte
	hidden bool // it has no row: it has expired, or lacks some of its input
}

// forever is the window of running totals.
var forever = span{math.MinInt64, math.MaxInt64}

func newEmitter(g *groups) *emitter {
	r, e := g.report, &emitter{groups: g}
	e.batch.Columns = newVectors(r.Slots)
	for _, column := range r.Columns {
		e.columns = append(e.columns, column.Expr.Evaluator())
	}
	if r.Having != nil {
		e.having = r.Having.Evaluator()
	}
	e.keyWriter = g.shard.program.newRowWriter(r.KeyFields()).of(r.Stage)
	e.valueWriter = g.shard.program.newValueWriter(r.Output, r.Fields(r.Columns)).of(r.Stage)
	return e
}

// addFinal copies a group whose window has closed. Call flush before adding an update.
func (e *emitter) addFinal(g group) {
	e.final = true
	e.addGroup(e.copyOf(g))
}

func (e *emitter) copyOf(g group) group {
	keep := func(b []byte) []byte { return vec.AsBytes(e.arena.Keep(b)) }
	g.fields, g.flags, g.states = keep(g.fields), keep(g.flags), keep(g.states)
	return g
}

// addUpdate borrows a group until flush, which sets its flags.
func (e *emitter) addUpdate(g group) {
	e.final = false
	e.addGroup(g)
}

func (e *emitter) addGroup(g group) {
	if e.batched = append(e.batched, g); len(e.batched) == emitRows {
		e.flush()
	}
}

func (e *emitter) flush() {
	if len(e.batched) == 0 {
		return
	}
	e.compute()
	e.write()
	if e.final || e.report.LiveRanks || e.report.Passes {
		e.pass(e.rows, false)
	}
	if e.report.LiveRanks {
		e.pass(e.retracted, true)
	}
	e.clearBatch()
}

// compute fills the batch from its groups.
func (e *emitter) compute() {
	e.startBatch(len(e.batched))
	for i, g := range e.batched {
		e.readKey(int32(i), g)
		if !g.hidden {
			e.rows, e.states = append(e.rows, int32(i)), splitStates(e.states, g.states)
			e.finish(int32(i), e.placeOf)
		}
	}
	e.evaluate()
}

func (e *emitter) clearBatch() {
	clear(e.batched)
	e.batched = e.batched[:0]
	e.arena.Reset()
}

func (e *emitter) startBatch(rows int) {
	r, columns := e.report, e.batch.Columns
	e.batch.Rows, e.rows, e.retracted, e.failures = rows, e.rows[:0], e.retracted[:0], e.failures[:0]
	columns[plan.WindowStartSlot].Reset(vec.Time, rows)
	columns[plan.WindowEndSlot].Reset(vec.Time, rows)
	for _, by := range r.By {
		columns[by.Slot].Reset(by.Expr.Type(), rows)
	}
	for _, a := range r.Aggregates {
		columns[a.Slot].Reset(a.Type, rows)
	}
	e.keyWriter.use(&e.batch)
}

func (e *emitter) readKey(row int32, g group) {
	columns, fields := e.batch.Columns, wire.NewReader(g.fields)
	columns[plan.WindowStartSlot].Ints[row], columns[plan.WindowEndSlot].Ints[row] = g.window.start, g.window.end
	for i := range e.report.By {
		readKeyField(&fields, columns[e.report.By[i].Slot], row)
	}
}

// finish fills a row's aggregates from e.states, in which aggregate i is at stateOf[i].
func (e *emitter) finish(row int32, stateOf []int) {
	for i, function := range e.node.functions {
		call := &e.report.Aggregates[i]
		out, state := e.batch.Columns[call.Slot], stateAt(e.states, stateOf[i])
		if len(state) == 0 {
			out.SetNull(row)
		} else if err := function.Finish(state, out, row); err != nil {
			out.SetNull(row)
			e.failures.Add(row, fmt.Errorf("%s: %w", call.Text(), err))
		}
	}
}

// evaluate computes the columns, and selects the rows to write.
func (e *emitter) evaluate() {
	eval := func(name string, evaluator *expr.Evaluator) *vec.Vector {
		known := len(e.failures)
		v := evaluator.Eval(&e.batch, e.rows, &e.failures)
		for i := known; i < len(e.failures); i++ {
			e.failures[i].Err = fmt.Errorf("%s: %w", name, e.failures[i].Err)
		}
		return v
	}
	for i, column := range e.report.Columns {
		e.batch.Columns[column.Slot] = eval(column.Name, e.columns[i])
	}
	if e.having != nil {
		e.rows = e.rows.Where(eval("having", e.having), e.rows)
	}
	e.failures.Settle()
	e.rows = e.rows.Without(e.failures, e.rows)
	e.valueWriter.use(&e.batch)
}

// write writes the rows, and tombstones for the groups that had one and no longer do.
func (e *emitter) write() {
	output, results := e.report.Output, e.shard.results
	out := &record.Rows{Final: e.final && e.report.Window.Unit != plan.NoWindow}
	if output != nil {
		out.Output = output.Index
		out.Grow(len(e.rows), roomFor(len(e.rows), len(e.keyWriter.text)+len(e.valueWriter.text)))
	}
	rows := e.rows
	for i, g := range e.batched {
		row, shown := int32(i), g.flags[0]&flagShown != 0
		g.flags[0] &^= flagShown
		if len(rows) > 0 && rows[0] == row {
			if rows = rows[1:]; output == nil || e.writeRow(out, row) {
				g.flags[0] |= flagShown
				continue
			}
		}
		if shown {
			if e.retracted = append(e.retracted, row); output != nil {
				out.Add(e.keyWriter.write(row), nil)
			}
		}
	}
	results.AddRows(out)
	for _, f := range e.failures {
		results.AddReject(record.Reject{
			Reason: reasonOf(f.Err, record.Eval), Error: f.Err.Error(), Node: e.report.Name, Records: 1, Partition: -1, Offset: -1,
			Key: bytes.Clone(e.keyWriter.write(f.Row)), Value: bytes.Clone(e.valueWriter.write(f.Row)),
		})
	}
}

func (e *emitter) writeRow(out *record.Rows, row int32) bool {
	key, value := e.keyWriter.write(row), e.valueWriter.writeValue(row)
	if err := e.shard.program.checkSize(e.report.Output, key, value); err != nil {
		e.failures.Add(row, err)
		return false
	}
	out.Add(key, value)
	return true
}

// pass lends the batch to what reads the report.
func (e *emitter) pass(rows vec.Selection, retracting bool) {
	out := e.shard.outlet(e.node)
	if len(rows) == 0 || len(out.steps) == 0 {
		return
	}
	for _, g := range e.batched {
		out.mark(g.window.end-1, g.fields)
	}
	copy(out.batch.Columns, e.batch.Columns)
	out.root.rows, out.retracting = slices.Clone(rows), retracting
	out.flush()
}
