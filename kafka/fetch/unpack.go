package fetch

import (
	"encoding/binary"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/kafka"
)

const (
	// Once this much is decompressed, Next opens no further batch, so that small chunks cannot grow huge.
	unpackBytes = 2 << 20
	// A buffer that an unusual batch grew beyond this is not kept.
	keptBytes = 16 << 20
)

// An Unpacker turns chunks into records. Each worker has its own, which reuses its memory. The zero value is ready.
type Unpacker struct {
	partition   kafka.Partition
	from, until int64
	unopened    []rawBatch

	batch rawBatch // the one being read
	rest  []byte   // its unread records
	left  int      // and their number
	next  int64    // the offset after the last record that was given

	unreadable *Unreadable // to be reported after the records before it

	plain  []byte // decompressed batches
	codecs decompressor
}

// Start begins a chunk, and abandons what was left of the last one.
func (u *Unpacker) Start(c *Chunk) {
	u.partition, u.from, u.until, u.unopened = c.Partition, c.from, c.Next, c.batches
	u.next, u.unreadable = c.from, c.unreadable
	u.closeBatch()
}

// More reports whether some of the chunk is still unread. In a compacted topic that may turn out to hold no record.
func (u *Unpacker) More() bool { return u.left > 0 || len(u.unopened) > 0 || u.unreadable != nil }

// Next replaces the contents of into with the chunk's next records, at most limit, and reports whether there were any.
// They are valid until the next call.
//
// An error is a *Fatal that holds an *Unreadable, and comes without records. The caller may go on with the rest of the chunk.
func (u *Unpacker) Next(into *record.Batch, limit int) (bool, error) {
	into.Reset()
	into.Topic, into.Partition = u.partition.Topic, u.partition.Index
	for len(into.Values) < limit && u.unreadable == nil && u.More() {
		if u.left == 0 {
			if len(into.Values) == 0 {
				u.recycle()
			} else if len(u.plain) >= unpackBytes {
				break
			}
			if err := u.openBatch(); err != nil {
				u.skipBatch(err)
				break
			}
		}
		wellFormed := u.readRecords(into, limit)
		if n := len(into.Offsets); n > 0 {
			u.next = into.Offsets[n-1] + 1
		}
		if !wellFormed {
			u.skipBatch(errMalformed)
		}
	}
	if unreadable := u.unreadable; unreadable != nil && len(into.Values) == 0 {
		u.unreadable = nil
		return false, unreadable.in(u.partition)
	}
	return len(into.Values) > 0, nil
}

func (u *Unpacker) recycle() {
	if cap(u.plain) > keptBytes {
		u.plain = nil
	}
	u.plain = u.plain[:0]
}

// skipBatch gives up on what is left of the open batch.
func (u *Unpacker) skipBatch(cause error) {
	u.unreadable = u.batch.unreadable(u.next, min(u.batch.nextOffset(), u.until), u.left, cause)
	u.closeBatch()
}

// closeBatch lets go of the batch, which pins a whole fetch reply.
func (u *Unpacker) closeBatch() {
	u.batch, u.rest, u.left = nil, nil, 0
	if len(u.unopened) == 0 {
		u.unopened = nil
	}
}

func (u *Unpacker) openBatch() error {
	u.batch, u.unopened = u.unopened[0], u.unopened[1:]
	u.rest, u.left = u.batch.payload(), u.batch.count()
	if u.left < 0 {
		return errMalformed
	}
	if codec := u.batch.codec(); codec != codecNone {
		grown, err := u.codecs.appendPlain(u.plain, u.rest, codec)
		if err != nil {
			return err
		}
		u.plain, u.rest = grown, grown[len(u.plain):]
	}
	return nil
}

// readRecords moves records from the open batch until into holds limit of them, and reports whether they were well formed.
func (u *Unpacker) readRecords(into *record.Batch, limit int) bool {
	firstOffset, firstTime := u.batch.firstOffset(), u.batch.firstTimestamp()
	timeMask := int64(-1)
	if u.batch.attributes()&logAppendTimeFlag != 0 {
		firstTime, timeMask = u.batch.maxTimestamp(), 0 // the broker's time replaces every record's own
	}
	rest, left := u.rest, u.left
	for ; left > 0; left-- {
		size, at := varintAt(rest, 0)
		if size < 1 || size > int64(len(rest)-at) {
			u.left = left
			return false
		}
		body := rest[:at+int(size)]
		timeDelta, at := varintAt(body, at+1) // after the attributes, which are unused
		offsetDelta, at := varintAt(body, at)
		key, at := bytesAt(body, at)
		value, at := bytesAt(body, at)
		if at >= len(body) { // at least the number of headers follows
			u.left = left
			return false
		}
		offset := firstOffset + offsetDelta
		if offset >= u.until {
			left = 0
			break
		}
		if offset >= u.from {
			if len(into.Values) == limit {
				break
			}
			var headers record.Headers
			if body[at] != 0 {
				headers = body[at:len(body):len(body)]
			}
			into.Values = append(into.Values, value)
			into.Keys = append(into.Keys, key)
			into.Headers = append(into.Headers, headers)
			into.Offsets = append(into.Offsets, offset)
			into.Timestamps = append(into.Timestamps, firstTime+timeDelta&timeMask)
		}
		rest = rest[len(body):]
	}
	if u.rest, u.left = rest, left; left == 0 {
		u.closeBatch()
	}
	return true
}

// varintAt reads a zigzag varint and gives the position after it. On failure that lies beyond the end of b,
// and so does every position read from there, so a run of reads needs only one check.
func varintAt(b []byte, at int) (value int64, next int) {
	if at+1 < len(b) && b[at]&b[at+1] < 0x80 { // one byte or two, as nearly all are
		long := uint64(b[at] >> 7)
		bits := uint64(b[at]&0x7f) | uint64(b[at+1])<<7&-long
		return int64(bits>>1) ^ -int64(bits&1), at + 1 + int(long)
	}
	var bits uint64
	for shift := uint(0); at < len(b) && shift < 7*binary.MaxVarintLen64; shift += 7 {
		c := b[at]
		at++
		bits |= uint64(c&0x7f) << (shift & 63)
		if c < 0x80 {
			return int64(bits>>1) ^ -int64(bits&1), at
		}
	}
	return 0, len(b) + 1
}

// bytesAt reads a length and that many bytes, or nil for a negative one. It fails as varintAt does.
func bytesAt(b []byte, at int) (field []byte, next int) {
	size, at := varintAt(b, at)
	if size < 0 {
		return nil, at
	}
	if size > int64(len(b)-at) {
		return nil, len(b) + 1
	}
	next = at + int(size)
	return b[at:next:next], next
}
