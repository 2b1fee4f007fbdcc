// Package session gives each row the bounds of its key's session.
package session

import (
	"errors"
	"time"

	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/ordered"
)

// An Operator holds a key's rows until a pause as long as Gap, and then gives them at the session's last moment.
type Operator struct {
	exchange.Keyed
	Gap                time.Duration
	StartSlot, EndSlot int
}

// Open implements operator.Operator.
func (o *Operator) Open(c *operator.Context) operator.Instance {
	c.Fail(errors.New("sessions cannot run yet"))
	return ordered.NewSequencer(&o.Keyed, c, nil)
}
