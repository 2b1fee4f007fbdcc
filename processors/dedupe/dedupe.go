// Package dedupe keeps a key's earliest row, and drops those that follow it too soon.
package dedupe

import (
	"encoding/binary"
	"time"

	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/ordered"
)

// An Operator drops the rows that come less than Within after one of their key that was kept.
type Operator struct {
	exchange.Keyed
	Within time.Duration
}

// Timing implements plan.Operator.
func (o *Operator) Timing() plan.Timing { return plan.Timing{Grace: o.Within} }

// Open implements operator.Operator.
func (o *Operator) Open(c *operator.Context) operator.Instance {
	d := &dedupe{within: o.Within}
	d.Sequencer = ordered.NewSequencer(&o.Keyed, c, d)
	return d
}

// A key is stored under keptKind for as long as a row could be its duplicate. Its value is the byte 1,
// then the kept row's time. Format 1 lacks the time, and has the key just while rows are dropped.
const keptKind = 'h'

type dedupe struct {
	*ordered.Sequencer
	within time.Duration
	value  []byte
}

// kept returns the time of the key's row that was kept last, or shuffle.Forever if format 1 stored it.
func (d *dedupe) kept(it exchange.Item) (t int64, found bool) {
	value := d.State.Get(d.State.Key(keptKind, it.Key))
	if len(value) <= 1 {
		return shuffle.Forever, value != nil
	}
	t, _ = binary.Varint(value[1:])
	return t, true
}

func (d *dedupe) lastDuplicate(kept int64) int64 { return plan.Shift(kept, d.within-1) }

func (d *dedupe) Row(it exchange.Item) operator.Status {
	if kept, found := d.kept(it); !found || it.Time() > d.lastDuplicate(kept) {
		d.put(it.Key, it.Time())
		d.SetTimer(d.lastDuplicate(it.Time()), 0, it.Key)
		d.Pass(it)
	}
	return operator.Done
}

// Straggler rejects a row that should have been kept in the place of one that has been written.
func (d *dedupe) Straggler(it exchange.Item) operator.Status {
	if kept, found := d.kept(it); found && it.Time() < kept {
		d.RejectLate(it)
		return operator.Done
	}
	return d.Row(it)
}

// Timer forgets a key when its time is up, or else once no straggler can come for it.
func (d *dedupe) Timer(it exchange.Item) {
	kept, found := d.kept(it)
	end := d.lastDuplicate(kept)
	if found && kept == shuffle.Forever {
		end = it.Time()
		d.put(it.Key, plan.Shift(end, 1-d.within))
	}
	switch {
	case !found || end > it.Time(): // a later row has been kept, with a timer of its own
	case end < d.LateBefore():
		d.State.Delete(d.State.Key(keptKind, it.Key))
	default:
		d.SetTimer(plan.Shift(end, d.within), 0, it.Key)
	}
}

func (d *dedupe) put(key []byte, kept int64) {
	d.value = binary.AppendVarint(append(d.value[:0], 1), kept)
	d.State.Put(d.State.Key(keptKind, key), d.value)
}
