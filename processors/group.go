package processors

import (
	"encoding/binary"
	"iter"
	"math"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/vec"
	"github.com/weir/weir/internal/wire"
)

// gathering keeps a log of each key's rows, in blocks, and shows it to a Go program as each window ends.
//
// Rows and timers come in the order of time, so a window's rows are then the end of the log. A row is
// stored once however many windows hold it, and a key has one timer for as long as it has a log.
type gathering struct {
	*sequencer
	*plan.Group
	grouper plan.Grouper
	value   *loneRow

	log          rowLog
	stored, head []byte
	spare        [][]byte // for the loops over a log, which may be nested
}

// A rowLog is numbered blocks, then a tail in the key's own value. Each row is its time, its side
// and its value behind its length. This is a stored format.
type rowLog struct {
	oldest, newest int64
	first, next    uint64 // blocks
	tail           []byte
}

func newGathering(s *sequencer, op *plan.Group) *gathering {
	return &gathering{sequencer: s, Group: op, grouper: op.New(), value: newLoneRow(s.node.stage)}
}

func (g *gathering) load(key []byte) (found bool) {
	if g.stored = append(g.stored[:0], g.shard.get(g.keyOf(headKind, key))...); len(g.stored) == 0 {
		return false
	}
	r := wire.NewReader(g.stored)
	g.log = rowLog{r.Varint(), r.Varint(), r.Uvarint(), r.Uvarint(), r.Rest()}
	g.shard.fail(r.Err())
	return g.shard.err == nil
}

func (g *gathering) save(key []byte) {
	head := binary.AppendVarint(binary.AppendVarint(g.head[:0], g.log.oldest), g.log.newest)
	g.head = append(binary.AppendUvarint(binary.AppendUvarint(head, g.log.first), g.log.next), g.log.tail...)
	g.shard.store.Put(g.keyOf(headKind, key), g.head)
}

func (g *gathering) blockKey(key []byte, number uint64) []byte {
	g.key = binary.BigEndian.AppendUint64(g.keyOf(blockKind, key), number)
	return g.key
}

func (g *gathering) row(it item) {
	t, log := it.time(), &g.log
	if !g.load(it.key) {
		*log = rowLog{oldest: t, tail: log.tail[:0]}
		_, end := g.Window.First(t)
		if g.Window.Session {
			end = g.Due(t)
		}
		g.queue.setTimer(end-1, 0, it.key)
	}
	log.newest, log.tail = t, append(binary.AppendVarint(log.tail, t), byte(it.side))
	if log.tail = wire.AppendBytes(log.tail, vec.AsBytes(g.onlyValue(it, g.value))); len(log.tail) > tailBytes {
		g.shard.store.Put(g.blockKey(it.key, log.next), log.tail)
		log.next, log.tail = log.next+1, log.tail[:0]
	}
	g.save(it.key)
}

func (g *gathering) timer(it item) {
	if !g.load(it.key) {
		return
	}
	window, keepFrom := span{end: it.time() + 1}, int64(math.MaxInt64)
	if !g.Window.Session {
		window.start, _ = g.Window.First(it.time())
	} else if window.start = g.log.oldest; g.Due(g.log.newest) > window.end {
		g.queue.setTimer(g.Due(g.log.newest)-1, 0, it.key)
		return
	}
	g.finish(it, window)
	if g.Window.Hops() {
		keepFrom = g.Window.Next(window.start)
	}
	g.trim(it.key, keepFrom)
	if g.log.newest < keepFrom {
		g.shard.store.Delete(g.keyOf(headKind, it.key))
		return
	}
	g.save(it.key)
	_, end := g.Window.First(window.end)
	g.queue.setTimer(end-1, 0, it.key)
}

func (g *gathering) finish(it item, window span) {
	values := make([]iter.Seq[string], len(g.readers))
	for side := range values {
		values[side] = g.values(it.key, side, window.start)
	}
	key := onlyKey(it)
	result, err := g.grouper(key, values)
	if err != nil {
		g.rejectItem(it, err)
		return
	}
	row, columns, fields := g.out.add(it.time(), it.key), g.out.batch.Columns, g.node.stage.Fields
	columns[fields[0].Slot].Ints[row], columns[fields[1].Slot].Ints[row] = window.start, window.end
	columns[fields[2].Slot].Strings[row] = vec.AsString(g.out.keep(vec.AsBytes(key)))
	columns[fields[3].Slot].Strings[row] = vec.AsString(g.out.keep(vec.AsBytes(result)))
}

func (g *gathering) values(key []byte, side int, from int64) iter.Seq[string] {
	return func(yield func(string) bool) {
		var block []byte
		if n := len(g.spare) - 1; n >= 0 {
			block, g.spare = g.spare[n], g.spare[:n]
		}
		defer func() { g.spare = append(g.spare, block) }()
		for number := g.log.first; number <= g.log.next; number++ {
			rows := g.log.tail
			if number < g.log.next {
				block = append(block[:0], g.shard.get(g.blockKey(key, number))...)
				rows = block
			}
			for r := wire.NewReader(rows); r.More(); {
				if t, of, value := r.Varint(), r.Byte(), r.Bytes(); t >= from && int(of) == side && !yield(vec.AsString(value)) {
					return
				}
			}
		}
	}
}

// trim drops the blocks that have no row from that time on, and such rows of the tail.
func (g *gathering) trim(key []byte, from int64) {
	for log := &g.log; log.first < log.next; log.first++ {
		if log.newest >= from && len(rowsFrom(g.shard.get(g.blockKey(key, log.first)), from)) > 0 {
			return
		}
		g.shard.store.Delete(g.blockKey(key, log.first))
		g.shard.budget -= itemOverhead
	}
	g.log.tail = rowsFrom(g.log.tail, from)
}

func rowsFrom(rows []byte, from int64) []byte {
	for r := wire.NewReader(rows); r.More() && r.Varint() < from; rows = r.Rest() {
		r.Byte()
		r.Bytes()
	}
	return rows
}
