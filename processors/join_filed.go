package processors

import (
	"encoding/binary"
	"math"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/internal/wire"
)

// tailBytes of a key's rows on one side become a block.
const tailBytes = 2 << 10

// filedRows are a join's older rows, stored by key, on each side in the order in which they came.
// In an outer join each row has a timer that takes it out again. In an inner join a key has one.
type filedRows struct {
	join *join

	sides              [2]buffer // of the key that was loaded
	stored, head, rows []byte
}

// A buffer is one side's rows of a key: numbered blocks, then a tail in the key's own value.
// Each row is its place and its fields, behind their lengths. This is a stored format.
type buffer struct {
	// A partner of one row also reaches the older rows that are still here, so rows need no flag.
	pairedUpTo  int64
	first, next uint64 // blocks
	skip        uint64 // the bytes of the first block that are gone
	tail        []byte
}

func (b *buffer) empty() bool { return b.first == b.next && len(b.tail) == 0 }

func (f *filedRows) load(key []byte) {
	f.sides = [2]buffer{{pairedUpTo: shuffle.Never}, {pairedUpTo: shuffle.Never}}
	if f.stored = append(f.stored[:0], f.join.shard.get(f.join.keyOf(headKind, key))...); len(f.stored) == 0 {
		return
	}
	r := wire.NewReader(f.stored)
	for side := range f.sides {
		b, has := &f.sides[side], r.Byte()
		if has&hasRows != 0 {
			b.first, b.next, b.skip, b.tail = r.Uvarint(), r.Uvarint(), r.Uvarint(), r.Bytes()
		}
		if has&hasPaired != 0 {
			b.pairedUpTo = r.Varint()
		}
	}
	f.join.shard.fail(r.Err())
}

// The bits of the byte before a stored buffer.
const (
	hasRows = 1 << iota
	hasPaired
)

func (f *filedRows) save(key []byte) {
	j := f.join
	if f.sides[0].empty() && f.sides[1].empty() {
		j.shard.store.Delete(j.keyOf(headKind, key))
		return
	}
	head := f.head[:0]
	for _, b := range f.sides {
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
	f.head = head
	j.shard.store.Put(j.keyOf(headKind, key), head)
}

func (f *filedRows) blockKey(key []byte, side int, number uint64) []byte {
	j := f.join
	j.key = binary.BigEndian.AppendUint64(append(j.keyOf(blockKind, key), byte(side)), number)
	return j.key
}

// add files a row. It is lone if it is owed to the output unless a partner is still to come.
func (f *filedRows) add(it item, lone bool) {
	j, own := f.join, &f.sides[it.side]
	j.shard.budget -= 2*it.size() + itemOverhead
	if f.load(it.key); !j.inner() || f.sides[0].empty() && f.sides[1].empty() {
		j.queue.setTimer(j.due(it.time()), it.side, it.key)
	}
	if j.Lone[it.side] && !lone {
		own.pairedUpTo = max(own.pairedUpTo, it.time())
	}
	f.rows = wire.AppendBytes(wire.AppendBytes(append(f.rows[:0], own.tail...), it.place), it.row)
	if own.tail = f.rows; len(own.tail) > tailBytes {
		j.shard.store.Put(f.blockKey(it.key, it.side, own.next), own.tail)
		own.next, own.tail = own.next+1, nil
	}
	f.save(it.key)
}

// pair writes a new row with its partners, and reports whether it has any.
func (f *filedRows) pair(it item) (paired bool) {
	f.load(it.key)
	j, other := f.join, &f.sides[1-it.side]
	with := func(rows []byte) {
		for r := wire.NewReader(rows); r.More(); {
			paired = j.pair(it, r.Bytes(), r.Bytes()) || paired
		}
	}
	for number, skip := other.first, other.skip; number < other.next; number, skip = number+1, 0 {
		block := j.shard.get(f.blockKey(it.key, 1-it.side, number))
		with(block[min(skip, uint64(len(block))):])
	}
	if with(other.tail); paired && j.Lone[1-it.side] {
		other.pairedUpTo = it.time()
		f.save(it.key)
	}
	return paired
}

func (f *filedRows) timer(it item) {
	if f.load(it.key); f.join.inner() {
		f.sweep(it)
	} else {
		f.expire(it)
	}
	f.save(it.key)
}

// sweep takes out the rows that nothing can pair with any more.
func (f *filedRows) sweep(it item) {
	j, remaining := f.join, int64(math.MaxInt64)
	for side := range f.sides {
		for !f.sides[side].empty() && j.shard.err == nil {
			place, _, rest := f.oldest(it.key, side)
			if t := windowOfKey(place); plan.Shift(t, j.Within) > it.time() {
				remaining = min(remaining, t)
				break
			}
			f.dropOldest(it.key, side, rest)
		}
	}
	if remaining != math.MaxInt64 {
		j.queue.setTimer(j.due(remaining), 0, it.key)
	}
}

// expire takes out the oldest row of a side.
func (f *filedRows) expire(it item) {
	place, fields, rest := f.oldest(it.key, it.side)
	if f.join.shard.err != nil {
		return
	}
	if f.join.Lone[it.side] && windowOfKey(place) > f.sides[it.side].pairedUpTo {
		f.join.writeLone(it.time(), it.side, place, fields)
	}
	f.dropOldest(it.key, it.side, rest)
}

// oldest reads a side's first row. rest is what follows it in its block, or in the tail.
func (f *filedRows) oldest(key []byte, side int) (place, fields []byte, rest remainder) {
	b := &f.sides[side]
	rows, skip := b.tail, uint64(0)
	if b.first < b.next {
		rows, skip = f.join.shard.get(f.blockKey(key, side, b.first)), b.skip
	}
	r := wire.NewReader(rows[min(skip, uint64(len(rows))):])
	place, fields = r.Bytes(), r.Bytes()
	f.join.shard.fail(r.Err())
	return place, fields, remainder{from: len(rows) - len(r.Rest()), more: r.More()}
}

type remainder struct {
	from int
	more bool
}

func (f *filedRows) dropOldest(key []byte, side int, rest remainder) {
	switch b := &f.sides[side]; {
	case b.first == b.next:
		b.tail = b.tail[rest.from:]
	case rest.more:
		b.skip = uint64(rest.from)
	default:
		f.join.shard.store.Delete(f.blockKey(key, side, b.first))
		b.first, b.skip = b.first+1, 0
	}
}
