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

// Move implements operator.Mover.
func (*Operator) Move(m *operator.Move) {
	m.CopyState(operator.Kinds{keptKind: {}})
	ordered.MoveByKey(m)
}

// A key is stored under keptKind for as long as a row could be its duplicate. Its value is the byte 1,
// then the kept row's time, and perhaps how long before that the previous one was kept. Format 1 lacks the
// time, and has the key just while rows are dropped.
const keptKind = 'h'

type dedupe struct {
	*ordered.Sequencer
	within time.Duration
	value  []byte
}

// kept returns the time of the key's row that was kept last, or shuffle.Forever if format 1 stored it.
// previous is that of the one before, if a straggler could be its duplicate, and else the same.
func (d *dedupe) kept(it exchange.Item) (t, previous int64, found bool) {
	value := d.State.Get(d.State.Key(keptKind, it.Key))
	if len(value) <= 1 {
		return shuffle.Forever, shuffle.Forever, value != nil
	}
	t, n := binary.Varint(value[1:])
	back, _ := binary.Uvarint(value[1+n:])
	return t, t - int64(back), true
}

func (d *dedupe) lastDuplicate(kept int64) int64 { return plan.Shift(kept, d.within-1) }

func (d *dedupe) Row(it exchange.Item) operator.Status {
	if kept, _, found := d.kept(it); !found || it.Time() > d.lastDuplicate(kept) {
		d.put(it.Key, it.Time(), min(kept, it.Time()))
		d.SetTimer(d.lastDuplicate(it.Time()), 0, it.Key)
		d.Pass(it)
	}
	return operator.Done
}

// Straggler rejects a row that should have been kept in the place of one that has been written.
func (d *dedupe) Straggler(it exchange.Item) operator.Status {
	kept, previous, found := d.kept(it)
	if t := it.Time(); found && t < kept && (t < previous || t > d.lastDuplicate(previous)) {
		d.RejectLate(it)
		return operator.Done
	}
	return d.Row(it)
}

// Timer forgets a key when its time is up, or else once no straggler can come for it.
func (d *dedupe) Timer(it exchange.Item) {
	kept, _, found := d.kept(it)
	end := d.lastDuplicate(kept)
	if found && kept == shuffle.Forever {
		end = it.Time()
		kept = plan.Shift(end, 1-d.within)
		d.put(it.Key, kept, kept)
	}
	switch {
	case !found || end > it.Time(): // a later row has been kept, with a timer of its own
	case end < d.LateBefore():
		d.State.Delete(d.State.Key(keptKind, it.Key))
	default:
		d.SetTimer(plan.Shift(end, d.within), 0, it.Key)
	}
}

func (d *dedupe) put(key []byte, kept, previous int64) {
	d.value = binary.AppendVarint(append(d.value[:0], 1), kept)
	if previous < kept {
		d.value = binary.AppendUvarint(d.value, uint64(kept-previous))
	}
	d.State.Put(d.State.Key(keptKind, key), d.value)
}
