// Package derive runs a Go program's functions on changing rows.
//
// An SQL expression takes a row back by computing it again. A program's function may give something else the second
// time, since it can be edited, or read a clock. So this operator stores what each row gave, and takes back just that.
package derive

import (
	"bytes"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/delta"
	"github.com/weir/weir/processors/operator"
)

// A Func makes any number of keys and values from the only row of some columns. It returns any error of emit.
type Func func(columns []*vec.Vector, emit func(key, value []byte) error) error

// The slots of the operator's stage, which are all strings. No two of its rows have the same ID.
const (
	IDSlot = iota
	KeySlot
	ValueSlot
)

// An Operator has one exchange, with a key in which no two rows agree. It carries fields to the slots that they had.
type Operator struct {
	delta.Keyed
	New func() Func // called once for each shard
}

// Prune implements plan.Origin. What a Func reads cannot be told.
func (o *Operator) Prune(_ *plan.Stage, used plan.Usage) {
	used.Fields(o.From[0].Stage, o.inputFields())
}

func (o *Operator) inputFields() (fields []expr.Field) {
	for _, carried := range o.From[0].Fields {
		fields = append(fields, carried.Field)
	}
	return fields
}

// Open implements operator.Operator.
func (o *Operator) Open(c *operator.Context) operator.Instance {
	d := &deriving{op: o, derive: o.New(), input: batch.NewRow(o.From[0].Stage, o.inputFields())}
	d.Instance = delta.NewInstance(c, d)
	return d
}

var errTooLarge = batch.Refuse(record.TooLarge, "what is made of one row may take %d bytes", delta.MaxChangeBytes)

// deriving stores, under a row's key, the keys and values that were made of it, each behind its length. This is a stored format.
type deriving struct {
	*delta.Instance
	op     *Operator
	derive Func
	input  *batch.Row

	key, row     []byte // the row is nil unless the tick has brought one
	changed      bool
	stored, made []byte
	scratch      []byte
}

func (d *deriving) Open(key []byte) { d.key, d.row, d.changed = key, nil, false }

// Apply gets at most the old row and the new one of a key, in either order. So no commit falls between them.
func (d *deriving) Apply(c *delta.Change) operator.Status {
	if d.changed = true; c.Weight > 0 {
		d.row = c.Body
	}
	return operator.Done
}

func (*deriving) Settle() operator.Status { return operator.Done }

func (d *deriving) Close() {
	if !d.changed {
		return
	}
	d.stored, d.made = append(d.stored[:0], d.State.Get(d.key)...), d.made[:0]
	if d.row != nil {
		d.call()
	}
	switch {
	case bytes.Equal(d.made, d.stored):
		return
	case len(d.made) == 0:
		d.State.Delete(d.key)
	default:
		d.State.Put(d.key, d.made)
	}
	before, after := wire.NewReader(d.stored), wire.NewReader(d.made)
	for place := uint64(0); before.More() || after.More(); place++ {
		if old, next := cutPair(&before), cutPair(&after); !bytes.Equal(old, next) {
			d.give(place, old, -1)
			d.give(place, next, 1)
		}
	}
}

// call sets made. A row that fails makes nothing.
func (d *deriving) call() {
	from, columns := d.op.From[0], d.input.Clear()
	d.Read(from.Fields, d.row, columns, 0)
	if err := d.derive(columns, d.emit); err != nil {
		reject := batch.Reject(d.Stage.Node, record.Eval, err)
		reject.Value = d.NewWriter(from.Stage, d.op.inputFields(), nil).Use(&d.input.Batch).JSON(0)
		d.Reject(reject)
		d.made = d.made[:0]
	}
}

func (d *deriving) emit(key, value []byte) error {
	if len(d.key)+len(d.made)+len(key)+len(value) > delta.MaxChangeBytes {
		return errTooLarge
	}
	d.made = wire.AppendBytes(wire.AppendBytes(d.made, key), value)
	return nil
}

// cutPair returns the next key and value with their lengths, or nil at the end.
func cutPair(r *wire.Reader) []byte {
	if !r.More() {
		return nil
	}
	rest := r.Rest()
	r.Bytes()
	r.Bytes()
	return rest[:len(rest)-len(r.Rest())]
}

func (d *deriving) give(place uint64, pair []byte, weight int64) {
	if pair == nil {
		return
	}
	d.scratch = binary.BigEndian.AppendUint64(append(d.scratch[:0], d.key...), place)
	id := xxh3.Hash128(d.scratch).Bytes()
	row := d.Give(weight, len(id)+len(pair))
	r, columns := wire.NewReader(d.Out.Keep(pair)), d.Out.Columns
	columns[IDSlot].Strings[row] = vec.AsString(d.Out.Keep(id[:]))
	columns[KeySlot].Strings[row] = vec.AsString(r.Bytes())
	columns[ValueSlot].Strings[row] = vec.AsString(r.Bytes())
}
