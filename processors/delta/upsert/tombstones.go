package upsert

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/delta"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/operator"
)

// Tombstones is the operator that knows which row was last written under each Kafka key, since that is all that a
// tombstone has. Its exchange has the rows' key. It gives two strings: a row's key, and the body that deletes the row.
//
// Its own keys are hashes of the Kafka keys, which may be long.
type Tombstones struct{ delta.Keyed }

const hashBytes = 16

// Describe implements plan.Origin.
func (t *Tombstones) Describe() []string { return []string{t.Text} }

// Prune implements plan.Origin.
func (t *Tombstones) Prune(_ *plan.Stage, used plan.Usage) {
	used.Exprs(t.From[0].Stage, t.From[0].Key...)
}

// Fingerprint implements plan.Operator.
func (t *Tombstones) Fingerprint(*plan.Job, *plan.Stage) uint64 {
	return identity("tombstones", t.From[0])
}

// Timing implements plan.Operator.
func (*Tombstones) Timing() plan.Timing { return plan.Timing{Timeless: true, Ticks: true} }

// ShardOf is delta.Keyed.ShardOf for its own keys.
func (*Tombstones) ShardOf(key []byte, shards int) int {
	return shuffle.ShardOf(0, key[:hashBytes], shards)
}

// NewSender implements operator.Operator. A body is a record's version, and then its row's key unless it is a tombstone.
func (t *Tombstones) NewSender(env *operator.Env, graph *flow.Graph) operator.Sender {
	s := delta.NewSender(&t.Keyed, env, graph)
	e := s.NewEdge(0)
	e.Each(func(row int32) {
		records, decoded, topic := e.From.(Records).Decoded()
		kafkaKey := kafkaKeyAt(records, row)
		if len(kafkaKey) == 0 || len(e.Head) > delta.MaxChangeBytes/2 { // the row itself is then rejected
			return
		}
		body := versionAt(records, topic, row).append(e.Body())
		if decoded.Ops[row] != format.OpTombstone {
			body = append(body, e.Head[exchange.MomentBytes:]...)
		}
		hash := xxh3.Hash128Seed(kafkaKey, topic).Bytes()
		e.Head, e.Shard = append(e.Head[:exchange.MomentBytes], hash[:]...), t.ShardOf(hash[:], e.Shards)
		e.Send(row, 0, body)
	})
	return s
}

// Open implements operator.Operator.
func (*Tombstones) Open(c *operator.Context) operator.Instance {
	k := new(kafkaKeys)
	k.Instance = delta.NewInstance(c, k)
	return k
}

type kafkaKeys struct {
	*delta.Instance
	key, stored, value []byte
	written
}

// written is what is known of a Kafka key. It changes only when the key is deleted or comes back, so updates cost no write.
// This is a stored format.
type written struct {
	partitions uint64 // the only one that has had the key, plus 2; or several
	rowKey     []byte
	tombstone  []byte // the version of the last, until a row follows it
}

const several = 1

func readWritten(value []byte) written {
	r := wire.NewReader(value)
	return written{r.Uvarint(), r.Bytes(), r.Rest()}
}

func (k *kafkaKeys) Open(key []byte) {
	k.key, k.stored = key, append(k.stored[:0], k.State.Get(key)...)
	k.written = readWritten(k.stored)
}

func (k *kafkaKeys) Apply(c *delta.Change) operator.Status {
	body, stored := wire.NewReader(c.Body), wire.NewReader(k.tombstone)
	at, tombstone := readVersion(&body), readVersion(&stored)
	if own := at.partition + 2; k.partitions == 0 || k.partitions == own {
		k.partitions = own
	} else {
		k.partitions = several
	}
	isLater := len(k.tombstone) == 0 || at.partition == tombstone.partition && at.follows(tombstone) ||
		at.partition != tombstone.partition && at.timestamp > tombstone.timestamp
	switch rowKey := body.Rest(); {
	case len(rowKey) == 0:
		if k.giveDeletion(c.Body); isLater {
			k.tombstone = c.Body
		}
	case isLater:
		k.rowKey, k.tombstone = rowKey, nil
	default: // its tombstone was read first
		k.rowKey = rowKey
		k.giveDeletion(k.tombstone)
	}
	return operator.Done
}

func (k *kafkaKeys) giveDeletion(version []byte) {
	if len(k.rowKey) == 0 {
		return
	}
	hash := shortHash(xxh3.Uint128{Lo: binary.BigEndian.Uint64(k.key[8:])})
	body := wire.AppendBytes(binary.AppendUvarint(slices.Clip(version), hash), nil)
	row := k.Give(1, len(k.rowKey)+len(body))
	for i, value := range [][]byte{k.rowKey, body} {
		k.Out.Columns[k.Stage.Fields[i].Slot].Strings[row] = vec.AsString(k.Out.Keep(value))
	}
}

func (*kafkaKeys) Settle() operator.Status { return operator.Done }

func (k *kafkaKeys) Close() {
	if k.value = append(wire.AppendBytes(binary.AppendUvarint(k.value[:0], k.partitions), k.rowKey), k.tombstone...); bytes.Equal(k.value, k.stored) {
		return
	}
	k.State.Put(k.key, k.value)
	// Among several partitions the tombstone may have lost, and then the row's key is still needed.
	if len(k.tombstone) > 0 && k.partitions != several && !k.Bounded {
		k.SetTimer(k.Tick+forgetAfter, slices.Concat(k.key, k.tombstone))
	}
}

func (k *kafkaKeys) Timer(timer []byte) operator.Status {
	key := timer[:hashBytes]
	if w := readWritten(k.State.Get(key)); w.partitions != several && bytes.Equal(w.tombstone, timer[hashBytes:]) {
		k.State.Delete(key)
	}
	return operator.Done
}
