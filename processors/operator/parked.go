package operator

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"slices"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/keyspace"
)

// The steps below an operator may make more of one batch than a commit can hold, as explode can. The batch
// is then parked: it is stored with the marks of what is done, and later commits go on with it. Batches
// that follow it are parked behind it, and the operator's watermark waits for them all.
//
// A parked batch is a serial number's keys in Aux: its head as JSON, then its rows in chunks. Each row is its
// number, its time, its order and its values. This is a stored format.

const chunkBytes = 256 << 10

type parkedHead struct {
	Plan       uint64       `json:"plan"`
	Fields     []expr.Field `json:"fields"`
	Rows       int          `json:"rows"`
	Earliest   int64        `json:"earliest"`
	Marks      []byte       `json:"marks,omitempty"`
	Retracting bool         `json:"retracting"`
}

// parked is the first of an instance's parked batches.
type parked struct {
	any bool
	key []byte
	parkedHead
}

func (c *Context) findParked() {
	c.parked = parked{}
	c.Aux.Scan([]byte{parkedKind}, []byte{parkedKind + 1}, func(key, value []byte) bool {
		c.parked.any, c.parked.key = true, bytes.Clone(key)
		c.Fail(json.Unmarshal(value, &c.parked.parkedHead))
		return false
	})
}

// Parked reports whether rows wait to be given, and the time of the first.
func (c *Context) Parked() (t int64, waiting bool) { return c.parked.Earliest, c.parked.any }

func (c *Context) putHead(key []byte, head parkedHead) {
	text, err := json.Marshal(head)
	if c.Fail(err); err == nil {
		c.Aux.Put(key, text)
	}
}

func (o *Output) park(head parkedHead, rows vec.Selection) {
	c := o.context
	head.Plan, head.Rows, head.Earliest = c.Plan, len(o.ends), shuffle.Forever
	var encoded []byte
	for _, row := range rows {
		head.Earliest = min(head.Earliest, o.flow.Times[row])
		encoded = wire.AppendBytes(binary.AppendVarint(binary.AppendUvarint(encoded, uint64(row)), o.flow.Times[row]), o.orderOf(row))
		for _, field := range head.Fields {
			encoded = batch.AppendValue(encoded, o.Columns[field.Slot], row)
		}
	}
	key := binary.BigEndian.AppendUint64([]byte{parkedKind}, c.Aux.NextSerial())
	c.putHead(key, head)
	for at := 0; at < len(encoded); at += chunkBytes {
		c.Aux.Put(keyspace.AppendOrdinal(slices.Clip(key), uint64(at)), encoded[at:min(at+chunkBytes, len(encoded))])
	}
	if !c.parked.any {
		c.parked = parked{true, key, head}
	}
}

// Resume goes on with the parked batches, until the context is full.
func (o *Output) Resume() {
	c := o.context
	for c.parked.any && !c.Full() {
		head, key := c.parked.parkedHead, c.parked.key
		chunks, end := append(slices.Clip(key), 0), append(slices.Clip(key), math.MaxUint8)
		var keys [][]byte
		var encoded []byte
		c.Aux.Scan(chunks, end, func(key, chunk []byte) bool {
			keys, encoded = append(keys, bytes.Clone(key)), append(encoded, chunk...)
			return true
		})
		stored, goesOn, done := o.load(head, encoded), true, true
		if head.Plan != c.Plan && head.Marks != nil {
			head.Marks, goesOn = o.flow.Adopt(head.Marks)
		}
		if !goesOn {
			o.rejectAll(stored, head.Fields)
		} else {
			o.adopt(stored, head.Fields)
			c.parked.Plan = c.Plan
			c.parked.Marks, done = o.run(o.rows, head.Retracting, head.Marks)
		}
		o.clear()
		if !done {
			c.putHead(key, c.parked.parkedHead)
			return
		}
		for _, key := range append(keys, key) {
			c.Aux.Delete(key)
		}
		c.findParked()
	}
}

func (o *Output) load(head parkedHead, encoded []byte) *vec.Batch {
	stored := &vec.Batch{Rows: head.Rows, Columns: slices.Clone(o.Columns)}
	for _, field := range head.Fields {
		for len(stored.Columns) <= field.Slot {
			stored.Columns = append(stored.Columns, nil)
		}
		stored.Columns[field.Slot] = new(vec.Vector)
	}
	batch.Reset(stored.Columns, head.Fields, head.Rows)
	r := wire.NewReader(encoded)
	for r.More() {
		row := int32(min(r.Uvarint(), uint64(head.Rows-1)))
		for len(o.ends) < int(row) {
			o.Mark(shuffle.Never) // a row that was not selected
		}
		o.rows = append(o.rows, o.Mark(r.Varint(), r.Bytes()))
		for _, field := range head.Fields {
			batch.ReadValue(&r, stored.Columns[field.Slot], row)
		}
	}
	o.context.Fail(r.Err())
	return stored
}

// adopt fills the columns from a parked batch, which an earlier version of the job may have made. A field that it lacks is null.
func (o *Output) adopt(stored *vec.Batch, fields []expr.Field) {
	wanted := o.flow.Stage.Fields
	if report, ok := o.flow.Stage.Origin.(interface{ AggregateFields() []expr.Field }); ok {
		wanted = slices.Concat(wanted, report.AggregateFields())
	}
	for _, field := range wanted {
		i := slices.IndexFunc(fields, func(f expr.Field) bool {
			return f.Type == field.Type && f.Canonical == field.Canonical && (f.Canonical != "" || f.Name == field.Name)
		})
		column := new(vec.Vector)
		column.Reset(field.Type, stored.Rows)
		for _, row := range o.rows {
			if i >= 0 {
				column.Set(row, stored.Columns[fields[i].Slot], row)
			} else {
				column.SetNull(row)
			}
		}
		o.Columns[field.Slot] = column
	}
}

// ErrEditedMeanwhile rejects what an earlier version of the job had begun to write, through a step that is now another.
// Only that version could tell which of its results are missing.
var ErrEditedMeanwhile = batch.Refuse(record.TooLarge, "its results took several commits, and a step that makes them was edited in between, so some of them may be missing")

func (o *Output) rejectAll(stored *vec.Batch, fields []expr.Field) {
	c := o.context
	w := c.NewWriter(c.Stage, fields, nil).Use(stored)
	for _, row := range o.rows {
		r := batch.Reject(c.Stage.Node, record.TooLarge, ErrEditedMeanwhile)
		r.Value = bytes.Clone(w.JSON(row))
		c.Reject(r)
	}
}
