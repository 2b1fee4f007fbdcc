package processors

import (
	"bytes"
	"fmt"

	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/vec"
	"github.com/weir/weir/internal/wire"
)

// emitRows is the size of a batch of result rows. Every shard keeps one for each report.
const emitRows = 256

// An emitter turns a table's groups into result rows, a batch at a time.
type emitter struct {
	shard *Shard
	table *groupTable

	groups []group
	final  bool
	arena  vec.Arena

	batch    vec.Batch
	window   span
	columns  []*expr.Evaluator
	having   *expr.Evaluator
	rows     vec.Selection
	failures vec.Failures
	states   [][]byte

	key, value rowWriter
}

type group struct{ key, value []byte }

// A rowWriter writes some slots of a row as a JSON object.
type rowWriter struct {
	writer  *format.RowWriter
	names   []string
	slots   []int
	columns []*vec.Vector
	text    []byte
}

func (w *rowWriter) add(name string, slot int) {
	w.names, w.slots = append(w.names, name), append(w.slots, slot)
}

func (w *rowWriter) use(b *vec.Batch) {
	w.columns = w.columns[:0]
	for _, slot := range w.slots {
		w.columns = append(w.columns, b.Columns[slot])
	}
}

func (w *rowWriter) write(row int32) []byte {
	w.text = w.writer.Append(w.text[:0], w.columns, row)
	return w.text
}

func (s *Shard) emitterOf(t *groupTable) *emitter {
	if t.emitter != nil {
		return t.emitter
	}
	r, e := t.report, &emitter{shard: s, table: t}
	e.batch.Columns = newVectors(r.Slots)
	if r.windowed() {
		e.key.add("window_start", plan.WindowStartSlot)
		e.value.add("window_start", plan.WindowStartSlot)
		e.value.add("window_end", plan.WindowEndSlot)
	}
	for _, by := range r.By {
		e.key.add(by.Name, by.Slot)
		e.value.add(by.Name, by.Slot)
	}
	for _, column := range r.Columns {
		e.value.add(column.Name, column.Slot)
		e.columns = append(e.columns, column.Expr.Evaluator())
	}
	if r.Having != nil {
		e.having = r.Having.Evaluator()
	}
	e.key.writer = format.NewRowWriter(e.key.names, s.program.job.Zone)
	e.value.writer = format.NewRowWriter(e.value.names, s.program.job.Zone)
	t.emitter = e
	return e
}

// addFinal copies a group of a closed window. Call flush before adding an update.
func (e *emitter) addFinal(key, value []byte) {
	e.final = true
	e.add(group{vec.AsBytes(e.arena.Keep(key)), vec.AsBytes(e.arena.Keep(value))})
}

// addUpdate borrows a group until flush, which sets the flags in its value.
func (e *emitter) addUpdate(key, value []byte) {
	e.final = false
	e.add(group{key, value})
}

func (e *emitter) add(g group) {
	if e.table.report.Output == nil {
		e.arena.Reset()
		return
	}
	if e.groups = append(e.groups, g); len(e.groups) == emitRows {
		e.flush()
	}
}

func (e *emitter) flush() {
	if len(e.groups) == 0 {
		return
	}
	e.startBatch(len(e.groups))
	for i, g := range e.groups {
		e.states = splitStates(e.states, g.value[1:])
		e.readGroup(int32(i), g.key, e.table.placeOf)
	}
	e.evaluate()
	e.write()
	clear(e.groups)
	e.groups = e.groups[:0]
	e.arena.Reset()
}

func (e *emitter) startBatch(rows int) {
	r, columns := e.table.report, e.batch.Columns
	e.batch.Rows, e.rows, e.failures = rows, e.rows.All(rows), e.failures[:0]
	columns[plan.WindowStartSlot].Reset(vec.Time, rows)
	columns[plan.WindowEndSlot].Reset(vec.Time, rows)
	for _, by := range r.By {
		columns[by.Slot].Reset(by.Expr.Type(), rows)
	}
	for _, a := range r.Aggregates {
		columns[a.Slot].Reset(a.Type, rows)
	}
	e.key.use(&e.batch)
}

// readGroup fills a row from a key and from e.states, in which aggregate i is at stateOf[i].
func (e *emitter) readGroup(row int32, key []byte, stateOf []int) {
	r, columns, fields := e.table.report, e.batch.Columns, wire.NewReader(key)
	if r.windowed() {
		if start := vec.WordInt(fields.Uint64()); !e.window.holds(start) {
			e.window.start, e.window.end = r.Window.Around(start)
		}
		columns[plan.WindowStartSlot].Ints[row], columns[plan.WindowEndSlot].Ints[row] = e.window.start, e.window.end
	}
	for i := range r.By {
		readKeyField(&fields, columns[r.By[i].Slot], row)
	}
	for i, function := range r.functions {
		out, state := columns[r.Aggregates[i].Slot], stateAt(e.states, stateOf[i])
		if len(state) == 0 {
			out.SetNull(row)
		} else if err := function.Finish(state, out, row); err != nil {
			out.SetNull(row)
			e.failures.Add(row, fmt.Errorf("%s: %w", r.Aggregates[i].Text(), err))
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
	for i, column := range e.table.report.Columns {
		e.batch.Columns[column.Slot] = eval(column.Name, e.columns[i])
	}
	if e.having != nil {
		e.rows = e.rows.Where(eval("having", e.having), e.rows)
	}
	e.failures.Settle()
	e.rows = e.rows.Without(e.failures, e.rows)
	e.value.use(&e.batch)
}

func (e *emitter) write() {
	r, program, results := e.table.report, e.shard.program, e.shard.results
	out := &record.Rows{Output: r.Output.Index, Final: e.final}
	out.Grow(len(e.rows), roomFor(len(e.rows), len(e.key.text)+len(e.value.text)))
	rows := e.rows
	for i, g := range e.groups {
		row, shown := int32(i), g.value[0]&flagShown != 0
		g.value[0] &^= flagShown
		if len(rows) > 0 && rows[0] == row {
			rows = rows[1:]
			key, value := e.key.write(row), e.value.write(row)
			err := program.checkSize(r.Output, key, value)
			if err == nil {
				out.Add(key, value)
				g.value[0] |= flagShown
				continue
			}
			e.failures.Add(row, err)
		}
		if shown {
			out.Add(e.key.write(row), nil)
		}
	}
	results.AddRows(out)
	for _, f := range e.failures {
		results.AddReject(record.Reject{
			Reason: reasonOf(f.Err, record.Eval), Error: f.Err.Error(), Node: r.Name, Records: 1, Partition: -1, Offset: -1,
			Key: bytes.Clone(e.key.write(f.Row)), Value: bytes.Clone(e.value.write(f.Row)),
		})
	}
}
