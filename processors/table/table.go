// Package table keeps lookup tables in memory, on every instance.
package table

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"sync"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/keyspace"
)

// Tables are a job's lookup tables, by index.
type Tables []*Table

// A Table holds the latest row of each key. One goroutine fills it while the workers read it.
type Table struct {
	table *plan.Table

	mu   sync.RWMutex
	rows map[string]row

	// A tombstone has only a Kafka key, so the last record of each is remembered.
	records    map[string]written
	tombstones [2]map[string]version // the newer and the older ones

	spec    *format.Spec
	decoder *format.Decoder
	columns []*vec.Vector
	scratch []byte
}

type row struct {
	values, recordKey string
	version
}

type written struct {
	keys   []string // of its rows
	offset int64
	version
}

// A version orders the records of one key. Within a partition the later offset wins, and between
// partitions the later timestamp, so the outcome does not depend on which is read first.
type version struct {
	timestamp int64
	partition int32
}

func (v version) replaces(old version) bool {
	return v.partition == old.partition || cmp.Or(cmp.Compare(v.timestamp, old.timestamp), cmp.Compare(v.partition, old.partition)) > 0
}

// New returns a job's tables, all empty.
func New(job *plan.Job) (tables Tables) {
	for _, t := range job.Tables {
		tables = append(tables, &Table{
			table: t, rows: map[string]row{}, records: map[string]written{}, tombstones: [2]map[string]version{{}, {}},
			columns: batch.NewColumns(len(t.Format.Fields)),
		})
	}
	return tables
}

// Add takes a partition's next records, and rejects those that it cannot read. A row with a null key matches nothing.
func (t *Table) Add(feed plan.Feed, records *record.Batch, out *record.Results) {
	for more := true; more; more = records.NextRows() {
		t.addRows(feed, records, out)
	}
}

func (t *Table) addRows(feed plan.Feed, records *record.Batch, out *record.Results) {
	if t.spec != feed.Format {
		t.spec, t.decoder = feed.Format, feed.Decoder()
	}
	records.TopicName = feed.Topic
	decoded := t.decoder.Decode(records, t.columns)
	out.Read, out.Skipped = out.Read+int64(len(records.Values)), out.Skipped+int64(decoded.Skipped)
	for _, f := range decoded.Failures {
		r := batch.Reject(t.table.Name, record.Decode, f.Err)
		r.Origin, r.Partition, r.Offset, r.Value = feed.Origin, records.Partition, records.Offsets[f.Row], bytes.Clone(records.Values[f.Row])
		r.Error += records.Place(f.Row)
		out.AddReject(r)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	good := decoded.Rows
	for i, value := range records.Values {
		isRow := len(good) > 0 && good[0] == int32(i)
		if isRow {
			good = good[1:]
		} else if value != nil {
			continue
		}
		var recordKey string
		if len(records.Keys) > 0 {
			recordKey = string(records.Keys[i])
		}
		v := version{records.Timestamps[i], records.Partition}
		switch {
		case recordKey != "" && !t.supersede(recordKey, v, records.Offsets[i]):
		case isRow:
			t.put(recordKey, v, records.Offsets[i], int32(i))
		case recordKey != "":
			t.tombstones[0][recordKey] = v
		}
	}
}

// supersede removes what was last written under a Kafka key, unless that is newer. Rows of one message do not replace each other.
func (t *Table) supersede(recordKey string, v version, offset int64) bool {
	for _, tombstones := range t.tombstones {
		if old, ok := tombstones[recordKey]; ok && !v.replaces(old) {
			return false
		}
		delete(tombstones, recordKey)
	}
	old, ok := t.records[recordKey]
	if ok && !v.replaces(old.version) {
		return false
	}
	if ok && old.partition == v.partition && old.offset == offset {
		return true
	}
	for _, key := range old.keys {
		if t.rows[key].recordKey == recordKey {
			delete(t.rows, key)
		}
	}
	delete(t.records, recordKey)
	return true
}

func (t *Table) put(recordKey string, v version, offset int64, at int32) {
	b := t.scratch[:0]
	for _, field := range t.table.Key {
		if t.columns[field.Slot].IsNull(at) {
			return
		}
		b = keyspace.AppendField(b, t.columns[field.Slot], at)
	}
	keyBytes := len(b)
	for _, field := range t.table.Fields {
		b = batch.AppendValue(b, t.columns[field.Slot], at)
	}
	both := string(b)
	key := both[:keyBytes]
	t.scratch = b
	if old, ok := t.rows[key]; !ok || v.replaces(old.version) {
		t.rows[key] = row{both[keyBytes:], recordKey, v}
	}
	if recordKey != "" {
		t.records[recordKey] = written{append(t.records[recordKey].keys, key), offset, v}
	}
}

// ForgetTombstones drops those from before the last call. Until then they keep an older record of
// another partition from bringing its row back.
func (t *Table) ForgetTombstones() { t.tombstones = [2]map[string]version{{}, t.tombstones[0]} }

// All yields each row's key, and its fields as the first row of a column each. Both are valid until the next.
func (t *Table) All() iter.Seq2[[]byte, []*vec.Vector] {
	return func(yield func([]byte, []*vec.Vector) bool) {
		t.mu.RLock()
		defer t.mu.RUnlock()
		columns := batch.NewColumns(len(t.table.Fields))
		for key, row := range t.rows {
			values := wire.NewReader(vec.AsBytes(row.values))
			for i, field := range t.table.Fields {
				columns[i].Reset(field.Type, 1)
				batch.ReadValue(&values, columns[i], 0)
			}
			if !yield(vec.AsBytes(key), columns) {
				return
			}
		}
	}
}

// A Finder is one worker's lookup step.
type Finder struct {
	table   *Table
	columns []*vec.Vector // by the table's fields
	key     []byte
}

// NewFinder puts the vectors that it will fill into a batch's columns.
func (t *Table) NewFinder(lookup *plan.Lookup, columns []*vec.Vector) *Finder {
	f := &Finder{table: t, columns: batch.NewColumns(len(t.table.Fields))}
	for _, carried := range lookup.Fields {
		columns[carried.To] = f.columns[slices.IndexFunc(t.table.Fields, func(f expr.Field) bool { return f.Slot == carried.Slot })]
	}
	return f
}

// Find looks up some rows of a batch of that size, and returns the bytes that they have gained.
func (f *Finder) Find(by []*vec.Vector, rows vec.Selection, size int) (gained int) {
	t := f.table
	for i, field := range t.table.Fields {
		f.columns[i].Reset(field.Type, size)
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, row := range rows {
		f.key = f.key[:0]
		for _, v := range by {
			f.key = keyspace.AppendField(f.key, v, row)
		}
		found := t.rows[string(f.key)].values
		values := wire.NewReader(vec.AsBytes(found)) // with none, each reads as null
		for _, column := range f.columns {
			batch.ReadValue(&values, column, row)
		}
		gained += len(found)
	}
	return gained
}
