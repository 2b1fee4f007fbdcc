package batch

import (
	"bytes"
	"fmt"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
)

// An Env is a job and how it is being run. All workers and shards of a run share one.
type Env struct {
	Job  *plan.Job
	Plan uint64 // the job's plan.Manifest.Plan
	plan.Run

	Starts    map[string]int64 // by node: the event time before which it takes no rows
	Published []int            // by output: it changes when all the current rows are to be written again
}

// TimeText writes a time for a message.
func (e *Env) TimeText(t int64) string {
	return time.Unix(0, t).In(e.Job.Zone).Format(time.RFC3339Nano)
}

// Watermark returns the watermark of a partition whose greatest event time is newest.
func (e *Env) Watermark(source *plan.Source, newest int64) int64 {
	if e.Bounded || e.Lenient {
		return shuffle.Never
	}
	return plan.Shift(newest, -source.Lateness)
}

// CheckSize refuses a row that its topic would not take.
func (e *Env) CheckSize(out *plan.Output, key, value []byte) error {
	return e.checkSize(out, len(key)+len(value))
}

func (e *Env) checkSize(out *plan.Output, size int) error {
	if e.RowBytes != nil && size > e.RowBytes[out.Index] {
		return Refuse(record.TooLarge, "the row takes %d bytes, and max.message.bytes of topic %s leaves room for %d", size, out.Topic, e.RowBytes[out.Index])
	}
	return nil
}

// A Writer writes some fields of a row as a JSON object, or in an output's format.
type Writer struct {
	writer  *format.RowWriter
	fields  []expr.Field
	columns []*vec.Vector
	text    []byte
	header  []byte // of an output's Avro records
	shown   map[int]func(string) []byte
	zone    *time.Location
}

// NewWriter returns a writer of some of a stage's fields. out is the output that Value writes for, or nil.
func (e *Env) NewWriter(stage *plan.Stage, fields []expr.Field, out *plan.Output) *Writer {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	w := &Writer{writer: format.NewRowWriter(names, e.Job.Zone), fields: fields, shown: stage.Shown, zone: e.Job.Zone}
	if out != nil {
		w.header = e.AvroHeaders[out.Index]
	}
	return w
}

// Use points the writer at a batch.
func (w *Writer) Use(b *vec.Batch) *Writer {
	w.columns = w.columns[:0]
	for _, field := range w.fields {
		w.columns = append(w.columns, b.Columns[field.Slot])
	}
	return w
}

// JSON writes a row. The result is valid until the next is written.
func (w *Writer) JSON(row int32) []byte {
	if w.shown != nil {
		return w.show(row, false)
	}
	w.text = w.writer.Append(w.text[:0], w.columns, row)
	return w.text
}

// Current is JSON for a query, which has the window of a Go program's row too.
func (w *Writer) Current(row int32) []byte {
	if w.shown != nil {
		return w.show(row, true)
	}
	return w.JSON(row)
}

// Column returns the values of a field. It returns nil if they are encoded by a Go program, or if there is no such field.
func (w *Writer) Column(name string) *vec.Vector {
	for i := range w.fields {
		if w.fields[i].Name == name && w.shown == nil {
			return w.columns[i]
		}
	}
	return nil
}

// show writes what a Go program has encoded, and leaves out the other fields. It is slow, and only for rejects and queries.
func (w *Writer) show(row int32, withTimes bool) []byte {
	w.text = append(w.text[:0], '{')
	for i, field := range w.fields {
		switch show := w.shown[field.Slot]; {
		case withTimes && field.Type == vec.Time:
			w.text = fmt.Appendf(w.text, "%q:%q,", field.Name, format.AppendText(nil, w.columns[i], row, w.zone))
		case show != nil && !w.columns[i].IsNull(row):
			w.text = fmt.Appendf(w.text, "%q:%s,", field.Name, show(w.columns[i].Strings[row]))
		}
	}
	w.text = append(bytes.TrimSuffix(w.text, []byte(",")), '}')
	return w.text
}

// Value is JSON in the output's format.
func (w *Writer) Value(row int32) []byte {
	if w.header == nil {
		return w.JSON(row)
	}
	w.text = format.AppendAvro(append(w.text[:0], w.header...), w.columns, row)
	return w.text
}

// LastBytes is the size of the row last written.
func (w *Writer) LastBytes() int { return len(w.text) }

// RoomFor guesses the bytes of some rows from the last row written, which may have been a giant.
func RoomFor(rows, lastRowBytes int) int { return rows * min(lastRowBytes+lastRowBytes/8+1, 512) }
