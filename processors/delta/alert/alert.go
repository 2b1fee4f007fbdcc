// Package alert watches the rows of a changing node, and gives a row when a condition has held for a key, and when it ceases to.
package alert

import (
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/delta"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// An Operator is an alert. Unless For is 0, its second exchange broadcasts a clock's event time, as its only field.
// Any further ones come from its sources, and broadcast the event time of each tick.
type Operator struct {
	delta.Keyed
	When *expr.Expr // over the input
	For  time.Duration
	Slot int // of alert_state

	KeyNames []string
}

// The places of the exchanges that bring the time.
const clockExchange, firstSourceExchange = 1, 2

// Prune implements plan.Origin.
func (o *Operator) Prune(s *plan.Stage, used plan.Usage) {
	used.Fields(s, s.Fields)
	used.Exprs(o.From[0].Stage, o.When)
	o.Keyed.Prune(s, used)
}

// Heritage implements operator.Heir. An edited alert goes on with the waits and the firing of its keys.
func (o *Operator) Heritage(*operator.Env) uint64 {
	parts := []string{"changing alert"}
	for i, key := range o.From[0].Key {
		parts = append(parts, o.KeyNames[i], key.Type().String())
	}
	return plan.Fingerprint(parts...)
}

// The sides of a row for which the condition holds, and of one for which it does not.
const holds, doesNotHold = 0, 1

// NewSender implements operator.Operator.
func (o *Operator) NewSender(env *operator.Env, graph *flow.Graph) operator.Sender {
	s := delta.NewSender(&o.Keyed, env, graph)
	e := s.NewEdge(0)
	when := e.Checks.Need(e.At, o.When, "when")
	e.Each(func(row int32) {
		if !when.IsNull(row) && when.Ints[row] != 0 {
			e.Send(row, holds, e.AppendRow(e.Body(), row))
		} else if e.Weight > 0 {
			e.Send(row, doesNotHold, e.AppendRow(e.Body(), row))
		}
	})
	if o.For > 0 {
		clock := s.NewEdge(clockExchange)
		clock.Each(func(row int32) { sendTime(clock, row, clock.Batch.Columns[0].Ints[row]) })
	}
	for side := firstSourceExchange; side < len(o.From); side++ {
		source := s.NewEdge(side)
		source.Effect(func() { sendTimesOfTicks(source) })
	}
	return s
}

func sendTime(e *delta.Edge, row int32, t int64) { e.Send(row, 0, keyspace.AppendTime(e.Body(), t)) }

// Records is the provenance of a source's rows.
type Records interface {
	// Reached has, by row, the partition's greatest event time up to that row. It is empty unless the ticks follow it.
	Reached() []int64
}

// sendTimesOfTicks broadcasts the first and the last event time of each tick in a source's batch.
func sendTimesOfTicks(e *delta.Edge) {
	reached := e.From.(Records).Reached()
	if len(reached) == 0 {
		return
	}
	send := func(row int32) {
		if row >= 0 && e.Start(row) {
			sendTime(e, row, reached[row])
		}
	}
	open, last := int64(0), int32(-1)
	for _, row := range e.At.Rows {
		if e.Times[row] == record.NoTime { // a deletion may be much later than the record before it
			continue
		}
		if tick, _ := e.From.Change(row, 0); tick != open {
			send(last)
			send(row)
			open = tick
		}
		last = row
	}
	send(last)
	e.Release()
}

// Move implements operator.Mover.
func (o *Operator) Move(m *operator.Move) {
	o.MoveWith(m, map[byte]int{waitingKind: keyspace.TimeBytes})
}
