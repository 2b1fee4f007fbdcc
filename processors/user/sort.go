package user

import (
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/ordered"
)

// A Sort gives all the rows of a bounded input in the order of its exchange, which is AtEnd.
type Sort struct{ exchange.Keyed }

// Open implements operator.Operator.
func (s *Sort) Open(c *operator.Context) operator.Instance {
	instance := new(sorted)
	instance.Sequencer = ordered.NewSequencer(&s.Keyed, c, instance)
	return instance
}

// Move implements operator.Mover.
func (*Sort) Move(m *operator.Move) {
	ordered.MoveByKey(m)
}

// sorted has nothing to do: the queue has put the rows in order.
type sorted struct{ *ordered.Sequencer }

func (s *sorted) Row(it exchange.Item) operator.Status {
	s.Pass(it)
	return operator.Done
}

func (*sorted) Timer(exchange.Item) {}
