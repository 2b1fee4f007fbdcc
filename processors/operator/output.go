package operator

import (
	"encoding/binary"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/invariants"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/flow"
)

// An Output's batch is run once it has this many rows, or this many bytes in them.
const (
	outputRows  = 1024
	outputBytes = 1 << 20
)

// An Output takes the rows that an instance gives into its stage's flow, and is their provenance. It
// belongs to a worker, and is empty between seals.
type Output struct {
	Columns []*vec.Vector

	flow    *flow.Flow
	context *Context
	room    int  // of one batch, before it is parked
	changes bool // the operator gives them

	rows   vec.Selection
	orders []byte
	ends   []int // of each row's order
	arena  vec.Arena
	bytes  int
}

// NewOutput returns a worker's output for an operator's flow.
func NewOutput(f *flow.Flow) *Output {
	o := &Output{flow: f, Columns: f.Batch.Columns, changes: f.Stage.TakesChanges()}
	f.From = o
	return o
}

// Attach lends the output to an instance. One batch may make room bytes; 0 is no limit.
func (o *Output) Attach(c *Context, room int) { o.context, o.room, c.Out = c, room, o }

// Add starts a row, whose fields the caller then sets in Columns. size is roughly their bytes, and order
// tells the row from others of its time.
func (o *Output) Add(time int64, size int, order ...[]byte) (row int32) {
	if len(o.ends) == outputRows || o.bytes > outputBytes {
		o.Flush()
	}
	if len(o.ends) == 0 {
		batch.Reset(o.Columns, o.flow.Stage.Fields, outputRows)
	}
	o.context.Charge(1 + size/16) // rows take time, even if nothing is kept of them
	row = o.Mark(time, order...)
	o.rows, o.bytes = append(o.rows, row), o.bytes+size
	return row
}

// Drop takes back the row that was added last.
func (o *Output) Drop() { o.rows = o.rows[:len(o.rows)-1] }

// Keep copies bytes that the last row's strings are to borrow.
func (o *Output) Keep(b []byte) []byte { return vec.AsBytes(o.arena.Keep(b)) }

// Flush runs the rows that were added.
func (o *Output) Flush() { o.give(o.flow.Stage.Fields, o.rows, false) }

// Mark notes the time and the order of the next row of a batch for Lend.
func (o *Output) Mark(time int64, order ...[]byte) (row int32) {
	for _, part := range order {
		o.orders = append(o.orders, part...)
	}
	o.flow.Times, o.ends = append(o.flow.Times, time), append(o.ends, len(o.orders))
	return int32(len(o.ends) - 1)
}

// Lend runs some rows of the instance's own batch, all of whose rows it has marked.
func (o *Output) Lend(b *vec.Batch, fields []expr.Field, rows vec.Selection, retracting bool) {
	copy(o.Columns, b.Columns)
	o.give(fields, rows, retracting)
}

func (o *Output) give(fields []expr.Field, rows vec.Selection, retracting bool) {
	if len(rows) > 0 {
		marks, done := []byte(nil), false
		if !o.context.parked.any { // or these rows would overtake those
			marks, done = o.run(rows, retracting, nil)
		}
		if !done {
			o.park(parkedHead{Fields: fields, Marks: marks, Retracting: retracting}, rows)
		}
	}
	o.clear()
}

func (o *Output) run(rows vec.Selection, retracting bool, from []byte) (next []byte, done bool) {
	f := o.flow
	f.Batch.Rows, f.Retracting = len(o.ends), retracting
	if invariants.Enabled {
		o.context.checkTimes(f.Times, rows)
	}
	before := f.Results.Bytes + f.Bytes()
	next, done = f.Run(rows, from, o.room)
	o.context.Charge(f.Results.Bytes + f.Bytes() - before)
	return next, done
}

func (o *Output) clear() {
	invariants.Scramble(o.orders)
	invariants.Fill(o.flow.Times, shuffle.Never)
	o.rows, o.flow.Times, o.orders, o.ends, o.bytes = o.rows[:0], o.flow.Times[:0], o.orders[:0], o.ends[:0], 0
	o.arena.Reset()
}

func (o *Output) orderOf(row int32) []byte {
	if row == 0 {
		return o.orders[:o.ends[0]]
	}
	return o.orders[o.ends[row-1]:o.ends[row]]
}

// AppendOrder implements flow.Provenance.
func (o *Output) AppendOrder(dst []byte, row int32) []byte {
	const afterSources = 1 << 15
	return append(binary.BigEndian.AppendUint16(dst, afterSources|uint16(o.flow.Stage.Index)), o.orderOf(row)...)
}

// WatermarkAt implements flow.Provenance. An instance gives its rows ahead of its own watermark.
func (*Output) WatermarkAt(int32) int64 { return shuffle.Never }

// HighestWatermark implements flow.Provenance.
func (*Output) HighestWatermark() int64 { return shuffle.Never }

// Partition implements flow.Provenance.
func (o *Output) Partition() int32 { return o.context.host.Number() }

// TimeName implements flow.Provenance.
func (*Output) TimeName() string { return "the event time" }

// Reject implements flow.Provenance.
func (o *Output) Reject(row int32, r record.Reject) {
	if o.changes && o.wasRejected(row, r.Node) {
		return
	}
	f := o.flow
	r.Value = f.NewWriter(f.Stage, f.Stage.Fields, nil).Use(&f.Batch).JSON(row)
	f.Results.AddReject(r)
}
