// Package now has the operators behind now(): one that turns event time into changes, and one that compares rows with it.
package now

import (
	"fmt"
	"time"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// Unbounded is the Span of a clock that may matter however long its sources have been silent.
const Unbounded time.Duration = 1<<63 - 1

// A Clock takes no rows, and follows the event time of its exchanges' sources. On the first shard it gives
// a row whenever that has moved on, with the time as its only field.
type Clock struct {
	exchange.Keyed
	// Span is how long after a record's event time the clock can matter to it. In a silence it runs on for that long.
	Span time.Duration
	// Leads makes it follow the latest record, and not the watermark.
	Leads bool
}

// Describe implements plan.Origin.
func (*Clock) Describe() []string { return []string{"follows the sources' event time"} }

// Fingerprint implements plan.Operator.
func (c *Clock) Fingerprint(_ *plan.Job, s *plan.Stage) uint64 {
	parts := []string{"clock", s.Node, fmt.Sprint(c.Revision, c.Leads)}
	for _, exchange := range c.From {
		parts = append(parts, exchange.Lineage()...)
	}
	return plan.Fingerprint(parts...)
}

// Prune implements plan.Origin.
func (*Clock) Prune(*plan.Stage, plan.Usage) {}

// Reach implements plan.Operator. A second more lets the last step of a silence pass the span's end.
func (c *Clock) Reach(t int64) int64 {
	if c.Span == Unbounded {
		return t
	}
	return plan.Shift(t, c.Span+time.Second)
}

// Timing implements plan.Operator.
func (c *Clock) Timing() plan.Timing {
	return plan.Timing{Timers: c.Span == Unbounded, BuiltTogether: true}
}

// TakesNoRows says that it needs no history.
func (*Clock) TakesNoRows() {}

// NewSender implements operator.Operator.
func (*Clock) NewSender(env *operator.Env, graph *flow.Graph) operator.Sender {
	return exchange.NewSender(new(plan.Keyed), env, graph)
}

// Open implements operator.Operator.
func (c *Clock) Open(context *operator.Context) operator.Instance { return clock{context, c} }

// Move implements operator.Mover.
func (*Clock) Move(m *operator.Move) { m.To[0].Cursor = m.From[0].Cursor }

// A clock's Cursor is the time that it has given last.
type clock struct {
	*operator.Context
	op *Clock
}

func (c clock) now() int64 {
	sources := c.Host().Sources()
	if now := max(sources.Watermark, sources.Running); sources.Drain == 0 && (!c.op.Leads || c.Bounded) {
		return now
	}
	return max(sources.Newest, sources.Running)
}

func (c clock) Pending() (int64, bool) {
	return shuffle.Forever, c.Host().Number() == 0 && c.now() > keyspace.Time(c.Cursor)
}

func (c clock) Work() {
	if _, pending := c.Pending(); pending {
		row := c.Out.Add(c.now(), 0)
		c.Out.Columns[c.Stage.Fields[0].Slot].Ints[row], c.Cursor = c.now(), keyspace.AppendTime(nil, c.now())
	}
}

func (c clock) Take(*wire.Reader) operator.Status {
	c.Fail(wire.ErrMalformed)
	return operator.Done
}

// CloseBefore has the frontier follow the time that is given, which may be ahead of the watermark.
func (c clock) CloseBefore(int64) { c.Frontier = shuffle.Forever }

func (clock) Horizon() int64 { return shuffle.Never }
func (clock) End(int64)      {}
func (clock) Flush()         {}
