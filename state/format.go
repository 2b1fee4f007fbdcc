package state

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/internal/data/keys"
)

// The stored format. Integers are big-endian.
//
//	changelog:  FormatByte key        -> value, or a tombstone
//	Pebble:     shard(4) 0x00         -> topic(16) offset(8) seconds(8) nanoseconds(4)
//	            shard(4) 0x01 key     -> value
//
// A shard's mark lies inside its span, so that one range deletion drops both.
const (
	// FormatByte starts the changelog keys of this release's shards.
	FormatByte = formatVersion
	// LedgerPrefix starts the changelog keys that are not a shard's. Restoring skips them.
	LedgerPrefix = 0xFF

	formatVersion = 1

	markTag = 0x00
	dataTag = 0x01
	endTag  = 0x02

	prefixSize = 5
	markSize   = 36
)

// Mark is a shard's checkpoint: its local state is the result of the changelog up to Offset, and of no more.
type Mark struct {
	Topic  [16]byte  // the changelog's ID
	Offset int64     // the next to restore
	Time   time.Time // when this was so
}

func newerFormat(version int) error {
	return fmt.Errorf("%w (state format %d, and this one reads up to %d): upgrade Weir",
		ErrNewerFormat, version, formatVersion)
}

func appendPrefix(dst []byte, shard int32, tag byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(shard)), tag)
}

func appendDataKey(dst []byte, shard int32, key []byte) []byte {
	return append(appendPrefix(dst, shard, dataTag), key...)
}

// bounds returns the stored keys of a shard's range.
func bounds(shard int32, r keys.Range) pebble.KeyRange {
	start := appendDataKey(make([]byte, 0, 2*prefixSize+len(r.From)+len(r.To)), shard, r.From)
	if r.To == nil {
		return pebble.KeyRange{Start: start, End: appendPrefix(start[len(start):], shard, endTag)}
	}
	return pebble.KeyRange{Start: start, End: appendDataKey(start[len(start):], shard, r.To)}
}

func shardOf(storedKey []byte) int32 { return int32(binary.BigEndian.Uint32(storedKey)) }

func (m Mark) encode() []byte {
	b := append(make([]byte, 0, markSize), m.Topic[:]...)
	b = binary.BigEndian.AppendUint64(b, uint64(m.Offset))
	b = binary.BigEndian.AppendUint64(b, uint64(m.Time.Unix()))
	return binary.BigEndian.AppendUint32(b, uint32(m.Time.Nanosecond()))
}

func decodeMark(storedKey, b []byte) (Mark, error) {
	if len(storedKey) != prefixSize || storedKey[prefixSize-1] != markTag || len(b) != markSize {
		return Mark{}, fmt.Errorf("%w: a shard does not start with its mark", ErrCorrupt)
	}
	return Mark{
		Topic:  [16]byte(b),
		Offset: int64(binary.BigEndian.Uint64(b[16:])),
		Time:   time.Unix(int64(binary.BigEndian.Uint64(b[24:])), int64(binary.BigEndian.Uint32(b[32:]))).UTC(),
	}, nil
}
