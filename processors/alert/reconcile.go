package alert

import (
	"bytes"
	"fmt"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/operator"
)

// An alert's Legacy lists the groups that its readers know to be firing, whichever of its versions has told them.
// A rebuilt alert keeps from them the rows of the windows that they have had, so its own groups may differ. Once it
// has caught up, it resolves those that only an earlier version has fired, and lets those fire that only it has.

// The Cursor of a reconciliation is one of these, and the next key.
const (
	ownPass   = 'f'
	knownPass = 'k'
)

// Heritage implements operator.Heir. An edit that changes the groups' fields has the topic swept, and all of them resolved.
func (o *Operator) Heritage(env *operator.Env) uint64 {
	parts := []string{"windowed alert", fmt.Sprint(env.Seed)}
	for _, key := range o.From[0].Key {
		parts = append(parts, key.Type().String())
	}
	for _, out := range env.Job.Outputs {
		if out.Node == env.Stage.Node && env.Published[out.Index] != 0 {
			parts = append(parts, fmt.Sprint("swept ", env.Published[out.Index]))
		}
	}
	return plan.Fingerprint(parts...)
}

// tell notes what a row of a group tells the readers, if they get it.
func (a *alert) tell(group []byte, firing bool) {
	switch {
	case a.Gated:
	case firing:
		a.Legacy.Put(group, []byte{0})
	default:
		a.Legacy.Delete(group)
	}
}

// Republish implements operator.Republisher.
func (a *alert) Republish() { a.Cursor = []byte{ownPass} }

func (a *alert) isReconciling() bool { return a.Cursor != nil && !a.Holds }

// reconcile goes on until the context is full. now is the time that the alert has reached.
func (a *alert) reconcile(now int64) {
	pass, from := a.Cursor[0], a.Cursor[1:]
	if pass == ownPass {
		next := a.State.Walk(append([]byte{firingKind}, from...), []byte{firingKind + 1}, func(key, _ []byte) { a.fireAgain(bytes.Clone(key[1:]), now) })
		if a.Cursor = []byte{knownPass}; next != nil {
			a.Cursor = append([]byte{ownPass}, next[1:]...)
		}
		return
	}
	next := a.Legacy.Walk(from, nil, func(key, _ []byte) {
		it := exchange.Item{SortKey: exchange.AppendMoment(nil, now, exchange.TimerPhase), Key: bytes.Clone(key)}
		if w, _ := a.load(it.Key); !w.firing {
			a.raise(it, a.empty.fill(it), "resolved")
		}
	})
	if a.Cursor = nil; next != nil {
		a.Cursor = append([]byte{knownPass}, next...)
	}
}

// fireAgain has a firing group fire with its next window, if the readers do not know of it. Without a predecessor
// there is no telling, and they are taken to know.
func (a *alert) fireAgain(group []byte, now int64) {
	switch {
	case a.Legacy.Get(group) != nil:
	case !a.Inherits:
		a.tell(group, true)
	default:
		w, _ := a.load(group)
		w.firing = false
		a.State.Delete(a.State.Key(firingKind, group))
		a.wake(group, w, now)
	}
}
