// Package ordered hands an operator its rows and timers in the order of event time.
//
// Rows reach a shard in any order. They wait in a Queue until the frontier has passed them, and then come
// out in one total order, so what the operator gives does not depend on how they arrived.
package ordered

import (
	"bytes"
	"time"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/operator"
)

// A Handler is the logic of an operator that takes its rows in order.
type Handler interface {
	// Row may yield while the context is Full. It then gets the same row again, before anything else.
	Row(it exchange.Item) operator.Status
	Timer(it exchange.Item)
}

// A StragglerHandler is the Handler of an operator whose plan.Timing has a Grace.
type StragglerHandler interface {
	// Straggler is Row for a row that came behind the frontier, and so may be older than rows that were handled.
	Straggler(it exchange.Item) operator.Status
}

// DefaultGrace is the plan.Timing.Grace of an operator whose own bounds suggest none. It has to be finite,
// or a partition that stays idle would make the state grow for ever.
const DefaultGrace = time.Hour

// stragglerBit marks a straggler's side while it is in the queue. This is a stored format.
const stragglerBit = 1 << 20

// A Sequencer is an operator.Instance that drives a Handler. Operators embed it, and override what differs.
type Sequencer struct {
	exchange.Receiver
	*Queue
	handler Handler
	sides   int
	timers  bool // they go on firing in a silence, though nothing is open

	current []byte // the encoded item that the handler has yet to finish
}

// NewSequencer takes up an instance's queue.
func NewSequencer(k *exchange.Keyed, c *operator.Context, handler Handler) *Sequencer {
	return &Sequencer{
		Receiver: k.NewReceiver(c), Queue: OpenQueue(c), handler: handler, sides: len(k.From), timers: c.Stage.Operator().Timing().Timers,
		current: bytes.Clone(c.Aux.Get([]byte{operator.CurrentKind})),
	}
}

// Take implements operator.Instance.
func (s *Sequencer) Take(entries *wire.Reader) operator.Status {
	if it, ok := s.Admit(entries, s.sides); ok {
		s.Enqueue(it)
	}
	return operator.Done
}

// Enqueue has a row that was admitted wait for its turn.
func (s *Sequencer) Enqueue(it exchange.Item) {
	if it.Time() < s.Frontier {
		it.Side |= stragglerBit
	}
	s.Push(it)
}

// CloseBefore implements operator.Instance.
func (s *Sequencer) CloseBefore(t int64) { s.Frontier = max(s.Frontier, t) }

// Horizon implements operator.Instance.
func (s *Sequencer) Horizon() int64 { return s.Last }

// End implements operator.Instance.
func (*Sequencer) End(int64) {}

// now is the time that the operator has reached. Items before it are due.
func (s *Sequencer) now() int64 {
	if s.timers {
		return max(s.Frontier, s.Host().Now().Running)
	}
	return s.Frontier
}

// dueBefore is now, or later while a drain fires timers ahead of their time.
func (s *Sequencer) dueBefore() int64 {
	if s.Ending.Start < s.Ending.End {
		return max(s.now(), s.Ending.End)
	}
	return s.now()
}

// Pending implements operator.Instance.
func (s *Sequencer) Pending() (int64, bool) {
	if s.current != nil {
		return min(s.currentItem().Time(), s.Next()), true
	}
	return s.Next(), s.Next() < s.dueBefore()
}

func (s *Sequencer) currentItem() exchange.Item {
	r := wire.NewReader(s.current)
	it, _ := exchange.ReadItem(&r)
	return it
}

// Work implements operator.Instance.
func (s *Sequencer) Work() {
	if s.current != nil {
		if s.Full() || s.handle(s.currentItem()) == operator.Again {
			return
		}
		s.current = nil
		s.Aux.Delete([]byte{operator.CurrentKind})
	}
	for now, limit := s.now(), s.dueBefore(); !s.Full(); {
		it, ok := s.Pop(limit)
		if !ok {
			break
		}
		if t := it.Time(); t < now {
			s.Frontier = max(s.Frontier, t+1)
		}
		if s.handle(it) == operator.Again {
			s.current = it.Append(nil)
			s.Aux.Put([]byte{operator.CurrentKind}, s.current)
			return
		}
	}
	if s.Next() >= s.Ending.End {
		s.Ending = operator.Span{}
	}
}

func (s *Sequencer) handle(it exchange.Item) operator.Status {
	switch {
	case it.Phase() == exchange.TimerPhase:
		s.handler.Timer(it)
		return operator.Done
	case it.Side&stragglerBit != 0:
		it.Side &^= stragglerBit
		return s.handler.(StragglerHandler).Straggler(it)
	}
	return s.handler.Row(it)
}

// Flush implements operator.Instance.
func (s *Sequencer) Flush() { s.Save() }
