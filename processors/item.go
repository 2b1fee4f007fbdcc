package processors

import (
	"encoding/binary"
	"math/bits"

	"github.com/weir/weir/internal/wire"
)

// An item is a row or a timer that waits for its time. It is encoded as a shuffle.Partial is, the same
// in the shuffle and in a queue. This is a stored format.
type item struct {
	place []byte // its time, its phase, and then its order among those
	side  int    // the exchange that it came through
	key   []byte
	row   []byte
}

// Of the items of one time, all in a phase come before those in the next.
const (
	totalPhase = 0
	rowPhase   = 1
	timerPhase = 2

	momentBytes = windowKeyBytes + 1
)

// retraction is the side of an item that takes a group out of a ranking.
const retraction = 1

// itemFraming is room for an item's side and lengths.
const itemFraming = 12

func appendMoment(dst []byte, time int64, phase byte) []byte {
	return append(appendWindowKey(dst, time), phase)
}

func (it item) time() int64   { return windowOfKey(it.place) }
func (it item) phase() byte   { return it.place[windowKeyBytes] }
func (it item) order() []byte { return it.place[momentBytes:] }
func (it item) size() int     { return len(it.place) + len(it.key) + len(it.row) }

func (it item) append(dst []byte) []byte {
	keyLengthBytes := (bits.Len(uint(len(it.key))|1) + 6) / 7
	dst = wire.Reserve(dst, it.size()+itemFraming)
	dst = binary.AppendUvarint(wire.AppendBytes(dst, it.place), uint64(it.side))
	dst = binary.AppendUvarint(dst, uint64(keyLengthBytes+len(it.key)+len(it.row)))
	return append(wire.AppendBytes(dst, it.key), it.row...)
}

// readItem returns false for bytes that are no item.
func readItem(r *wire.Reader) (it item, ok bool) {
	it.place, it.side = r.Bytes(), int(r.Uvarint())
	body := wire.NewReader(r.Bytes())
	it.key = body.Bytes()
	it.row = body.Rest()
	return it, body.Err() == nil && len(it.place) >= momentBytes && it.side >= 0
}

func (it item) clone() item {
	r := wire.NewReader(it.append(make([]byte, 0, it.size()+itemFraming)))
	copied, _ := readItem(&r)
	return copied
}
