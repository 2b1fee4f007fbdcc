package processors

import (
	"bytes"
	"fmt"

	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/vec"
)

// A rowWriter writes some slots of a row as a JSON object.
type rowWriter struct {
	writer  *format.RowWriter
	fields  []expr.Field
	columns []*vec.Vector
	text    []byte
	header  []byte // of an output's Avro records
	shown   map[int]func(string) []byte
}

func (p *Program) newRowWriter(fields []expr.Field) *rowWriter {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return &rowWriter{writer: format.NewRowWriter(names, p.job.Zone), fields: fields}
}

// newValueWriter returns a writer for an output, which may be nil.
func (p *Program) newValueWriter(out *plan.Output, fields []expr.Field) *rowWriter {
	w := p.newRowWriter(fields)
	if out != nil {
		w.header = p.run.AvroHeaders[out.Index]
	}
	return w
}

// of makes the writer show what a Go program has encoded in a stage's slots.
func (w *rowWriter) of(stage *plan.Stage) *rowWriter {
	w.shown = stage.Shown
	return w
}

func (w *rowWriter) use(b *vec.Batch) *rowWriter {
	w.columns = w.columns[:0]
	for _, field := range w.fields {
		w.columns = append(w.columns, b.Columns[field.Slot])
	}
	return w
}

// write's result is valid until its next call.
func (w *rowWriter) write(row int32) []byte {
	if w.shown != nil {
		return w.show(row)
	}
	w.text = w.writer.Append(w.text[:0], w.columns, row)
	return w.text
}

// show is slow, and only for rejects. It leaves out the fields that are no value of the program's.
func (w *rowWriter) show(row int32) []byte {
	w.text = append(w.text[:0], '{')
	for i, field := range w.fields {
		if show := w.shown[field.Slot]; show != nil && !w.columns[i].IsNull(row) {
			w.text = fmt.Appendf(w.text, "%q:%s,", field.Name, show(w.columns[i].Strings[row]))
		}
	}
	w.text = append(bytes.TrimSuffix(w.text, []byte(",")), '}')
	return w.text
}

// writeValue is write in the output's format.
func (w *rowWriter) writeValue(row int32) []byte {
	if w.header == nil {
		return w.write(row)
	}
	w.text = format.AppendAvro(append(w.text[:0], w.header...), w.columns, row)
	return w.text
}

// roomFor guesses the bytes of some rows from the last row written, which may have been a giant.
func roomFor(rows, lastRowBytes int) int { return rows * min(lastRowBytes+lastRowBytes/8+1, 512) }
