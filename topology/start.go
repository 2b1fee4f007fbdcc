package topology

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/lang/plan"
)

// start reads where a source or a node begins.
func (l *loader) start(v *value) (start plan.Start) {
	text, ok := l.text(v, "start")
	if !ok || text == "earliest" || text == "latest" {
		return plan.Start{Latest: text == "latest"}
	}
	if back, err := time.ParseDuration(text); err == nil && back > 0 || calendarPattern.MatchString(text) {
		start.Back = l.positiveDuration(v, "start", 0)
	} else if at, err := calendar.ParseISO(text, l.Job.Zone); err == nil && calendar.IsNear(at) {
		start.At = at
	} else {
		l.Errorf(v, "start must be earliest, latest, a time such as 2026-03-01 or 2026-03-01T09:00:00Z, or a duration back from now such as 36h or 7d, not %q", text)
	}
	return start
}

// loadStart notes a node's start, unless it is the default.
func (l *loader) loadStart(n *node, body object) {
	if start := l.start(body.get("start")); start != (plan.Start{}) {
		l.Job.Starts[n.name], n.start = start, body.get("start")
	}
}

// checkStart refuses a start that could have no effect, once a node's inputs are known.
func (l *loader) checkStart(n *node) {
	inTime := slices.DeleteFunc(slices.Clone(n.inputs), func(in *node) bool { return in.kind == plan.TableNode })
	appends := func(in *node) bool { return in.rows.partial || !in.isChanging() && !in.rows.Stage.Changes() }
	if n.start != nil && len(inTime) > 0 && !slices.ContainsFunc(inTime, appends) {
		l.Errorf(n.start, "start is for rows that append, and those of %s change, so %s always gets all of them; filter them by a time instead", inTime[0], n)
	}
}
