package window

import (
	"fmt"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// An arrival is the row that is being taken, over which the expressions are evaluated.
type arrival struct {
	*batch.Row
	position
	failures vec.Failures
	failure  error // the first
}

// An input is an expression over the arrival.
type input struct {
	evaluator *expr.Evaluator
	name      string // for rejects
}

// newInput returns nil for nil.
func newInput(e *expr.Expr) *input {
	if e == nil {
		return nil
	}
	return &input{e.Evaluator(), e.Text()}
}

// eval returns a vector whose first row is the value, or null if it has failed.
func (a *arrival) eval(in *input) *vec.Vector {
	v := in.evaluator.Eval(&a.Batch, batch.First, &a.failures)
	a.fail(in.name, a.failures)
	a.failures = a.failures[:0]
	return v
}

func (a *arrival) fail(name string, failures vec.Failures) {
	if len(failures) > 0 && a.failure == nil {
		a.failure = fmt.Errorf("%s: %w", name, failures[0].Err)
	}
}

func isNull(v *vec.Vector) bool { return v.Type == vec.Null || v.IsNull(0) }

// A sortInput is an input whose values are compared.
type sortInput struct {
	*input
	descending, nullsFirst bool
}

func (a *arrival) appendSortKey(dst []byte, keys ...sortInput) []byte {
	for _, key := range keys {
		dst = keyspace.AppendSortField(dst, a.eval(key.input), 0, key.descending, key.nullsFirst)
	}
	return dst
}

// A pacer ends a stretch of work once the context is full, but never before it has made some progress.
type pacer struct {
	*operator.Context
	steps int
}

// step reports whether one more small step may be taken.
func (p *pacer) step() bool {
	const minSteps, stepCost = 8, 8
	p.steps++
	p.Charge(stepCost)
	return p.steps <= minSteps && !p.Failed() || !p.Full()
}
