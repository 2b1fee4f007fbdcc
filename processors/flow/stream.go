package flow

import (
	"slices"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/table"
)

func (f *Flow) addStream(stream *plan.Stream, tables table.Tables, written bool) {
	at, checks := f.rowsFor(stream.Name, stream.Input), f.NewChecks(stream.Name)
	for _, step := range stream.Steps {
		switch {
		case step.Lookup != nil:
			f.addLookup(at, step.Lookup, tables[step.Lookup.Table.Index])
		case step.Name == "":
			at = f.Narrow(at, checks.Need(at, step.Expr, "filter"), KeepTrue)
		default:
			v := checks.Need(at, step.Expr, step.Name)
			f.computing = append(f.computing, func() { f.Batch.Columns[step.Slot] = v.Vector })
			if step.Expr.Fallible() {
				at = f.Narrow(at, v, KeepUnfailed)
			}
		}
	}
	f.streams[stream] = at
	checks.Missed = func(row int32) record.Missed {
		if _, passed := slices.BinarySearch(at.Rows, row); passed { // the stream's readers have it
			return record.MissedOutput
		}
		return record.MissedAll
	}
	if written && stream.Output.IsOriginal() {
		f.addOriginalWriter(stream, at, checks)
		return
	}
	var write func(rows vec.Selection, out *record.Rows)
	if written && stream.Output.Sink != nil {
		write = f.sinkWriter(stream, checks)
	} else if written {
		write = f.rowWriter(stream, at, checks)
	} else if checks.fallible == nil {
		return
	}
	f.Effect(func() {
		checks.FindFailed()
		if rows := checks.Passed(at.Rows); write != nil && len(rows) > 0 {
			out := &record.Rows{Output: stream.Output.Index, Partition: f.From.Partition(), Final: stream.Final}
			write(rows, out)
			f.Results.AddRows(out)
		}
		checks.Reject()
	})
}

func (f *Flow) addLookup(at *Selection, lookup *plan.Lookup, t *table.Table) {
	var by []*Value
	for _, e := range lookup.By {
		by = append(by, f.Value(at, e))
	}
	finder := t.NewFinder(lookup, f.Batch.Columns)
	var key []*vec.Vector
	f.computing = append(f.computing, func() {
		key = Vectors(key, by)
		f.room -= finder.Find(key, at.Rows, f.Batch.Rows)
	})
}

// rowWriter writes a stream's rows as a job file says.
func (f *Flow) rowWriter(stream *plan.Stream, at *Selection, checks *Checks) func(vec.Selection, *record.Rows) {
	values, keyOf := f.NewWriter(f.Stage, stream.Fields, stream.Output), func(int32) []byte { return nil }
	var keyFields *batch.Writer
	if stream.Key != nil {
		v, text := checks.Need(at, stream.Key, "key"), []byte{}
		keyOf = func(row int32) []byte {
			if v.IsNull(row) {
				return nil
			}
			text = format.AppendText(text[:0], v.Vector, row, f.Job.Zone)
			return text
		}
	} else if stream.Final {
		keyFields = f.NewWriter(f.Stage, stream.KeyFields, nil)
		keyOf = keyFields.JSON
	}
	records, lastBytes := f.NewRecordWriter(stream.Output), 0
	return func(rows vec.Selection, out *record.Rows) {
		values.Use(&f.Batch)
		records.Use(&f.Batch, rows)
		if keyFields != nil {
			keyFields.Use(&f.Batch)
		}
		out.Grow(len(rows), batch.RoomFor(len(rows), lastBytes))
		for _, row := range rows {
			key, value := keyOf(row), values.Value(row)
			lastBytes = len(key) + len(value)
			if err := records.Add(out, row, key, value); err != nil {
				checks.Failures.Add(row, err)
			}
		}
	}
}

// sinkWriter writes a stream's only field as a Go program says.
func (f *Flow) sinkWriter(stream *plan.Stream, checks *Checks) func(vec.Selection, *record.Rows) {
	sink, slot := stream.Output.Sink, stream.Fields[0].Slot
	if sink.NewEncoder == nil {
		return func(rows vec.Selection, out *record.Rows) {
			out.Objects, out.ObjectBytes = sink.Keep(f.Batch.Columns[slot], rows)
		}
	}
	encode := sink.NewEncoder()
	return func(rows vec.Selection, out *record.Rows) {
		out.Grow(len(rows), 0)
		for _, row := range rows {
			key, value, err := encode(f.Batch.Columns[slot], row)
			if err == nil {
				err = f.CheckSize(stream.Output, key, value)
			}
			if err != nil {
				checks.Failures.Add(row, err)
			} else {
				out.Add(key, value)
			}
		}
	}
}
