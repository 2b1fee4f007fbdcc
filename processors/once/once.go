// Package once gives one row without fields, one time in a job's life. SQL needs it for a select
// without from, and for the total of no rows.
package once

import (
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/operator"
)

// An Operator takes no rows. It follows the event time of its one exchange, so that it holds no reader back.
type Operator struct{ exchange.Keyed }

// Describe implements plan.Origin.
func (*Operator) Describe() []string { return []string{"makes one row"} }

// Timing implements plan.Operator.
func (*Operator) Timing() plan.Timing { return plan.Timing{Timeless: true} }

// TakesNoRows says that it needs no history.
func (*Operator) TakesNoRows() {}

// NewSender implements operator.Operator.
func (*Operator) NewSender(env *operator.Env, graph *flow.Graph) operator.Sender {
	return exchange.NewSender(new(plan.Keyed), env, graph)
}

// Open implements operator.Operator.
func (*Operator) Open(c *operator.Context) operator.Instance { return instance{c} }

// Move implements operator.Mover.
func (*Operator) Move(m *operator.Move) {
	m.To[0].Cursor = m.From[0].Cursor
}

// An instance on the first shard gives the row, and notes that in its cursor.
type instance struct{ *operator.Context }

func (in instance) Take(*wire.Reader) operator.Status {
	in.Fail(wire.ErrMalformed)
	return operator.Done
}

func (in instance) CloseBefore(t int64) {
	if _, pending := in.Pending(); !pending {
		in.Frontier = max(in.Frontier, t)
	}
}

func (in instance) Pending() (int64, bool) {
	return shuffle.Never, in.Host().Number() == 0 && len(in.Cursor) == 0
}

func (in instance) Work() {
	if _, pending := in.Pending(); pending {
		in.Out.Add(shuffle.Never+1, 0)
		in.Cursor = []byte{1}
	}
}

func (instance) Horizon() int64 { return shuffle.Never }
func (instance) End(int64)      {}
func (instance) Flush()         {}
