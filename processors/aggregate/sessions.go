package aggregate

import (
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/ordered"
)

// sessions serves session windows, and running totals that expire, which are sessions without a final row.
//
// A group has one session at a time. A partial joins it as soon as no row still to come could change
// that, and otherwise waits in the queue until it is so. So sessions never have to be merged or split.
type sessions struct {
	*groups
	queue *ordered.Queue
	gap   int64
	// lead is how far ahead of event time a partial may start a session. Within the gap, any row still to
	// come belongs to the same one. But it could move the session's start, which the key of an update has.
	lead int64

	held exchange.Item
}

const spanBytes = 2 * keyspace.TimeBytes

// The kinds of timer. This is a stored format.
const (
	sessionTimer = iota
	writtenTimer // forgets the end of a written session, which is kept in Aux while a straggler could belong to it
)

func newSessions(g *groups) *sessions {
	s := &sessions{groups: g, queue: ordered.OpenQueue(g.Context), gap: int64(g.report.Gap()), lead: int64(g.report.Gap())}
	if g.report.Window.Session && g.updates {
		s.lead = 1
	}
	g.read = s.group
	return s
}

func readSpan(b []byte) operator.Span {
	return operator.Span{Start: keyspace.Time(b), End: keyspace.Time(b[keyspace.TimeBytes:])}
}

func appendSpan(dst []byte, s operator.Span) []byte {
	return keyspace.AppendTime(keyspace.AppendTime(dst, s.Start), s.End)
}

func (s *sessions) PrefetchEntry(key []byte) { s.State.Prefetch(key[min(s.header, len(key)):], nil) }

func (s *sessions) Take(r *wire.Reader) operator.Status {
	p, ok := s.next(r)
	if !ok {
		return operator.Done
	}
	fields, rows, now := p.Key[s.header:], readSpan(p.Key), min(s.Frontier, s.queue.Next())
	rows.End = plan.Shift(rows.End, s.gap)
	switch {
	case !s.report.Window.Session:
		s.place(fields, rows, s.arrange(shuffle.Forever), now)
	case rows.Start >= s.Frontier || s.admitsStraggler(fields, rows):
		s.place(fields, rows, s.arrange(plan.Shift(rows.Start, 1-s.gap)), now)
	default:
		s.rejectPartial(p, rows)
	}
	return operator.Done
}

// admitsStraggler reports whether rows behind the frontier can join the group's session, or start it, without changing what was written.
func (s *sessions) admitsStraggler(fields []byte, rows operator.Span) bool {
	if rows.Start < s.LateBefore() || rows.Start < keyspace.Time(s.Aux.Get(s.Aux.Key(operator.OwnKind, fields))) {
		return false
	}
	value := s.State.Get(fields)
	if value == nil {
		return true
	}
	current := s.stored(fields, value).window
	return rows.Start >= current.Start || !s.updates && rows.End > current.Start
}

// place takes rows that would make that session by themselves. All that is earlier than now has been placed.
func (s *sessions) place(fields []byte, rows operator.Span, states [][]byte, now int64) {
	s.key = append(s.key[:0], fields...)
	old, ready := s.load(), plan.Shift(rows.Start, 1-s.lead)
	var flags byte
	var stored wire.Reader
	if old != nil {
		current := s.stored(fields, old)
		if rows.Start >= current.window.End {
			s.hold(max(ready, current.window.End), fields, rows, states)
			return
		}
		flags, stored = old[0], wire.NewReader(current.states)
		rows = operator.Span{Start: min(rows.Start, current.window.Start), End: max(rows.End, current.window.End)}
	} else if ready > now {
		s.hold(ready, fields, rows, states)
		return
	} else if s.report.Window.Session && ready > s.LateBefore() && rows.Start > now { // a straggler could make an earlier session
		s.hold(rows.Start, fields, rows, states)
		return
	} else {
		s.queue.SetTimer(rows.End-1, sessionTimer, fields)
	}
	s.value = s.appendMerged(appendSpan(append(s.value[:0], flags), rows), &stored, old != nil, states)
	s.store(old)
}

func (s *sessions) hold(until int64, fields []byte, rows operator.Span, states [][]byte) {
	it := &s.held
	it.SortKey, it.Key, it.Row = exchange.AppendMoment(it.SortKey[:0], until, exchange.RowPhase), fields, appendSpan(it.Row[:0], rows)
	for _, state := range states {
		it.Row = wire.AppendBytes(it.Row, state)
	}
	s.queue.Push(*it)
}

func (s *sessions) stored(fields, value []byte) group {
	return group{window: readSpan(value[1:]), fields: fields, flags: value[:1], states: value[1+spanBytes:]}
}

func (s *sessions) group(fields, value []byte) group {
	g := s.stored(fields, value)
	if s.report.Window.Session {
		g.hidden = missed(s.Begun, plan.Shift(g.window.Start, 1-s.gap))
	} else {
		g.window = forever
	}
	return g
}

func (s *sessions) CloseBefore(t int64) { s.Frontier = max(s.Frontier, t) }

func (s *sessions) Pending() (int64, bool) {
	if t := s.queue.Next(); t < s.Frontier {
		return t, true
	}
	return s.groups.Pending()
}

func (s *sessions) Work() {
	for !s.Full() {
		it, ok := s.queue.Pop(s.Frontier)
		if !ok {
			break
		}
		switch {
		case it.Phase() != exchange.TimerPhase:
			s.arranged = splitStates(s.arranged, it.Row[spanBytes:])
			s.place(it.Key, readSpan(it.Row), s.arranged, it.Time())
		case it.Side == sessionTimer:
			s.expire(it)
		case plan.Shift(keyspace.Time(s.Aux.Get(s.Aux.Key(operator.OwnKind, it.Key))), s.gap) <= it.Time():
			s.Aux.Delete(s.Aux.Key(operator.OwnKind, it.Key))
		}
	}
	s.results.flush()
	if s.queue.Next() >= s.Frontier {
		s.giveClosed() // the totals that are left at the end of files
	}
	s.republish()
	s.sweep()
}

func (s *sessions) Flush() {
	s.groups.Flush()
	s.queue.Save()
}

// expire ends a session, unless it has grown since its timer was set.
func (s *sessions) expire(timer exchange.Item) {
	s.key = append(s.key[:0], timer.Key...)
	value := s.load()
	if value == nil {
		return
	}
	end := s.stored(timer.Key, value).window.End
	if end-1 > timer.Time() {
		s.queue.SetTimer(end-1, sessionTimer, timer.Key)
		return
	}
	g := s.group(timer.Key, value)
	g.hidden = g.hidden || !s.report.Window.Session
	s.out().addFinal(g)
	s.free(g.states)
	s.State.Delete(s.key)
	if end > s.LateBefore() {
		s.Aux.Put(s.Aux.Key(operator.OwnKind, timer.Key), keyspace.AppendTime(nil, end))
		s.queue.SetTimer(plan.Shift(end, s.gap), writtenTimer, timer.Key)
	}
}
