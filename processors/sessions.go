package processors

import (
	"math"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/wire"
)

// sessions serves session windows, and running totals that expire, which are sessions without a final row.
//
// A group has one session at a time. A partial joins it as soon as no row still to come could change
// that, and otherwise waits in the queue until it is so. So sessions never have to be merged or split.
type sessions struct {
	*groups
	queue *queue
	gap   int64
	// lead is how far ahead of event time a partial may start a session. Within the gap, any row still to
	// come belongs to the same one. But it could move the session's start, which the key of an update has.
	lead int64

	held item
}

const spanBytes = 2 * windowKeyBytes

func newSessions(g *groups) *sessions {
	s := &sessions{groups: g, queue: g.shard.openQueue(g.Queue), gap: int64(g.report.Gap())}
	if s.lead = s.gap; g.report.Window.Session && g.shard.updates(g.report) {
		s.lead = 1
	}
	return s
}

func readSpan(b []byte) span { return span{windowOfKey(b), windowOfKey(b[windowKeyBytes:])} }

func appendSpan(dst []byte, s span) []byte {
	return appendWindowKey(appendWindowKey(dst, s.start), s.end)
}

func (s *sessions) take(r *wire.Reader) {
	for p, ok := s.next(r); ok; p, ok = s.next(r) {
		rows := readSpan(p.Key)
		rows.end = plan.Shift(rows.end, s.gap)
		if !s.report.Window.Session {
			s.place(p.Key[s.header:], rows, s.arrange(math.MaxInt64), min(s.open, s.queue.next()))
		} else if rows.start >= s.open {
			s.place(p.Key[s.header:], rows, s.arrange(plan.Shift(rows.start, 1-s.gap)), min(s.open, s.queue.next()))
		} else {
			s.rejectPartial(p, rows)
		}
	}
}

// place takes rows that would make that session by themselves. All that is earlier than now has been placed.
func (s *sessions) place(fields []byte, rows span, states [][]byte, now int64) {
	s.key = append(s.key[:tablePrefixBytes], fields...)
	old, ready := s.load(), plan.Shift(rows.start, 1-s.lead)
	var flags byte
	var stored wire.Reader
	if old != nil {
		current := s.stored(fields, old)
		if rows.start >= current.window.end {
			s.hold(max(ready, current.window.end), fields, rows, states)
			return
		}
		flags, stored = old[0], wire.NewReader(current.states)
		rows = span{min(rows.start, current.window.start), max(rows.end, current.window.end)}
	} else if ready > now {
		s.hold(ready, fields, rows, states)
		return
	} else {
		s.queue.setTimer(rows.end-1, 0, fields)
	}
	s.value = s.appendMerged(appendSpan(append(s.value[:0], flags), rows), &stored, old != nil, states)
	s.store(old)
}

func (s *sessions) hold(until int64, fields []byte, rows span, states [][]byte) {
	it := &s.held
	it.place, it.key, it.row = appendMoment(it.place[:0], until, rowPhase), fields, appendSpan(it.row[:0], rows)
	for _, state := range states {
		it.row = wire.AppendBytes(it.row, state)
	}
	s.queue.push(*it)
}

func (s *sessions) stored(fields, value []byte) group {
	return group{window: readSpan(value[1:]), fields: fields, flags: value[:1], states: value[1+spanBytes:]}
}

func (s *sessions) group(fields, value []byte) group {
	g := s.stored(fields, value)
	if !s.report.Window.Session {
		g.window = forever
	} else {
		g.hidden = missed(s.Begun, plan.Shift(g.window.start, 1-s.gap))
	}
	return g
}

func (s *sessions) closeBefore(t int64) { s.open = max(s.open, t) }

func (s *sessions) end() {
	s.closeBefore(s.last)
	s.groups.end()
}

func (s *sessions) pending() (int64, bool) {
	if t := s.queue.next(); t < s.open {
		return t, true
	}
	return s.groups.pending()
}

func (s *sessions) work() {
	for s.shard.budget > 0 {
		it, ok := s.queue.pop(s.open)
		if !ok {
			break
		}
		s.shard.budget -= 3*it.size() + groupOverhead
		if it.phase() == timerPhase {
			s.expire(it)
		} else {
			s.arranged = splitStates(s.arranged, it.row[spanBytes:])
			s.place(it.key, readSpan(it.row), s.arranged, it.time())
		}
	}
	if s.lazy != nil {
		s.lazy.flush()
	}
	if s.queue.next() >= s.open {
		s.writeClosed(s) // the totals that are left at the end of files
	}
	s.queue.save()
}

// expire ends a session, unless it has grown since its timer was set.
func (s *sessions) expire(timer item) {
	s.key = append(s.key[:tablePrefixBytes], timer.key...)
	value := s.load()
	if value == nil {
		return
	}
	if end := s.stored(timer.key, value).window.end; end-1 > timer.time() {
		s.queue.setTimer(end-1, 0, timer.key)
		return
	}
	g := s.group(timer.key, value)
	g.hidden = g.hidden || !s.report.Window.Session
	s.emitter().addFinal(g)
	s.free(g.states)
	s.shard.store.Delete(s.key)
}
