package processors

import (
	"cmp"

	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/vec"
)

// A streamFolder rejects the rows that failed in a stream's steps, and writes the rest.
type streamFolder struct {
	*flow
	stream *plan.Stream
	at     *selection
	needs  needs

	key       *value
	keyText   []byte
	keyFields *rowWriter
	fields    *rowWriter
	rows      vec.Selection
}

func (w *flow) addStream(stream *plan.Stream) {
	f := &streamFolder{flow: w, stream: stream, at: w.streams[stream.Input.Stream], keyText: []byte{}}
	for _, step := range stream.Steps {
		if step.Lookup != nil {
			w.addLookup(f.at, step.Lookup)
			continue
		}
		v := f.needs.need(w, f.at, step.Expr, cmp.Or(step.Name, "filter")).value
		if step.Name == "" {
			f.at = w.narrow(f.at, v, keepTrue)
			continue
		}
		w.step(func() { w.batch.Columns[step.Slot] = v.vector })
		if step.Expr.Fallible() {
			f.at = w.narrow(f.at, v, keepUnfailed)
		}
	}
	w.streams[stream] = f.at
	if stream.Output != nil && stream.Output.Sink != nil {
		w.addSink(stream, f.at)
	} else if stream.Output != nil {
		f.fields = w.program.newValueWriter(stream.Output, stream.Fields)
		if stream.Key != nil {
			f.key = f.needs.need(w, f.at, stream.Key, "key").value
		} else if stream.Final {
			f.keyFields = w.program.newRowWriter(stream.KeyFields)
		}
	}
	if f.fields != nil || len(f.needs) > 0 {
		w.step(f.finish)
	}
}

func (f *streamFolder) finish() {
	f.failures = f.failures[:0]
	f.needs.addFailures(&f.failures)
	if f.fields != nil && len(f.at.rows) > 0 {
		f.write()
	}
	f.failures.Settle()
	f.reject(f.stream.Name, record.Eval, f.failures)
}

func (f *streamFolder) write() {
	rows := f.at.rows
	if f.key != nil && len(f.key.failures) > 0 {
		f.rows = rows.Without(f.key.failures, f.rows)
		rows = f.rows
	}
	f.fields.use(&f.batch)
	if f.keyFields != nil {
		f.keyFields.use(&f.batch)
	}
	out := &record.Rows{Output: f.stream.Output.Index, Partition: f.from.partition(), Final: f.stream.Final}
	out.Grow(len(rows), roomFor(len(rows), len(f.keyText)+len(f.fields.text)))
	for _, row := range rows {
		key, value := f.keyOf(row), f.fields.writeValue(row)
		if err := f.program.checkSize(f.stream.Output, key, value); err != nil {
			f.failures.Add(row, err)
			continue
		}
		out.Add(key, value)
	}
	f.folder.results.AddRows(out)
}

func (f *streamFolder) keyOf(row int32) []byte {
	switch {
	case f.keyFields != nil:
		f.keyText = f.keyFields.write(row)
	case f.key == nil || f.key.vector.IsNull(row):
		return nil
	default:
		f.keyText = format.AppendText(f.keyText[:0], f.key.vector, row, f.program.job.Zone)
	}
	return f.keyText
}
