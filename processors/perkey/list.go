package perkey

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/processors/keyspace"
)

const (
	// blockEntries make a block, so an entry's number tells its block. This is a stored format.
	blockEntries = 32
	// maxTail is more than a block, so that a list that grows and shrinks by turns does not store one each time.
	maxTail = blockEntries + 8
	// cachedBlocks is enough for both ends of a frame and a reader between them.
	cachedBlocks = 4
)

// A List is the numbered entries [First, End). It grows and shrinks at its end, and is cut off at its start.
// The bytes of an entry never change, and may be kept.
type List struct {
	part
	first, end int64
	tail       [][]byte // the last entries; those before them are in blocks
	cached     []block  // the one used last is first
}

// A block lacks the entries that were dropped before it was stored.
type block struct {
	number  int64
	entries [][]byte
}

// NewList returns the Owner's next part as a list.
func (o *Owner) NewList() List { return List{part: o.newPart()} }

// First is the number of the first entry.
func (l *List) First() int64 { return l.first }

// End is the number of the next entry to be pushed.
func (l *List) End() int64 { return l.end }

// Empty reports whether the list has no entries.
func (l *List) Empty() bool { return l.first == l.end }

func (l *List) tailStart() int64 { return l.end - int64(len(l.tail)) }

func (l *List) blockKey(number int64) []byte {
	return keyspace.AppendOrdinal(l.prefix(), uint64(number))
}

// At returns an entry. It is nil if the store has failed.
func (l *List) At(i int64) []byte {
	if start := l.tailStart(); i >= start {
		return l.tail[i-start]
	}
	entries := l.load(i / blockEntries)
	return entries[len(entries)-blockEntries+int(i%blockEntries)]
}

func (l *List) load(number int64) [][]byte {
	for i, b := range l.cached {
		if b.number == number {
			copy(l.cached[1:i+1], l.cached)
			l.cached[0] = b
			return b.entries
		}
	}
	c := l.owner.chunks
	r := wire.NewReader(c.get(l.blockKey(number)))
	entries := readEntries(&r)
	if r.Err() != nil || int64(len(entries)) < blockEntries-max(l.first-number*blockEntries, 0) {
		c.Fail(wire.ErrMalformed)
		entries = make([][]byte, blockEntries)
	}
	l.cached = slices.Insert(l.cached[:min(len(l.cached), cachedBlocks-1)], 0, block{number, entries})
	return entries
}

// Push adds a copy of an entry.
func (l *List) Push(entry []byte) {
	const overhead = 32
	c := l.owner.chunks
	l.tail, l.end = append(l.tail, bytes.Clone(entry)), l.end+1
	c.Charge(len(entry) + overhead)
	if len(l.tail) > maxTail {
		start := l.tailStart()
		n := blockEntries - start%blockEntries
		c.put(l.blockKey(start/blockEntries), appendEntries(nil, l.tail[:n]))
		l.tail = slices.Delete(l.tail, 0, int(n))
	}
}

// Pop removes the last entry.
func (l *List) Pop() {
	if len(l.tail) == 0 {
		number := l.end/blockEntries - 1
		entries := l.load(number)
		l.tail = append(l.tail, entries[len(entries)-int(min(l.end-l.first, blockEntries)):]...)
		l.cached = l.cached[1:]
		l.owner.chunks.put(l.blockKey(number), nil)
	}
	l.tail, l.end = l.tail[:len(l.tail)-1], l.end-1
}

// Drop removes the first entry.
func (l *List) Drop() {
	switch {
	case l.first == l.tailStart():
		l.tail = slices.Delete(l.tail, 0, 1)
	case (l.first+1)%blockEntries == 0:
		l.owner.chunks.put(l.blockKey(l.first/blockEntries), nil)
	}
	l.first++
}

// Append encodes the list, less its blocks.
func (l *List) Append(dst []byte) []byte {
	return appendEntries(binary.AppendVarint(binary.AppendVarint(dst, l.first), l.end-l.first), l.tail)
}

// Read undoes Append.
func (l *List) Read(r *wire.Reader) {
	l.first = r.Varint()
	l.end = l.first + r.Varint()
	l.tail = readEntries(r)
}

func appendEntries(dst []byte, entries [][]byte) []byte {
	dst = append(dst, byte(len(entries)))
	for _, entry := range entries {
		dst = wire.AppendBytes(dst, entry)
	}
	return dst
}

func readEntries(r *wire.Reader) [][]byte {
	entries := make([][]byte, r.Byte())
	for i := range entries {
		entries[i] = r.Bytes()
	}
	return entries
}
