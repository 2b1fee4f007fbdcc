// Package record describes what enters and leaves a job as bytes, whether Kafka or files carry it.
package record

import (
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"github.com/weir/weir/internal/invariants"
)

// A Batch is a run of undecoded records from one partition or file, as parallel slices.
type Batch struct {
	Topic      string // empty in a file
	TopicName  string // as the job calls it, which is without WEIR_PREFIX; in a file, the topic that it stands for
	Partition  int32
	Values     [][]byte  // nil for a tombstone
	Offsets    []int64   // in a file, the line on which the record starts, from 1
	Timestamps []int64   // Unix milliseconds; in a file, the time of reading; negative if there is none
	Keys       [][]byte  // empty in a file
	Headers    []Headers // empty in a file
	Objects    Objects   // a Go program's own values, in place of Values, which are then nil
	Parts      []int32   // see Part; empty unless rows share offsets
	Elements   []int32   // for rows that were cut out of a Part, their numbers from 1; else empty

	// Previous returns the event time of the partition's last good record before these, or NoTime. It may have
	// to wait for another worker. It is nil if there is no such record.
	Previous func() int64

	split *split
}

// NoTime is before every event time.
const NoTime = math.MinInt64

// minTimestamp is in 1973. A smaller one is missing, or a count of seconds.
const minTimestamp = 1e11

// WrittenBy returns a row's timestamp, or else the clock if that is earlier or the timestamp is not believable.
// Both are Unix milliseconds.
func (b *Batch) WrittenBy(row int32, clock int64) int64 {
	if timestamp := b.Timestamps[row]; timestamp >= minTimestamp && timestamp < clock {
		return timestamp
	}
	return clock
}

// Objects are records that were never encoded, because they stay within a Go program.
type Objects interface {
	Len() int
	Text(row int32) []byte // for a reject
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	if b.clear(); b.split != nil {
		b.split.messages.clear()
	}
}

// Scramble overwrites the records' bytes once they may be reused, in a build with invariants.
func (b *Batch) Scramble() {
	if !invariants.Enabled {
		return
	}
	for _, bytes := range slices.Concat(b.Values, b.Keys) {
		invariants.Scramble(bytes)
	}
	for _, headers := range b.Headers {
		invariants.Scramble(headers)
	}
}

func (b *Batch) clear() {
	b.Parts, b.Elements = b.Parts[:0], b.Elements[:0]
	b.Values, b.Offsets, b.Timestamps = b.Values[:0], b.Offsets[:0], b.Timestamps[:0]
	b.Keys, b.Headers, b.Objects = b.Keys[:0], b.Headers[:0], nil
}

// Headers are a record's headers as Kafka encodes them. Few jobs read them, so they are parsed on demand.
type Headers []byte

// All yields each header's name and value, which is nil if it is null.
func (h Headers) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		count, n := binary.Varint(h)
		rest := []byte(h[max(n, 0):])
		for ; count > 0; count-- {
			name, after, ok := CutBytes(rest)
			if !ok {
				return
			}
			value, after, ok := CutBytes(after)
			if !ok || !yield(name, value) {
				return
			}
			rest = after
		}
	}
}

// CutBytes splits off a field in Kafka's record encoding: a signed varint length, -1 for null, then the bytes.
func CutBytes(b []byte) (field, rest []byte, ok bool) {
	size, n := binary.Varint(b)
	if n <= 0 || size > int64(len(b)-n) {
		return nil, nil, false
	}
	if size < 0 {
		return nil, b[n:], true
	}
	end := n + int(size)
	return b[n:end:end], b[end:], true
}

// AppendBytes is the reverse of CutBytes.
func AppendBytes(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}
