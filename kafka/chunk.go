package kafka

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A chunk is one worker's task: large enough to be worth handing over, small enough to spread a fetch across workers.
// A single batch may exceed these limits.
const (
	chunkRecords = 2048
	chunkBatches = 32
	chunkBytes   = 64 << 10
)

// A Chunk is a stretch of one partition, still compressed. An Unpacker turns it into records. It may have none,
// where it covers only transaction markers, aborted records or what compaction removed.
type Chunk struct {
	Partition Partition
	Tag       uint64    // as given to Reader.Add
	Next      int64     // the offset after the chunk
	End       int64     // the partition's high watermark
	Asked     time.Time // when the fetch was sent: End is at least that recent
	Err       error     // *OutOfRange, ErrTopicRecreated or *Fatal; the partition gives nothing more

	from    int64
	batches []rawBatch // committed data only
}

// Empty reports that the chunk covers no offsets. Unless it has an error, that proves that the partition
// had been read to its end: Next has reached End, so no open transaction hides anything either.
func (c *Chunk) Empty() bool { return c.from == c.Next }

// A rawBatch is one whole record batch as Kafka stores it: https://kafka.apache.org/documentation/#recordbatch.
type rawBatch []byte

const (
	batchLengthEnd  = 12 // the length counts the bytes from here
	batchMagicAt    = 16
	batchCheckedAt  = 21 // the CRC covers the bytes from here
	batchCountAt    = 57
	batchHeaderSize = 61

	codecMask         = 0x07
	logAppendTimeFlag = 0x08
	transactionalFlag = 0x10
	controlFlag       = 0x20
)

func (b rawBatch) int32At(i int) int32 { return int32(binary.BigEndian.Uint32(b[i:])) }
func (b rawBatch) int64At(i int) int64 { return int64(binary.BigEndian.Uint64(b[i:])) }

func (b rawBatch) firstOffset() int64    { return b.int64At(0) }
func (b rawBatch) attributes() byte      { return b[22] }
func (b rawBatch) nextOffset() int64     { return b.firstOffset() + int64(b.int32At(23)) + 1 }
func (b rawBatch) firstTimestamp() int64 { return b.int64At(27) }
func (b rawBatch) maxTimestamp() int64   { return b.int64At(35) }
func (b rawBatch) producer() int64       { return b.int64At(43) }
func (b rawBatch) count() int            { return int(b.int32At(batchCountAt)) }

var (
	errChecksum  = errors.New("its checksum does not match")
	errMalformed = errors.New("it is malformed")
)

func (b rawBatch) verify() error {
	if crc32.Checksum(b[batchCheckedAt:], crc32.MakeTable(crc32.Castagnoli)) != uint32(b.int32At(batchCheckedAt-4)) {
		return errChecksum
	}
	return nil
}

func unreadable(p Partition, offset int64, cause error) error {
	return &Fatal{
		Problem: fmt.Sprintf("cannot read the batch at offset %d of %s", offset, p),
		Err:     cause,
		Remedy:  "if this persists, mend its producer and delete the records up to the batch's end",
	}
}

// cutBatch splits off the first batch. It gives nil if that is incomplete, as a reply's last one often is.
func cutBatch(data []byte) (rawBatch, error) {
	if len(data) <= batchMagicAt {
		return nil, nil
	}
	if magic := data[batchMagicAt]; magic != 2 {
		return nil, fmt.Errorf("it has message format %d, and Weir reads only format 2 (Kafka 0.11 and later)", magic)
	}
	size := batchLengthEnd + int64(rawBatch(data).int32At(8))
	if size < batchHeaderSize {
		return nil, errMalformed
	}
	if size > int64(len(data)) {
		return nil, nil
	}
	return data[:size:size], nil
}

// cutChunks divides a fetched partition into chunks, from start.Next to at most until. It reads only the batches'
// headers, and leaves out those that hold no committed records. The last chunk carries the error, if there is one.
func cutChunks(start Chunk, fetched *kmsg.FetchResponseTopicPartition, until int64) []*Chunk {
	var (
		chunks         []*Chunk
		records, bytes int
		open           = start
		aborted        = newAbortFilter(fetched.AbortedTransactions)
	)
	open.from = open.Next
	seal := func() {
		if !open.Empty() {
			chunks = append(chunks, new(open))
		}
		open.from, open.batches, records, bytes = open.Next, nil, 0, 0
	}
	for data := fetched.RecordBatches; open.Next < until; {
		batch, err := cutBatch(data)
		if batch == nil && err == nil {
			break
		}
		wanted := err == nil && aborted.admits(batch) && batch.count() != 0
		if err == nil && !wanted {
			err = batch.verify() // no Unpacker will see it, and a damaged header must not hide records
		}
		if err != nil {
			seal()
			open.Err = unreadable(open.Partition, open.Next, err)
			return append(chunks, &open)
		}
		data = data[len(batch):]
		if wanted && batch.nextOffset() > open.Next && batch.firstOffset() < until {
			full := len(open.batches) == chunkBatches || records+batch.count() > chunkRecords || bytes+len(batch) > chunkBytes
			if full && len(open.batches) > 0 {
				seal()
			}
			open.batches = append(open.batches, batch)
			records, bytes = records+batch.count(), bytes+len(batch)
		}
		open.Next = min(max(open.Next, batch.nextOffset()), until)
	}
	seal()
	return chunks
}

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

// An abortFilter follows transactions through one reply. The broker lists every aborted transaction
// that overlaps the reply, however early it began, so nothing carries over between fetches.
type abortFilter struct {
	ahead []abortedTransaction // by first offset
	open  map[int64]bool       // by producer
}

func newAbortFilter(aborted []abortedTransaction) abortFilter {
	if len(aborted) == 0 {
		return abortFilter{}
	}
	byStart := func(a, b abortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) }
	return abortFilter{ahead: slices.SortedFunc(slices.Values(aborted), byStart), open: map[int64]bool{}}
}

// admits reports whether the batch is committed data. It must see every batch, in order.
func (f *abortFilter) admits(b rawBatch) bool {
	for len(f.ahead) > 0 && f.ahead[0].FirstOffset < b.nextOffset() {
		f.open[f.ahead[0].ProducerID] = true
		f.ahead = f.ahead[1:]
	}
	if b.attributes()&controlFlag != 0 {
		delete(f.open, b.producer())
		return false
	}
	return b.attributes()&transactionalFlag == 0 || !f.open[b.producer()]
}
