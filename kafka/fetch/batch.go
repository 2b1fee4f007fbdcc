package fetch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/weir/weir/kafka"
)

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
func (b rawBatch) epoch() Epoch          { return epochOf(b.int32At(12)) }
func (b rawBatch) attributes() byte      { return b[22] }
func (b rawBatch) codec() codec          { return codec(b.attributes() & codecMask) }
func (b rawBatch) nextOffset() int64     { return b.firstOffset() + int64(b.int32At(23)) + 1 }
func (b rawBatch) firstTimestamp() int64 { return b.int64At(27) }
func (b rawBatch) maxTimestamp() int64   { return b.int64At(35) }
func (b rawBatch) producer() int64       { return b.int64At(43) }
func (b rawBatch) count() int            { return int(b.int32At(batchCountAt)) }
func (b rawBatch) payload() []byte       { return b[batchHeaderSize:] }

// legacy reports a message in the formats of before Kafka 0.11. It shares only offset, length and magic with a batch.
func (b rawBatch) legacy() bool { return b[batchMagicAt] < 2 }

var (
	errChecksum  = errors.New("its checksum does not match")
	errMalformed = errors.New("it is malformed")
)

func (b rawBatch) verify() error {
	if magic := b[batchMagicAt]; magic != 2 {
		return fmt.Errorf("its message format, number %d, is unknown", magic)
	}
	if crc32.Checksum(b[batchCheckedAt:], crc32.MakeTable(crc32.Castagnoli)) != uint32(b.int32At(batchCheckedAt-4)) {
		return errChecksum
	}
	return nil
}

// cutBatch splits off the first batch. It gives nil if that is incomplete, as a reply's last one often is.
func cutBatch(data []byte) (rawBatch, error) {
	if len(data) <= batchMagicAt {
		return nil, nil
	}
	size := batchLengthEnd + int64(rawBatch(data).int32At(8))
	if size <= batchMagicAt || size < batchHeaderSize && !rawBatch(data).legacy() {
		return nil, errMalformed
	}
	if size > int64(len(data)) {
		return nil, nil
	}
	return data[:size:size], nil
}

// Unreadable is a batch, or a part of one, that is in the log but cannot be turned into records. What follows it
// can be read, so a source rejects it and goes on. It comes inside a *Fatal, for readers that may lose nothing.
type Unreadable struct {
	First, Last int64  // its offsets
	Records     int64  // as far as the batch's header tells
	Bytes       []byte // the batch as Kafka stores it; nil for one record that is too large
	TooLarge    bool
	Cause       error
}

// Error gives the cause.
func (u *Unreadable) Error() string { return u.Cause.Error() }

func (u *Unreadable) in(p kafka.Partition) error {
	if u.First == u.Last {
		return &kafka.Fatal{Problem: fmt.Sprintf("cannot read offset %d of %s", u.First, p), Err: u}
	}
	return &kafka.Fatal{Problem: fmt.Sprintf("cannot read offsets %d to %d of %s", u.First, u.Last, p), Err: u}
}

// unreadable describes the part of a batch that lies in the offsets [from, until).
func (b rawBatch) unreadable(from, until int64, records int, cause error) *Unreadable {
	from = min(max(from, b.firstOffset()), until-1)
	return &Unreadable{First: from, Last: until - 1, Records: min(max(int64(records), 1), until-from), Bytes: b, Cause: cause}
}
