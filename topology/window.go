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
		var err error
		if w, err = w.Hopping(l.windowLength(every, "every")); err != nil {
			l.Errorf(every, "%v", err)
		}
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
	if ok && w.Usual() < time.Millisecond {
		l.Errorf(v, "a window is at least 1ms long")
		ok = false
	}
	if !ok {
		return plan.Window{Unit: plan.Nanoseconds, Length: int64(time.Second)}
	}
	return w
}
