package ordered

import (
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// movingBytes of items are gathered for the new queues before they are stored.
const movingBytes = 8 << 20

// Moving is the queues of an operator's new shards, while they are filled.
type Moving struct {
	queues []*Queue
	bytes  int
}

// MoveQueues shows each item of the old shards' queues to move, which pushes it on a new one unless it is of no more use.
func MoveQueues(m *operator.Move, move func(old *operator.Context, it exchange.Item, to *Moving)) {
	to := NewMoving(m)
	m.EachAux(nil, keyspace.AfterFields(nil), func(old *operator.Context, _, block []byte) {
		for r := wire.NewReader(block); r.More(); {
			it, ok := exchange.ReadItem(&r)
			if !ok {
				old.Fail(wire.ErrMalformed)
				return
			}
			move(old, it, to)
		}
	})
	to.Save()
}

// MoveByKey is MoveQueues for rows and timers that all have the rows' key.
func MoveByKey(m *operator.Move) {
	MoveQueues(m, func(_ *operator.Context, it exchange.Item, to *Moving) { to.Push(m.ShardOf(it.Key), it) })
}

// NewMoving returns queues to which further items can be added.
func NewMoving(m *operator.Move) *Moving {
	to := new(Moving)
	for _, c := range m.To {
		to.queues = append(to.queues, OpenQueue(c))
	}
	return to
}

// Push copies an item to a shard's queue.
func (to *Moving) Push(shard int, it exchange.Item) {
	to.queues[shard].Push(it)
	if to.bytes += it.Size() + exchange.Framing; to.bytes > movingBytes {
		to.Save()
	}
}

// Save stores what was pushed.
func (to *Moving) Save() {
	for _, q := range to.queues {
		q.Save()
		q.ahead = nil
	}
	to.bytes = 0
}
