package exchange

import (
	"encoding/binary"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/processors/keyspace"
)

// An Item is a row or a timer that waits for its time. It is encoded as a shuffle.Partial is, the same
// in the shuffle and in a queue. This is a stored format.
type Item struct {
	SortKey []byte // its time, its phase, and then its order among those
	Side    int    // the exchange that it came through, or the kind of timer
	Key     []byte
	Row     []byte
}

// Of the items of one time, all in a phase come before those in the next.
const (
	TotalPhase = iota
	RowPhase
	TimerPhase
)

// MomentBytes of a sort key are its time and its phase.
const MomentBytes = keyspace.TimeBytes + 1

// Retraction is the side of an item that takes back its key's row.
const Retraction = 1

// Framing is room for an item's side and lengths.
const Framing = 12

// AppendMoment starts a sort key.
func AppendMoment(dst []byte, time int64, phase byte) []byte {
	return append(keyspace.AppendTime(dst, time), phase)
}

// Time is the item's event time.
func (it Item) Time() int64 { return keyspace.Time(it.SortKey) }

// Phase is the item's phase.
func (it Item) Phase() byte { return it.SortKey[keyspace.TimeBytes] }

// Order tells the item from the others of its moment.
func (it Item) Order() []byte { return it.SortKey[MomentBytes:] }

// Size is the item's bytes without framing.
func (it Item) Size() int { return len(it.SortKey) + len(it.Key) + len(it.Row) }

// Append encodes the item.
func (it Item) Append(dst []byte) []byte {
	dst = wire.Reserve(dst, it.Size()+Framing)
	dst = binary.AppendUvarint(wire.AppendBytes(dst, it.SortKey), uint64(it.Side))
	dst = binary.AppendUvarint(dst, uint64(wire.BytesSize(it.Key)+len(it.Row)))
	return append(wire.AppendBytes(dst, it.Key), it.Row...)
}

// ReadItem returns false for bytes that are no item.
func ReadItem(r *wire.Reader) (it Item, ok bool) {
	it.SortKey, it.Side = r.Bytes(), int(r.Uvarint())
	body := wire.NewReader(r.Bytes())
	it.Key = body.Bytes()
	it.Row = body.Rest()
	return it, body.Err() == nil && len(it.SortKey) >= MomentBytes && it.Side >= 0
}

func (it Item) clone() Item {
	r := wire.NewReader(it.Append(make([]byte, 0, it.Size()+Framing)))
	copied, _ := ReadItem(&r)
	return copied
}
