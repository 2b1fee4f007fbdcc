// Package asof gives each left row with the right row of its key that was valid at its time.
//
// A right row is a version of its key, which is valid until the next. Rows come in the order of time, so a
// key needs only its latest version. Earlier ones are kept as its history while a straggler could need them.
package asof

import (
	"slices"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/ordered"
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

// Timing implements plan.Operator.
func (*Operator) Timing() plan.Timing { return plan.Timing{Grace: ordered.DefaultGrace} }

// Open implements operator.Operator.
func (o *Operator) Open(c *operator.Context) operator.Instance {
	j := &join{Spec: o.Spec}
	for _, field := range o.From[right].Fields {
		if !slices.ContainsFunc(o.From[left].Fields, func(own plan.Carried) bool { return own.To == field.To }) {
			j.rightSlots = append(j.rightSlots, field.To)
		}
	}
	j.Sequencer = ordered.NewSequencer(&o.Keyed, c, j)
	return j
}

// Move implements operator.Mover.
func (*Operator) Move(m *operator.Move) {
	m.Each(nil, nil, func(_ *operator.Context, key, value []byte) { m.Owner(rowsKey(key)).State.Put(key, value) })
	ordered.MoveQueues(m, func(_ *operator.Context, it exchange.Item, to *ordered.Moving) {
		key := it.Key
		if it.Phase() == exchange.TimerPhase {
			key = rowsKey(key)
		}
		to.Push(m.ShardOf(key), it)
	})
}

// The sides of the join.
const (
	left = iota
	right
)

// The kinds of key. This is a stored format.
const (
	latestKind  = 'v' // then the rows' key
	historyKind = 'h' // then that key behind its length, and the sort key of the version that came next
)

// A version is stored as used, then its row. This is a stored format.
type version struct {
	used int64  // the time of the latest left row that it was valid for, as far as a straggler could come before that
	row  []byte // empty for the time before a key's first version
}

type join struct {
	*ordered.Sequencer
	Spec
	rightSlots []int

	sortKey, place, row, value []byte
}

// Take puts a byte into the sort key, so that of the rows of one time, one side's all come before the other's.
func (j *join) Take(entries *wire.Reader) operator.Status {
	if it, ok := j.Admit(entries, 2); ok {
		var turn byte
		if (it.Side == right) == j.Strict {
			turn = 1
		}
		j.sortKey = append(append(append(j.sortKey[:0], it.SortKey[:exchange.MomentBytes]...), turn), it.Order()...)
		it.SortKey = j.sortKey
		j.Enqueue(it)
	}
	return operator.Done
}

func (j *join) Row(it exchange.Item) operator.Status {
	j.place = append(append(j.place[:0], latestKind), it.Key...)
	if it.Side == right && it.Time() < j.LateBefore() { // nothing can need the version that it replaces
		j.put(j.place, version{shuffle.Never, it.Row})
		return operator.Done
	}
	j.handle(it, j.decode(j.State.Get(j.place)))
	return operator.Done
}

// Straggler finds the version that was valid at the row's place: the first that was replaced after it, or else the latest.
func (j *join) Straggler(it exchange.Item) operator.Status {
	key := j.State.First(historyKey(it.Key, it.SortKey), historyKey(it.Key, keyspace.AppendTime(nil, shuffle.Forever)))
	if key == nil {
		key = append([]byte{latestKind}, it.Key...)
	}
	j.place = key
	j.handle(it, j.decode(j.State.Get(key)))
	return operator.Done
}

// handle takes a row, and the version that is valid for it, which is stored at j.place.
func (j *join) handle(it exchange.Item, valid version) {
	t := it.Time()
	switch {
	case it.Side == left:
		j.give(it, valid.row)
		if t < j.LateBefore() || t <= valid.used {
			return
		}
		if len(valid.row) == 0 && valid.used == shuffle.Never && j.place[0] == latestKind {
			j.forgetAfter(t, j.place)
		}
		j.put(j.place, version{t, valid.row})
	case valid.used > t || valid.used == t && !j.Strict: // a left row has gone without this version
		j.RejectLate(it)
	default:
		j.put(j.place, version{shuffle.Never, it.Row})
		if t >= j.LateBefore() {
			key := historyKey(it.Key, it.SortKey)
			j.put(key, valid)
			j.forgetAfter(t, key)
		}
	}
}

func (j *join) give(it exchange.Item, version []byte) {
	if len(version) == 0 && !j.Outer {
		return
	}
	row := j.Out.Add(it.Time(), len(it.Row)+len(version), it.Order())
	if len(version) > 0 {
		j.Read(right, j.Out.Keep(version), j.Out.Columns, row)
	} else {
		for _, slot := range j.rightSlots {
			j.Out.Columns[slot].SetNull(row)
		}
	}
	j.Read(left, it.Row, j.Out.Columns, row)
}

// forgetAfter sets a timer for a stored key, by when no straggler of time t can come.
func (j *join) forgetAfter(t int64, key []byte) {
	j.SetTimer(plan.Shift(t, ordered.DefaultGrace), 0, key)
}

// Timer deletes a version of the history, or the note that a key had none for its left rows.
func (j *join) Timer(it exchange.Item) {
	if it.Key[0] == latestKind {
		latest := j.decode(j.State.Get(it.Key))
		if len(latest.row) > 0 {
			return
		}
		if plan.Shift(latest.used, ordered.DefaultGrace) > it.Time() {
			j.forgetAfter(latest.used, it.Key)
			return
		}
	}
	j.State.Delete(it.Key)
}

func historyKey(key, replacedBy []byte) []byte {
	return append(wire.AppendBytes([]byte{historyKind}, key), replacedBy...)
}

// rowsKey returns the rows' key within a stored one.
func rowsKey(stored []byte) []byte {
	if stored[0] == latestKind {
		return stored[1:]
	}
	r := wire.NewReader(stored[1:])
	return r.Bytes()
}

// decode returns a version whose row is valid until the next call.
func (j *join) decode(value []byte) version {
	if value == nil {
		return version{used: shuffle.Never}
	}
	j.row = append(j.row[:0], value[min(len(value), keyspace.TimeBytes):]...)
	return version{keyspace.Time(value), j.row}
}

func (j *join) put(key []byte, v version) {
	j.value = append(keyspace.AppendTime(j.value[:0], v.used), v.row...)
	j.State.Put(key, j.value)
}
