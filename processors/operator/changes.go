package operator

import (
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/lang/plan"
)

// A Changing is an Operator whose plan.Timing has Ticks. Wherever an Instance speaks of event time, its own has ticks.
type Changing interface{ Base() *plan.Keyed }

// A ChangeSender is the Sender of a Changing.
type ChangeSender interface {
	// TakeLocal returns the entries of the exchanges that are plan.Exchange.Local, and forgets them.
	TakeLocal() []byte
	// ChangeBytes is the memory of the changes that it holds.
	ChangeBytes() int
}

// A Replayer is an Instance that gives all its current rows to an operator that is new below it.
type Replayer interface {
	// SetReaders names the operators that read it on this shard, whenever they may have changed.
	SetReaders(readers []uint64)
	// Withholds reports whether a reader still lacks some of the rows.
	Withholds(reader uint64) bool
}

// AddChange is Add for a Changing. Unless only is 0, the change is for just that reader.
//
// A change has no place among the rows of its time, so the row's order holds the rest. This is a stored format.
func (o *Output) AddChange(tick, weight int64, only uint64, size int) (row int32) {
	var buffer [binary.MaxVarintLen64 + 8]byte
	order := binary.AppendVarint(buffer[:0], weight)
	if only != 0 {
		order = binary.BigEndian.AppendUint64(order, only)
	}
	return o.Add(tick, size, order)
}

func (o *Output) changeAt(row int32) (weight int64, only uint64) {
	order := o.orderOf(row)
	weight, n := binary.Varint(order)
	if n < len(order) {
		only = binary.BigEndian.Uint64(order[n:])
	}
	return weight, only
}

// Change implements flow.Provenance.
func (o *Output) Change(row int32, reader uint64) (tick, weight int64) {
	c := o.context
	if !o.changes {
		return c.host.Tick(), 1
	}
	weight, only := o.changeAt(row)
	if only != 0 && only != reader || c.Served != nil && !slices.Contains(c.Served, reader) {
		weight = 0
	}
	return o.flow.Times[row], weight
}

// wasRejected reports whether a change that fails in a node has failed there before: as the row that it takes back,
// or as the row that it replays to another node.
func (o *Output) wasRejected(row int32, node string) bool {
	weight, only := o.changeAt(row)
	return weight < 0 || only != 0 && !slices.ContainsFunc(o.flow.Job.Stages, func(s *plan.Stage) bool { return s.ID == only && s.Node == node })
}
