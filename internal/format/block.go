package format

import (
	"sync"

	"github.com/weir/weir/internal/data/record"
)

// A Block is a run of a file's records. It can be handed to any goroutine.
type Block struct {
	data   []byte
	values [][]byte
	lines  []int64
	parts  []int32 // empty unless records may share a line
	taken  int
	readAt int64 // Unix milliseconds
	pool   *sync.Pool
}

func (f *File) newBlock() *Block {
	if b, ok := f.blocks.Get().(*Block); ok {
		return b
	}
	return &Block{data: make([]byte, 0, blockBytes), pool: &f.blocks}
}

// Split resets into and fills it with the next records, up to limit. It is false if none were left.
// A blank line is an empty record, and an over-long one is cut short just beyond MaxRecordBytes.
func (b *Block) Split(into *record.Batch, limit int) bool {
	into.Reset()
	start := b.taken
	b.taken += min(limit, len(b.values)-start)
	into.Values = append(into.Values, b.values[start:b.taken]...)
	into.Offsets = append(into.Offsets, b.lines[start:b.taken]...)
	if len(b.parts) > 0 {
		into.Parts = append(into.Parts, b.parts[start:b.taken]...)
	}
	for range into.Values {
		into.Timestamps = append(into.Timestamps, b.readAt)
	}
	return b.taken > start
}

// More reports whether Split has records left.
func (b *Block) More() bool { return b.taken < len(b.values) }

// Release recycles the block, and with it the bytes of its records.
func (b *Block) Release() {
	if cap(b.data) == blockBytes { // one that grew for a long record is not kept
		b.data, b.values, b.lines, b.parts, b.taken = b.data[:0], b.values[:0], b.lines[:0], b.parts[:0], 0
		b.pool.Put(b)
	}
}
