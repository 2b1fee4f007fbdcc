// Package asof gives each left row with the right row of its key that was valid at its time.
package asof

import (
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/exchange"
)

// A Spec says what an as-of join gives. Each left row keeps its event time.
type Spec struct {
	Outer  bool // a left row without a version is given with nulls
	Strict bool // a version counts only after its own time
}

// An Operator is an as-of join. Its first exchange brings the left rows, and its second the versions.
type Operator struct {
	exchange.Keyed
	Spec
}

// New returns an as-of join. A null key matches nothing.
func New(keyed plan.Keyed, spec Spec) *Operator {
	keyed.From[0].Nulls, keyed.From[1].Nulls = plan.NullsDropped, plan.NullsDropped
	if spec.Outer {
		keyed.From[0].Nulls = plan.NullsApart
	}
	return &Operator{exchange.Keyed{Keyed: keyed}, spec}
}

// Bound says in words what state the join keeps and what bounds it.
func (*Operator) Bound() string { return "the latest right row of each key" }
