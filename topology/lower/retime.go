package lower

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/bind"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/syntax"
	"github.com/weir/weir/topology/build"
)

func (s *stream) retime(r *plan.Retime) {
	r.From = new(plan.Edge)
	s.carry(r, r.From)
	s.session, s.atEnd = nil, false
	start, end := build.WindowBounds(r.Window)
	for column, t := range s.times {
		switch {
		case r.Backwards || r.To == nil && !r.Window.Fixed():
			delete(s.times, column)
		case r.Window.Fixed() && t.Window == r.Window && t.Absent == 0:
			s.times[column] = map[bool]build.Time{false: start, true: end}[t.IsEnd]
		default:
			s.times[column] = t.Delayed(r.Ahead)
		}
	}
}

// toEnd brings all the rows of an input that ends to one moment.
func (s *stream) toEnd() {
	if !s.atEnd {
		s.retime(new(plan.Retime))
		s.atEnd = true
	}
}

// column makes n, in place, a column of its own, so that what is learnt of its time is kept.
func (s *stream) column(n *syntax.Node) int {
	if n.Kind != syntax.Bound {
		definition, column := *n, s.newColumn(s.TextOf(n), s.Check(n).Type())
		s.define(bind.Definition{Column: column, Expr: &definition})
		*n = *bind.Ref(&definition, column)
	}
	s.field(n.Column)
	return n.Column
}

// follow makes the event time a fixed distance from n, if that can be done.
func (s *stream) follow(n *syntax.Node) bool {
	t, _ := s.timeOf(n)
	return s.followBy(n, t.Behind)
}

// followBy makes the event time n plus a shift, which is at least as much as n can be behind.
func (s *stream) followBy(n *syntax.Node, shift time.Duration) bool {
	t, known := s.timeOf(n)
	switch {
	case known && t.IsExact() && t.Behind == shift && t.Absent == 0:
	case s.Finite && s.Check(n).Type() == vec.Time:
		column := s.column(n)
		s.retime(&plan.Retime{To: s.value(column), Backwards: true})
		s.times[column] = build.Time{Absent: build.Anywhere}
	case known && t.IsBounded():
		column := s.column(n)
		s.retime(&plan.Retime{To: s.value(column), Shift: shift, Ahead: build.Sum(t.Ahead, shift)})
		s.times[column] = build.Time{Behind: shift, Ahead: -shift, Bucket: t.Bucket, InStep: true}
	default:
		return false
	}
	return true
}

// bringInStep gives the rows that share a value of n one event time, no later than it has to be.
func (s *stream) bringInStep(n *syntax.Node) {
	switch t, _ := s.timeOf(n); {
	case t.InStep:
	case t.Window.Fixed():
		s.column(n)
		s.retime(&plan.Retime{Window: t.Window, Ahead: t.Window.Longest() - 1})
	default:
		s.follow(n)
	}
}

// closingKey returns the one of some keys that lets their rows be complete the soonest, or nil.
func (s *stream) closingKey(keys []*syntax.Node, onlyBuckets bool) (best *syntax.Node) {
	var wait time.Duration
	for _, key := range keys {
		t, known := s.timeOf(key)
		if !known || !t.IsBounded() || onlyBuckets && !t.Bucket {
			continue
		}
		own := build.Sum(t.Behind, t.Ahead)
		if t.InStep {
			own = 0
		}
		if best == nil || own < wait {
			best, wait = key, own
		}
	}
	return best
}

// meet gives the rows that share some keys one event time, and reports whether it could.
func (s *stream) meet(keys []*syntax.Node, onlyBuckets bool) bool {
	isKey := func(column int) bool {
		return slices.ContainsFunc(keys, func(n *syntax.Node) bool { return n.Kind == syntax.Bound && n.Column == column })
	}
	switch key := s.closingKey(keys, onlyBuckets); {
	case s.Finite:
		s.toEnd()
	case s.session != nil && !slices.ContainsFunc(s.session, func(column int) bool { return !isKey(column) }):
	case key == nil:
		return false
	default:
		s.bringInStep(key)
	}
	return true
}
