package upsert

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/delta"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// Records is the flow.Provenance of a source's batch.
type Records interface {
	// Decoded also returns a number for their topic, which is 0 if the source has only one.
	Decoded() (_ *record.Batch, _ *format.Decoded, topic uint64)
}

var errMergedTooLarge = batch.Refuse(record.TooLarge, "with the large values that an update left unchanged, the row takes more than %d bytes", delta.MaxChangeBytes)

// A version places a record among those of its key. Its bytes sort as the records of a partition do. This is a stored format.
type version struct {
	partition, offset, part uint64
	timestamp               int64
}

func versionAt(b *record.Batch, topic uint64, row int32) version {
	return version{topic<<24 | uint64(b.Partition), uint64(b.Offsets[row]), uint64(b.Part(row)), b.Timestamps[row]}
}

func (v version) append(dst []byte) []byte {
	return binary.AppendVarint(keyspace.AppendOrdinal(keyspace.AppendOrdinal(keyspace.AppendOrdinal(dst, v.partition), v.offset), v.part), v.timestamp)
}

func readVersion(r *wire.Reader) version {
	return version{keyspace.ReadOrdinal(r), keyspace.ReadOrdinal(r), keyspace.ReadOrdinal(r), r.Varint()}
}

// follows reports whether a record is not older than one of its partition. It can be if it is read a second time.
// A topic that was made anew has low offsets again, but later timestamps.
func (v version) follows(old version) bool {
	return v.offset > old.offset || v.offset == old.offset && v.part >= old.part || v.timestamp > old.timestamp
}

func kafkaKeyAt(b *record.Batch, row int32) []byte {
	if len(b.Keys) == 0 {
		return nil
	}
	return b.Keys[row]
}

// refillSide has the records that are read again after the source has gained a field. One counts only if it still is its partition's last.
const refillSide = 1

// NewSender implements operator.Operator. A body is a record's version, the hash of its Kafka key if tombstones go by
// that, the fingerprints of the fields that it leaves unchanged behind their length, and its row. This is a stored format.
func (o *Operator) NewSender(env *operator.Env, graph *flow.Graph) operator.Sender {
	s := delta.NewSender(&o.Keyed, env, graph)
	e, fields := s.NewEdge(0), o.From[0].Fields
	schema, byKafkaKey := batch.SchemaOf(0, fields).ID, len(o.From) > 1
	side := 0
	if graph.Refills {
		side = refillSide
	}
	e.Each(func(row int32) {
		records, decoded, topic := e.From.(Records).Decoded()
		op, hash := decoded.Ops[row], uint64(0)
		if side == refillSide && op != format.OpPut {
			return
		}
		if byKafkaKey {
			hash = shortHash(xxh3.Hash128Seed(kafkaKeyAt(records, row), topic))
		}
		body, start := wire.BeginBytes(binary.AppendUvarint(versionAt(records, topic, row).append(e.Body()), hash))
		for _, cell := range decoded.UnchangedIn(row) {
			body = binary.BigEndian.AppendUint64(body, plan.Fingerprint(fields[cell.Field].Canonical))
		}
		switch body = wire.EndBytes(body, start); op {
		case format.OpTombstone:
			return
		case format.OpTruncate:
			e.ToAll()
		case format.OpPut:
			body = e.AppendRow(binary.BigEndian.AppendUint32(body, schema), row)
		}
		e.Send(row, side, body)
	})
	if byKafkaKey {
		deletions, slots := s.NewEdge(1), o.From[1].Fields
		deletions.Each(func(row int32) {
			columns := deletions.Batch.Columns
			deletions.SetKey(vec.AsBytes(columns[slots[0].Slot].Strings[row]))
			deletions.Send(row, 0, append(deletions.Body(), columns[slots[1].Slot].Strings[row]...))
		})
	}
	return s
}

// shortHash tells apart the few Kafka keys under which one row is written.
func shortHash(h xxh3.Uint128) uint64 { return h.Lo >> 22 }
