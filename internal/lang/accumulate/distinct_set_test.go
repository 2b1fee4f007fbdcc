package accumulate

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/weir/weir/internal/data/vec"
)

type bucketName struct {
	set    uint64
	bucket uint32
}

type memoryBuckets struct {
	sets   uint64
	values map[bucketName][]byte
}

func (*memoryBuckets) Prefetch(uint64, uint32) {}

func (m *memoryBuckets) NewSet() uint64 {
	m.sets++
	return m.sets
}

func (m *memoryBuckets) Get(set uint64, bucket uint32) []byte {
	return m.values[bucketName{set, bucket}]
}

func (m *memoryBuckets) Put(set uint64, bucket uint32, values []byte) {
	if m.values[bucketName{set, bucket}] = bytes.Clone(values); len(values) == 0 {
		delete(m.values, bucketName{set, bucket})
	}
}

func (m *memoryBuckets) Drop(set uint64, buckets uint32) {
	for bucket := range buckets {
		m.Put(set, bucket, nil)
	}
}

// Sets this large are counted in slices, which outnumber a small set's buckets.
func TestSetsOfAllSizesAreCountedTogetherAndFreed(t *testing.T) {
	buckets := &memoryBuckets{values: map[bucketName][]byte{}}
	setOf := func(from, to uint32) (state []byte) {
		for n := from; n < to; {
			sent := []byte{listed}
			for ; n < to && len(sent) < chunkBytes; n++ {
				sent = binary.BigEndian.AppendUint32(append(sent, 4), n)
			}
			state = distinct{}.Add(nil, state, sent, buckets)
		}
		return state
	}
	states := [][]byte{setOf(0, 200_000), setOf(150_000, 300_000), setOf(299_950, 300_100), setOf(300_090, 300_110)}
	var count vec.Vector
	count.Reset(vec.Int, 1)
	if err := (distinct{}).Finish(distinct{}.Gather(nil, states, buckets), &count, 0); err != nil || count.Ints[0] != 300_110 {
		t.Errorf("counted %d values (%v), want 300110", count.Ints[0], err)
	}
	for _, state := range states {
		distinct{}.Free(state, buckets)
	}
	if len(buckets.values) > 0 {
		t.Errorf("%d buckets are left", len(buckets.values))
	}
}
