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
	*sourceFolder
	stream *plan.Stream
	at     *selection
	values []namedValue
	key    *value

	writer             *format.RowWriter
	columns            []*vec.Vector
	rows               vec.Selection
	keyText, valueText []byte
}

func (s *sourceFolder) addStream(stream *plan.Stream) {
	f := &streamFolder{sourceFolder: s, stream: stream, at: s.streams[stream.Input.Stream], keyText: []byte{}}
	for _, step := range stream.Steps {
		v := s.value(f.at, step.Expr)
		f.values = append(f.values, namedValue{v, cmp.Or(step.Name, "filter")})
		if step.Name == "" {
			f.at = s.narrow(f.at, v, keepTrue)
			continue
		}
		s.step(func() { s.batch.Columns[step.Slot] = v.vector })
		if step.Expr.Fallible() {
			f.at = s.narrow(f.at, v, keepUnfailed)
		}
	}
	s.streams[stream] = f.at
	if stream.Output != nil {
		f.writer = format.NewRowWriter(stream.Output.Fields, s.program.job.Zone)
		if stream.Key != nil {
			f.key = s.value(f.at, stream.Key)
			f.values = append(f.values, namedValue{f.key, "key"})
		}
	}
	s.step(f.finish)
}

func (f *streamFolder) finish() {
	f.failures = f.failures[:0]
	for _, v := range f.values {
		v.addFailures(&f.failures)
	}
	if f.writer != nil && len(f.at.rows) > 0 {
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
	f.columns = f.columns[:0]
	for _, field := range f.stream.Fields {
		f.columns = append(f.columns, f.batch.Columns[field.Slot])
	}
	out := &record.Rows{Output: f.stream.Output.Index, Partition: f.records.Partition}
	out.Grow(len(rows), roomFor(len(rows), len(f.keyText)+len(f.valueText)))
	for _, row := range rows {
		var key []byte
		if f.key != nil && !f.key.vector.IsNull(row) {
			f.keyText = format.AppendText(f.keyText[:0], f.key.vector, row, f.program.job.Zone)
			key = f.keyText
		}
		f.valueText = f.writer.Append(f.valueText[:0], f.columns, row)
		if err := f.program.checkSize(f.stream.Output, key, f.valueText); err != nil {
			f.failures.Add(row, err)
			continue
		}
		out.Add(key, f.valueText)
	}
	f.results.AddRows(out)
}

// roomFor guesses the bytes of some rows from the last row written, which may have been a giant.
func roomFor(rows, lastRowBytes int) int { return rows * min(lastRowBytes+lastRowBytes/8+1, 512) }
