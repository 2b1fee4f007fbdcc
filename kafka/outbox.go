package kafka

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

	"github.com/weir/weir/internal/data/wire"
)

const (
	// fullBatchBytes is before compression. A partition gets one batch for each round trip.
	fullBatchBytes = 512 << 10
	// spareBytes of the lanes' buffers are used again, so that a job with many partitions does not hoard them.
	spareBytes = 4 << 20
	// largestBatch fits a request, which may have 100 MiB.
	largestBatch = 64 << 20
)

// An outbox encodes records straight into Kafka's batches. franz-go's producer would take several times
// the CPU, and hold a struct for each record until it is acknowledged.
type outbox struct {
	topics  map[string]*destination
	last    *destination
	waiting []*lane // those with an open batch
	kept    int     // bytes in the other lanes' buffers
	failed  error   // why a record could not be added
	refused []Refusal

	keyed      kgo.Record // to ask a partitioner with
	compressed []byte
}

// A destination is a topic that may be written to.
type destination struct {
	Topic
	lanes        []*lane // by partition
	byKey        kgo.TopicPartitioner
	keylessBytes uint64

	located time.Time // when the lanes' leaders were looked up; zero if they are in doubt
	doubts  doubts
}

// A lane is the records on their way to one partition.
type lane struct {
	to     *destination
	index  int32
	leader int32

	open    []byte // the records of the batch being filled
	count   int32  // of those
	batches []rawBatch

	sequence int32 // of the first batch
	enlisted bool  // in the open transaction
	end      int64 // the offset after the last batch that was acknowledged

	inDoubt    bool // the first batch has been sent, and the broker may have it
	stampsLate bool // batches bear the time of sending, and not that of the transaction's start
	refused    []Refusal
}

func newOutbox(topics []Topic) outbox {
	o := outbox{topics: map[string]*destination{}}
	for _, t := range topics {
		t.MaxMessageBytes = min(cmp.Or(t.MaxMessageBytes, defaultMaxMessageBytes), largestBatch)
		d := &destination{
			Topic: t, byKey: kgo.StickyKeyPartitioner(nil).ForTopic(t.Name),
			keylessBytes: uint64(rand.Uint32()), // instances start at different partitions
		}
		d.widen(int(t.Partitions))
		o.topics[t.Name] = d
	}
	return o
}

func (d *destination) widen(partitions int) {
	for len(d.lanes) < partitions {
		d.lanes = append(d.lanes, &lane{to: d, index: int32(len(d.lanes))})
	}
}

func (d *destination) writing() string { return "writing to topic " + d.Name }

func (l *lane) partition() Partition { return Partition{l.to.Name, l.index} }

// laneFor honours a record's own partition. Otherwise it does as Java's producer: a key is hashed with
// murmur2, and records without one move to the next partition every 64 KiB.
func (o *outbox) laneFor(topic string, partition int32, key, value []byte) *lane {
	if o.last == nil || o.last.Name != topic {
		o.last = o.topics[topic]
	}
	switch d := o.last; {
	case d == nil || int(max(partition, 0)) >= len(d.lanes):
		return nil
	case partition >= 0:
		return d.lanes[partition]
	case key != nil:
		o.keyed.Key = key
		return d.lanes[d.byKey.Partition(&o.keyed, len(d.lanes))]
	default:
		d.keylessBytes += uint64(len(value))
		return d.lanes[d.keylessBytes>>16%uint64(len(d.lanes))]
	}
}

func (o *outbox) add(topic string, partition int32, key, value []byte, headers []kgo.RecordHeader) {
	l := o.laneFor(topic, partition, key, value)
	if l == nil {
		o.failed = cmp.Or(o.failed, fmt.Errorf("%s is not a partition that this job writes", Partition{topic, partition}))
		return
	}
	size := fieldSize(len(key)) + fieldSize(len(value)) + varintSize(len(headers))
	for _, h := range headers {
		size += fieldSize(len(h.Key)) + fieldSize(len(h.Value))
	}
	const mostFraming = batchHeaderSize + 2 + 2*binary.MaxVarintLen32
	switch {
	case size+mostFraming > l.to.MaxMessageBytes:
		o.refused = append(o.refused, Refusal{
			Topic: topic, Partition: l.index, Key: slices.Clone(key), Value: slices.Clone(value), Headers: headers,
			code: kerr.MessageTooLarge, detail: fmt.Sprintf("it takes %d bytes, and max.message.bytes is %d", size, l.to.MaxMessageBytes),
		})
		return
	case l.count == 0:
		o.kept -= cap(l.open)
		o.waiting = append(o.waiting, l)
	case len(l.open)+size+mostFraming > min(l.to.MaxMessageBytes, fullBatchBytes):
		o.seal(l)
	}

	b := wire.Reserve(l.open, size+mostFraming)
	b = binary.AppendVarint(b, int64(2+varintSize(int(l.count))+size))
	b = append(b, 0, 0) // no attributes, and the batch's timestamp
	b = binary.AppendVarint(b, int64(l.count))
	b = appendField(appendField(b, key), value)
	b = binary.AppendVarint(b, int64(len(headers)))
	for _, h := range headers {
		b = append(binary.AppendVarint(b, int64(len(h.Key))), h.Key...)
		b = appendField(b, h.Value)
	}
	l.open = b
	l.count++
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

// seal ends a lane's open batch. Snappy's encoder is in assembly, and lz4's is not.
func (o *outbox) seal(l *lane) {
	records, c := l.open, codecNone
	o.compressed = s2.EncodeSnappy(o.compressed[:cap(o.compressed)], records)
	if len(o.compressed) < len(records) {
		records, c = o.compressed, codecSnappy
	}
	var header [batchHeaderSize]byte
	binary.BigEndian.PutUint32(header[8:], uint32(batchHeaderSize-batchLengthEnd+len(records)))
	binary.BigEndian.PutUint32(header[12:], 1<<32-1) // no leader epoch
	header[batchMagicAt], header[22] = 2, transactionalFlag|byte(c)
	binary.BigEndian.PutUint32(header[23:], uint32(l.count-1))
	binary.BigEndian.PutUint32(header[batchCountAt:], uint32(l.count))
	l.batches = append(l.batches, slices.Concat(header[:], records))
	l.open, l.count = l.open[:0], 0
}

// stamp completes a sealed batch's header.
func (b rawBatch) stamp(at time.Time, by producerEpoch, sequence int32) {
	binary.BigEndian.PutUint64(b[27:], uint64(at.UnixMilli()))
	binary.BigEndian.PutUint64(b[35:], uint64(at.UnixMilli()))
	binary.BigEndian.PutUint64(b[43:], uint64(by.id))
	binary.BigEndian.PutUint16(b[51:], uint16(by.epoch))
	binary.BigEndian.PutUint32(b[53:], uint32(sequence))
	binary.BigEndian.PutUint32(b[batchCheckedAt-4:], crc32.Checksum(b[batchCheckedAt:], crc32.MakeTable(crc32.Castagnoli)))
}

// take seals the open batches, and hands over the lanes that have any.
func (o *outbox) take() (lanes []*lane, failed error) {
	for _, l := range o.waiting {
		o.seal(l)
		if o.kept+cap(l.open) > spareBytes {
			l.open = nil
		}
		o.kept += cap(l.open)
	}
	if cap(o.compressed) > 3*fullBatchBytes {
		o.compressed = nil
	}
	lanes, failed = o.waiting, o.failed
	o.waiting, o.failed, o.keyed.Key = nil, nil, nil
	return lanes, failed
}
