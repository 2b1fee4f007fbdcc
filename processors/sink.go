package processors

import (
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
)

// addSink writes a stream's only field as a Go program says.
func (w *flow) addSink(stream *plan.Stream, at *selection) {
	output := stream.Output
	var encode plan.Encoder
	if output.Sink.NewEncoder != nil {
		encode = output.Sink.NewEncoder()
	}
	w.step(func() {
		if len(at.rows) == 0 {
			return
		}
		column := w.batch.Columns[stream.Fields[0].Slot]
		out := &record.Rows{Output: output.Index, Partition: w.from.partition(), Final: stream.Final}
		if encode == nil {
			out.Objects = output.Sink.Keep(column, at.rows)
			w.folder.results.AddRows(out)
			return
		}
		w.failures = w.failures[:0]
		out.Grow(len(at.rows), 0)
		for _, row := range at.rows {
			key, value, err := encode(column, row)
			if err == nil {
				err = w.program.checkSize(output, key, value)
			}
			if err != nil {
				w.failures.Add(row, err)
				continue
			}
			out.Add(key, value)
		}
		w.folder.results.AddRows(out)
		w.reject(stream.Name, record.Eval, w.failures)
	})
}
