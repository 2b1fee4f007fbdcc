package fetch

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/kafka"
)

// A chunk is one worker's task: large enough to be worth handing over, small enough to spread a fetch across workers.
// A single batch may exceed the first three limits. One that exceeds the last is taken in pieces.
const (
	chunkRecords    = 2048
	chunkBatches    = 32
	chunkBytes      = 64 << 10
	chunkPlainBytes = 16 << 20 // after decompression, at worst
)

// A Chunk is a stretch of one partition, still compressed. An Unpacker turns it into records. It may have none,
// where it covers only transaction markers, aborted records or what compaction removed.
type Chunk struct {
	Partition kafka.Partition
	Tag       uint64    // as given to Reader.Add
	Next      int64     // the offset after the chunk
	Epoch     Epoch     // of the batch that led to Next
	End       int64     // the partition's high watermark
	Asked     time.Time // when the fetch was sent: End is at least that recent
	Err       error     // *OutOfRange, *Truncated, ErrTopicRecreated or *Fatal; the partition gives nothing more

	from       int64
	batches    []rawBatch // committed data only, with checksums that match
	kind       chunkKind
	unreadable *Unreadable // in place of batches
}

// A chunkKind tells the fetcher what it must do with a chunk before it hands it over.
type chunkKind byte

const (
	ordinaryChunk chunkKind = iota
	hugeChunk               // one batch, to be decompressed a piece at a time
	legacyChunk             // messages in an old format, to be converted
	damagedChunk            // to be fetched again, since the damage may have happened on the way
)

// Empty reports that the chunk covers no offsets. Unless it has an error, that proves that the partition
// had been read to its end: Next has reached End, so no open transaction hides anything either.
func (c *Chunk) Empty() bool { return c.from == c.Next }

// A cutter divides one partition's part of a reply into chunks.
type cutter struct {
	chunks                []*Chunk
	open                  Chunk
	records, bytes, plain int // in open
	until                 int64
	aborted               abortFilter
}

// cutChunks divides a fetched partition into chunks, from start.Next to at most until. It decompresses nothing, and
// leaves out the batches that hold no committed records. The last chunk carries the error, if there is one.
//
// This is the only place where a position moves, and it moves only past a batch that the broker has sent. A broker
// starts its reply with the first batch at or after the offset that was asked for, so offsets that no batch covers
// are proven to be gone.
func cutChunks(start Chunk, fetched *fetchedPartition, until int64) []*Chunk {
	c := cutter{open: start, until: until, aborted: newAbortFilter(fetched.AbortedTransactions)}
	c.open.from = c.open.Next
	for data := fetched.RecordBatches; c.open.Next < until; {
		batch, err := cutBatch(data)
		if batch == nil && err == nil {
			break
		}
		if data = data[len(batch):]; err == nil {
			err = c.add(batch, data)
		}
		if err != nil {
			c.seal()
			c.open.kind = damagedChunk
			c.open.Err = &kafka.Fatal{
				Problem: fmt.Sprintf("cannot find the end of the batch at offset %d of %s", c.open.Next, c.open.Partition),
				Err:     err,
				Remedy:  "the broker's copy of the log is damaged: move the partition's leader to a sound replica",
			}
			return append(c.chunks, &c.open)
		}
	}
	c.seal()
	return c.chunks
}

// add takes the reply's next batch, which rest follows.
func (c *cutter) add(b rawBatch, rest []byte) error {
	if b.legacy() {
		if next := b.firstOffset() + 1; next > c.open.Next { // a compressed message has its last record's offset
			c.include(b, legacyChunk, 1, 0)
			c.moveTo(next, 0)
		}
		return nil
	}
	if err := b.verify(); err != nil {
		return c.addDamaged(b, rest, err)
	}
	if c.aborted.admits(b) && b.count() != 0 && b.nextOffset() > c.open.Next && b.firstOffset() < c.until {
		kind, plain := ordinaryChunk, plainSizeBound(b.payload(), b.codec())
		if plain > chunkPlainBytes {
			kind = hugeChunk
		}
		c.include(b, kind, b.count(), plain)
	}
	c.moveTo(b.nextOffset(), b.epoch())
	return nil
}

// addDamaged gives a batch that fails its checksum a chunk of its own. Any field of its header may be wrong, so
// its end is believed only if the number of records agrees, or else taken from the start of the next batch.
func (c *cutter) addDamaged(b rawBatch, rest []byte, cause error) error {
	if c.aborted.reach(b.firstOffset() + 1); len(c.aborted.open) > 0 {
		return cause // it may be aborted itself, or the marker that ends an aborted transaction
	}
	next := b.nextOffset()
	if next != b.firstOffset()+int64(b.count()) {
		if len(rest) <= batchMagicAt {
			return cause
		}
		next = rawBatch(rest).firstOffset()
	}
	if next > c.open.Next {
		c.seal()
		if b.firstOffset() < c.until {
			c.open.kind, c.open.unreadable = damagedChunk, b.unreadable(c.open.Next, min(next, c.until), b.count(), cause)
		}
		c.moveTo(next, 0)
		c.seal()
	}
	return nil
}

func (c *cutter) include(b rawBatch, kind chunkKind, records, plain int) {
	full := len(c.open.batches) == chunkBatches || c.records+records > chunkRecords || c.bytes+len(b) > chunkBytes || c.plain+plain > chunkPlainBytes
	if len(c.open.batches) > 0 && (full || kind != c.open.kind) {
		c.seal()
	}
	c.open.batches, c.open.kind = append(c.open.batches, b), kind
	c.records, c.bytes, c.plain = c.records+records, c.bytes+len(b), c.plain+plain
}

func (c *cutter) moveTo(next int64, epoch Epoch) {
	if next > c.open.Next {
		c.open.Next, c.open.Epoch = min(next, c.until), epoch
	}
}

func (c *cutter) seal() {
	if !c.open.Empty() {
		c.chunks = append(c.chunks, new(c.open))
	}
	c.open.from, c.open.batches, c.open.kind, c.open.unreadable = c.open.Next, nil, ordinaryChunk, nil
	c.records, c.bytes, c.plain = 0, 0, 0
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

// reach opens the aborted transactions that begin before an offset.
func (f *abortFilter) reach(offset int64) {
	for len(f.ahead) > 0 && f.ahead[0].FirstOffset < offset {
		f.open[f.ahead[0].ProducerID] = true
		f.ahead = f.ahead[1:]
	}
}

// admits reports whether the batch is committed data. It must see every batch, in order.
func (f *abortFilter) admits(b rawBatch) bool {
	f.reach(b.nextOffset())
	if b.attributes()&controlFlag != 0 {
		if f.open[b.producer()] && isAbortMarker(b) {
			delete(f.open, b.producer())
		}
		return false
	}
	return b.attributes()&transactionalFlag == 0 || !f.open[b.producer()]
}

// isAbortMarker looks at a control batch's key, which is a version and then a type, 0 for an abort.
// Control batches of other types may lie within a transaction, and do not end it.
func isAbortMarker(b rawBatch) bool {
	var u Unpacker
	var marker record.Batch
	u.Start(&Chunk{Next: math.MaxInt64, batches: []rawBatch{b}})
	found, _ := u.Next(&marker, 1) // a marker that cannot be read ends nothing
	return found && len(marker.Keys[0]) >= 4 && marker.Keys[0][2] == 0 && marker.Keys[0][3] == 0
}
