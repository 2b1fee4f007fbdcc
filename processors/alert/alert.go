// Package alert watches the groups of a report, and gives a row when a condition begins or ceases to hold.
package alert

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/ordered"
)

// An Operator is an alert. Its batches have the report's slots.
type Operator struct {
	exchange.Keyed
	When     *expr.Expr
	For      int
	Remember time.Duration
	Slot     int // of alert_state
}

// Lineage implements plan.Origin.
func (o *Operator) Lineage(*plan.Stage) []string {
	return append(o.From[0].Lineage(), o.When.Canonical(), fmt.Sprint(o.For, int64(o.Remember)))
}

// Prune implements plan.Origin.
func (o *Operator) Prune(s *plan.Stage, used plan.Usage) {
	used.Fields(s, s.Fields) // queries show them, even if the alert is not written
	used.Exprs(s, o.When)
	o.Keyed.Prune(s, used)
}

// Reach implements plan.Operator: a group expires in the window after the last in which it is remembered.
func (o *Operator) Reach(t int64) int64 {
	_, lastEmpty := o.Report.Window.First(plan.Shift(t, o.Remember))
	_, expired := o.Report.Window.First(lastEmpty)
	return expired - 1
}

// Timing implements plan.Operator.
func (o *Operator) Timing() plan.Timing {
	return plan.Timing{Window: o.Report.Window, Timers: true, SeesEmptyWindows: true}
}

// Open implements operator.Operator.
func (o *Operator) Open(c *operator.Context) operator.Instance {
	a := &alert{op: o, when: o.When.Evaluator(), present: batch.NewRow(c.Stage, c.Stage.Fields), empty: newEmptyWindow(o, c.Stage)}
	a.Sequencer = ordered.NewSequencer(&o.Keyed, c, a)
	c.SetVersion(plan.Fingerprint(o.When.Canonical(), fmt.Sprint(o.For, int64(o.Remember))))
	return a
}

// Move implements operator.Mover.
func (*Operator) Move(m *operator.Move) {
	m.CopyState(operator.Kinds{watchKind: {}, firingKind: {}})
	m.CopyLegacy()
	ordered.MoveByKey(m)
}

// alert has a timer for each group that it remembers, at the end of the next window that could change anything.
// That comes after the group's row, if there is one. All empty windows of a group are alike, so once one
// of them has changed nothing, the group sleeps until its next row or until it expires.
type alert struct {
	*ordered.Sequencer
	op      *Operator
	when    *expr.Evaluator
	present *batch.Row
	empty   *emptyWindow

	failures vec.Failures
	value    []byte
	writer   *batch.Writer
}

// A watch is what an alert knows of a group, stored under watchKind. This is a stored format.
type watch struct {
	seen   int64  // the time of its last row
	streak uint64 // windows in a row in which the condition held, up to those that fire it
	firing bool
	due    int64 // the time of the timer that counts; shuffle.Never in format 1, which has only one
}

const watchKind = 'h'

func (a *alert) load(key []byte) (w watch, known bool) {
	value := a.State.Get(a.State.Key(watchKind, key))
	r := wire.NewReader(value)
	w = watch{r.Varint(), r.Uvarint(), r.Byte() != 0, shuffle.Never}
	if r.More() {
		w.due = r.Varint()
	}
	return w, value != nil
}

func (a *alert) save(key []byte, w watch) {
	firing := byte(0)
	if w.firing {
		firing = 1
	}
	a.value = binary.AppendVarint(append(binary.AppendUvarint(binary.AppendVarint(a.value[:0], w.seen), w.streak), firing), w.due)
	a.State.Put(a.State.Key(watchKind, key), a.value)
}

// wake sets the group's timer to the end of the first window that ends after t, and saves the watch.
func (a *alert) wake(key []byte, w watch, t int64) {
	_, end := a.op.Report.Window.First(t)
	w.due = end - 1
	a.SetTimer(w.due, 0, key)
	a.save(key, w)
}

func (a *alert) Row(it exchange.Item) operator.Status {
	w, known := a.load(it.Key)
	w.seen = it.Time()
	a.Read(0, it.Row, a.present.Clear(), 0)
	a.judge(it, &w, a.present)
	if known && w.due <= it.Time() {
		a.save(it.Key, w)
	} else {
		a.wake(it.Key, w, it.Time()+1)
	}
	return operator.Done
}

func (a *alert) Timer(it exchange.Item) {
	w, known := a.load(it.Key)
	t := it.Time()
	if !known || w.due != t && w.due != shuffle.Never {
		return
	}
	next := t + 1
	if w.seen < t && !a.Ending.Holds(t) {
		row, expiry := a.empty.fill(it), a.op.Reach(w.seen)
		if t >= expiry {
			if w.firing {
				a.raise(it, row, "expired")
			}
			a.State.Delete(a.State.Key(watchKind, it.Key))
			return
		}
		if settled := a.judge(it, &w, row); settled && !a.empty.differsByWindow {
			next = expiry
		}
	}
	a.wake(it.Key, w, next)
}

// judge also reports whether the same row again would change nothing.
func (a *alert) judge(it exchange.Item, w *watch, row *batch.Row) (settled bool) {
	a.failures = a.failures[:0]
	holds := a.when.Eval(&row.Batch, batch.First, &a.failures)
	switch {
	case len(a.failures) > 0:
		r := batch.Reject(a.Stage.Node, record.Eval, fmt.Errorf("when: %w", a.failures[0].Err))
		r.Value = a.NewWriter(a.Stage, a.op.shown(a.Stage), nil).Use(&row.Batch).JSON(0)
		a.Reject(r)
		return false
	case holds.IsNull(0):
	case holds.Ints[0] == 0 && row == a.empty.Row && a.empty.lacksEvidence():
	case holds.Ints[0] == 0:
		if w.firing {
			a.raise(it, row, "resolved")
		}
		w.streak, w.firing = 0, false
	case !w.firing:
		w.streak++
		if w.streak < uint64(a.op.For) {
			return false
		}
		w.firing = true
		a.raise(it, row, "firing")
	}
	return true
}

func (a *alert) raise(it exchange.Item, from *batch.Row, state string) {
	if a.tell(it.Key, state == "firing"); state == "firing" {
		a.list(it.Key, from)
	} else {
		a.State.Delete(a.State.Key(firingKind, it.Key))
	}
	row := a.Out.Add(it.Time(), it.Size(), it.Key)
	for _, field := range a.Stage.Fields {
		if to := a.Out.Columns[field.Slot]; field.Slot == a.op.Slot {
			to.Strings[row] = state
		} else {
			// By way of bytes, since an evaluator's strings last only until its next row.
			r := wire.NewReader(a.Out.Keep(batch.AppendValue(a.value[:0], from.Columns[field.Slot], 0)))
			batch.ReadValue(&r, to, row)
		}
	}
}

// End closes the windows up to the end of the input. Those that reach beyond it were cut short, so no group counts as empty in them.
func (a *alert) End(until int64) {
	newest := a.Host().Sources().Newest
	a.CloseBefore(min(newest, until))
	a.Ending = operator.Span{Start: newest, End: a.Frontier}
}

func (a *alert) Pending() (int64, bool) {
	t, pending := a.Sequencer.Pending()
	return min(t, a.Frontier), pending || a.Revisiting != nil || a.isReconciling()
}

// Work first wakes every group if the condition has been edited. That also lists those that fire in format 1.
func (a *alert) Work() {
	now := min(a.Next(), a.Frontier)
	a.Revisit(func(key, _ []byte) {
		if key[0] != watchKind {
			return
		}
		group := bytes.Clone(key[1:])
		w, _ := a.load(group)
		if w.firing && a.State.Get(a.State.Key(firingKind, group)) == nil {
			a.State.Put(a.State.Key(firingKind, group), noRow)
			a.tell(group, true)
		}
		if w.due != shuffle.Never {
			a.wake(group, w, now)
		}
	})
	for a.Revisiting == nil && a.isReconciling() && !a.Full() {
		a.reconcile(now)
	}
	if a.Revisiting == nil && !a.isReconciling() {
		a.Sequencer.Work()
	}
}
