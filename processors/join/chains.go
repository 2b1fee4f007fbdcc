package join

import (
	"encoding/binary"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/ordered"
)

// A heldRow is a row that a general join has stored: its flags, its sort key, how much later it ends, and
// its fields. This is a stored format.
type heldRow struct {
	flags           byte
	time            int64
	end             int64 // the latest event time of a partner
	sortKey, fields []byte
	encoded         []byte // in its block, where the flags can be changed
}

// The flags of a heldRow.
const (
	hasPartner = 1 << iota
	wasGivenAlone
	isRemoved // never stored
)

func readHeld(r *wire.Reader) (h heldRow) {
	rest := r.Rest()
	h.flags, h.sortKey = r.Byte(), r.Bytes()
	h.time = keyspace.Time(h.sortKey)
	h.end, h.fields = h.time+r.Varint(), r.Bytes()
	h.encoded = rest[:len(rest)-len(r.Rest())]
	return h
}

func (h *heldRow) append(dst []byte) []byte {
	dst = wire.AppendBytes(append(dst, h.flags), h.sortKey)
	return wire.AppendBytes(binary.AppendVarint(dst, h.end-h.time), h.fields)
}

func (h *heldRow) item(side int) exchange.Item {
	return exchange.Item{SortKey: h.sortKey, Side: side, Row: h.fields}
}

// A block is some rows of a chain. It has one timer, for the first of them that needs it. This is a stored format.
type block struct {
	number         uint64
	previous, next uint64 // the first block's previous means nothing
	timer          int64  // shuffle.Forever for none; its timers of other times are void
	rows           []byte
}

func readBlock(r *wire.Reader, number uint64) block {
	return block{number, r.Uvarint(), r.Uvarint(), r.Varint(), r.Bytes()}
}

func (b *block) append(dst []byte) []byte {
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, b.previous), b.next)
	return wire.AppendBytes(binary.AppendVarint(dst, b.timer), b.rows)
}

// filter keeps the rows that are wanted. It moves them, so no heldRow of the block outlives the call.
func (b *block) filter(wanted func(heldRow) bool) {
	kept := b.rows[:0]
	for r := wire.NewReader(b.rows); r.More(); {
		if h := readHeld(&r); wanted(h) {
			kept = append(kept, h.encoded...)
		}
	}
	b.rows = kept
}

// A chain is one side's rows of a key, in the order in which they were added. It is a linked list of
// blocks with rising numbers, so a row can leave from anywhere, and what has left costs nothing to pass.
// The last block, the tail, is in the key's own value, and is the only one that may be empty.
type chain struct {
	first    uint64
	unsorted uint64 // the rows of later blocks are in the order of time
	tail     block
}

func (c *chain) empty() bool { return c.first == c.tail.number && len(c.tail.rows) == 0 }

// chains stores the two chains of each key. Its methods work on the key that was loaded last.
type chains struct {
	context             *operator.Context
	queue               *ordered.Queue
	headKind, blockKind byte

	key     []byte
	sides   [2]chain
	changed bool

	head, rows, stored, scratch []byte
}

func (k *chains) load(key []byte) {
	state := k.context.State
	k.key, k.head = key, append(k.head[:0], state.Get(state.Key(k.headKind, key))...)
	r := wire.NewReader(k.head)
	for side := range k.sides {
		c := &k.sides[side]
		if *c = (chain{}); r.More() {
			c.first = r.Uvarint()
		}
		if c.first == 0 {
			c.first, c.tail = 1, block{number: 1, next: 2, timer: shuffle.Forever}
		} else {
			c.unsorted = r.Uvarint()
			c.tail = readBlock(&r, r.Uvarint())
		}
	}
	k.context.Fail(r.Err())
}

func (k *chains) save() {
	if !k.changed {
		return
	}
	state, head := k.context.State, k.scratch[:0]
	for _, c := range k.sides {
		if c.empty() {
			head = append(head, 0)
			continue
		}
		head = binary.AppendUvarint(binary.AppendUvarint(head, c.first), c.unsorted)
		head = c.tail.append(binary.AppendUvarint(head, c.tail.number))
	}
	if k.scratch, k.changed = head, false; k.sides[left].empty() && k.sides[right].empty() {
		state.Delete(state.Key(k.headKind, k.key))
	} else {
		state.Put(state.Key(k.headKind, k.key), head)
	}
}

func (k *chains) blockKey(side int, number uint64) []byte {
	return binary.BigEndian.AppendUint64(append(k.context.State.Key(k.blockKind, k.key), byte(side)), number)
}

// read returns a block, whose rows are valid until the next read or write.
func (k *chains) read(side int, number uint64) (_ block, found bool) {
	if c := &k.sides[side]; number >= c.tail.number || number < c.first {
		return c.tail, number == c.tail.number
	}
	k.stored = append(k.stored[:0], k.context.State.Get(k.blockKey(side, number))...)
	r := wire.NewReader(k.stored)
	b := readBlock(&r, number)
	return b, r.Err() == nil
}

// linked is read for a block that has to exist.
func (k *chains) linked(side int, number uint64) block {
	b, found := k.read(side, number)
	if !found {
		k.context.Fail(wire.ErrMalformed)
	}
	return b
}

// write stores a block that has changed, or takes it out of the chain if it has no rows left.
func (k *chains) write(side int, b block) {
	c := &k.sides[side]
	switch {
	case b.number == c.tail.number:
		c.tail, k.changed = b, true
	case len(b.rows) > 0:
		k.scratch = b.append(k.scratch[:0])
		k.context.State.Put(k.blockKey(side, b.number), k.scratch)
	case b.number == c.first:
		k.context.State.Delete(k.blockKey(side, b.number))
		c.first, k.changed = b.next, true
	case !k.context.Failed():
		k.context.State.Delete(k.blockKey(side, b.number))
		previous := k.linked(side, b.previous)
		previous.next = b.next
		k.write(side, previous)
		next := k.linked(side, b.next)
		next.previous = b.previous
		k.write(side, next)
	}
}

// add appends a row that needs a timer by then, and saves the key. sorted says that no row of the chain is later.
func (k *chains) add(side int, h heldRow, timer int64, sorted bool) {
	c := &k.sides[side]
	full := c.tail
	k.rows = h.append(append(k.rows[:0], full.rows...))
	full.rows = k.rows
	k.setTimer(side, &full, timer)
	if !sorted {
		c.unsorted = full.number
	}
	if len(full.rows) > tailBytes {
		c.tail = block{number: full.next, previous: full.number, next: full.next + 1, timer: shuffle.Forever}
	}
	k.write(side, full)
	k.changed = true
	k.save()
}

// setTimer brings a block's timer forward. The timer's kind is the chains' headKind, and its row the block's side and number.
func (k *chains) setTimer(side int, b *block, time int64) {
	if time < b.timer {
		b.timer = time
		k.scratch = binary.AppendUvarint(append(exchange.AppendMoment(k.scratch[:0], time, exchange.TimerPhase), byte(side)), b.number)
		k.queue.Push(exchange.Item{SortKey: k.scratch[:exchange.MomentBytes], Side: int(k.headKind), Key: k.key, Row: k.scratch[exchange.MomentBytes:]})
	}
}

// sweep answers a timer. sort either takes a row out, or says when it next needs a timer.
func (k *chains) sweep(timer exchange.Item, sort func(side int, h heldRow) (next int64, keep bool)) {
	k.load(timer.Key)
	r := wire.NewReader(timer.Row)
	side := int(r.Byte() & 1)
	b, found := k.read(side, r.Uvarint())
	if !found || b.timer != timer.Time() {
		return
	}
	earliest := int64(shuffle.Forever)
	b.filter(func(h heldRow) bool {
		next, keep := sort(side, h)
		if keep {
			earliest = min(earliest, next)
		}
		return keep
	})
	b.timer = shuffle.Forever
	k.setTimer(side, &b, earliest)
	k.write(side, b)
	k.save()
}
