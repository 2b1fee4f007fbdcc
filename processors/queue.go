package processors

import (
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"math"
	"slices"

	"github.com/weir/weir/internal/vec"
	"github.com/weir/weir/internal/wire"
)

// A run's blocks double in size from its first. The first is soon rewritten, and the later ones are not.
const (
	firstBlockBytes = 2 << 10
	maxBlockBytes   = 32 << 10

	blockPlaceBytes = 128 // of its first item's place are in a block's key
	blocksAhead     = 64  // keys are read from the store at once
)

// A queue gives items back in the order of their places. It is a merge sort whose runs are in the store.
//
// Each commit stores what it has pushed and not popped as one sorted run, in blocks that are keyed by
// their first item. Popping merges the blocks whose turn has come, so memory holds one block of each
// run that overlaps the present. What is left of those joins the commit's own run. An item that comes
// and goes within a commit is never stored.
type queue struct {
	shard  *Shard
	prefix []byte

	fresh    []byte
	unsorted []freshItem
	earliest int64 // among those
	runs     runs

	ahead    []storedBlock // the first blocks, in order; empty only if there are none
	complete bool          // they are all
	scratch  []byte
}

type freshItem struct {
	time       int64
	after      uint64 // the next bytes of its place, which spare most ties a look at it
	start, end uint32
}

type storedBlock struct {
	key   []byte
	first []byte // the start of its first item's place
	time  int64
}

func (s *Shard) openQueue(number uint32) *queue {
	q := &queue{shard: s, prefix: tablePrefix(nil, number), earliest: math.MaxInt64}
	q.lookAhead()
	return q
}

// push copies an item.
func (q *queue) push(it item) {
	start, t := len(q.fresh), it.time()
	q.fresh = it.append(q.fresh)
	var after [8]byte
	copy(after[:], it.place[windowKeyBytes:])
	q.unsorted, q.earliest = append(q.unsorted, freshItem{t, binary.BigEndian.Uint64(after[:]), uint32(start), uint32(len(q.fresh))}), min(q.earliest, t)
	q.shard.held += 3*(len(q.fresh)-start) + 16
}

func (q *queue) setTimer(time int64, side int, key []byte) {
	q.scratch = appendMoment(q.scratch[:0], time, timerPhase)
	q.push(item{place: q.scratch, side: side, key: key})
}

// next returns the time of the first item, or math.MaxInt64.
func (q *queue) next() int64 {
	t := q.earliest
	if len(q.runs) > 0 {
		t = min(t, q.runs[0].time)
	}
	if len(q.ahead) > 0 {
		t = min(t, q.ahead[0].time)
	}
	return t
}

// pop removes the first item if it is earlier than limit. Its bytes never change.
func (q *queue) pop(limit int64) (_ item, ok bool) {
	for q.shard.err == nil {
		switch t := q.next(); {
		case t >= limit:
			return item{}, false
		case t == q.earliest:
			q.sortFresh()
		case len(q.ahead) > 0 && t == q.ahead[0].time && (len(q.runs) == 0 || bytes.Compare(q.ahead[0].first, q.runs[0].place) <= 0):
			q.load()
		default:
			return q.runs.pop(q.shard), true
		}
	}
	return item{}, false
}

func (q *queue) sortFresh() {
	placeOf := func(f freshItem) []byte {
		r := wire.NewReader(q.fresh[f.start:])
		return r.Bytes()
	}
	slices.SortFunc(q.unsorted, func(a, b freshItem) int {
		if a.time != b.time {
			return cmp.Compare(a.time, b.time)
		}
		if a.after != b.after {
			return cmp.Compare(a.after, b.after)
		}
		return cmp.Or(bytes.Compare(placeOf(a), placeOf(b)), cmp.Compare(a.start, b.start))
	})
	sorted := make([]byte, 0, len(q.fresh))
	for _, f := range q.unsorted {
		sorted = append(sorted, q.fresh[f.start:f.end]...)
	}
	q.fresh, q.unsorted, q.earliest = q.fresh[:0], q.unsorted[:0], math.MaxInt64
	q.runs.add(q.shard, sorted)
}

func (q *queue) load() {
	key := q.ahead[0].key
	q.runs.add(q.shard, bytes.Clone(q.shard.get(key)))
	q.shard.store.Delete(key)
	if q.ahead = q.ahead[1:]; len(q.ahead) == 0 && !q.complete {
		q.lookAhead()
	}
}

func (q *queue) lookAhead() {
	q.shard.scan(q.prefix, afterFields(q.prefix), func(key, _ []byte) bool {
		q.ahead = append(q.ahead, blockAt(bytes.Clone(key)))
		return len(q.ahead) < blocksAhead
	})
	q.complete = len(q.ahead) < blocksAhead
}

// A block's key is the start of its first item's place as a text field, then a serial number.
func blockAt(key []byte) storedBlock {
	r := wire.NewReader(key[tablePrefixBytes+1:])
	first := vec.AsBytes(readTextKey(&r))
	return storedBlock{key, first, windowOfKey(first)}
}

// save stores all that is in memory.
func (q *queue) save() {
	if len(q.unsorted) > 0 {
		q.sortFresh()
	}
	if cap(q.fresh) > 8*maxBlockBytes {
		q.fresh, q.unsorted = nil, nil
	}
	for size := firstBlockBytes; len(q.runs) > 0; size = min(2*size, maxBlockBytes) {
		first := q.runs[0].place
		key := appendTextKey(bytes.Clone(q.prefix), vec.AsString(first[:min(len(first), blockPlaceBytes)]))
		key = binary.BigEndian.AppendUint64(key, q.shard.nextSerial())
		block := q.scratch[:0]
		for len(q.runs) > 0 && len(block) < size {
			block = q.runs.pop(q.shard).append(block)
		}
		q.shard.store.Put(key, block)
		q.scratch = block
		q.note(blockAt(key))
	}
}

// note keeps ahead a prefix of the stored blocks.
func (q *queue) note(b storedBlock) {
	at, _ := slices.BinarySearchFunc(q.ahead, b, func(a, b storedBlock) int { return bytes.Compare(a.key, b.key) })
	if at == len(q.ahead) && !q.complete {
		return
	}
	if q.ahead = slices.Insert(q.ahead, at, b); len(q.ahead) > 16*blocksAhead {
		q.ahead, q.complete = q.ahead[:len(q.ahead)-1], false
	}
}

// A run is sorted items in memory, of which the first has been read.
type run struct {
	item
	time int64
	rest wire.Reader
}

func (r *run) advance(s *Shard) (more bool) {
	if !r.rest.More() {
		return false
	}
	if r.item, more = readItem(&r.rest); !more {
		s.fail(wire.ErrMalformed)
	}
	r.time = r.item.time()
	return more
}

// runs is a heap.
type runs []*run

func (h runs) Len() int      { return len(h) }
func (h runs) Swap(i, j int) { h[i], h[j] = h[j], h[i] }

func (h runs) Less(i, j int) bool {
	if h[i].time != h[j].time {
		return h[i].time < h[j].time
	}
	return bytes.Compare(h[i].place, h[j].place) < 0
}

func (h *runs) Push(r any) { *h = append(*h, r.(*run)) }

func (h *runs) Pop() any {
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return nil
}

func (h *runs) add(s *Shard, items []byte) {
	if r := (&run{rest: wire.NewReader(items)}); r.advance(s) {
		heap.Push(h, r)
	}
}

func (h *runs) pop(s *Shard) item {
	first := (*h)[0]
	it := first.item
	if !first.advance(s) {
		heap.Pop(h)
	} else if len(*h) > 1 {
		heap.Fix(h, 0)
	}
	return it
}
