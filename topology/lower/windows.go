package lower

import (
	"errors"
	"fmt"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/bind"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/syntax"
	"github.com/weir/weir/topology/build"
)

func (p *planner) windows(w *bind.Windows) *stream { return p.addWindows(p.relation(w.Input), w) }

func (p *planner) addWindows(s *stream, w *bind.Windows) *stream {
	if w.Window.Session {
		s.sessions(w)
		return s
	}
	t, known := s.timeOf(w.Time)
	if w.Window.Hops() {
		s.reach(w)
		hop, gives := build.Hop(w.Window, s.compile(w.Time))
		s.expand(hop, gives, w.Start, w.End)
	} else {
		time := s.fieldOf(w.Time)
		for i, column := range []int{w.Start, w.End} {
			if p.isNeeded(column) {
				s.values[column] = windowBound(time, w.Window, i == 1)
			}
		}
	}
	if known {
		s.times[w.Start], s.times[w.End] = bucketOf(t, w.Window, false), bucketOf(t, w.Window, true)
	}
	return s
}

// windowBound returns the start or the end of the one window that holds a time.
func windowBound(time expr.Field, w plan.Window, isEnd bool) *expr.Expr {
	bound := expr.Field{Name: plan.WindowStart, Type: vec.Time}
	if isEnd {
		bound.Name = plan.WindowEnd
	}
	bound.Canonical = build.Derived(bound.Name, time.Canonical, fmt.Sprint(w, w.Zone))
	return expr.Computed(bound, []int{time.Slot}, func() expr.Loop {
		var start, end int64
		return func(columns []*vec.Vector, rows vec.Selection, out *vec.Vector, failures *vec.Failures) {
			in := columns[time.Slot]
			for _, row := range rows {
				if in.IsNull(row) {
					out.SetNull(row)
					continue
				}
				if t := in.Ints[row]; !calendar.IsNear(t) {
					failures.Add(row, errFarWindow)
					out.SetNull(row)
					continue
				} else if t < start || t >= end {
					start, end = w.Last(t)
				}
				if out.Ints[row] = start; isEnd {
					out.Ints[row] = end
				}
			}
		}
	})
}

var errFarWindow = errors.New("windows reach only from the year 1678 to 2261")

func (s *stream) sessions(w *bind.Windows) {
	if s.Finite {
		s.filters = append(s.filters, syntax.Template(w.Time, "_0 is not null", w.Time))
	}
	if !s.follow(w.Time) {
		changes("%s is not event time, and a later row could join two sessions", "use event time (%s)", s.TextOf(w.Time), s.eventTimeAdvice())
	}
	t, _ := s.timeOf(w.Time)
	exchange := new(plan.Exchange)
	for _, key := range w.Keys {
		exchange.Key = append(exchange.Key, s.key(key, "a session's key"))
	}
	s.reach(w)
	gap := w.Window.Longest()
	op := build.Sessions(s.keyed("finds sessions of "+plan.DurationText(gap), fmt.Sprint("sessions ", int64(gap)), exchange), gap, 0, 0)
	s.carry(op, &exchange.Edge)
	s.keeps(w.Time.Start, "", "the rows of each session, until it ends", "")
	for column, old := range s.times {
		s.times[column] = old.Delayed(build.Unbounded)
	}
	start, end := build.WindowBounds(w.Window)
	for _, bound := range []struct {
		column int
		slot   *int
		time   build.Time
	}{{w.Start, &op.StartSlot, start}, {w.End, &op.EndSlot, end}} {
		name := s.Columns[bound.column].Name
		field := build.Give(s.rows.Stage, expr.Field{Name: name, Type: vec.Time, Canonical: build.Derived(name, op.Identity, fmt.Sprint(s.rows.Depth))})
		*bound.slot, s.times[bound.column] = field.Slot, bound.time
		s.put(bound.column, field)
		if t.Ahead != 0 { // the operator knows only the event time
			s.define(bind.Definition{Column: bound.column, Expr: shifted(bind.Ref(w.Time, bound.column), t.Ahead)})
		}
	}
	s.session = []int{w.Start}
	for _, key := range w.Keys {
		if s.session = append(s.session, key.Column); key.Kind != syntax.Bound {
			s.session = nil
			break
		}
	}
}
