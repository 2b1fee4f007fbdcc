package ordered

import (
	"bytes"
	"container/heap"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/weir/weir/internal/data/keys"
	"github.com/weir/weir/internal/data/prefetch"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/invariants"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// A run's blocks double in size from its first. The first is soon rewritten, and the later ones are not.
const (
	firstBlockBytes = 2 << 10
	maxBlockBytes   = 32 << 10

	blockKeyBytes = 128 // of its first item's sort key are in a block's key
	blocksAhead   = 64  // keys are read from the store at once
)

// A Queue gives items back in the order of their sort keys. It is a merge sort whose runs are in the store.
//
// Each commit stores what it has pushed and not popped as one sorted run, in blocks that are keyed by
// their first item. Popping merges the blocks whose turn has come, so memory holds one block of each
// run that overlaps the present. What is left of those joins the commit's own run. An item that comes
// and goes within a commit is never stored.
type Queue struct {
	// Upcoming, if it is set, is shown most items a little before they are popped, so that it can prefetch.
	Upcoming func(exchange.Item)

	context *operator.Context

	fresh    *unsorted // nil if nothing has been pushed since the last sort
	earliest int64     // among those
	runs     runs

	ahead    []storedBlock // the first blocks, in order; empty only if there are none
	complete bool          // they are all
	scratch  []byte
}

// unsorted is items in the order of pushing. An ID has its item's start in its upper half, and its end in the lower.
type unsorted struct {
	encoded []byte
	items   []keys.Item
}

// spareUnsorted lets all queues share a few large buffers, as each needs one only for a part of a commit.
var spareUnsorted = sync.Pool{New: func() any { return new(unsorted) }}

type storedBlock struct {
	key   []byte
	first []byte // the start of its first item's sort key
	time  int64
}

// OpenQueue takes up the queue in an instance's Aux.
func OpenQueue(c *operator.Context) *Queue {
	q := &Queue{context: c, earliest: shuffle.Forever}
	q.lookAhead()
	return q
}

// Push copies an item.
func (q *Queue) Push(it exchange.Item) {
	if q.fresh == nil {
		q.fresh = spareUnsorted.Get().(*unsorted)
	}
	f, start := q.fresh, len(q.fresh.encoded)
	f.encoded = it.Append(f.encoded)
	f.items, q.earliest = append(f.items, keys.Item{ID: uint64(start)<<32 | uint64(len(f.encoded))}), min(q.earliest, it.Time())
	q.context.Charge(3*(len(f.encoded)-start) + 16) // it is sorted, and then stored
}

// SetTimer pushes a timer, which comes after the rows of its time. kind is for the operator to tell its timers apart.
func (q *Queue) SetTimer(time int64, kind int, key []byte) {
	q.scratch = exchange.AppendMoment(q.scratch[:0], time, exchange.TimerPhase)
	q.Push(exchange.Item{SortKey: q.scratch, Side: kind, Key: key})
}

// Next returns the time of the first item, or shuffle.Forever.
func (q *Queue) Next() int64 {
	t := q.earliest
	if len(q.runs) > 0 {
		t = min(t, q.runs[0].time)
	}
	if len(q.ahead) > 0 {
		t = min(t, q.ahead[0].time)
	}
	return t
}

// Pop removes the first item if it is earlier than limit. Its bytes never change.
func (q *Queue) Pop(limit int64) (_ exchange.Item, ok bool) {
	for !q.context.Failed() {
		switch t := q.Next(); {
		case t >= limit:
			return exchange.Item{}, false
		case t == q.earliest:
			q.sortFresh()
		case len(q.ahead) > 0 && t == q.ahead[0].time && (len(q.runs) == 0 || bytes.Compare(q.ahead[0].first, q.runs[0].SortKey) <= 0):
			q.load()
		default:
			if q.Upcoming != nil {
				q.show(q.runs[0])
			}
			it := q.popRun()
			q.context.Charge(it.Size() + 16)
			return it, true
		}
	}
	return exchange.Item{}, false
}

func (q *Queue) sortFresh() {
	f := q.fresh
	keys.SortItems(f.items, func(id uint64) []byte {
		r := wire.NewReader(f.encoded[id>>32:])
		return r.Bytes()
	})
	sorted := make([]byte, 0, len(f.encoded))
	for i, item := range f.items {
		prefetch.At(&f.encoded[f.items[min(i+prefetch.Distance, len(f.items)-1)].ID>>32])
		sorted = append(sorted, f.encoded[item.ID>>32:uint32(item.ID)]...)
	}
	invariants.Scramble(f.encoded)
	f.encoded, f.items, q.fresh, q.earliest = f.encoded[:0], f.items[:0], nil, shuffle.Forever
	spareUnsorted.Put(f)
	q.addRun(sorted)
}

func (q *Queue) load() {
	key := q.ahead[0].key
	q.addRun(bytes.Clone(q.context.Aux.Get(key)))
	q.context.Aux.Delete(key)
	q.ahead = q.ahead[1:]
	if len(q.ahead) == 0 && !q.complete {
		q.lookAhead()
	}
}

func (q *Queue) lookAhead() {
	q.context.Aux.Scan(nil, keyspace.AfterFields(nil), func(key, _ []byte) bool {
		q.ahead = append(q.ahead, blockAt(bytes.Clone(key)))
		return len(q.ahead) < blocksAhead
	})
	q.complete = len(q.ahead) < blocksAhead
}

// A block's key is the start of its first item's sort key as a text field, then a serial number.
func blockAt(key []byte) storedBlock {
	first := vec.AsBytes(keyspace.Text(key))
	return storedBlock{key, first, keyspace.Time(first)}
}

// Save stores all that is in memory.
func (q *Queue) Save() {
	if q.fresh != nil {
		q.sortFresh()
	}
	for size := firstBlockBytes; len(q.runs) > 0; size = min(2*size, maxBlockBytes) {
		first := q.runs[0].SortKey
		key := keyspace.AppendText(nil, vec.AsString(first[:min(len(first), blockKeyBytes)]))
		key = binary.BigEndian.AppendUint64(key, q.context.Aux.NextSerial())
		block := q.scratch[:0]
		for len(q.runs) > 0 && len(block) < size {
			block = q.popRun().Append(block)
		}
		q.context.Aux.Put(key, block)
		q.scratch = block
		q.note(blockAt(key))
	}
}

// note keeps ahead a prefix of the stored blocks.
func (q *Queue) note(b storedBlock) {
	at, _ := slices.BinarySearchFunc(q.ahead, b, func(a, b storedBlock) int { return bytes.Compare(a.key, b.key) })
	if at == len(q.ahead) && !q.complete {
		return
	}
	q.ahead = slices.Insert(q.ahead, at, b)
	if len(q.ahead) > 16*blocksAhead {
		q.ahead, q.complete = q.ahead[:len(q.ahead)-1], false
	}
}

// A run is sorted items in memory, of which the first has been read.
type run struct {
	exchange.Item
	time int64
	rest wire.Reader

	unshown wire.Reader // the items that Upcoming has yet to see
	shown   int         // of the rest
}

func (q *Queue) advance(r *run) (more bool) {
	if !r.rest.More() {
		return false
	}
	r.Item, more = exchange.ReadItem(&r.rest)
	if !more {
		q.context.Fail(wire.ErrMalformed)
	}
	r.time = r.Time()
	return more
}

func (q *Queue) show(r *run) {
	if r.shown == 0 {
		r.unshown = r.rest
	}
	for ; r.shown <= prefetch.Distance && r.unshown.More(); r.shown++ {
		if it, ok := exchange.ReadItem(&r.unshown); ok {
			q.Upcoming(it)
		}
	}
	r.shown = max(r.shown-1, 0)
}

func (q *Queue) addRun(items []byte) {
	if r := (&run{rest: wire.NewReader(items)}); q.advance(r) {
		heap.Push(&q.runs, r)
	}
}

func (q *Queue) popRun() exchange.Item {
	first := q.runs[0]
	it := first.Item
	if !q.advance(first) {
		heap.Pop(&q.runs)
	} else if len(q.runs) > 1 {
		heap.Fix(&q.runs, 0)
	}
	return it
}

// runs is a heap.
type runs []*run

func (h runs) Len() int      { return len(h) }
func (h runs) Swap(i, j int) { h[i], h[j] = h[j], h[i] }

func (h runs) Less(i, j int) bool {
	if h[i].time != h[j].time {
		return h[i].time < h[j].time
	}
	return bytes.Compare(h[i].SortKey, h[j].SortKey) < 0
}

func (h *runs) Push(r any) { *h = append(*h, r.(*run)) }

func (h *runs) Pop() any {
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return nil
}
