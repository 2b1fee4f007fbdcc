package materialize

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/weir/weir/internal/data/intern"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/operator"
)

// A version is a key's encoded row, if it has one.
type version struct {
	row    []byte
	exists bool
}

// A change is what a commit does to a key.
type change struct {
	key           []byte
	before, after version
}

// A writer folds a commit's changes of each key into at most one record.
type writer struct {
	*operator.Context
	*decoder
	changes []change
	keys    *intern.Strings // numbers those, but only once they have come out of order
	arena   vec.Arena

	keyWriter, valueWriter *batch.Writer
	records                *batch.RecordWriter
	number                 []byte // the name of the copy's number in a key, as JSON
	key                    []byte
}

func newWriter(o *Operator, c *operator.Context) *writer {
	w := &writer{Context: c, decoder: newDecoder(o, c), keys: intern.NewStrings(), records: c.NewRecordWriter(o.Output)}
	keyFields := o.Key
	if o.ByRow {
		names := o.KeyNames(c.Stage.Fields)
		keyFields = c.Stage.Fields
		w.number, _ = json.Marshal(names[len(names)-1]) // a string cannot fail
	}
	w.keyWriter, w.valueWriter = c.NewWriter(c.Stage, keyFields, nil).Use(&w.row.Batch), c.NewWriter(c.Stage, c.Stage.Fields, o.Output).Use(&w.row.Batch)
	return w
}

func (w *writer) note(key []byte, before, after version) {
	keep := func(v version) version { return version{vec.AsBytes(w.arena.Keep(v.row)), v.exists} }
	number := w.numberOf(key)
	if number == len(w.changes) {
		w.changes = append(w.changes, change{key: vec.AsBytes(w.arena.Keep(key)), before: keep(before)})
		w.Charge(2*len(key) + len(before.row) + 24*len(w.Stage.Fields) + 256)
	}
	w.changes[number].after = keep(after)
	w.Charge(3 * len(after.row))
}

// numberOf returns the place of a key's change. A tick's keys come in order, so most commits need no hashing.
func (w *writer) numberOf(key []byte) int {
	last := len(w.changes) - 1
	if last < 0 {
		return 0
	}
	if order := bytes.Compare(key, w.changes[last].key); order == 0 || order > 0 && w.keys.Len() == 0 {
		return last + order
	}
	for _, c := range w.changes[w.keys.Len():] {
		w.keys.Number(vec.AsString(c.key))
	}
	return int(w.keys.Number(vec.AsString(key)))
}

func (w *writer) flush() {
	if len(w.changes) == 0 {
		return
	}
	out := &record.Rows{Output: w.op.Output.Index}
	out.Grow(len(w.changes), batch.RoomFor(len(w.changes), len(w.key)+w.valueWriter.LastBytes()))
	for _, c := range w.changes {
		if before, after := c.before, c.after; before.exists != after.exists || !bytes.Equal(before.row, after.row) {
			w.write(out, c.key, before, after)
		}
	}
	w.Write(out)
	w.keys.Reset()
	clear(w.changes)
	w.changes, w.arena = intern.Emptied(w.changes), vec.Arena{}
}

func (w *writer) write(out *record.Rows, key []byte, before, after version) {
	if after.exists {
		w.decode(after.row)
	} else {
		w.decode(before.row)
	}
	if w.op.Output.Sink != nil {
		w.writeEncoded(out, before.exists, after.exists)
		return
	}
	if w.key = append(w.key[:0], w.keyWriter.JSON(0)...); w.op.ByRow {
		_, number := w.op.rowOf(key, nil)
		w.key = fmt.Appendf(w.key[:len(w.key)-1], ",%s:%d}", w.number, number)
	}
	if after.exists {
		w.records.Use(&w.row.Batch, batch.First)
		err := w.records.Add(out, 0, w.key, w.valueWriter.Value(0))
		if err == nil {
			return
		}
		reject := batch.Reject(w.Stage.Node, record.Eval, err)
		reject.Value = bytes.Clone(w.valueWriter.JSON(0))
		w.Reject(reject)
	}
	if before.exists && w.CheckSize(w.op.Output, w.key, nil) == nil {
		out.Add(w.key, nil)
	}
}

// A decoder reads the operator's rows one at a time.
type decoder struct {
	op     *Operator
	fields []plan.Carried
	row    *batch.Row
}

func newDecoder(o *Operator, c *operator.Context) *decoder {
	return &decoder{o, o.rowFields(), batch.NewRow(c.Stage, c.Stage.Fields)}
}

func (d *decoder) decode(encoded []byte) {
	r, columns := wire.NewReader(encoded), d.row.Clear()
	for _, field := range d.fields {
		batch.ReadValue(&r, columns[field.To], 0)
	}
}
