// Package alert watches the rows of a changing node, and gives a row when a condition has held for a key, and when it ceases to.
package alert

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/delta"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// An Operator is an alert. Unless For is 0, its second exchange broadcasts the event time, as its only field.
type Operator struct {
	delta.Keyed
	When *expr.Expr // over the input
	For  time.Duration
	Slot int // of alert_state
}

// Prune implements plan.Origin.
func (o *Operator) Prune(s *plan.Stage, used plan.Usage) {
	used.Fields(s, s.Fields)
	used.Exprs(o.From[0].Stage, o.When)
	o.Keyed.Prune(s, used)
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
		clock := s.NewEdge(1)
		clock.Each(func(row int32) {
			clock.Send(row, 0, keyspace.AppendTime(clock.Body(), clock.Batch.Columns[0].Ints[row]))
		})
	}
	return s
}

// Open implements operator.Operator.
func (o *Operator) Open(c *operator.Context) operator.Instance {
	a := &alert{op: o, now: shuffle.Never}
	a.Instance = delta.NewInstance(c, a)
	if r := wire.NewReader(a.Own(clockKind)); r.More() {
		a.now, a.nowTick = r.Varint(), r.Varint()
	}
	return a
}

// Move implements operator.Mover.
func (o *Operator) Move(m *operator.Move) {
	o.MoveWith(m, map[byte]int{waitingKind: keyspace.TimeBytes})
}

// An alert stores a watch for each key whose row meets the condition. Those that do not fire yet are also listed in Aux,
// by the time at which they will. That is unknown at first, since the clock may be behind the record that began it.
// A timer without a key has the list looked at after a tick's changes.
type alert struct {
	*delta.Instance
	op           *Operator
	now, nowTick int64
	sweepsAt     int64

	key, stored, latest []byte
	watch
}

// A watch is a stored format.
type watch struct {
	rows int64
	due  int64 // or unknown, or firing
	row  []byte
}

const (
	unknown, firing = shuffle.Never, shuffle.Forever

	clockKind   = 'C'
	waitingKind = 'W'
)

func readWatch(value []byte) watch {
	r := wire.NewReader(value)
	return watch{r.Varint(), r.Varint(), r.Rest()}
}

func (a *alert) store(key []byte, w watch) {
	a.State.Put(key, append(binary.AppendVarint(binary.AppendVarint(nil, w.rows), w.due), w.row...))
}

func waitingKey(due int64, key []byte) []byte {
	return append(keyspace.AppendTime([]byte{operator.OwnKind, waitingKind}, due), key...)
}

func (a *alert) Open(key []byte) {
	a.key, a.stored, a.latest = key, append(a.stored[:0], a.State.Get(key)...), nil
	if a.watch = readWatch(a.stored); len(a.stored) == 0 {
		a.due = unknown
	}
}

func (a *alert) Apply(c *delta.Change) operator.Status {
	if c.Side == doesNotHold {
		a.latest = c.Body
	} else if a.rows += c.Weight; c.Weight > 0 {
		a.row = c.Body
	}
	return operator.Done
}

func (a *alert) Settle() operator.Status {
	switch {
	case a.rows > 0 && a.due == unknown:
		a.Aux.Put(waitingKey(unknown, a.key), []byte{0})
		a.sweepAt(a.Tick)
	case a.rows > 0:
	case a.due == firing && a.latest != nil:
		a.raise(a.latest, "resolved")
	case a.due == firing:
		a.raise(a.row, "resolved")
	case len(a.stored) > 0:
		a.Aux.Delete(waitingKey(a.due, a.key))
	}
	if a.rows <= 0 && len(a.stored) > 0 {
		a.State.Delete(a.key)
	}
	a.latest, a.stored = nil, a.stored[:0]
	return operator.Done
}

func (a *alert) Close() {
	if a.rows > 0 || len(a.stored) > 0 {
		a.store(a.key, a.watch)
	}
}

func (a *alert) Broadcast(c *delta.Change) operator.Status {
	a.now, a.nowTick = max(a.now, keyspace.Time(c.Body)), a.Tick
	a.SetOwn(clockKind, binary.AppendVarint(binary.AppendVarint(nil, a.now), a.nowTick))
	a.sweepAt(a.Tick)
	return operator.Done
}

// sweepAt waits until the alert has caught up, since no earlier row is known to have been true.
func (a *alert) sweepAt(tick int64) {
	if tick = max(tick, a.Since); tick != a.sweepsAt {
		a.sweepsAt = tick
		a.SetTimer(tick, nil)
	}
}

func (a *alert) Timer([]byte) operator.Status {
	from, to := waitingKey(unknown, nil), waitingKey(a.now+1, nil)
	if a.op.For > 0 && a.nowTick < a.Tick && (a.Tick > a.Since || a.now == shuffle.Never) {
		return operator.Done
	}
	next := a.Aux.Consume(from, to, func(listed, _ []byte) {
		key := slices.Clone(listed[len(from):])
		w := readWatch(bytes.Clone(a.State.Get(key)))
		if w.due == unknown && a.op.For > 0 {
			w.due = plan.Shift(a.now, a.op.For)
			a.Aux.Put(waitingKey(w.due, key), []byte{0})
		} else {
			w.due = firing
			a.raise(w.row, "firing")
		}
		a.store(key, w)
	})
	return next == nil
}

func (a *alert) raise(encoded []byte, state string) {
	row := a.Give(1, len(encoded))
	a.Set(a.op.From[0].Fields, encoded, row)
	a.Out.Columns[a.op.Slot].Strings[row] = state
}
