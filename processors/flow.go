package processors

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/vec"
)

// A flow is one worker's graph for a stage, and the batch that is in it.
type flow struct {
	graph
	folder  *Folder
	program *Program
	stage   *plan.Stage
	streams map[*plan.Stream]*selection

	from       provenance // of the batch
	retracting bool       // its rows are a ranked report's that no longer qualify
	failures   vec.Failures
}

// A provenance knows what a batch's rows were made from.
type provenance interface {
	// reject adds the bytes and the place to a reject, and keeps it.
	reject(row int32, r record.Reject)
	// watermarkAt returns the watermark of a row's partition as it stood when the row was read.
	watermarkAt(row int32) int64
	highestWatermark() int64
	// appendOrder appends bytes that sort the rows of one event time the same way at any scale.
	appendOrder(dst []byte, row int32) []byte
	partition() int32
	timeName() string
}

func (f *Folder) newFlow(stage *plan.Stage) *flow {
	w := &flow{folder: f, program: f.program, stage: stage}
	w.root = newSelection(nil)
	w.streams = map[*plan.Stream]*selection{nil: w.root}
	w.batch.Columns = newVectors(stage.Slots)
	return w
}

func (w *flow) run() {
	for _, step := range w.steps {
		step()
	}
}

// reasoned is a failure whose reason is not that of the step where it came up.
type reasoned struct {
	reason record.Reason
	error
}

func reasonOf(err error, usual record.Reason) record.Reason {
	r, _ := errors.AsType[reasoned](err)
	switch {
	case errors.Is(err, format.ErrTooLarge):
		return record.TooLarge
	case errors.Is(err, format.ErrFuture):
		return record.Future
	}
	return cmp.Or(r.reason, usual)
}

func (w *flow) reject(node string, usual record.Reason, failures vec.Failures) {
	for _, f := range failures {
		w.from.reject(f.Row, record.Reject{Reason: reasonOf(f.Err, usual), Error: f.Err.Error(), Node: node, Records: 1})
	}
}

// findOld fails the rows that are older than their partition's watermark, or than closed.
func (w *flow) findOld(rows vec.Selection, closed int64) {
	safe := max(closed, w.from.highestWatermark())
	for _, row := range rows {
		t := w.times[row]
		if t >= safe {
			continue
		}
		var why string
		if watermark := w.from.watermarkAt(row); t < watermark {
			why = "it is older than the partition's watermark, " + w.program.timeText(watermark)
		} else if t < closed {
			why = "a drain or the partition's idleness had moved time on to " + w.program.timeText(closed)
		} else {
			continue
		}
		w.failures.Add(row, reasoned{record.Late, fmt.Errorf("%s: %s is late: %s", w.from.timeName(), w.program.timeText(t), why)})
	}
}

// A namedValue is a value as one node knows it. Nodes share values, but not their names for them.
type namedValue struct {
	*value
	name string
}

// needs are the values that can make a node reject a row.
type needs []namedValue

func (n *needs) need(w *flow, at *selection, e *expr.Expr, name string) namedValue {
	v := namedValue{w.value(at, e), name}
	if e.Fallible() {
		*n = append(*n, v)
	}
	return v
}

func (n needs) addFailures(to *vec.Failures) {
	for _, v := range n {
		for _, f := range v.failures {
			to.Add(f.Row, fmt.Errorf("%s: %w", v.name, f.Err))
		}
	}
}
