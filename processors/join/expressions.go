package join

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/exchange"
)

// ends works out the latest event time that a row's partners may have.
type ends struct {
	*exchange.Receiver
	spec     *Spec
	until    [2]*expr.Evaluator
	row      *batch.Row
	failures vec.Failures
}

func newEnds(spec *Spec, r *exchange.Receiver) *ends {
	e := &ends{Receiver: r, spec: spec, row: batch.NewRow(r.Stage, r.Stage.Fields)}
	for side, until := range spec.Until {
		if until != nil {
			e.until[side] = until.Evaluator()
		}
	}
	return e
}

// of returns shuffle.Never for a row that can have no partner.
func (e *ends) of(it exchange.Item) (int64, error) {
	end := int64(plan.EndOfInput)
	if reach := e.spec.Reach[it.Side]; reach != Forever {
		end = min(end, plan.Shift(it.Time(), reach))
	}
	if e.until[it.Side] == nil {
		return end, nil
	}
	e.Read(it.Side, it.Row, e.row.Clear(), 0)
	e.failures = e.failures[:0]
	until := e.until[it.Side].Eval(&e.row.Batch, batch.First, &e.failures)
	switch {
	case len(e.failures) > 0:
		return shuffle.Never, fmt.Errorf("%s: %w", e.spec.Until[it.Side].Text(), e.failures[0].Err)
	case until.Type == vec.Null || until.IsNull(0):
		return shuffle.Never, nil
	}
	return min(end, until.Ints[0]), nil
}

// A condition tests a batch of pairs at a time.
type condition struct {
	*exchange.Receiver
	text      string
	evaluator *expr.Evaluator
	fields    []expr.Field
	writer    *batch.Writer

	pairs    vec.Batch
	all      vec.Selection
	result   *vec.Vector
	failures vec.Failures
}

func newCondition(e *expr.Expr, r *exchange.Receiver, mark int) *condition {
	fields := slices.DeleteFunc(slices.Clone(r.Stage.Fields), func(f expr.Field) bool { return f.Slot == mark })
	return &condition{
		Receiver: r, text: e.Text(), evaluator: e.Evaluator(), fields: fields,
		writer: r.NewWriter(r.Stage, fields, nil), pairs: vec.Batch{Columns: batch.NewColumns(r.Stage.Slots)},
	}
}

// test evaluates the condition for a row with each of its candidates.
func (c *condition) test(it exchange.Item, candidates []heldRow) {
	c.pairs.Rows, c.all, c.failures = len(candidates), c.all[:0], c.failures[:0]
	batch.Reset(c.pairs.Columns, c.fields, len(candidates))
	for i, h := range candidates {
		c.Read(1-it.Side, h.fields, c.pairs.Columns, int32(i))
		c.Read(it.Side, it.Row, c.pairs.Columns, int32(i))
		c.all = append(c.all, int32(i))
	}
	c.Charge(len(candidates) * (1 + len(it.Row)/64))
	c.result = c.evaluator.Eval(&c.pairs, c.all, &c.failures)
}

// holds reports whether the condition was true for a candidate.
func (c *condition) holds(i int) bool {
	return c.result.Type != vec.Null && !c.result.IsNull(int32(i)) && c.result.Ints[i] != 0
}

// rejectIfFailed has to be called in the order of the candidates.
func (c *condition) rejectIfFailed(i int) {
	if len(c.failures) == 0 || c.failures[0].Row != int32(i) {
		return
	}
	reject := batch.Reject(c.Stage.Node, record.Eval, fmt.Errorf("%s: %w", c.text, c.failures[0].Err))
	reject.Value = bytes.Clone(c.writer.Use(&c.pairs).JSON(int32(i)))
	c.Reject(reject)
	c.failures = c.failures[1:]
}
