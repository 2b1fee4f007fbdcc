package keyspace

import "encoding/binary"

// Buckets keeps the values of large groups in a space of their own. It implements accumulate.Buckets.
//
// A key is a set's ordinal and a bucket's number. A set that is too large to delete at once leaves a
// mark, droppedKind and its ordinal, and later commits go on with it. This is a stored format.
type Buckets struct {
	space    *Space
	key      []byte
	sweeping bool
}

const (
	droppedKind = 'd' // no ordinal starts with it
	// fewBuckets are deleted at once.
	fewBuckets = 256
)

// OpenBuckets returns the buckets in a space.
func OpenBuckets(space *Space) *Buckets {
	return &Buckets{space: space, sweeping: space.First([]byte{droppedKind}, []byte{droppedKind + 1}) != nil}
}

func (b *Buckets) keyOf(set uint64, bucket uint32) []byte {
	b.key = binary.BigEndian.AppendUint32(AppendOrdinal(b.key[:0], set), bucket)
	return b.key
}

// NewSet returns a number that no set has had.
func (b *Buckets) NewSet() uint64 { return b.space.NextSerial() }

// Get returns a bucket's values, valid until the store's next use.
func (b *Buckets) Get(set uint64, bucket uint32) []byte { return b.space.Get(b.keyOf(set, bucket)) }

// Prefetch is Space.Prefetch.
func (b *Buckets) Prefetch(set uint64, bucket uint32) { b.space.Prefetch(b.keyOf(set, bucket), nil) }

// Put copies the values. With none, it deletes the bucket.
func (b *Buckets) Put(set uint64, bucket uint32, values []byte) {
	if len(values) > 0 {
		b.space.Put(b.keyOf(set, bucket), values)
	} else {
		b.space.Delete(b.keyOf(set, bucket))
	}
}

// Drop deletes a set, or leaves that to Sweep.
func (b *Buckets) Drop(set uint64, buckets uint32) {
	if buckets > fewBuckets {
		b.mark(set, buckets)
		return
	}
	for bucket := range buckets {
		b.Put(set, bucket, nil)
	}
}

func (b *Buckets) mark(set uint64, buckets uint32) {
	b.space.Put(AppendOrdinal([]byte{droppedKind}, set), binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, set), buckets))
	b.sweeping = true
}

// Sweeping reports whether Sweep has work.
func (b *Buckets) Sweeping() bool { return b.sweeping }

// Sweep deletes some buckets of the dropped sets.
func (b *Buckets) Sweep() {
	key := b.space.First([]byte{droppedKind}, []byte{droppedKind + 1})
	mark := b.space.Get(key)
	if b.sweeping = mark != nil; !b.sweeping {
		return
	}
	set, left := binary.BigEndian.Uint64(mark), binary.BigEndian.Uint32(mark[8:])
	for range min(left, fewBuckets) {
		left--
		b.Put(set, left, nil)
	}
	if left > 0 {
		b.mark(set, left)
	} else {
		b.space.Delete(key)
	}
}
