package batch

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
)

// A RecordWriter adds rows to an output, with the key, headers and timestamp that its node gives them.
type RecordWriter struct {
	env   *Env
	out   *plan.Output
	parts *plan.Parts // nil if it gives none

	key, timestamp *part
	headers        []*part
	all            []*part

	failures        vec.Failures
	text, keyText   []byte
	encoded, joined []byte
}

// A part is one expression of plan.Parts, and its values in the batch at hand.
type part struct {
	*vec.Vector
	name      string
	evaluator *expr.Evaluator
}

// NewRecordWriter takes an output that may be nil.
func (e *Env) NewRecordWriter(out *plan.Output) *RecordWriter {
	w := &RecordWriter{env: e, out: out}
	if out == nil || out.Parts == nil {
		return w
	}
	add := func(name string, e *expr.Expr) *part {
		if e == nil {
			return nil
		}
		w.all = append(w.all, &part{name: name, evaluator: e.Evaluator()})
		return w.all[len(w.all)-1]
	}
	w.parts, w.key, w.timestamp = out.Parts, add("key", out.Parts.Key), add("timestamp", out.Parts.Timestamp)
	for _, h := range out.Parts.Headers {
		w.headers = append(w.headers, add("header "+h.Name, h.Expr))
	}
	return w
}

// Use comes before Add, with the rows of a batch that are to be added.
func (w *RecordWriter) Use(b *vec.Batch, rows vec.Selection) {
	w.failures = w.failures[:0]
	for _, p := range w.all {
		known := len(w.failures)
		p.Vector = p.evaluator.Eval(b, rows, &w.failures)
		for i := known; i < len(w.failures); i++ {
			w.failures[i].Err = fmt.Errorf("%s: %w", p.name, w.failures[i].Err)
		}
	}
	w.failures.Settle()
}

// Add adds a row's record, unless it returns why the row has to be rejected. The key is the node's own, and may be nil.
func (w *RecordWriter) Add(to *record.Rows, row int32, key, value []byte) error {
	if w.parts != nil {
		return w.AddWith(to, row, key, value, nil, record.Now)
	}
	err := w.env.CheckSize(w.out, key, value)
	if err == nil {
		to.Add(key, value)
	}
	return err
}

// AddWith is Add for a record that has headers and a timestamp already. The node's own take their places.
func (w *RecordWriter) AddWith(to *record.Rows, row int32, key, value []byte, headers record.Headers, timestamp int64) error {
	if i, failed := slices.BinarySearchFunc(w.failures, row, func(f vec.Failure, row int32) int { return int(f.Row - row) }); failed {
		return w.failures[i].Err
	}
	if w.key != nil {
		if key = nil; !w.key.IsNull(row) {
			w.keyText = format.AppendText(slices.Grow(w.keyText[:0], 1), w.key.Vector, row, w.env.Job.Zone)
			key = w.keyText
		}
	}
	if w.timestamp != nil && !w.timestamp.IsNull(row) {
		at := calendar.Time(w.timestamp.Ints[row])
		if timestamp = at.UnixMilli(); timestamp < 0 {
			return fmt.Errorf("timestamp: %s is before 1970, which Kafka does not allow", at.UTC().Format(time.RFC3339))
		}
	}
	if w.headers != nil {
		headers = w.headersOf(row, headers)
	}
	if err := w.env.checkSize(w.out, len(key)+len(value)+len(headers)); err != nil {
		return err
	}
	to.AddWith(key, value, headers, timestamp)
	return nil
}

func (w *RecordWriter) headersOf(row int32, before record.Headers) record.Headers {
	count := int64(0)
	w.encoded = w.encoded[:0]
	for name, value := range before.All() {
		if !slices.ContainsFunc(w.parts.Headers, func(h plan.Header) bool { return h.Name == string(name) }) {
			w.encoded, count = record.AppendBytes(record.AppendBytes(w.encoded, name), value), count+1
		}
	}
	for i, p := range w.headers {
		if !p.IsNull(row) {
			w.text = format.AppendText(slices.Grow(w.text[:0], 1), p.Vector, row, w.env.Job.Zone)
			w.encoded, count = record.AppendBytes(record.AppendBytes(w.encoded, vec.AsBytes(w.parts.Headers[i].Name)), w.text), count+1
		}
	}
	w.joined = append(binary.AppendVarint(w.joined[:0], count), w.encoded...)
	return w.joined
}
