// Package analytic gives a report's rows values from other rows: totals across a window, and a group's past.
package analytic

import (
	"fmt"

	"github.com/weir/weir/internal/lang/accumulate"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/ordered"
)

// An Over gives the rows of its first exchange the totals of the aggregates that the others send.
type Over struct{ exchange.Keyed }

// Lineage implements plan.Origin. It gives the rows that it takes.
func (o *Over) Lineage(*plan.Stage) []string { return o.From[0].Lineage() }

// Prune implements plan.Origin.
func (o *Over) Prune(s *plan.Stage, used plan.Usage) {
	for _, total := range o.From[1:] {
		used.Slots(s, total.Aggregate.Slot)
	}
	o.Keyed.Prune(s, used)
}

// Open implements operator.Operator.
func (o *Over) Open(c *operator.Context) operator.Instance {
	instance := &over{buckets: keyspace.OpenBuckets(c.State)}
	for _, from := range o.From[1:] {
		function := accumulate.For(from.Aggregate.Aggregate)
		instance.totals = append(instance.totals, total{from.Aggregate, function, accumulate.AppendEmpty(nil, function)})
	}
	instance.Sequencer = ordered.NewSequencer(&o.Keyed, c, instance)
	return instance
}

// Move implements operator.Mover. A total comes and goes within one moment, so at rest there is only the queue.
func (*Over) Move(m *operator.Move) {
	m.CopyState(nil)
	ordered.MoveByKey(m)
}

// stateKind starts the keys of both operators. This is a stored format.
const stateKind = 'h'

// over gets the rows' states in a phase before the rows themselves. A timer drops the totals in the phase after.
type over struct {
	*ordered.Sequencer
	totals         []total // by side, from 1
	buckets        *keyspace.Buckets
	stored, merged []byte
}

type total struct {
	call     *plan.Aggregate
	function accumulate.Function
	empty    []byte
}

func (o *over) totalKey(key []byte, side int) []byte {
	return keyspace.AppendOrdinal(o.State.Key(stateKind, key), uint64(side))
}

func (o *over) Row(it exchange.Item) operator.Status {
	if it.Side > 0 {
		o.add(it)
		return operator.Done
	}
	row := o.Pass(it)
	for i, t := range o.totals {
		state := o.load(it.Key, i+1)
		if len(state) == 0 {
			state = t.empty
		} else if spiller, ok := t.function.(accumulate.Spiller); ok {
			o.merged = spiller.Gather(o.merged[:0], [][]byte{state}, o.buckets)
			state = o.merged
		}
		if err := t.function.Finish(o.Out.Keep(state), o.Out.Columns[t.call.Slot], row); err != nil {
			o.Out.Drop()
			o.RejectItem(it, fmt.Errorf("%s over the window: %w", t.call.Text(), err))
			break
		}
	}
	return operator.Done
}

// load copies a total, since the buckets use the store while it is needed. It is empty if there is none.
func (o *over) load(key []byte, side int) []byte {
	o.stored = append(o.stored[:0], o.State.Get(o.totalKey(key, side))...)
	return o.stored
}

func (o *over) add(it exchange.Item) {
	have, function := o.load(it.Key, it.Side), o.totals[it.Side-1].function
	if len(have) == 0 {
		o.SetTimer(it.Time(), it.Side, it.Key)
	}
	switch spiller, spills := function.(accumulate.Spiller); {
	case spills:
		o.merged = spiller.Add(o.merged[:0], have, it.Row, o.buckets)
	case len(have) == 0:
		o.merged = append(o.merged[:0], it.Row...)
	default:
		o.merged = function.Merge(o.merged[:0], have, it.Row)
	}
	o.State.Put(o.totalKey(it.Key, it.Side), o.merged)
}

func (o *over) Timer(it exchange.Item) {
	if spiller, ok := o.totals[it.Side-1].function.(accumulate.Spiller); ok {
		spiller.Free(o.load(it.Key, it.Side), o.buckets)
		for o.buckets.Sweeping() {
			o.buckets.Sweep()
		}
	}
	o.State.Delete(o.totalKey(it.Key, it.Side))
}
