package accumulate

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/data/intern"
	"github.com/weir/weir/internal/data/prefetch"
	"github.com/weir/weir/internal/data/vec"
)

const (
	// bucketValues is the average. A new value rewrites its bucket, so they are small.
	bucketValues = 32
	// sliceValues are held in memory at once when sets are counted together.
	sliceValues = 1 << 16
)

// A set is a table with linear hashing: it grows by splitting one bucket at a time, so no commit
// rewrites more of it than the values that it adds.
type set struct {
	size    uint64
	id      uint64
	buckets uint32
}

func (s set) append(dst []byte) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(append(dst, spilled), s.size), s.id), uint64(s.buckets))
}

// half is the greatest power of two among the buckets. Those below buckets-half have been split.
func (s set) half() uint32 { return 1 << (bits.Len32(s.buckets) - 1) }

func hashOf(value []byte) uint32 { return uint32(xxh3.Hash(value)) }

func (s set) bucketOf(value []byte) uint32 {
	bucket := hashOf(value) & (2*s.half() - 1)
	if bucket >= s.buckets {
		bucket -= s.half()
	}
	return bucket
}

// valuesIn yields each value with its length.
func valuesIn(values []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := values; len(rest) > 0; {
			size := min(1+int(rest[0]), len(rest))
			if !yield(rest[:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}

func contains(values, value []byte) bool {
	last := value[len(value)-1]
	for other := range valuesIn(values) {
		if other[len(other)-1] == last && bytes.Equal(other, value) {
			return true
		}
	}
	return false
}

func (distinct) Add(dst, have, sent []byte, b Buckets) []byte {
	if len(have) == 0 {
		have = []byte{listed}
	}
	if have[0] == listed && len(sent) <= listedBytes {
		if merged := (distinct{}).Merge(dst, have, sent); len(merged)-len(dst) <= listedBytes {
			return merged
		}
	}
	var s set
	if have[0] == spilled {
		s = readSet(have)
	} else {
		s = set{id: b.NewSet(), buckets: 1}
		s.add(have[1:], b)
	}
	s.add(sent[1:], b)
	return s.append(dst)
}

func (s *set) add(values []byte, b Buckets) {
	var order []uint64 // a value's bucket, then where it starts
	start := 0
	for value := range valuesIn(values) {
		order, start = append(order, uint64(start)), start+len(value)
	}
	var scratch []byte
	for uint64(s.buckets)*bucketValues < s.size+uint64(len(order)) {
		scratch = s.split(b, scratch)
	}
	valueAt := func(entry uint64) []byte {
		rest := values[uint32(entry):]
		return rest[:min(1+int(rest[0]), len(rest))]
	}
	for i, entry := range order {
		order[i] |= uint64(s.bucketOf(valueAt(entry))) << 32
	}
	slices.Sort(order)
	for ahead, lead := order, 0; len(order) > 0; lead-- {
		for ; lead < prefetch.Distance && len(ahead) > 0; ahead = ahead[1:] {
			if len(ahead) == 1 || ahead[0]>>32 != ahead[1]>>32 {
				b.Prefetch(s.id, uint32(ahead[0]>>32))
				lead++
			}
		}
		bucket := uint32(order[0] >> 32)
		scratch = append(scratch[:0], b.Get(s.id, bucket)...)
		known := len(scratch)
		for ; len(order) > 0 && uint32(order[0]>>32) == bucket; order = order[1:] {
			if value := valueAt(order[0]); !contains(scratch[:known], value) {
				scratch, s.size = append(scratch, value...), s.size+1
			}
		}
		if len(scratch) > known {
			b.Put(s.id, bucket, scratch)
		}
	}
}

func (s *set) split(b Buckets, scratch []byte) []byte {
	old, added := s.buckets-s.half(), s.buckets
	if s.buckets++; s.size == 0 {
		return scratch
	}
	values := b.Get(s.id, old)
	scratch = slices.Grow(scratch[:0], 2*len(values))
	stay, leave := scratch[:0:len(values)], scratch[len(values):len(values)]
	for value := range valuesIn(values) {
		if s.bucketOf(value) == old {
			stay = append(stay, value...)
		} else {
			leave = append(leave, value...)
		}
	}
	if len(leave) > 0 {
		b.Put(s.id, old, stay)
		b.Put(s.id, added, leave)
	}
	return scratch
}

func (distinct) Free(state []byte, b Buckets) {
	if len(state) > 0 && state[0] == spilled {
		s := readSet(state)
		b.Drop(s.id, s.buckets)
	}
}

func (distinct) Copy(dst, state []byte, from, to Buckets) []byte {
	if state[0] != spilled {
		return append(dst, state...)
	}
	s := readSet(state)
	s.id = copySet(s.id, s.buckets, from, to)
	return s.append(dst)
}

// Gather counts the values of all the states. It takes them in slices by their hashes, so its memory is bounded.
func (distinct) Gather(dst []byte, states [][]byte, b Buckets) []byte {
	if len(states) == 1 {
		return append(dst, states[0]...)
	}
	var most uint64
	for _, state := range states {
		if state[0] == spilled {
			most += readSet(state).size
		}
	}
	count, seen := uint32(1)<<bits.Len64(most/sliceValues), intern.NewStrings()
	var union set
	for slice := range count {
		take := func(values []byte) {
			for value := range valuesIn(values) {
				if count == 1 || hashOf(value)&(count-1) == slice {
					seen.Number(vec.AsString(value))
				}
			}
		}
		for _, state := range states {
			if state[0] == listed {
				take(state[1:])
				continue
			}
			s := readSet(state)
			step := min(count, s.half()) // a bucket's values agree in at least these low bits
			for bucket := slice & (step - 1); bucket < s.buckets; bucket += step {
				take(b.Get(s.id, bucket))
			}
		}
		union.size += uint64(seen.Len())
		seen.Reset()
	}
	return union.append(dst)
}
