package join

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/weir/weir/internal/data/prefetch"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// A rowLog is a join's newest rows, numbered in the order in which they came.
//
// Its index is a chain for each hash bucket and side, from the newest row back. A chain ends where the
// log begins, so taking the oldest row out costs nothing.
//
// The store has the log as blocks of items, under the number of their first. Before them is a key with
// first and newestFiled. This is a stored format.
type rowLog struct {
	context     *operator.Context
	lane, lanes int  // the logs share the context's memory
	kind        byte // of its keys
	size        int  // bytes of memory

	first       uint64 // the number of rows[0]
	rows        []logRow
	newestFiled int64 // the time of the last row that left before its time
	space       []byte

	buckets [][2]uint64 // by side: the newest row's number
	found   []exchange.Item

	blocks  []numberRange // in the store
	changed bool
}

type logRow struct {
	encoded  []byte // it never changes
	previous uint64 // in its chain
	hash     uint64
}

type numberRange struct{ start, end uint64 }

const (
	pairedBit      = 2   // in the side of a row that found a partner when it came
	logRowOverhead = 100 // a logRow and a bucket, with their room to grow
	fewestBuckets  = 64
	logBlockBytes  = 32 << 10
)

var seed = maphash.MakeSeed()

func hashOf(key []byte) uint64 { return maphash.Bytes(seed, key) }

func openLog(c *operator.Context, lane, lanes int) *rowLog {
	l := &rowLog{context: c, lane: lane, lanes: lanes, kind: [2]byte{logKind, rightLogKind}[lane], first: 1, newestFiled: shuffle.Never}
	l.index()
	c.State.Scan([]byte{l.kind}, []byte{l.kind + 1}, func(key, value []byte) bool {
		r, number := wire.NewReader(value), wire.NewReader(key[1:])
		if number.More() {
			l.loadBlock(number.Uint64(), &r)
		} else {
			l.first, l.newestFiled = r.Uvarint(), r.Varint()
		}
		c.Fail(r.Err())
		return !c.Failed()
	})
	if l.empty() && c.State.First([]byte{filedKind}, []byte{filedKind + 1}) != nil { // a reshard can leave a shard only filed rows
		l.newestFiled = c.Frontier
	}
	l.changed = false
	return l
}

func (l *rowLog) loadBlock(start uint64, r *wire.Reader) {
	block := numberRange{start, start}
	for ; r.More(); block.end++ {
		it, ok := exchange.ReadItem(r)
		if !ok {
			l.context.Fail(wire.ErrMalformed)
			return
		}
		if block.end >= l.first {
			l.add(it, hashOf(it.Key), false) // its side has the bit already
		}
	}
	l.blocks = append(l.blocks, block)
}

func (l *rowLog) empty() bool { return len(l.rows) == 0 }

// overfull spares the newest row, so that the log outlasts all that was filed.
func (l *rowLog) overfull() bool { return l.size > l.context.Memory/l.lanes && len(l.rows) > 1 }

func (l *rowLog) bucket(hash uint64) *[2]uint64 { return &l.buckets[hash&uint64(len(l.buckets)-1)] }

func (r *logRow) item() (it exchange.Item, paired bool) {
	reader := wire.NewReader(r.encoded)
	it, _ = exchange.ReadItem(&reader)
	paired, it.Side = it.Side&pairedBit != 0, it.Side&1
	return it, paired
}

// add copies a row.
func (l *rowLog) add(it exchange.Item, hash uint64, paired bool) {
	if size := it.Size() + exchange.Framing; cap(l.space) < size {
		l.space = make([]byte, 0, max(size, min(l.size, logBlockBytes)))
	}
	if paired {
		it.Side |= pairedBit
	}
	encoded, newest := it.Append(l.space), &l.bucket(hash)[it.Side&1]
	if len(l.rows) == cap(l.rows) {
		l.rows = append(make([]logRow, 0, 2*len(l.rows)+fewestBuckets), l.rows...)
	}
	l.rows = append(l.rows, logRow{encoded, *newest, hash})
	*newest = l.first + uint64(len(l.rows)-1)
	l.space, l.size, l.changed = encoded[len(encoded):], l.size+len(encoded)+logRowOverhead, true
	l.context.Charge(len(encoded)) // save will store it
	if len(l.rows) > len(l.buckets) {
		l.index()
	}
}

// index makes the chains anew, in about as many buckets as there are rows.
func (l *rowLog) index() {
	l.buckets = prefetch.Zeros[[2]uint64](max(fewestBuckets, 1<<bits.Len(uint(len(l.rows)))))
	for i := range l.rows {
		it, _ := l.rows[i].item()
		newest := &l.bucket(l.rows[i].hash)[it.Side]
		l.rows[i].previous, *newest = *newest, l.first+uint64(i)
	}
}

// search tries the other side's rows of a row's key, from the newest back, until one is wanted.
func (l *rowLog) search(it exchange.Item, hash uint64, wanted func(exchange.Item) bool) (found bool) {
	for number := l.bucket(hash)[1-it.Side]; number >= l.first; {
		row := &l.rows[number-l.first]
		number = row.previous
		if row.hash != hash {
			continue
		}
		if other, _ := row.item(); bytes.Equal(other.Key, it.Key) && wanted(other) {
			return true
		}
	}
	return false
}

// partners returns those rows from the oldest on. The list is valid until the next call.
func (l *rowLog) partners(it exchange.Item, hash uint64) []exchange.Item {
	l.found = l.found[:0]
	l.search(it, hash, func(other exchange.Item) bool {
		l.found = append(l.found, other)
		return false
	})
	slices.Reverse(l.found)
	return l.found
}

func (l *rowLog) oldestTime() int64 { return l.rows[0].time() }

func (r *logRow) time() int64 {
	reader := wire.NewReader(r.encoded)
	return keyspace.Time(reader.Bytes())
}

// takeOldest also says whether the row found a partner when it came.
func (l *rowLog) takeOldest() (it exchange.Item, hash uint64, paired bool) {
	row := l.rows[0]
	l.rows[0] = logRow{}
	l.rows, l.first, l.size, l.changed = l.rows[1:], l.first+1, l.size-len(row.encoded)-logRowOverhead, true
	it, paired = row.item()
	return it, row.hash, paired
}

func (l *rowLog) blockKey(start uint64) []byte {
	return binary.BigEndian.AppendUint64(l.context.State.Key(l.kind), start)
}

// save brings the store up to date. A row that came and went since the last call never reaches it.
func (l *rowLog) save() {
	if !l.changed {
		return
	}
	state := l.context.State
	l.changed, l.found = false, nil
	for ; len(l.blocks) > 0 && l.blocks[0].end <= l.first; l.blocks = l.blocks[1:] {
		state.Delete(l.blockKey(l.blocks[0].start))
	}
	if len(l.buckets) > 8*max(len(l.rows), fewestBuckets) {
		l.rows = slices.Clone(l.rows)
		l.index()
	}
	if l.empty() {
		state.Delete(state.Key(l.kind))
		return
	}
	state.Put(state.Key(l.kind), binary.AppendVarint(binary.AppendUvarint(nil, l.first), l.newestFiled))

	next, end := l.first, l.first+uint64(len(l.rows))
	if len(l.blocks) > 0 {
		next = l.blocks[len(l.blocks)-1].end
	}
	for block := []byte(nil); next < end; block = block[:0] {
		start := next
		for ; next < end && len(block) < logBlockBytes; next++ {
			block = append(block, l.rows[next-l.first].encoded...)
		}
		state.Put(l.blockKey(start), block)
		l.blocks = append(l.blocks, numberRange{start, next})
	}
}
