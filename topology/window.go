package topology

import (
	"time"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology/yamltree"
)

// window reads a report's window. One that is faulty still counts as a window.
func (l *loader) window(v *value) plan.Window {
	if v == nil || v.Text == "none" {
		return plan.Window{}
	}
	if v.Kind != yamltree.Map {
		return l.windowLength(v, "window")
	}
	body := l.object(v, v, "the window", keys{known: "size every offset session"})
	if gap := body.get("session"); gap != nil {
		if len(body.values) > 1 {
			l.Errorf(v, "a session has only its gap: no size, every or offset")
		}
		return plan.Window{Unit: plan.Nanoseconds, Length: int64(l.positiveDuration(gap, "session", time.Second)), Session: true}
	}
	w := l.windowLength(l.required(body, "size"), "window")
	if every := body.get("every"); every != nil && body.get("size") != nil {
		w = l.hopping(every, w, l.windowLength(every, "every"))
	}
	if v := body.get("offset"); v != nil {
		offset := l.duration(v, "offset", 0)
		if w.Unit != plan.Nanoseconds {
			l.Errorf(v, "days, weeks and months follow the job's timezone and take no offset; for a fixed length, write hours, as in 24h")
		} else if w.Hops() {
			w.Offset = int64(offset) % w.Every
		} else {
			w.Offset = int64(offset) % w.Length
		}
	}
	return w
}

func (l *loader) windowLength(v *value, what string) plan.Window {
	w, ok := l.length(v, what)
	if ok && time.Duration(w.Length)*usualLength(w.Unit) < time.Millisecond {
		l.Errorf(v, "a window is at least 1ms long")
		ok = false
	}
	if !ok {
		return plan.Window{Unit: plan.Nanoseconds, Length: int64(time.Second)}
	}
	return w
}

// hopping counts a window's size in the unit of its step. Where that is a fixed length, a day has 24 hours.
func (l *loader) hopping(at *value, size, every plan.Window) plan.Window {
	whole, unit := time.Duration(size.Length)*usualLength(size.Unit), usualLength(every.Unit)
	w := plan.Window{Unit: every.Unit, Length: int64(whole / unit), Every: every.Length, Zone: every.Zone}
	pane := w.PaneLength()
	switch {
	case (size.Unit == plan.Months) != (every.Unit == plan.Months):
		l.Errorf(at, "months differ in length, so size and every must both be in months, or neither")
	case whole < time.Duration(every.Length)*unit:
		l.Errorf(at, "every is longer than size, so some rows would be in no window")
	case whole%unit != 0:
		l.Errorf(at, "size must be a whole number of the days or weeks that every counts in")
	case w.Length/pane > plan.MaxPanes:
		l.Errorf(at, "a window may be made of at most %d panes, and this one has %d of %s; choose an every that is longer and divides size",
			plan.MaxPanes, w.Length/pane, plan.Window{Unit: w.Unit, Length: pane})
	case w.Every == w.Length:
		w.Every = 0
		return w
	default:
		return w
	}
	return size
}
