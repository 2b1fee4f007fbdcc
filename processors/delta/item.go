package delta

import (
	"encoding/binary"

	"github.com/weir/weir/processors/exchange"
)

// A change travels and waits as an exchange.Item, whose time is its tick. This is a stored format:
//
//	SortKey  the tick, a phase, the key, a byte for the side, and the body
//	Side     the key's length
//	Row      the weight
//
// So equal changes are neighbours in the queue. What all shards get has no key, and comes first in its tick.
const (
	broadcastPhase = exchange.TotalPhase
	keyPhase       = exchange.RowPhase
	timerPhase     = exchange.TimerPhase
)

// MaxSides is how many kinds of change an operator can tell apart. Those of a greater side come first.
const MaxSides = 250

// settleSide marks a key that has had all its changes of a tick, but has not settled. It sorts after them.
const settleSide = -1

func appendSide(dst []byte, side int) []byte { return append(dst, byte(MaxSides-side)) }

// A Change is what one tick does to one row.
type Change struct {
	Side   int
	Body   []byte // the operator's own; it never changes
	Weight int64
}

func headOf(it *exchange.Item) []byte { return it.SortKey[:exchange.MomentBytes+it.Side] }

func changeOf(it *exchange.Item) Change {
	rest := it.SortKey[exchange.MomentBytes+it.Side:]
	weight, _ := binary.Varint(it.Row)
	return Change{MaxSides - int(rest[0]), rest[1:], weight}
}

func sortKeyOf(tick int64, phase byte, key []byte, side int) []byte {
	return appendSide(append(exchange.AppendMoment(nil, tick, phase), key...), side)
}

func changeItem(tick int64, key []byte, c Change) exchange.Item {
	return exchange.Item{SortKey: append(sortKeyOf(tick, keyPhase, key, c.Side), c.Body...), Side: len(key), Row: binary.AppendVarint(nil, c.Weight)}
}

func timerItem(tick int64, key []byte) exchange.Item {
	return exchange.Item{SortKey: sortKeyOf(tick, timerPhase, key, 0), Side: len(key)}
}
