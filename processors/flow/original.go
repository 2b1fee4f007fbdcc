package flow

import (
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
)

// A stream may write its source's records as they came. Tombstones have no row for a filter to judge, so all of them pass.
// They go through a flow in their places among the rows, which keeps their order and lets a batch yield between any two.

// An Originals is the provenance of a source's rows.
type Originals interface{ Records() *record.Batch }

// A forwarding is what a source's flow keeps for such streams.
type forwarding struct {
	records         *record.Batch
	all, tombstones vec.Selection // of the batch, and of the slice at hand
	rows            vec.Selection // the rest of the slice
}

// withTombstones returns a batch's good rows and its tombstones.
func (w *forwarding) withTombstones(records *record.Batch, rows vec.Selection) vec.Selection {
	w.records, w.all = records, w.all[:0]
	for i, value := range records.Values {
		if len(rows) > 0 && rows[0] == int32(i) {
			w.all, rows = append(w.all, rows[0]), rows[1:]
		} else if value == nil {
			w.all = append(w.all, int32(i))
		}
	}
	return w.all
}

// setAside returns a slice without its tombstones.
func (w *forwarding) setAside(slice vec.Selection) vec.Selection {
	w.rows, w.tombstones = w.rows[:0], w.tombstones[:0]
	for _, row := range slice {
		if w.records.Values[row] == nil {
			w.tombstones = append(w.tombstones, row)
		} else {
			w.rows = append(w.rows, row)
		}
	}
	return w.rows
}

func (f *Flow) addOriginalWriter(stream *plan.Stream, at *Selection, checks *Checks) {
	if f.forwarding == nil {
		f.forwarding = new(forwarding)
	}
	w, writer := f.forwarding, f.NewRecordWriter(stream.Output)
	f.Effect(func() {
		checks.FindFailed()
		rows, tombstones, in := checks.Passed(at.Rows), w.tombstones, w.records
		out := &record.Rows{Output: stream.Output.Index, Partition: f.From.Partition()}
		writer.Use(&f.Batch, rows)
		size := 0
		for _, row := range rows {
			size += len(in.Values[row])
		}
		out.Grow(len(rows), size+batch.RoomFor(len(rows), 16))
		for len(rows)+len(tombstones) > 0 {
			next := &rows
			if len(rows) == 0 || len(tombstones) > 0 && tombstones[0] < rows[0] {
				next = &tombstones
			}
			row := (*next)[0]
			*next = (*next)[1:]
			key, headers, timestamp := []byte(nil), record.Headers(nil), max(in.Timestamps[row], record.Now)
			if len(in.Keys) > 0 {
				key, headers = in.Keys[row], in.Headers[row]
			}
			if in.Values[row] == nil {
				out.AddWith(key, nil, headers, timestamp)
			} else if err := writer.AddWith(out, row, key, in.Values[row], headers, timestamp); err != nil {
				checks.Failures.Add(row, err)
			}
		}
		f.Results.AddRows(out)
		checks.Reject()
	})
}
