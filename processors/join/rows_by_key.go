package join

import (
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/operator"
)

// tailBytes of a key's rows on one side become a block. Until then, each row that is added copies them.
const tailBytes = 512

// rowsByKey stores rows by key, on each side in the order in which they were added. Its methods work on the key that was loaded last.
type rowsByKey struct {
	context             *operator.Context
	headKind, blockKind byte

	sides                     [2]buffer
	stored, head, rows, block []byte
}

// A buffer is one side's rows of a key: numbered blocks, then a tail in the key's own value.
// Each row is its sort key and its fields, behind their lengths. This is a stored format.
type buffer struct {
	// A partner of one row also reaches the older rows that are still here, so rows need no flag.
	pairedUpTo  int64
	first, next uint64 // blocks
	skip        uint64 // the bytes of the first block that are gone
	tail        []byte
}

// The bits of the byte before a stored buffer.
const (
	hasRows = 1 << iota
	hasPaired
)

// A bookmark is a place among a side's rows. The tail counts as the block after the last.
type bookmark struct{ block, offset uint64 }

func (b *buffer) empty() bool { return b.first == b.next && len(b.tail) == 0 }

func (k *rowsByKey) empty(sides []int) bool {
	return !slices.ContainsFunc(sides, func(side int) bool { return !k.sides[side].empty() })
}

func (k *rowsByKey) load(key []byte) {
	state := k.context.State
	k.sides = [2]buffer{{pairedUpTo: shuffle.Never}, {pairedUpTo: shuffle.Never}}
	k.stored = append(k.stored[:0], state.Get(state.Key(k.headKind, key))...)
	if len(k.stored) == 0 {
		return
	}
	r := wire.NewReader(k.stored)
	for side := range k.sides {
		b, has := &k.sides[side], r.Byte()
		if has&hasRows != 0 {
			b.first, b.next, b.skip, b.tail = r.Uvarint(), r.Uvarint(), r.Uvarint(), r.Bytes()
		}
		if has&hasPaired != 0 {
			b.pairedUpTo = r.Varint()
		}
	}
	k.context.Fail(r.Err())
}

func (k *rowsByKey) save(key []byte) {
	state := k.context.State
	if k.empty(bothSides) {
		state.Delete(state.Key(k.headKind, key))
		return
	}
	head := k.head[:0]
	for _, b := range k.sides {
		if b.empty() {
			head = append(head, 0)
			continue
		}
		has := len(head)
		head = binary.AppendUvarint(binary.AppendUvarint(append(head, hasRows), b.first), b.next)
		head = wire.AppendBytes(binary.AppendUvarint(head, b.skip), b.tail)
		if b.pairedUpTo != shuffle.Never {
			head[has] |= hasPaired
			head = binary.AppendVarint(head, b.pairedUpTo)
		}
	}
	k.head = head
	state.Put(state.Key(k.headKind, key), head)
}

func (k *rowsByKey) blockKey(key []byte, side int, number uint64) []byte {
	return binary.BigEndian.AppendUint64(append(k.context.State.Key(k.blockKind, key), byte(side)), number)
}

// add stores a row, and saves its key.
func (k *rowsByKey) add(it exchange.Item) {
	own := &k.sides[it.Side]
	k.rows = wire.AppendBytes(wire.AppendBytes(append(k.rows[:0], own.tail...), it.SortKey), it.Row)
	own.tail = k.rows
	if len(own.tail) > tailBytes {
		k.context.State.Put(k.blockKey(it.Key, it.Side, own.next), own.tail)
		own.next, own.tail = own.next+1, nil
	}
	k.save(it.Key)
}

// rowsAt returns the rest of a bookmark's block, valid until the next call. It moves the bookmark past rows that are gone.
func (k *rowsByKey) rowsAt(key []byte, side int, at *bookmark) []byte {
	b := &k.sides[side]
	rows := b.tail
	if at.block <= b.first {
		at.block, at.offset = b.first, max(at.offset, b.skip)
	}
	if at.block < b.next {
		k.block = append(k.block[:0], k.context.State.Get(k.blockKey(key, side, at.block))...)
		rows = k.block
	}
	return rows[min(at.offset, uint64(len(rows))):]
}

// visit shows each a side's rows from a bookmark on. If that returns false, it stops behind that row.
func (k *rowsByKey) visit(key []byte, side int, at *bookmark, each func(sortKey, fields []byte) (more bool)) (done bool) {
	for ; at.block <= k.sides[side].next; *at = (bookmark{block: at.block + 1}) {
		rows := k.rowsAt(key, side, at)
		for r := wire.NewReader(rows); r.More(); {
			if !each(r.Bytes(), r.Bytes()) {
				at.offset += uint64(len(rows) - len(r.Rest()))
				return false
			}
		}
	}
	return true
}

// oldest returns a side's first row, which is valid until the next block is read.
func (k *rowsByKey) oldest(key []byte, side int) exchange.Item {
	r := wire.NewReader(k.rowsAt(key, side, new(bookmark)))
	it := exchange.Item{SortKey: r.Bytes(), Row: r.Bytes(), Key: key, Side: side}
	k.context.Fail(r.Err())
	return it
}

// dropOldest removes the row that oldest has just returned.
func (k *rowsByKey) dropOldest(it exchange.Item) {
	b, size := &k.sides[it.Side], wire.BytesSize(it.SortKey)+wire.BytesSize(it.Row)
	switch {
	case b.first == b.next:
		b.tail = b.tail[size:]
	case int(b.skip)+size < len(k.block):
		b.skip += uint64(size)
	default:
		k.context.State.Delete(k.blockKey(it.Key, it.Side, b.first))
		b.first, b.skip = b.first+1, 0
	}
}

// sweep loads a key, and drops the first rows of those sides while they are expired and the commit has room.
// It returns the time of the oldest first row that is left.
func (k *rowsByKey) sweep(key []byte, sides []int, expired func(t int64) bool) (oldest int64, remains bool) {
	k.load(key)
	oldest = shuffle.Forever
	dropped := false
	for _, side := range sides {
		for !k.sides[side].empty() && !k.context.Failed() {
			it := k.oldest(key, side)
			if !expired(it.Time()) || dropped && k.context.Full() {
				oldest = min(oldest, it.Time())
				break
			}
			k.dropOldest(it)
			dropped = true
		}
	}
	if dropped {
		k.save(key)
	}
	return oldest, !k.empty(sides)
}
