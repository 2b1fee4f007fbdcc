package processors

import (
	"bytes"
	"slices"
	"sync"

	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/vec"
	"github.com/weir/weir/internal/wire"
)

// Tables are a job's lookup tables, by index.
type Tables []*Table

// A Table holds the latest row of each key in memory. One goroutine fills it while the workers read it.
type Table struct {
	table *plan.Table

	mu   sync.RWMutex
	rows map[string]tableRow
	keys map[string][]string // by the key of the record that set them, which is all that a tombstone has

	spec    *format.Spec
	decoder *format.Decoder
	columns []*vec.Vector
	scratch []byte
	message [2]int64 // the partition and offset of the last row; rows of one message do not replace each other
}

type tableRow struct{ values, recordKey string }

// NewTables returns a job's tables, all empty.
func NewTables(job *plan.Job) (tables Tables) {
	for _, t := range job.Tables {
		tables = append(tables, &Table{table: t, rows: map[string]tableRow{}, keys: map[string][]string{}, columns: newVectors(len(t.Format.Fields))})
	}
	return tables
}

// Add takes records in order, and rejects those that it cannot read. A row with a null key matches nothing.
func (t *Table) Add(feed plan.Feed, records *record.Batch, out *record.Results) {
	for more := true; more; more = records.NextRows() {
		t.addRows(feed, records, out)
	}
}

func (t *Table) addRows(feed plan.Feed, records *record.Batch, out *record.Results) {
	if t.spec != feed.Format {
		t.spec, t.decoder = feed.Format, feed.Format.Decoder()
	}
	decoded := t.decoder.Decode(records, t.columns)
	out.Read, out.Skipped = out.Read+int64(len(records.Values)), out.Skipped+int64(decoded.Skipped)
	for _, f := range decoded.Failures {
		out.AddReject(record.Reject{
			Reason: reasonOf(f.Err, record.Decode), Error: f.Err.Error() + records.Place(f.Row), Node: t.table.Name, Records: 1,
			Origin: feed.Origin, Partition: records.Partition, Offset: records.Offsets[f.Row], Value: bytes.Clone(records.Values[f.Row]),
		})
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	good := decoded.Rows
	for i, value := range records.Values {
		var recordKey string
		if len(records.Keys) > 0 {
			recordKey = string(records.Keys[i])
		}
		if len(good) > 0 && good[0] == int32(i) {
			good = good[1:]
			if message := [2]int64{int64(records.Partition), records.Offsets[i]}; records.Part(int32(i)) <= 1 || message != t.message {
				t.remove(recordKey)
				t.message = message
			}
			t.put(recordKey, int32(i))
		} else if value == nil {
			t.remove(recordKey)
		}
	}
}

func (t *Table) remove(recordKey string) {
	for _, key := range t.keys[recordKey] {
		if t.rows[key].recordKey == recordKey {
			delete(t.rows, key)
		}
	}
	delete(t.keys, recordKey)
}

func (t *Table) put(recordKey string, row int32) {
	b := t.scratch[:0]
	for _, field := range t.table.Key {
		if t.columns[field.Slot].IsNull(row) {
			return
		}
		b = appendKeyField(b, t.columns[field.Slot], row)
	}
	keyBytes := len(b)
	for _, field := range t.table.Fields {
		b = appendValue(b, t.columns[field.Slot], row)
	}
	both := string(b)
	t.scratch, t.rows[both[:keyBytes]] = b, tableRow{both[keyBytes:], recordKey}
	if recordKey != "" {
		t.keys[recordKey] = append(t.keys[recordKey], both[:keyBytes])
	}
}

func (w *flow) addLookup(at *selection, lookup *plan.Lookup) {
	t := w.program.tables[lookup.Table.Index]
	var by []*value
	for _, e := range lookup.By {
		by = append(by, w.value(at, e))
	}
	fields, columns := t.table.Fields, newVectors(len(t.table.Fields))
	for _, carried := range lookup.Fields {
		w.batch.Columns[carried.To] = columns[slices.IndexFunc(fields, func(f expr.Field) bool { return f.Slot == carried.Slot })]
	}
	var key []byte
	w.step(func() {
		for i, field := range fields {
			columns[i].Reset(field.Type, w.batch.Rows)
		}
		t.mu.RLock()
		defer t.mu.RUnlock()
		for _, row := range at.rows {
			key = key[:0]
			for _, v := range by {
				key = appendKeyField(key, v.vector, row)
			}
			values := wire.NewReader(vec.AsBytes(t.rows[string(key)].values)) // with none, each reads as null
			for _, column := range columns {
				readValue(&values, column, row)
			}
		}
	})
}
