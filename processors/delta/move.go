package delta

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/ordered"
)

// A router is an operator that embeds Keyed, and may have a ShardOf of its own.
type router interface {
	ShardOf(key []byte, shards int) int
}

// Move implements operator.Mover.
func (k *Keyed) Move(m *operator.Move) { k.MoveWith(m, nil) }

// MoveWith is Move for an operator that lists keys in Aux. For each of its kinds of those, before has the bytes
// between the kind and the key. What it keeps with SetOwn has to follow from broadcasts alone.
func (*Keyed) MoveWith(m *operator.Move, before map[byte]int) {
	own := m.To[0].Stage.Origin.(router)
	shardOf := func(key []byte) int { return own.ShardOf(key, len(m.To)) }
	m.Each(nil, nil, func(_ *operator.Context, key, value []byte) { m.To[shardOf(key)].State.Put(key, value) })

	common := map[byte][]byte{}
	m.EachAux([]byte{operator.OwnKind}, []byte{operator.OwnKind + 1}, func(old *operator.Context, key, value []byte) {
		kind, rest := key[1], key[2:]
		switch skipped, listed := before[kind]; {
		case listed:
			m.To[shardOf(rest[skipped:])].Aux.Put(key, value)
		case len(rest) > 0:
			old.FailAt(key)
		default:
			common[kind] = mergeOwn(old, kind, common[kind], bytes.Clone(value))
		}
	})
	for kind, value := range common {
		for _, to := range m.To {
			to.Aux.Put([]byte{operator.OwnKind, kind}, value)
		}
	}

	since := int64(shuffle.Never)
	if common[sinceKind] != nil {
		since = keyspace.Time(common[sinceKind])
	}
	moveQueues(m, shardOf, since)
}

// mergeOwn returns a value that stands for those of two shards. The first is nil if there has been none.
func mergeOwn(c *operator.Context, kind byte, a, b []byte) []byte {
	switch {
	case a == nil || bytes.Equal(a, b):
		return b
	case kind == sinceKind:
		return slices.MaxFunc([][]byte{a, b}, bytes.Compare)
	case kind == readersKind: // no value may look as if it were written after a replay that is yet to begin
		var first, second readers
		c.Fail(json.Unmarshal(a, &first))
		c.Fail(json.Unmarshal(b, &second))
		if first.Replays > second.Replays {
			return a
		}
		return b
	default:
		c.Fail(operator.ErrNotAtRest)
		return a
	}
}

// moveQueues gives every shard each broadcast, of which all the old ones have a copy, and each timer without a key.
func moveQueues(m *operator.Move, shardOf func(key []byte) int, since int64) {
	timers := map[int64]bool{}
	ordered.MoveQueues(m, func(old *operator.Context, it exchange.Item, to *ordered.Moving) {
		switch {
		case it.Phase() == broadcastPhase:
			if old != m.From[0] {
				return
			}
		case it.Phase() == timerPhase && it.Side == 0:
			tick := max(it.Time(), since) // it is about to speak for the keys of a shard that caught up later
			if timers[tick] {
				return
			}
			timers[tick], it = true, timerItem(tick, nil)
		default:
			to.Push(shardOf(headOf(&it)[exchange.MomentBytes:]), it)
			return
		}
		for shard := range m.To {
			to.Push(shard, it)
		}
	})
}
