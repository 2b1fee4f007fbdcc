// Package window computes SQL's window functions.
package window

import (
	"errors"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/ordered"
)

// An Operator gives each row the results of a Spec's calls.
type Operator struct {
	exchange.Keyed
	Spec
}

// Bound says what state the operator keeps and what bounds it. It is empty if that grows for ever.
func (o *Operator) Bound() string {
	if o.Instant {
		return "the rows of a window, until it closes"
	}
	return ""
}

// Prune implements plan.Origin.
func (o *Operator) Prune(s *plan.Stage, used plan.Usage) {
	for _, key := range o.Order {
		used.Exprs(s, key.Expr)
	}
	for _, call := range o.Calls {
		used.Slots(s, call.Slot)
		used.Exprs(s, call.Args...)
		used.Exprs(s, call.Frame.Start.Edge, call.Frame.End.Edge)
		if a := call.Aggregate; a != nil {
			used.Exprs(s, a.Arg, a.By, a.Filter)
		}
	}
	o.Keyed.Prune(s, used)
}

// Open implements operator.Operator.
func (o *Operator) Open(c *operator.Context) operator.Instance {
	c.Fail(errors.New("window functions cannot run yet"))
	return ordered.NewSequencer(&o.Keyed, c, nil)
}
