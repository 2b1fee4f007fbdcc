package fetch

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"math"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// pieceBytes of a huge batch's records make a chunk.
const pieceBytes = 1 << 20

// pieces yields the chunks that stand for c, all of which an Unpacker can take whole.
//
// A few kilobytes of zstd can hold gigabytes of good records. Such a batch is decompressed as a stream, no faster
// than its pieces are received. Each piece is a chunk like any other, so a job commits between them, and neither
// the records nor the rows that are made of them pile up.
func (c *Chunk) pieces(maxRecordBytes int) iter.Seq[*Chunk] {
	return func(yield func(*Chunk) bool) {
		switch c.kind {
		case hugeChunk:
			s := splitter{whole: c, from: c.from, yield: yield, maxRecordBytes: maxRecordBytes}
			s.run()
		case legacyChunk:
			convertLegacy(c, yield)
		default:
			yield(c)
		}
	}
}

// part makes a chunk without records for the offsets [from, next) of c.
func (c *Chunk) part(from, next int64) *Chunk {
	return &Chunk{Partition: c.Partition, Tag: c.Tag, from: from, Next: next, Epoch: c.Epoch, End: c.End, Asked: c.Asked}
}

// A splitter cuts a huge batch into pieces, each an uncompressed batch under a copy of the header.
type splitter struct {
	whole          *Chunk
	yield          func(*Chunk) bool
	maxRecordBytes int

	from    int64    // the offset after the last piece
	piece   rawBatch // being filled
	count   int      // its records
	stopped bool     // no more pieces are wanted
}

func (s *splitter) run() {
	batch := s.whole.batches[0]
	next, left, err := s.split(batch)
	if end := min(batch.nextOffset(), s.whole.Next); err != nil && next < end {
		s.flush(next)
		s.reject(batch.unreadable(s.from, end, left, err))
	}
	s.flush(s.whole.Next)
}

// split hands over all full pieces. It returns the offset after the last record that it read, and how many are left.
func (s *splitter) split(batch rawBatch) (next int64, left int, _ error) {
	next, left = batch.firstOffset(), batch.count()
	stream, err := openStream(batch.payload(), batch.codec())
	if err != nil {
		return next, left, err
	}
	defer func() { _ = stream.Close() }() // it only frees memory
	if left < 0 {
		return next, left, errMalformed
	}
	records := bufio.NewReader(stream)
	for ; left > 0 && !s.stopped; left-- {
		size, offset, err := peekRecord(records)
		if offset += batch.firstOffset(); err == nil && (offset < next || offset >= batch.nextOffset()) {
			err = errMalformed
		}
		switch {
		case err != nil:
		case offset >= s.whole.Next:
			return next, 0, nil
		case offset < s.from:
			_, err = records.Discard(size)
		case size > s.maxRecordBytes:
			if _, err = records.Discard(size); err == nil {
				s.flush(offset)
				s.reject(&Unreadable{First: offset, Last: offset, Records: 1, TooLarge: true,
					Cause: fmt.Errorf("the record takes %d bytes once it is decompressed", size)})
			}
		default:
			if s.count == chunkRecords || s.count > 0 && len(s.piece)+size > pieceBytes {
				s.flush(offset)
			}
			err = s.take(batch, records, size)
		}
		if err != nil {
			return next, left, err
		}
		next = offset + 1
	}
	return next, 0, nil
}

// peekRecord gives the next record's size, with that of its length, and its offset within the batch.
func peekRecord(records *bufio.Reader) (size int, offsetDelta int64, _ error) {
	head, err := records.Peek(1 + 3*binary.MaxVarintLen64)
	length, start := varintAt(head, 0)
	_, at := varintAt(head, start+1) // the timestamp, after the attributes
	offsetDelta, at = varintAt(head, at)
	switch {
	case at > len(head) && err != nil && err != io.EOF:
		return 0, 0, err
	case at > len(head) || length < int64(at-start) || length > math.MaxInt32:
		return 0, 0, errMalformed
	}
	return start + int(length), offsetDelta, nil
}

func (s *splitter) take(batch rawBatch, records io.Reader, size int) error {
	if s.piece == nil {
		s.piece = append(make([]byte, 0, max(pieceBytes, batchHeaderSize+size)), batch[:batchHeaderSize]...)
		s.piece[22] &^= codecMask
	}
	end := len(s.piece) + size
	if _, err := io.ReadFull(records, s.piece[len(s.piece):end]); err != nil {
		return err
	}
	s.piece, s.count = s.piece[:end], s.count+1
	return nil
}

// flush hands over the offsets up to next, with the records that are waiting.
func (s *splitter) flush(next int64) {
	if next <= s.from {
		return
	}
	chunk := s.whole.part(s.from, next)
	if s.count > 0 {
		binary.BigEndian.PutUint32(s.piece[batchCountAt:], uint32(s.count))
		chunk.batches = []rawBatch{s.piece}
	}
	s.piece, s.count = nil, 0
	s.send(chunk)
}

func (s *splitter) reject(u *Unreadable) {
	chunk := s.whole.part(s.from, u.Last+1)
	chunk.unreadable = u
	s.send(chunk)
}

func (s *splitter) send(chunk *Chunk) {
	s.from, s.stopped = chunk.Next, s.stopped || !s.yield(chunk)
}

// convertLegacy has franz-go parse messages of formats 0 and 1, which brokers before Kafka 4.0 may still store,
// and yields them as batches of format 2.
func convertLegacy(c *Chunk, yield func(*Chunk) bool) {
	open, size := c.part(c.from, c.from), 0
	var codecs decompressor
	for _, message := range c.batches {
		next := min(message.firstOffset()+1, c.Next)
		options := kgo.ProcessFetchPartitionOpts{Offset: open.Next}
		parsed, _ := kgo.ProcessFetchPartition(options, &fetchedPartition{RecordBatches: message}, &codecs, nil)
		if parsed.Err != nil || size > pieceBytes {
			if !open.Empty() && !yield(open) {
				return
			}
			open, size = c.part(open.Next, open.Next), 0
		}
		if open.Next = next; parsed.Err != nil {
			open.unreadable = &Unreadable{First: open.from, Last: next - 1, Records: 1, Bytes: message, Cause: parsed.Err}
		} else if len(parsed.Records) > 0 {
			batch := batchOf(parsed.Records)
			open.batches, size = append(open.batches, batch), size+len(batch)
		}
	}
	open.Next = c.Next
	yield(open)
}

// batchOf encodes what an Unpacker reads of a batch.
func batchOf(records []*kgo.Record) rawBatch {
	first := records[0].Offset
	b := kmsg.RecordBatch{FirstOffset: first, LastOffsetDelta: int32(records[len(records)-1].Offset - first), NumRecords: int32(len(records))}
	for _, r := range records {
		encoded := kmsg.Record{OffsetDelta: int32(r.Offset - first), TimestampDelta64: max(r.Timestamp.UnixMilli(), -1), Key: r.Key, Value: r.Value}
		encoded.Length = int32(len(encoded.AppendTo(nil)) - 1) // a length of 0 takes one byte
		b.Records = encoded.AppendTo(b.Records)
	}
	return b.AppendTo(nil)
}

// Decompress serves franz-go's parser of old messages.
func (d *decompressor) Decompress(src []byte, c kgo.CompressionCodecType) ([]byte, error) {
	return d.appendPlain(nil, src, codec(c))
}
