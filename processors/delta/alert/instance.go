package alert

import (
	"bytes"
	"encoding/binary"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/delta"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// An alert stores a watch for each key whose row meets the condition. Those that wait are also listed in Aux, by their start.
// A timer without a key has the list looked at after a tick's changes.
//
// One that is built from a replay only counts rows up to the tick Since, as no earlier row is known to have been true.
// Then it reviews all its watches, among them those that it has inherited.
type alert struct {
	*delta.Instance
	op           *Operator
	owner        uint64
	now, nowTick int64
	reviews      bool

	// These only save scans of the list, and may promise too much.
	hasUntimed bool
	earliest   int64 // of the known starts
	timerTick  int64

	key, stored, latest []byte
	watch               watch
}

const (
	clockKind   = 'C'
	reviewsKind = 'R'
	waitingKind = 'W'
)

// reviewed is in Taken between the end of the review and that of its timer.
const reviewed = 1

// Open implements operator.Operator.
func (o *Operator) Open(c *operator.Context) operator.Instance {
	a := &alert{op: o, owner: ownerOf(c), now: unknown, hasUntimed: true, earliest: unknown}
	a.Instance = delta.NewInstance(c, a)
	if r := wire.NewReader(a.Own(clockKind)); r.More() {
		a.now, a.nowTick = r.Varint(), r.Varint()
	}
	a.reviews = a.Own(reviewsKind) != nil
	return a
}

// CloseBefore sets the review's timer, once Since is known. An alert that must last and began with its job needs none:
// all its ticks are cuts.
func (a *alert) CloseBefore(tick int64) {
	before := a.Since
	a.Instance.CloseBefore(tick)
	if a.Since != before && (a.op.For == 0 || a.Rebuilt || a.State.First(nil, nil) != nil) {
		a.reviews = true
		a.SetOwn(reviewsKind, []byte{1})
		a.SetTimer(a.Since, nil)
	}
}

func (a *alert) isCatchingUp() bool { return a.reviews && a.Tick <= a.Since }

func (a *alert) Open(key []byte) {
	a.key, a.stored, a.latest = key, append(a.stored[:0], a.State.Get(key)...), nil
	a.watch = readWatch(a.stored, a.owner)
}

func (a *alert) Apply(c *delta.Change) operator.Status {
	if c.Side == doesNotHold {
		a.latest = c.Body
	} else if a.watch.rows += c.Weight; c.Weight > 0 {
		a.watch.row = c.Body
	}
	return operator.Done
}

func (a *alert) Settle() operator.Status {
	switch w := &a.watch; {
	case a.isCatchingUp() && (w.rows > 0 || !w.isUntimed()):
	case w.rows > 0 && w.isUntimed():
		if a.hold(a.key, w); a.nowTick == a.Tick {
			a.lookAtList()
		}
	case w.rows <= 0 && len(a.stored) > 0:
		if a.latest != nil {
			w.row = a.latest
		}
		a.end(a.key, w)
		a.stored = a.stored[:0]
	}
	return operator.Done
}

func (a *alert) Close() {
	if a.watch.rows > 0 || len(a.stored) > 0 {
		a.State.Put(a.key, a.watch.encode())
	}
}

// hold fires a key that meets the condition, or lists it.
func (a *alert) hold(key []byte, w *watch) {
	switch {
	case w.state == firing:
	case w.state == inherited, a.op.For == 0:
		w.state = firing
		a.raise(w.row, "firing")
	case w.began == unknown:
		a.Aux.Put(waitingKey(unknown, key), []byte{0})
		a.hasUntimed = true
	default:
		a.Aux.Put(waitingKey(w.began, key), []byte{0})
		a.earliest = min(a.earliest, w.began)
	}
}

// end forgets a key. What an earlier version has fired is resolved by the sweep of the topic, which has its row.
func (a *alert) end(key []byte, w *watch) {
	switch w.state {
	case firing:
		a.raise(w.row, "resolved")
	case waiting:
		a.Aux.Delete(waitingKey(w.began, key))
	}
	a.State.Delete(key)
}

func waitingKey(began int64, key []byte) []byte {
	return append(keyspace.AppendTime([]byte{operator.OwnKind, waitingKind}, began), key...)
}

// Broadcast gets a tick's times in rising order. If the sources tell them, all the tick's changes are from the first
// on, so what was due before that has lasted.
func (a *alert) Broadcast(c *delta.Change) operator.Status {
	t, acts := keyspace.Time(c.Body), !a.isCatchingUp()
	if acts && a.nowTick < a.Tick && len(a.op.From) > firstSourceExchange && a.fireBefore(t) == operator.Again {
		return operator.Again
	}
	a.now, a.nowTick = max(a.now, t), a.Tick
	a.SetOwn(clockKind, binary.AppendVarint(binary.AppendVarint(nil, a.now), a.nowTick))
	if acts && (a.hasUntimed || a.earliest <= plan.Shift(a.now, -a.op.For)) {
		a.lookAtList()
	}
	return operator.Done
}

func (a *alert) lookAtList() {
	if a.timerTick != a.Tick {
		a.timerTick = a.Tick
		a.SetTimer(a.Tick, nil)
	}
}

func (a *alert) Timer([]byte) operator.Status {
	if a.isCatchingUp() && a.Taken != reviewed {
		if a.Cursor = a.State.Walk(a.Cursor, nil, a.review); a.Cursor != nil {
			return operator.Again
		}
		a.Taken = reviewed
	}
	if a.now != unknown && (a.beginWaits() == operator.Again || a.fireBefore(a.now+1) == operator.Again) {
		return operator.Again
	}
	a.Taken = 0
	return operator.Done
}

func (a *alert) review(key, value []byte) {
	key, w := bytes.Clone(key), readWatch(bytes.Clone(value), a.owner)
	if w.rows <= 0 {
		a.end(key, &w)
		return
	}
	a.hold(key, &w)
	a.State.Put(key, w.encode())
}

// beginWaits gives the time to the waits that lack a start.
func (a *alert) beginWaits() operator.Status {
	if a.hasUntimed {
		a.hasUntimed = !a.takeListed(unknown, unknown+1, func(key []byte, w *watch) {
			w.began = a.now
			a.hold(key, w)
		})
	}
	return operator.Status(!a.hasUntimed)
}

// fireBefore fires the keys whose waits end before a time.
func (a *alert) fireBefore(t int64) operator.Status {
	limit := max(plan.Shift(t, -a.op.For), unknown+1)
	if a.earliest >= limit {
		return operator.Done
	}
	done := a.takeListed(unknown+1, limit, func(_ []byte, w *watch) {
		w.state = firing
		a.raise(w.row, "firing")
	})
	if !done {
		return operator.Again
	}
	a.earliest = shuffle.Forever
	if next := a.Aux.First(waitingKey(limit, nil), waitingKey(shuffle.Forever, nil)); next != nil {
		a.earliest = keyspace.Time(next[len(waitingKey(0, nil))-keyspace.TimeBytes:])
	}
	return operator.Done
}

// takeListed takes the watches that began in a span off the list, and stores them as change leaves them.
func (a *alert) takeListed(from, to int64, change func(key []byte, w *watch)) (done bool) {
	first := waitingKey(from, nil)
	return a.Aux.Consume(first, waitingKey(to, nil), func(listed, _ []byte) {
		key := bytes.Clone(listed[len(first):])
		w := readWatch(bytes.Clone(a.State.Get(key)), a.owner)
		change(key, &w)
		a.State.Put(key, w.encode())
	}) == nil
}

func (a *alert) raise(encoded []byte, state string) {
	row := a.Give(1, len(encoded))
	a.Set(a.op.From[0].Fields, encoded, row)
	a.Out.Columns[a.op.Slot].Strings[row] = state
}
