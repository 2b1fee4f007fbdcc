// Package upsert turns the records of a source with `changes` into changes. It keeps each key's last row, and
// so can take that back when the next record of the key comes.
package upsert

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/delta"
	"github.com/weir/weir/processors/operator"
)

// An Operator takes the source's records, with all their fields, by its first exchange. A second, if any, has the deletions of a Tombstones.
type Operator struct {
	delta.Keyed
	// Fill, unless it is nil, completes a text of which a record leaves only a part unchanged.
	Fill func(next, old string) string
}

// Prune implements plan.Origin. All the fields are stored, so that a view that is added later finds them.
func (o *Operator) Prune(s *plan.Stage, used plan.Usage) {
	for _, exchange := range o.From {
		for _, field := range exchange.Fields {
			used.Slots(exchange.Stage, field.Slot)
		}
	}
	s.Fields = slices.DeleteFunc(s.Fields, func(f expr.Field) bool { return !used.Has(s, f.Slot) })
}

// Fingerprint implements plan.Operator. Rows are stored with their schema, so the fields may change.
func (o *Operator) Fingerprint(*plan.Job, *plan.Stage) uint64 { return identity("upsert", o.From[0]) }

func identity(kind string, records *plan.Exchange) uint64 {
	parts := append([]string{kind}, records.Lineage()...)
	for _, key := range records.Key {
		parts = append(parts, key.Canonical())
	}
	return plan.Fingerprint(parts...)
}

// Timing implements plan.Operator.
func (*Operator) Timing() plan.Timing {
	return plan.Timing{Timeless: true, Ticks: true, Retracts: true}
}

// Layout implements operator.Operator.
func (o *Operator) Layout() shuffle.NodeLayout {
	return shuffle.NodeLayout{Schemas: []shuffle.Schema{batch.SchemaOf(0, o.From[0].Fields)}}
}

// Open implements operator.Operator.
func (o *Operator) Open(c *operator.Context) operator.Instance {
	all := o.From[0].Fields
	given := slices.DeleteFunc(slices.Clone(all), func(f plan.Carried) bool {
		return !slices.ContainsFunc(c.Stage.Fields, func(used expr.Field) bool { return used.Slot == f.To })
	})
	r := &rows{fields: all, schema: batch.SchemaOf(0, all).ID, whole: batch.NewReader(0, all, &c.Schemas), given: batch.NewReader(0, given, &c.Schemas)}
	r.Table = delta.NewTable(delta.NewInstance(c, r), r.replay)
	r.truncated = readVersion(new(wire.NewReader(r.Own(truncatedKind))))
	return r
}

// forgetAfter is how many ticks a deletion is remembered, in case another partition still has an older record of its key.
const forgetAfter = int64(24 * time.Hour / time.Millisecond)

// truncatedKind has the version of the last truncation.
const truncatedKind = 'T'

// rows stores, for each key, the last record of each partition that has had one. Of those the one with the latest
// timestamp wins, so the outcome does not depend on which partition is read first.
type rows struct {
	*delta.Table
	fields       []plan.Carried
	schema       uint32
	whole, given *batch.Reader
	merging      [2]*batch.Row
	truncated    version // every record follows the zero value

	key, stored, value []byte
	latest             []lastRecord
	before             []byte // the row at Open
}

// A lastRecord is the last of its partition. It is stored as its version, its Kafka key's hash and its row, behind its length.
type lastRecord struct {
	version
	kafkaKey uint64
	row      []byte // empty for a deletion
}

func readRecords(dst []lastRecord, value []byte) []lastRecord {
	for r := wire.NewReader(value); r.More(); {
		dst = append(dst, lastRecord{readVersion(&r), r.Uvarint(), r.Bytes()})
	}
	return dst
}

func winner(records []lastRecord) (best lastRecord) {
	for i, r := range records {
		if i == 0 || cmp.Or(cmp.Compare(r.timestamp, best.timestamp), cmp.Compare(r.partition, best.partition)) > 0 {
			best = r
		}
	}
	return best
}

func (r *rows) Open(key []byte) {
	value, _ := r.Get(key)
	r.key, r.stored = key, append(r.stored[:0], value...)
	r.latest = readRecords(r.latest[:0], r.stored)
	r.before = winner(r.latest).row
}

func (r *rows) Apply(c *delta.Change) operator.Status {
	body := wire.NewReader(c.Body)
	next := lastRecord{readVersion(&body), body.Uvarint(), nil}
	unchanged, current := body.Bytes(), winner(r.latest)
	next.row = body.Rest()
	i := slices.IndexFunc(r.latest, func(old lastRecord) bool { return old.partition == next.partition })
	switch {
	case c.Side == refillSide && (i < 0 || r.latest[i].version != next.version):
		return operator.Done
	case i >= 0 && !next.follows(r.latest[i].version), next.partition == r.truncated.partition && !next.follows(r.truncated):
		return operator.Done
	case len(next.row) == 0 && len(current.row) > 0 && next.kafkaKey != current.kafkaKey:
		return operator.Done // a tombstone, but the row has since been written under another Kafka key
	case len(unchanged) > 0 && len(current.row) > 0:
		next.row = r.merge(next.row, current.row, unchanged)
	}
	if i < 0 {
		r.latest = append(r.latest, next)
	} else {
		r.latest[i] = next
	}
	return operator.Done
}

// merge takes the fields that unchanged lists, by their place in the schema of the next row, from the old row.
func (r *rows) merge(next, old, unchanged []byte) []byte {
	for i, encoded := range [][]byte{next, old} {
		if r.merging[i] == nil {
			var fields []expr.Field
			for _, field := range r.fields {
				fields = append(fields, expr.Field{Type: field.Type, Slot: field.To})
			}
			r.merging[i] = batch.NewRow(r.Stage, fields)
		}
		r.Fail(r.whole.Read(encoded, r.merging[i].Clear(), 0))
	}
	kept := map[uint64]bool{}
	for ids := wire.NewReader(unchanged); ids.More(); {
		kept[ids.Uint64()] = true
	}
	merged := binary.BigEndian.AppendUint32(nil, r.schema)
	for _, field := range r.fields {
		from := r.merging[0]
		if kept[plan.Fingerprint(field.Canonical)] {
			from = r.merging[1]
			if fill := r.Stage.Origin.(*Operator).Fill; fill != nil {
				old := from.Columns[field.To].Strings
				old[0] = fill(r.merging[0].Columns[field.To].Strings[0], old[0])
			}
		}
		merged = batch.AppendValue(merged, from.Columns[field.To], 0)
	}
	if len(merged) > delta.MaxChangeBytes {
		r.Reject(batch.Reject(r.Stage.Node, "", errMergedTooLarge))
		return old
	}
	return merged
}

func (*rows) Settle() operator.Status { return operator.Done }

func (r *rows) Close() {
	r.value = r.value[:0]
	for _, rec := range r.latest {
		r.value = wire.AppendBytes(binary.AppendUvarint(rec.append(r.value), rec.kafkaKey), rec.row)
	}
	if bytes.Equal(r.value, r.stored) {
		return
	}
	after := winner(r.latest)
	if r.Put(r.key, r.value); !bytes.Equal(r.before, after.row) {
		r.give(r.before, -1)
		r.give(after.row, 1)
	}
	if len(after.row) == 0 && !r.Bounded {
		// Where ticks follow event time, an older record may have any tick up to about the deletion's timestamp.
		r.SetTimer(max(r.Tick, min(after.timestamp, plan.LastTick))+forgetAfter, after.append(slices.Clip(r.key)))
	}
}

func (r *rows) give(encoded []byte, weight int64) {
	if len(encoded) > 0 {
		r.set(encoded, r.Give(weight, len(encoded)))
	}
}

func (r *rows) set(encoded []byte, row int32) {
	r.Fail(r.given.Read(r.Out.Keep(encoded), r.Out.Columns, row))
}

func (r *rows) replay(_, value []byte, start func(size int) int32) {
	if encoded := winner(readRecords(nil, value)).row; len(encoded) > 0 {
		r.set(encoded, start(len(encoded)))
	}
}

// Timer forgets a key, unless something has followed the deletion whose version is behind it.
func (r *rows) Timer(timer []byte) operator.Status {
	key, deletion := r.Stage.Origin.(*Operator).CutKey(timer)
	value, _ := r.Get(key)
	if last := winner(readRecords(nil, value)); len(last.row) == 0 && bytes.Equal(last.append(nil), deletion) {
		r.Delete(key)
	}
	return operator.Done
}

// Broadcast empties the table. The records of its tick come after it, and those that are older are then passed over.
func (r *rows) Broadcast(c *delta.Change) operator.Status {
	body := wire.NewReader(c.Body)
	at := readVersion(&body)
	if !at.follows(r.truncated) {
		return operator.Done
	}
	r.Cursor = r.State.Walk(r.Cursor, nil, func(key, stored []byte) {
		if last := winner(readRecords(nil, bytes.Clone(delta.Value(stored)))); at.follows(last.version) {
			r.Delete(key)
			r.give(last.row, -1)
		}
	})
	r.truncated = at
	r.SetOwn(truncatedKind, at.append(nil))
	return r.Cursor == nil
}
