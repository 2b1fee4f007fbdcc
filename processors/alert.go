package processors

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/aggregate"
	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/vec"
	"github.com/weir/weir/internal/wire"
)

// An alert watches the groups of a report. Each that it remembers has a timer at the next window's end,
// which comes after the group's row, if there is one.
type alert struct {
	*sequencer
	*plan.Alert
	report  *plan.Report
	when    *expr.Evaluator
	present *loneRow

	empty    *loneRow
	columns  []plan.Column
	formulas []*expr.Evaluator
	states   [][]byte // of no rows, by aggregate

	failures vec.Failures
	value    []byte
}

// A watch is what an alert knows of a group. This is a stored format.
type watch struct {
	seen   int64  // the time of its last row
	streak uint64 // windows in a row in which the condition held, up to those that fire it
	firing bool
}

var onlyRow = vec.Selection{0}

func newAlert(s *sequencer, op *plan.Alert) *alert {
	r := s.node.keyed.Report
	a := &alert{sequencer: s, Alert: op, report: r, when: op.When.Evaluator(), present: newLoneRow(s.node.stage), empty: newLoneRow(s.node.stage)}
	a.empty.fields = slices.Concat(r.Fields(nil), r.LaterFields)
	for _, call := range r.Aggregates {
		a.empty.fields = append(a.empty.fields, expr.Field{Type: call.Type, Slot: call.Slot})
		a.states = append(a.states, aggregate.AppendEmpty(nil, aggregate.For(call.Aggregate)))
	}
	a.columns = slices.Concat(r.Columns, r.LaterColumns)
	for _, column := range a.columns {
		a.formulas = append(a.formulas, column.Expr.Evaluator())
	}
	return a
}

func (a *alert) load(key []byte) (w watch, known bool) {
	value := a.shard.get(a.keyOf(headKind, key))
	r := wire.NewReader(value)
	return watch{r.Varint(), r.Uvarint(), r.Byte() != 0}, value != nil
}

func (a *alert) save(key []byte, w watch) {
	if a.value = append(binary.AppendUvarint(binary.AppendVarint(a.value[:0], w.seen), w.streak), 0); w.firing {
		a.value[len(a.value)-1] = 1
	}
	a.shard.store.Put(a.keyOf(headKind, key), a.value)
}

func (a *alert) row(it item) {
	w, known := a.load(it.key)
	if !known {
		a.queue.setTimer(it.time(), 0, it.key)
	}
	w.seen, a.failures = it.time(), a.failures[:0]
	a.readers[0].read(it.row, a.present.reset().Columns, 0)
	a.judge(it, &w, a.present)
	a.save(it.key, w)
}

func (a *alert) timer(it item) {
	w, _ := a.load(it.key)
	if t := it.time(); w.seen < t && !a.ending.holds(t) {
		a.fillEmpty(it)
		if before := a.report.Window.Closed(t) - 1; before >= plan.Shift(w.seen, a.Remember) {
			if w.firing {
				a.raise(it, a.empty, "expired")
			}
			a.shard.store.Delete(a.keyOf(headKind, it.key))
			return
		}
		before := w
		if a.judge(it, &w, a.empty); w != before {
			a.save(it.key, w)
		}
	}
	_, end := a.report.Window.First(it.time() + 1)
	a.queue.setTimer(end-1, 0, it.key)
}

// fillEmpty works out the row of a group that had none.
func (a *alert) fillEmpty(timer item) {
	columns, key := a.empty.reset().Columns, wire.NewReader(timer.key)
	columns[plan.WindowStartSlot].Ints[0], columns[plan.WindowEndSlot].Ints[0] = a.report.Window.First(timer.time())
	for _, by := range a.report.By {
		readKeyField(&key, columns[by.Slot], 0)
	}
	for i, call := range a.report.Aggregates {
		if aggregate.For(call.Aggregate).Finish(a.states[i], columns[call.Slot], 0) != nil {
			columns[call.Slot].SetNull(0)
		}
	}
	for _, field := range a.report.LaterFields {
		columns[field.Slot].SetNull(0)
	}
	for i, column := range a.columns {
		columns[column.Slot] = a.formulas[i].Eval(&a.empty.Batch, onlyRow, &a.failures) // one that fails is null
	}
	a.failures = a.failures[:0]
}

func (a *alert) judge(it item, w *watch, row *loneRow) {
	switch holds := a.when.Eval(&row.Batch, onlyRow, &a.failures); {
	case len(a.failures) > 0:
		fields := slices.DeleteFunc(slices.Clone(a.node.stage.Fields), func(f expr.Field) bool { return f.Slot == a.Slot })
		a.shard.results.AddReject(record.Reject{
			Reason: record.Eval, Error: fmt.Sprint("when: ", a.failures[0].Err), Node: a.node.stage.Node, Records: 1, Partition: -1, Offset: -1,
			Value: a.shard.program.newRowWriter(fields).use(&row.Batch).write(0),
		})
	case holds.IsNull(0):
	case holds.Ints[0] == 0:
		if w.firing {
			a.raise(it, row, "resolved")
		}
		w.streak, w.firing = 0, false
	case !w.firing:
		if w.streak++; w.streak >= uint64(a.For) {
			w.firing = true
			a.raise(it, row, "firing")
		}
	}
}

func (a *alert) raise(it item, from *loneRow, state string) {
	row := a.out.add(it.time(), it.key)
	for _, field := range a.node.stage.Fields {
		if to := a.out.batch.Columns[field.Slot]; field.Slot == a.Slot {
			to.Strings[row] = state
		} else {
			// By way of bytes, since an evaluator's strings last only until its next row.
			r := wire.NewReader(a.out.keep(appendValue(a.value[:0], from.Columns[field.Slot], 0)))
			readValue(&r, to, row)
		}
	}
}
