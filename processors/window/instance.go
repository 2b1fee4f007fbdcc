package window

import (
	"bytes"
	"slices"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/ordered"
	"github.com/weir/weir/processors/perkey"
)

// The kinds of timer. This is a stored format.
const (
	giveTimer   = iota // a waiting row may be certain, or giving had to yield
	forgetTimer        // the partition may be of no more use
	purgeTimer         // its key is what is left of a forgotten partition
)

type entry = perkey.Entry[*partition]

// instance has a cursor only while it gives the rest after a final drain. It is then the time of those
// rows, and the position among the partitions.
type instance struct {
	*ordered.Sequencer
	spec       *Spec
	needs      needs
	grace      int64
	partitions *perkey.Table[*partition]
	pacer      pacer

	order      []sortInput
	framed     []*framedCall
	counted    []*Call // the others
	needsCount bool

	arrival           arrival
	arriving, leaving waitingRow
	peerKey, encoded  []byte
	results           [][]byte // by framed call
}

// Open implements operator.Operator.
func (o *Operator) Open(c *operator.Context) operator.Instance {
	w := &instance{spec: &o.Spec, needs: o.needs(), grace: int64(o.Timing().Grace), pacer: pacer{Context: c}}
	if o.Instant {
		w.needs = needs{}
	}
	for i := range o.Calls {
		call := &o.Calls[i]
		if frame, framed := call.frame(); framed {
			w.framed = append(w.framed, newFramedCall(call, newFramer(&w.pacer, w.spec, frame)))
		} else {
			w.counted = append(w.counted, call)
		}
		w.needsCount = w.needsCount || call.needsCount()
	}
	for _, key := range o.Order {
		w.order = append(w.order, sortInput{newInput(key.Expr), key.Descending, key.NullsFirst})
	}
	tracks := len(w.framed)
	w.arrival.Row = batch.NewRow(c.Stage, c.Stage.Fields)
	w.arriving.notes, w.leaving.notes, w.results = make([]note, tracks), make([]note, tracks), make([][]byte, tracks)
	w.partitions = perkey.NewTable(c, func(owner *perkey.Owner) *partition { return newPartition(owner, tracks) })
	w.Sequencer = ordered.NewSequencer(&o.Keyed, c, w)
	return w
}

// Move implements operator.Mover.
func (*Operator) Move(m *operator.Move) {
	perkey.Move(m)
	ordered.MoveQueues(m, func(_ *operator.Context, it exchange.Item, to *ordered.Moving) {
		if it.Phase() != exchange.TimerPhase || it.Side != purgeTimer {
			to.Push(m.ShardOf(it.Key), it)
		}
	})
}

func (w *instance) Row(it exchange.Item) operator.Status {
	e, now := w.partitions.Find(it.Key), it.Time()
	if e == nil {
		e = w.partitions.Create(it.Key)
	}
	if !w.add(e.Value, it) {
		if e.Value.rows() == 0 {
			w.partitions.Delete(e)
		}
		return operator.Done
	}
	closed := shiftTime(now, -1)
	if w.Next() > now { // this was the last row of its time, which spares a timer
		closed = now
	}
	w.settle(e, now, closed)
	return operator.Done
}

// Straggler rejects a row that belongs before one that its partition has taken, or in the frame of one that was given.
func (w *instance) Straggler(it exchange.Item) operator.Status {
	if e := w.partitions.Find(it.Key); e != nil && (it.Time() <= e.Value.sealed || bytes.Compare(it.SortKey, e.Value.sortKey) < 0) {
		w.RejectLate(it)
		return operator.Done
	}
	return w.Row(it)
}

// add is false for a row that is rejected, or is not among the first. Such a row leaves no trace.
func (w *instance) add(p *partition, it exchange.Item) bool {
	a, row := &w.arrival, &w.arriving
	w.Read(0, it.Row, a.Clear(), 0)
	a.failure = nil
	w.peerKey = a.appendSortKey(w.peerKey[:0], w.order...)
	a.position = p.next(it.Time(), w.peerKey)
	for i, call := range w.framed {
		call.prepare(a, w.peerKey, &row.notes[i])
	}
	if a.failure != nil {
		w.RejectItem(it, a.failure)
		return false
	}
	if w.spec.First > 0 && w.spec.Calls[0].rank(a.position) > int64(w.spec.First) {
		return false
	}
	p.newest, p.sortKey, p.peerKey = a.position, append(p.sortKey[:0], it.SortKey...), append(p.peerKey[:0], w.peerKey...)
	for i, call := range w.framed {
		if call.counts {
			p.tracks[i].elements.Push(call.element)
		}
	}
	row.position, row.sortKey, row.fields = a.position, it.SortKey, it.Row
	w.encoded = row.append(w.encoded[:0])
	p.waiting.Push(w.encoded)
	return true
}

func (w *instance) Timer(it exchange.Item) {
	if it.Side == purgeTimer {
		w.purge(it.Key, it.Time())
	} else if e := w.partitions.Find(it.Key); e != nil {
		if due := &e.Value.timers[it.Side]; *due <= it.Time() {
			*due = shuffle.Forever
		}
		w.settle(e, it.Time(), it.Time())
	}
}

// settle gives the rows that are certain, at the time now. No more rows can come up to the time closed.
func (w *instance) settle(e *entry, now, closed int64) {
	endedBefore := int64(shuffle.Never)
	if w.spec.Instant {
		endedBefore = closed + 1
	}
	e.Changed = true
	if w.give(e.Value, now, closed, endedBefore) == operator.Again {
		w.wake(e, giveTimer, now)
	} else {
		w.schedule(e, closed)
	}
}

// schedule sets the timer for what the partition has to do next, or forgets it.
func (w *instance) schedule(e *entry, closed int64) {
	p := e.Value
	expiry := shiftTime(p.newest.time, max(w.needs.back, w.needs.ahead))
	switch {
	case !p.waiting.Empty():
		w.leaving.read(p.waiting.At(p.waiting.First()))
		if due := shiftTime(w.leaving.time, w.needs.ahead); w.needs.ahead > 0 && due > closed {
			w.wake(e, giveTimer, due)
		}
		if (w.spec.Instant || w.needs.peers && (w.needs.laterRows || w.needs.ahead == 0)) && p.newest.time > closed {
			w.wake(e, giveTimer, p.newest.time)
		}
	case w.needs.past:
	case expiry > closed:
		w.wake(e, forgetTimer, expiry)
	case w.spec.Instant || expiry < w.LateBefore():
		w.purge(w.partitions.Delete(e), closed)
	default: // a straggler could still need it
		w.wake(e, forgetTimer, plan.Shift(closed, w.grace))
	}
}

// wake sets a timer, unless one of its kind fires by then.
func (w *instance) wake(e *entry, kind int, at int64) {
	if due := &e.Value.timers[kind]; at < *due {
		*due = at
		w.SetTimer(at, kind, e.Key)
	}
}

func (w *instance) purge(remains []byte, now int64) {
	if remains != nil {
		remains = w.partitions.Purge(remains)
	}
	if remains != nil {
		w.SetTimer(now, purgeTimer, remains)
	}
}

// give gives waiting rows in their order, up to the first that is not certain. Those before endedBefore wait for nothing.
func (w *instance) give(p *partition, now, closed, endedBefore int64) operator.Status {
	row := &w.leaving
	for w.pacer.steps = 0; !p.waiting.Empty(); p.waiting.Drop() {
		row.read(p.waiting.At(p.waiting.First()))
		ended := row.time < endedBefore
		if !ended && (w.needsCount || slices.ContainsFunc(w.framed, func(c *framedCall) bool { return !c.framer.complete(p, row.position, closed) })) {
			break
		}
		for i, call := range w.framed {
			t := &p.tracks[i]
			if call.framer.move(t, row.position, &row.notes[i]) == operator.Again || call.function.follow(t) == operator.Again {
				return operator.Again
			}
			if !ended && call.awaitsValue(t) {
				return operator.Done
			}
		}
		if !w.pacer.step() {
			return operator.Again
		}
		w.emit(p, row, now)
		if w.needs.peers {
			p.sealed = max(p.sealed, min(closed, max(p.newest.time, shiftTime(row.time, w.needs.ahead))))
		}
	}
	return operator.Done
}

func (w *instance) emit(p *partition, row *waitingRow, now int64) {
	size := len(row.fields)
	for i, call := range w.framed {
		value, err := call.result(p, &p.tracks[i], &row.notes[i])
		if err != nil {
			w.RejectItem(exchange.Item{SortKey: row.sortKey, Row: row.fields}, err)
			return
		}
		w.results[i], size = value, size+len(value)
	}
	at, columns := w.Out.Add(now, size, row.sortKey), w.Out.Columns
	w.Read(0, row.fields, columns, at)
	for i, call := range w.framed {
		r := wire.NewReader(w.results[i])
		batch.ReadValue(&r, columns[call.Slot], at)
	}
	for _, call := range w.counted {
		call.setCounted(columns[call.Slot], at, row.position, p.rows())
	}
}

func (w *instance) Horizon() int64 {
	if w.Last == shuffle.Never {
		return w.Last
	}
	return shiftTime(w.Last-1, w.needs.ahead) + 1
}

func (w *instance) Flush() {
	w.partitions.Save()
	w.Sequencer.Flush()
}
