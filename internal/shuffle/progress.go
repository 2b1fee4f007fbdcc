package shuffle

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/weir/weir/internal/wire"
)

// Never is earlier than any event time.
const Never = math.MinInt64

// Progress is how far one source partition has come, or one shard of a stage.
//
// A shard is idle once its input is and it has nothing left to give. Its Silence is then one more
// than the time by which the clock has run on from its Watermark.
type Progress struct {
	Source      uint64 // or the stage
	Incarnation uint64 // changes when the source's topic is recreated
	Partitions  int32  // of the source: one that has not been heard from holds every window open
	Partition   int32

	Newest    int64         // the greatest event time read, or Never
	Watermark int64         // or Never
	Silence   time.Duration // since its last record, once it is idle; else 0
	Round     uint64        // the group's assignment under which it was sent
	Drain     uint64        // the drain whose end it has reached; else 0
}

// Append encodes the progress.
func (p Progress) Append(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, p.Source), p.Incarnation)
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(p.Partitions)), uint64(p.Partition))
	dst = binary.AppendVarint(binary.AppendVarint(dst, p.Newest), p.Newest-p.Watermark)
	dst = binary.AppendUvarint(binary.AppendVarint(dst, int64(p.Silence)), p.Round)
	return binary.AppendUvarint(dst, p.Drain)
}

// Progress writes the progress of the partitions whose progress has changed.
func (w *Writer) Progress(progress []Progress) {
	var body []byte
	for _, p := range progress {
		body = p.Append(body)
	}
	if body != nil {
		w.section(KindProgress, body)
	}
}

// ReadProgress reads a KindProgress section.
func ReadProgress(body []byte) ([]Progress, error) {
	return readAll(body, func(r *wire.Reader) Progress {
		p := Progress{Source: r.Uint64(), Incarnation: r.Uint64(), Partitions: int32(r.Uvarint()), Partition: int32(r.Uvarint()), Newest: r.Varint()}
		p.Watermark = p.Newest - r.Varint()
		p.Silence, p.Round, p.Drain = time.Duration(r.Varint()), r.Uvarint(), r.Uvarint()
		return p
	})
}
