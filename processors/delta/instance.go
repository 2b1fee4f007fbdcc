package delta

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/ordered"
)

// A Handler is the logic of an operator. For each key that a tick changes it gets Open, an Apply for each change,
// Settle and Close.
//
// A commit may come in between, but not within a key's first two changes unless Apply yields. Close then comes early,
// and Open again after it. A call that yields must have made some progress, and is repeated before any other.
type Handler interface {
	Open(key []byte)
	// Apply may yield after it has taken a part of the change's weight off.
	Apply(c *Change) operator.Status
	Settle() operator.Status
	// Close leaves all that is known of the key in the store.
	Close()
}

// A Broadcasts is a Handler that takes what all shards get, before the keys of its tick.
type Broadcasts interface {
	Broadcast(c *Change) operator.Status
}

// A Timers is a Handler that sets timers. They fire after the keys of their tick.
type Timers interface {
	Timer(key []byte) operator.Status
}

// A Prefetcher is a Handler whose Open reads other keys of State than the one that it is given.
type Prefetcher interface {
	Prefetch(key []byte)
}

// An Instance is an operator.Instance that drives a Handler. Operators embed it.
type Instance struct {
	*operator.Context
	// Tick is the one that is being taken.
	Tick int64
	// Since is the first tick at which the input is a cut. The earlier ones may only be parts of a replay or a backfill.
	Since int64

	handler Handler
	queue   *ordered.Queue
	next    exchange.Item // taken from the queue to see whether it belongs to the item before
	hasNext bool

	prefetch   func(key []byte)
	prefetched []byte // the last key
}

// Aux's keys of operator.OwnKind go on with one of these bytes, or with a capital for the operator's own. This is a stored format.
const (
	sinceKind   = 's'
	readersKind = 'r'
)

// NewInstance takes up an instance's queue.
func NewInstance(c *operator.Context, handler Handler) *Instance {
	in := &Instance{Context: c, handler: handler, queue: ordered.OpenQueue(c), Since: shuffle.Forever}
	if since := in.Own(sinceKind); since != nil {
		in.Since = keyspace.Time(since)
	}
	in.queue.Upcoming, in.prefetch = in.upcoming, func(key []byte) { in.State.Prefetch(key, nil) }
	if own, ok := handler.(Prefetcher); ok {
		in.prefetch = own.Prefetch
	}
	return in
}

func (in *Instance) upcoming(it exchange.Item) {
	if key := headOf(&it)[exchange.MomentBytes:]; !bytes.Equal(key, in.prefetched) {
		in.prefetch(key)
		in.prefetched = key
	}
}

// Own returns a copy of a value that the instance keeps for all its keys, or nil.
func (in *Instance) Own(kind byte) []byte {
	return bytes.Clone(in.Aux.Get([]byte{operator.OwnKind, kind}))
}

// SetOwn stores such a value.
func (in *Instance) SetOwn(kind byte, value []byte) {
	in.Aux.Put([]byte{operator.OwnKind, kind}, value)
}

// Take implements operator.Instance.
func (in *Instance) Take(entries *wire.Reader) operator.Status {
	it, ok := exchange.ReadItem(entries)
	if !ok || it.Side >= len(it.SortKey)-exchange.MomentBytes {
		in.Fail(wire.ErrMalformed)
		return operator.Done
	}
	if it.Time() < in.Frontier { // only a new partition can do that, and has a wide margin against it
		it.SortKey = append(keyspace.AppendTime(nil, in.Frontier), it.SortKey[keyspace.TimeBytes:]...)
	}
	in.Last = max(in.Last, it.Time()+1)
	in.queue.Push(it)
	return operator.Done
}

// CloseBefore implements operator.Instance.
func (in *Instance) CloseBefore(tick int64) {
	if in.Since == shuffle.Forever && tick != shuffle.Never {
		in.Since = max(in.Host().Now().Newest, in.Frontier)
		in.SetOwn(sinceKind, keyspace.AppendTime(nil, in.Since))
		in.Last = max(in.Last, in.Since+1)
	}
	in.Frontier = max(in.Frontier, tick)
}

// CaughtUp reports whether the instance has taken all the ticks up to Since.
func (in *Instance) CaughtUp() bool { return !in.Holds && min(in.Frontier, in.queue.Next()) > in.Since }

// Republish implements operator.Republisher. After a backfill, the input is a cut only from the ticks that it has used on.
func (in *Instance) Republish() {
	in.Since = shuffle.Forever
	in.SetOwn(sinceKind, keyspace.AppendTime(nil, in.Since))
}

// Horizon implements operator.Instance.
func (in *Instance) Horizon() int64 { return in.Last }

// End implements operator.Instance.
func (*Instance) End(int64) {}

// Pending implements operator.Instance.
func (in *Instance) Pending() (int64, bool) { return in.queue.Next(), in.queue.Next() < in.Frontier }

// Flush implements operator.Instance.
func (in *Instance) Flush() {
	in.queue.Save()
	in.prefetched = nil // it would keep its whole run in memory
}

// Work implements operator.Instance.
func (in *Instance) Work() {
	for !in.Full() && in.peek() {
		if in.Tick = in.next.Time(); in.next.Phase() == keyPhase {
			in.takeKey()
			continue
		}
		it, c := in.pop()
		if it.Phase() == timerPhase && in.handler.(Timers).Timer(headOf(&it)[exchange.MomentBytes:]) == operator.Again ||
			it.Phase() == broadcastPhase && in.handler.(Broadcasts).Broadcast(&c) == operator.Again {
			in.queue.Push(it)
			break
		}
	}
	in.putBack()
}

func (in *Instance) takeKey() {
	head, keyBytes := headOf(&in.next), in.next.Side
	in.handler.Open(head[exchange.MomentBytes:])
	defer in.handler.Close()
	for applied := 0; in.peek() && bytes.Equal(headOf(&in.next), head); {
		if applied >= 2 && in.Full() {
			return
		}
		it, c := in.pop()
		if c.Weight == 0 {
			continue
		}
		if applied++; in.handler.Apply(&c) == operator.Again {
			it.Row = binary.AppendVarint(nil, c.Weight)
			in.queue.Push(it)
			return
		}
	}
	if in.handler.Settle() == operator.Again {
		in.queue.Push(exchange.Item{SortKey: appendSide(slices.Clip(head), settleSide), Side: keyBytes})
	}
}

func (in *Instance) peek() bool {
	if !in.hasNext {
		in.next, in.hasNext = in.queue.Pop(in.Frontier)
	}
	return in.hasNext
}

// pop returns the item that peek has found, and the sum of all that are equal to it.
func (in *Instance) pop() (exchange.Item, Change) {
	it, c := in.next, changeOf(&in.next)
	for in.hasNext = false; in.peek() && bytes.Equal(in.next.SortKey, it.SortKey); in.hasNext = false {
		c.Weight += changeOf(&in.next).Weight
	}
	return it, c
}

func (in *Instance) putBack() {
	if in.hasNext {
		in.queue.Push(in.next)
		in.hasNext = false
	}
}

// Postpone gives a change of the tick at hand to the open key again, among those that it has yet to get.
func (in *Instance) Postpone(key []byte, c Change) {
	in.putBack()
	in.queue.Push(changeItem(in.Tick, key, c))
}

// SetTimer sets a timer for a tick that is not before the one at hand. It does not make the sources tick along.
func (in *Instance) SetTimer(tick int64, key []byte) {
	if in.hasNext && tick <= in.next.Time() {
		in.putBack()
	}
	in.queue.Push(timerItem(tick, key))
}

// Give starts a change at the tick at hand. size is roughly the bytes of the fields, which the caller then sets.
func (in *Instance) Give(weight int64, size int) (row int32) {
	return in.Out.AddChange(in.Tick, weight, 0, size)
}

// Set sets the fields that came through an exchange, in a row that is being given.
func (in *Instance) Set(fields []plan.Carried, encoded []byte, row int32) {
	in.Read(fields, in.Out.Keep(encoded), in.Out.Columns, row)
}

// Read decodes what Edge.AppendRow wrote. Strings borrow the bytes.
func (in *Instance) Read(fields []plan.Carried, encoded []byte, columns []*vec.Vector, row int32) {
	r := wire.NewReader(encoded)
	for i := range fields {
		batch.ReadValue(&r, columns[fields[i].To], row)
	}
	in.Fail(r.Err())
}

// RejectRow rejects a row of the operator's stage, with those of its fields that are set.
func (in *Instance) RejectRow(row *batch.Row, isSet func(expr.Field) bool, err error) {
	fields := slices.DeleteFunc(slices.Clone(in.Stage.Fields), func(f expr.Field) bool { return !isSet(f) })
	reject := batch.Reject(in.Stage.Node, record.Eval, err)
	reject.Value = in.NewWriter(in.Stage, fields, nil).Use(&row.Batch).JSON(0)
	in.Reject(reject)
}
