// Package session gives each row the bounds of its key's session.
package session

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/ordered"
	"github.com/weir/weir/processors/perkey"
)

// An Operator holds a key's rows until a pause as long as Gap, and then gives them at the session's last moment.
type Operator struct {
	exchange.Keyed
	Gap                time.Duration
	StartSlot, EndSlot int
}

// Bound says what state the operator keeps and what bounds it.
func (o *Operator) Bound() string {
	return "the rows of each open session, until a pause of " + plan.DurationText(o.Gap)
}

// Reach implements plan.Operator.
func (o *Operator) Reach(t int64) int64 { return plan.Shift(t, o.Gap) - 1 }

// Timing implements plan.Operator.
func (*Operator) Timing() plan.Timing { return plan.Timing{} }

// Fingerprint implements plan.Operator.
func (o *Operator) Fingerprint(j *plan.Job, s *plan.Stage) uint64 {
	return plan.Fingerprint(fmt.Sprint(o.Keyed.Fingerprint(j, s), " sessions ", int64(o.Gap)))
}

// Prune implements plan.Origin.
func (o *Operator) Prune(s *plan.Stage, used plan.Usage) {
	used.Slots(s, o.StartSlot, o.EndSlot)
	o.Keyed.Prune(s, used)
}

// Open implements operator.Operator.
func (o *Operator) Open(c *operator.Context) operator.Instance {
	s := &sessions{op: o, open: perkey.NewTable(c, func(owner *perkey.Owner) *session { return &session{rows: owner.NewList()} })}
	s.Sequencer = ordered.NewSequencer(&o.Keyed, c, s)
	return s
}

// Move implements operator.Mover.
func (*Operator) Move(m *operator.Move) {
	perkey.Move(m)
	ordered.MoveByKey(m)
}

// sessions has one timer for each open session, which is set again for as long as the session grows.
type sessions struct {
	*ordered.Sequencer
	op    *Operator
	open  *perkey.Table[*session]
	entry []byte
}

// A session's rows are each a sort key behind its length, then the row. This is a stored format.
type session struct {
	start, newest int64
	rows          perkey.List
}

func (s *session) Append(dst []byte) []byte {
	return s.rows.Append(binary.AppendVarint(binary.AppendVarint(dst, s.start), s.newest))
}

func (s *session) Read(r *wire.Reader) {
	s.start, s.newest = r.Varint(), r.Varint()
	s.rows.Read(r)
}

func (s *sessions) Horizon() int64 {
	if s.Last == shuffle.Never {
		return s.Last
	}
	return s.op.Reach(s.Last-1) + 1
}

func (s *sessions) Row(it exchange.Item) operator.Status {
	e := s.open.Find(it.Key)
	if e == nil {
		e = s.open.Create(it.Key)
		e.Value.start = it.Time()
		s.SetTimer(s.op.Reach(it.Time()), 0, it.Key)
	}
	s.entry = append(wire.AppendBytes(s.entry[:0], it.SortKey), it.Row...)
	e.Value.rows.Push(s.entry)
	e.Value.newest, e.Changed = it.Time(), true
	return operator.Done
}

func (s *sessions) Timer(it exchange.Item) {
	e := s.open.Find(it.Key)
	if e == nil {
		return
	}
	last := s.op.Reach(e.Value.newest)
	if last <= it.Time() {
		e.Changed = true
		s.give(e.Value, last)
	}
	if e.Value.rows.Empty() {
		s.open.Delete(e) // an empty list has no blocks to purge
	} else {
		s.SetTimer(last, 0, it.Key)
	}
}

// give stops when the context is full, but not before it has given a row.
func (s *sessions) give(ended *session, last int64) {
	for more := true; more; more = !ended.rows.Empty() && !s.Full() {
		r := wire.NewReader(ended.rows.At(ended.rows.First()))
		sortKey := r.Bytes()
		row := s.Out.Add(last, len(r.Rest()), sortKey)
		s.Read(0, r.Rest(), s.Out.Columns, row)
		s.Out.Columns[s.op.StartSlot].Ints[row], s.Out.Columns[s.op.EndSlot].Ints[row] = ended.start, last+1
		ended.rows.Drop()
	}
}

func (s *sessions) Flush() {
	s.open.Save()
	s.Sequencer.Flush()
}
