package processors

import (
	"errors"
	"fmt"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
)

// A timingDecoder gives decoded rows the event time that their source computes.
type timingDecoder struct {
	plan.Decoder
	time      *plan.ComputedTime
	evaluator *expr.Evaluator

	puts     vec.Selection
	failures vec.Failures
}

// decoderOf returns a new decoder for a feed of a job file's source.
func decoderOf(feed plan.Feed) plan.Decoder {
	if t := feed.Source.Time; t != nil {
		return &timingDecoder{Decoder: feed.Decoder(), time: t, evaluator: t.Expr.Evaluator()}
	}
	return feed.Decoder()
}

var errNullTime = errors.New("the event time is null")

func (d *timingDecoder) Decode(in *record.Batch, columns []*vec.Vector) *format.Decoded {
	decoded := d.Decoder.Decode(in, columns)
	d.puts = d.puts[:0]
	for _, row := range decoded.Rows {
		if decoded.Ops == nil || decoded.Ops[row] == format.OpPut {
			d.puts = append(d.puts, row)
		}
	}
	b := &vec.Batch{Columns: columns, Rows: len(in.Values)}
	d.compute(b, decoded)
	// A local time in a repeated hour is placed by the event times around it, and may then change its own.
	if decoded.HasRepeated() {
		decoded.ResolveRepeated(in, func(int32) bool { return true })
		d.compute(b, decoded)
	}
	for _, f := range d.failures {
		decoded.Failures.Add(f.Row, fmt.Errorf("time: %w", f.Err))
	}
	decoded.Failures.Settle()
	decoded.Rows = decoded.Rows.Without(d.failures, decoded.Rows)
	return decoded
}

func (d *timingDecoder) compute(b *vec.Batch, decoded *format.Decoded) {
	d.failures = d.failures[:0]
	times := d.evaluator.Eval(b, d.puts, &d.failures)
	for _, row := range d.puts {
		decoded.Times[row] = record.NoTime
		switch {
		case times.IsNull(row):
			d.failures.Add(row, errNullTime)
		case calendar.IsNear(times.Ints[row]):
			decoded.Times[row] = times.Ints[row]
		case times.Ints[row] > 0:
			d.failures.Add(row, fmt.Errorf("the event time is %w", format.ErrFuture))
		default:
			d.failures.Add(row, errors.New("the event time is before the year 1678"))
		}
	}
	if d.failures.Settle(); d.time.Name != "" {
		b.Columns[d.time.Slot] = times
	}
}
