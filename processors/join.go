package processors

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/internal/wire"
)

// tailBytes of a key's rows on one side become a block.
const tailBytes = 2 << 10

// A join keeps each key's rows of the last while, on each side in the order in which they came.
//
// A row pairs with all that the other side has when it comes, and its timer takes it out again. It has
// then had a partner if the other side's newest row is at most the while before it, so rows need no flag.
//
// An inner join owes nothing at that moment. So a key has one timer, a little later, for all its old rows.
type join struct {
	*sequencer
	*plan.Join
	absent [2][]int // by side: the slots that only the other side fills

	sides              [2]buffer
	stored, head, rows []byte
}

// A buffer is one side's rows of a key: numbered blocks, then a tail in the key's own value.
// Each row is its place and its fields, behind their lengths. This is a stored format.
type buffer struct {
	newest      int64
	first, next uint64 // blocks
	skip        uint64 // the bytes of the first block that are gone
	tail        []byte
}

func (b *buffer) empty() bool { return b.first == b.next && len(b.tail) == 0 }

func newJoin(s *sequencer, op *plan.Join) *join {
	j := &join{sequencer: s, Join: op}
	for side, exchange := range s.node.keyed.From {
		for _, field := range s.node.stage.Fields {
			if !slices.ContainsFunc(exchange.Fields, func(c plan.Carried) bool { return c.To == field.Slot }) {
				j.absent[side] = append(j.absent[side], field.Slot)
			}
		}
	}
	return j
}

func (j *join) load(key []byte) {
	if j.stored = append(j.stored[:0], j.shard.get(j.keyOf(headKind, key))...); len(j.stored) == 0 {
		j.sides = [2]buffer{{newest: shuffle.Never}, {newest: shuffle.Never}}
		return
	}
	r := wire.NewReader(j.stored)
	for side := range j.sides {
		if j.sides[side] = (buffer{newest: shuffle.Never}); r.Byte() != 0 {
			j.sides[side] = buffer{r.Varint(), r.Uvarint(), r.Uvarint(), r.Uvarint(), r.Bytes()}
		}
	}
	j.shard.fail(r.Err())
}

func (j *join) save(key []byte) {
	if j.sides[0].empty() && j.sides[1].empty() {
		j.shard.store.Delete(j.keyOf(headKind, key))
		return
	}
	head := j.head[:0]
	for _, b := range j.sides {
		if b.newest == shuffle.Never {
			head = append(head, 0)
			continue
		}
		head = binary.AppendUvarint(binary.AppendVarint(append(head, 1), b.newest), b.first)
		head = wire.AppendBytes(binary.AppendUvarint(binary.AppendUvarint(head, b.next), b.skip), b.tail)
	}
	j.head = head
	j.shard.store.Put(j.keyOf(headKind, key), head)
}

func (j *join) blockKey(key []byte, side int, number uint64) []byte {
	j.key = binary.BigEndian.AppendUint64(append(j.keyOf(blockKind, key), byte(side)), number)
	return j.key
}

func (j *join) row(it item) {
	j.load(it.key)
	own, other := &j.sides[it.side], &j.sides[1-it.side]
	if !j.inner() {
		j.queue.setTimer(plan.Shift(it.time(), j.Within), it.side, it.key)
	} else if own.empty() && other.empty() {
		j.sweepAfter(it.time(), it.key)
	}
	for number, skip := other.first, other.skip; number < other.next; number, skip = number+1, 0 {
		block := j.shard.get(j.blockKey(it.key, 1-it.side, number))
		j.pair(it, block[min(skip, uint64(len(block))):])
	}
	j.pair(it, other.tail)

	j.rows = wire.AppendBytes(wire.AppendBytes(append(j.rows[:0], own.tail...), it.place), it.row)
	if own.newest, own.tail = it.time(), j.rows; len(own.tail) > tailBytes {
		j.shard.store.Put(j.blockKey(it.key, it.side, own.next), own.tail)
		own.next, own.tail = own.next+1, nil
	}
	j.save(it.key)
}

func (j *join) inner() bool { return j.Lone == [2]bool{} }

func (j *join) sweepAfter(oldest int64, key []byte) {
	j.queue.setTimer(plan.Shift(plan.Shift(oldest, j.Within), j.Within/4), 0, key)
}

func (j *join) pair(it item, rows []byte) {
	j.shard.budget -= len(rows) / 16 // pairs take time, even if nothing is kept of them
	for r := wire.NewReader(rows); r.More(); {
		place, fields := r.Bytes(), r.Bytes()
		if plan.Shift(windowOfKey(place), j.Within) < it.time() {
			continue
		}
		row := j.out.add(it.time(), it.order(), place)
		j.readers[1-it.side].read(j.out.keep(fields), j.out.batch.Columns, row)
		j.readers[it.side].read(it.row, j.out.batch.Columns, row)
	}
}

func (j *join) timer(it item) {
	if j.load(it.key); j.inner() {
		j.sweep(it)
	} else {
		j.expire(it)
	}
	j.save(it.key)
}

// sweep takes out the rows that nothing can pair with any more.
func (j *join) sweep(it item) {
	remaining := int64(math.MaxInt64)
	for side := range j.sides {
		for !j.sides[side].empty() && j.shard.err == nil {
			place, _, rest := j.oldest(it.key, side)
			if t := windowOfKey(place); plan.Shift(t, j.Within) > it.time() {
				remaining = min(remaining, t)
				break
			}
			j.dropOldest(it.key, side, rest)
		}
	}
	if remaining != math.MaxInt64 {
		j.sweepAfter(remaining, it.key)
	}
}

// expire takes out the oldest row of a side.
func (j *join) expire(it item) {
	place, fields, rest := j.oldest(it.key, it.side)
	if j.shard.err != nil {
		return
	}
	partner := j.sides[1-it.side].newest
	if j.Lone[it.side] && (partner == shuffle.Never || partner < plan.Shift(windowOfKey(place), -j.Within)) {
		row := j.out.add(it.time(), place[momentBytes:])
		j.readers[it.side].read(j.out.keep(fields), j.out.batch.Columns, row)
		for _, slot := range j.absent[it.side] {
			j.out.batch.Columns[slot].SetNull(row)
		}
	}
	j.dropOldest(it.key, it.side, rest)
}

// oldest reads a side's first row. rest is what follows it in its block, or in the tail.
func (j *join) oldest(key []byte, side int) (place, fields []byte, rest remainder) {
	b := &j.sides[side]
	rows, skip := b.tail, uint64(0)
	if b.first < b.next {
		rows, skip = j.shard.get(j.blockKey(key, side, b.first)), b.skip
	}
	r := wire.NewReader(rows[min(skip, uint64(len(rows))):])
	place, fields = r.Bytes(), r.Bytes()
	j.shard.fail(r.Err())
	return place, fields, remainder{from: len(rows) - len(r.Rest()), more: r.More()}
}

type remainder struct {
	from int
	more bool
}

func (j *join) dropOldest(key []byte, side int, rest remainder) {
	switch b := &j.sides[side]; {
	case b.first == b.next:
		b.tail = b.tail[rest.from:]
	case rest.more:
		b.skip = uint64(rest.from)
	default:
		j.shard.store.Delete(j.blockKey(key, side, b.first))
		b.first, b.skip = b.first+1, 0
	}
}
