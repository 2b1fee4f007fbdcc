package txn

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/bits"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/kafka"
)

const (
	// fullBatchBytes is before compression. A partition gets one batch for each round trip.
	fullBatchBytes = 512 << 10
	// spareBytes of the queues' buffers are used again, so that a job with many partitions does not hoard them.
	spareBytes = 4 << 20
	// largestBatch fits a request, which may have 100 MiB.
	largestBatch = 64 << 20
)

// An accumulator encodes records straight into Kafka's batches. franz-go's producer would take several times
// the CPU, and hold a struct for each record until it is acknowledged.
type accumulator struct {
	topics  map[string]*destination
	last    *destination
	waiting []*queue // those with an open batch
	kept    int      // bytes in the other queues' buffers
	failed  error    // why a record could not be added
	refused []Refusal

	keyed      kgo.Record // to ask a partitioner with
	compressed []byte
}

// A destination is a topic that may be written to.
type destination struct {
	kafka.Topic
	queues       []*queue // by partition
	byKey        kgo.TopicPartitioner
	keylessBytes uint64

	located             time.Time // when the queues' leaders were looked up; zero if they are in doubt
	noTopic, otherTopic int       // answers in a row that found no topic, or one with another ID
}

// A queue is the records on their way to one partition.
type queue struct {
	to     *destination
	index  int32
	leader int32

	open    []byte // the records of the batch being filled
	count   int32  // of those
	batches []rawBatch

	// Once a record has brought its own timestamp, each gets one as it is added, and not its batch's as that is sent.
	ownTimes    bool
	first, last int64 // the open batch's first and greatest

	sequence int32 // of the first batch
	added    bool  // in the open transaction
	end      int64 // the offset after the last batch that was acknowledged

	inDoubt    bool // the first batch has been sent, and the broker may have it
	stampsLate bool // batches bear the time of sending, and not that of the transaction's start
	refused    []Refusal
}

func newAccumulator(topics []kafka.Topic) accumulator {
	a := accumulator{topics: map[string]*destination{}}
	for _, t := range topics {
		t.MaxMessageBytes = min(t.MaxMessageBytes, largestBatch)
		d := &destination{
			Topic: t, byKey: kgo.StickyKeyPartitioner(nil).ForTopic(t.Name),
			keylessBytes: uint64(rand.Uint32()), // instances start at different partitions
		}
		d.widen(int(t.Partitions))
		a.topics[t.Name] = d
	}
	return a
}

func (d *destination) widen(partitions int) {
	for len(d.queues) < partitions {
		d.queues = append(d.queues, &queue{to: d, index: int32(len(d.queues))})
	}
}

func (d *destination) writing() string { return "writing to topic " + d.Name }

func (q *queue) partition() kafka.Partition { return kafka.Partition{Topic: q.to.Name, Index: q.index} }

// queueFor honours a record's own partition. Otherwise it does as Java's producer: a key is hashed with
// murmur2, and records without one move to the next partition every 64 KiB.
func (a *accumulator) queueFor(topic string, partition int32, key, value []byte) *queue {
	if a.last == nil || a.last.Name != topic {
		a.last = a.topics[topic]
	}
	switch d := a.last; {
	case d == nil || int(max(partition, 0)) >= len(d.queues):
		return nil
	case partition >= 0:
		return d.queues[partition]
	case key != nil:
		a.keyed.Key = key
		return d.queues[d.byKey.Partition(&a.keyed, len(d.queues))]
	default:
		d.keylessBytes += uint64(len(value))
		return d.queues[d.keylessBytes>>16%uint64(len(d.queues))]
	}
}

// unstamped is the timestamp of a record that has none of its own.
const unstamped = -1

// timeDelta notes a record's timestamp, and returns how far it is from the first of the open batch.
func (q *queue) timeDelta(timestamp int64) int64 {
	if !q.ownTimes {
		now := time.Now().UnixMilli()
		for _, b := range q.batches {
			b.setTimes(now, now)
		}
		q.ownTimes, q.first, q.last = true, now, now
	}
	if timestamp == unstamped {
		timestamp = time.Now().UnixMilli()
	}
	if q.count == 0 {
		q.first, q.last = timestamp, timestamp
	}
	q.last = max(q.last, timestamp)
	return timestamp - q.first
}

func (a *accumulator) add(topic string, partition int32, key, value []byte, headers []kgo.RecordHeader, timestamp int64) {
	q := a.queueFor(topic, partition, key, value)
	if q == nil {
		a.failed = cmp.Or(a.failed, fmt.Errorf("%s is not a partition that this job writes", kafka.Partition{Topic: topic, Index: partition}))
		return
	}
	size := fieldSize(len(key)) + fieldSize(len(value)) + varintSize(len(headers))
	for _, h := range headers {
		size += fieldSize(len(h.Key)) + fieldSize(len(h.Value))
	}
	const mostFraming = batchHeaderSize + 1 + binary.MaxVarintLen64 + 2*binary.MaxVarintLen32
	switch {
	case size+mostFraming > q.to.MaxMessageBytes:
		a.refused = append(a.refused, Refusal{
			Topic: topic, Partition: q.index, Key: slices.Clone(key), Value: slices.Clone(value), Headers: slices.Clone(headers),
			code: kerr.MessageTooLarge, detail: fmt.Sprintf("it takes %d bytes, and max.message.bytes is %d", size, q.to.MaxMessageBytes),
		})
		return
	case q.count == 0:
		a.kept -= cap(q.open)
		a.waiting = append(a.waiting, q)
	case len(q.open)+size+mostFraming > min(q.to.MaxMessageBytes, fullBatchBytes):
		a.seal(q)
	}

	b := wire.Reserve(q.open, size+mostFraming)
	if timestamp == unstamped && !q.ownTimes {
		b = binary.AppendVarint(b, int64(2+varintSize(int(q.count))+size))
		b = append(b, 0, 0) // no attributes, and the batch's timestamp
	} else {
		delta := q.timeDelta(timestamp)
		b = binary.AppendVarint(b, int64(1+varintSize(int(max(delta, ^delta)))+varintSize(int(q.count))+size))
		b = binary.AppendVarint(append(b, 0), delta)
	}
	b = binary.AppendVarint(b, int64(q.count))
	b = appendField(appendField(b, key), value)
	b = binary.AppendVarint(b, int64(len(headers)))
	for _, h := range headers {
		b = append(binary.AppendVarint(b, int64(len(h.Key))), h.Key...)
		b = appendField(b, h.Value)
	}
	q.open = b
	q.count++
}

// varintSize is for an n that is not negative.
func varintSize(n int) int { return (bits.Len(uint(n)) + 7) / 7 }

func fieldSize(n int) int { return varintSize(n) + n }

func appendField(b, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(b, -1)
	}
	return append(binary.AppendVarint(b, int64(len(field))), field...)
}

// seal ends a queue's open batch. Snappy's encoder is in assembly, and lz4's is not.
func (a *accumulator) seal(q *queue) {
	records, c := q.open, kgo.CodecNone
	a.compressed = appendSnappy(a.compressed[:0], records)
	if len(a.compressed) < len(records) {
		records, c = a.compressed, kgo.CodecSnappy
	}
	sealed := kmsg.RecordBatch{
		Length: int32(batchHeaderSize - batchLengthEnd + len(records)), PartitionLeaderEpoch: -1, Magic: 2,
		Attributes: transactionalFlag | int16(c), LastOffsetDelta: q.count - 1, NumRecords: q.count, Records: records,
		FirstTimestamp: q.first, MaxTimestamp: q.last,
	}
	q.batches = append(q.batches, sealed.AppendTo(make([]byte, 0, batchHeaderSize+len(records))))
	q.open, q.count = q.open[:0], 0
}

// appendSnappy frames its blocks as Java's producer does. A broker then checks a batch in a small buffer, at less cost.
func appendSnappy(dst, plain []byte) []byte {
	const header, blockBytes = "\x82SNAPPY\x00" + "\x00\x00\x00\x01\x00\x00\x00\x01", 32 << 10
	dst = append(dst, header...)
	for block := range slices.Chunk(plain, blockBytes) {
		dst = wire.Reserve(dst, 4+s2.MaxEncodedLen(len(block)))
		size := len(s2.EncodeSnappy(dst[len(dst)+4:cap(dst)], block))
		dst = binary.BigEndian.AppendUint32(dst, uint32(size))[:len(dst)+4+size]
	}
	return dst
}

// A rawBatch is one whole record batch as Kafka stores it: https://kafka.apache.org/documentation/#recordbatch.
type rawBatch []byte

const (
	batchLengthEnd    = 12 // the length counts the bytes from here
	batchCheckedAt    = 21 // the CRC covers the bytes from here
	batchHeaderSize   = 61
	transactionalFlag = 0x10
)

func (b rawBatch) count() int32 { return int32(binary.BigEndian.Uint32(b[batchHeaderSize-4:])) }

func (b rawBatch) setTimes(first, greatest int64) {
	binary.BigEndian.PutUint64(b[27:], uint64(first))
	binary.BigEndian.PutUint64(b[35:], uint64(greatest))
}

// stamp completes a sealed batch's header.
func (b rawBatch) stamp(by producerEpoch, sequence int32) {
	binary.BigEndian.PutUint64(b[43:], uint64(by.id))
	binary.BigEndian.PutUint16(b[51:], uint16(by.epoch))
	binary.BigEndian.PutUint32(b[53:], uint32(sequence))
	binary.BigEndian.PutUint32(b[batchCheckedAt-4:], crc32.Checksum(b[batchCheckedAt:], crc32.MakeTable(crc32.Castagnoli)))
}

// take seals the open batches, and hands over the queues that have any.
func (a *accumulator) take() (queues []*queue, failed error) {
	for _, q := range a.waiting {
		a.seal(q)
		if a.kept+cap(q.open) > spareBytes {
			q.open = nil
		}
		a.kept += cap(q.open)
	}
	if cap(a.compressed) > 3*fullBatchBytes {
		a.compressed = nil
	}
	queues, failed = a.waiting, a.failed
	a.waiting, a.failed, a.keyed.Key = nil, nil, nil
	return queues, failed
}
