package processors

import (
	"bytes"
	"encoding/binary"

	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/internal/vec"
)

// An outlet's batch is run once it has this many rows, or has kept this many bytes for them.
const (
	outletRows  = 1024
	outletBytes = 1 << 20
)

// An outlet takes the rows that a shard makes into their stage's flow. It is empty between seals.
type outlet struct {
	*flow
	shard *Shard // that is being sealed

	orders []byte
	ends   []int // of each row's order
	arena  vec.Arena
	kept   int
	shown  *rowWriter // for rejects
}

func newOutlet(flow *flow) *outlet {
	o := &outlet{flow: flow}
	flow.from = o
	return o
}

// outlet returns where a node's rows go. It may be used only during Seal.
func (s *Shard) outlet(n *node) *outlet {
	o := s.folder.outlets[n.stage.Index]
	o.shard = s
	return o
}

// add starts a row, whose fields the caller then sets. order tells it from others of its time.
func (o *outlet) add(time int64, order ...[]byte) (row int32) {
	if len(o.ends) == outletRows || o.kept > outletBytes {
		o.flush()
	}
	if len(o.ends) == 0 {
		resetFields(o.batch.Columns, o.stage.Fields, outletRows)
	}
	row = o.mark(time, order...)
	o.root.rows = append(o.root.rows, row)
	return row
}

// mark notes the time and the order of the next row.
func (o *outlet) mark(time int64, order ...[]byte) (row int32) {
	for _, part := range order {
		o.orders = append(o.orders, part...)
	}
	o.times, o.ends = append(o.times, time), append(o.ends, len(o.orders))
	return int32(len(o.ends) - 1)
}

// drop takes back the row that was added last.
func (o *outlet) drop() { o.root.rows = o.root.rows[:len(o.root.rows)-1] }

// keep copies bytes that the last row's strings are to borrow.
func (o *outlet) keep(b []byte) []byte {
	o.kept += len(b)
	return vec.AsBytes(o.arena.Keep(b))
}

// flush runs the rows, and charges the shard's budget with what comes of them.
func (o *outlet) flush() {
	if o.batch.Rows = len(o.ends); len(o.root.rows) > 0 {
		before := o.folder.results.Bytes + o.folder.Bytes()
		o.run()
		o.shard.budget -= o.folder.results.Bytes + o.folder.Bytes() - before
	}
	o.root.rows, o.times, o.orders, o.ends, o.kept = o.root.rows[:0], o.times[:0], o.orders[:0], o.ends[:0], 0
	o.arena.Reset()
}

func (o *outlet) appendOrder(dst []byte, row int32) []byte {
	const afterSources = 1 << 15
	start := 0
	if row > 0 {
		start = o.ends[row-1]
	}
	return append(binary.BigEndian.AppendUint16(dst, afterSources|uint16(o.stage.Index)), o.orders[start:o.ends[row]]...)
}

// A shard gives its rows ahead of its own watermark, so none of them is late.
func (*outlet) watermarkAt(int32) int64 { return shuffle.Never }
func (*outlet) highestWatermark() int64 { return shuffle.Never }

func (o *outlet) partition() int32 { return o.shard.number }
func (*outlet) timeName() string   { return "the event time" }

func (o *outlet) reject(row int32, r record.Reject) {
	if o.shown == nil {
		o.shown = o.program.newRowWriter(o.stage.Fields).of(o.stage)
	}
	r.Partition, r.Offset, r.Value = -1, -1, bytes.Clone(o.shown.use(&o.batch).write(row))
	o.folder.results.AddReject(r)
}
