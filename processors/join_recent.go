package processors

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/internal/wire"
)

// recentRows is a log of a join's newest rows, numbered in the order in which they came.
//
// Its index is a chain for each hash bucket and side, from the newest row back. A chain ends where the
// log begins, so taking the oldest row out costs nothing.
//
// The store has the log as blocks of items, under the number of their first. Before them is a key with
// first and newestFiled. This is a stored format.
type recentRows struct {
	*keyedState
	limit, size int // bytes of memory

	first       uint64 // the number of rows[0]
	rows        []recentRow
	newestFiled int64 // the time of the last row that left before its time
	space       []byte

	seed    maphash.Seed
	buckets [][2]uint64 // by side: the newest row's number
	found   []item

	blocks  []numberRange // in the store
	changed bool
}

type recentRow struct {
	encoded  []byte
	previous uint64 // in its chain
	hash     uint64
}

type numberRange struct{ start, end uint64 }

const (
	pairedBit         = 2   // in the side of a row that found a partner when it came
	recentRowOverhead = 100 // a recentRow and a bucket, with their room to grow
	fewestBuckets     = 64
)

func openRecentRows(k *keyedState, limit int) *recentRows {
	l := &recentRows{keyedState: k, limit: limit, first: 1, newestFiled: shuffle.Never, seed: maphash.MakeSeed()}
	l.index()
	head := bytes.Clone(k.keyOf(recentKind))
	k.shard.scan(head, bytes.Clone(k.keyOf(recentKind+1)), func(key, value []byte) bool {
		r, number := wire.NewReader(value), wire.NewReader(key[len(head):])
		if number.More() {
			l.loadBlock(number.Uint64(), &r)
		} else {
			l.first, l.newestFiled = r.Uvarint(), r.Varint()
		}
		k.shard.fail(r.Err())
		return k.shard.err == nil
	})
	l.changed = false
	return l
}

func (l *recentRows) loadBlock(start uint64, r *wire.Reader) {
	block := numberRange{start, start}
	for ; r.More(); block.end++ {
		it, ok := readItem(r)
		if !ok {
			l.shard.fail(wire.ErrMalformed)
			return
		}
		if block.end >= l.first {
			l.add(it, l.hash(it.key), false) // its side has the bit already
		}
	}
	l.blocks = append(l.blocks, block)
}

func (l *recentRows) empty() bool { return len(l.rows) == 0 }

// overfull spares the newest row, so that the log outlasts all that was filed.
func (l *recentRows) overfull() bool { return l.size > l.limit && len(l.rows) > 1 }

func (l *recentRows) hash(key []byte) uint64 { return maphash.Bytes(l.seed, key) }

func (l *recentRows) bucket(hash uint64) *[2]uint64 {
	return &l.buckets[hash&uint64(len(l.buckets)-1)]
}

func (r *recentRow) item() (it item, paired bool) {
	reader := wire.NewReader(r.encoded)
	it, _ = readItem(&reader)
	paired, it.side = it.side&pairedBit != 0, it.side&1
	return it, paired
}

// add copies a row.
func (l *recentRows) add(it item, hash uint64, paired bool) {
	if size := it.size() + itemFraming; cap(l.space) < size {
		l.space = make([]byte, 0, max(size, min(l.size, maxBlockBytes)))
	}
	if paired {
		it.side |= pairedBit
	}
	encoded, newest := it.append(l.space), &l.bucket(hash)[it.side&1]
	if len(l.rows) == cap(l.rows) {
		l.rows = append(make([]recentRow, 0, 2*len(l.rows)+fewestBuckets), l.rows...)
	}
	l.rows = append(l.rows, recentRow{encoded, *newest, hash})
	*newest = l.first + uint64(len(l.rows)-1)
	l.space, l.size, l.changed = encoded[len(encoded):], l.size+len(encoded)+recentRowOverhead, true
	if len(l.rows) > len(l.buckets) {
		l.index()
	}
}

// index makes the chains anew, in about as many buckets as there are rows.
func (l *recentRows) index() {
	l.buckets = make([][2]uint64, max(fewestBuckets, 1<<bits.Len(uint(len(l.rows)))))
	for i := range l.rows {
		it, _ := l.rows[i].item()
		newest := &l.bucket(l.rows[i].hash)[it.side]
		l.rows[i].previous, *newest = *newest, l.first+uint64(i)
	}
}

// search visits the other side's rows of a row's key, from the newest back.
func (l *recentRows) search(it item, hash uint64, visit func(item) (more bool)) {
	for number := l.bucket(hash)[1-it.side]; number >= l.first; {
		row := &l.rows[number-l.first]
		if number = row.previous; row.hash != hash {
			continue
		}
		if other, _ := row.item(); bytes.Equal(other.key, it.key) && !visit(other) {
			return
		}
	}
}

// partners returns those rows from the oldest on. The list is valid until the next call.
func (l *recentRows) partners(it item, hash uint64) []item {
	l.found = l.found[:0]
	l.search(it, hash, func(other item) bool {
		l.found = append(l.found, other)
		return true
	})
	slices.Reverse(l.found)
	return l.found
}

func (l *recentRows) hasPartner(it item) (found bool) {
	l.search(it, l.hash(it.key), func(item) bool {
		found = true
		return false
	})
	return found
}

func (l *recentRows) oldestTime() int64 {
	r := wire.NewReader(l.rows[0].encoded)
	return windowOfKey(r.Bytes())
}

// takeOldest also says whether the row found a partner when it came.
func (l *recentRows) takeOldest() (it item, paired bool) {
	row := l.rows[0]
	l.rows[0] = recentRow{}
	l.rows, l.first, l.size, l.changed = l.rows[1:], l.first+1, l.size-len(row.encoded)-recentRowOverhead, true
	return row.item()
}

func (l *recentRows) blockKey(start uint64) []byte {
	l.key = binary.BigEndian.AppendUint64(l.keyOf(recentKind), start)
	return l.key
}

// save brings the store up to date. A row that came and went since the last call never reaches it.
func (l *recentRows) save() {
	if !l.changed {
		return
	}
	l.changed, l.found = false, nil
	for ; len(l.blocks) > 0 && l.blocks[0].end <= l.first; l.blocks = l.blocks[1:] {
		l.shard.store.Delete(l.blockKey(l.blocks[0].start))
	}
	if len(l.buckets) > 8*max(len(l.rows), fewestBuckets) {
		l.rows = slices.Clone(l.rows)
		l.index()
	}
	if l.empty() {
		l.shard.store.Delete(l.keyOf(recentKind))
		return
	}
	l.shard.store.Put(l.keyOf(recentKind), binary.AppendVarint(binary.AppendUvarint(nil, l.first), l.newestFiled))

	next, end := l.first, l.first+uint64(len(l.rows))
	if len(l.blocks) > 0 {
		next = l.blocks[len(l.blocks)-1].end
	}
	for block := []byte(nil); next < end; block = block[:0] {
		start := next
		for ; next < end && len(block) < maxBlockBytes; next++ {
			block = append(block, l.rows[next-l.first].encoded...)
		}
		l.shard.store.Put(l.blockKey(start), block)
		l.blocks = append(l.blocks, numberRange{start, next})
	}
}
