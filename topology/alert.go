package topology

import (
	"fmt"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology/build"
)

const (
	defaultRemember = time.Hour
	maxStreak       = 1_000_000
)

func (l *loader) buildAlert(n *node) {
	body := l.object(n.body, n.key, n.String(), keys{known: "from when for remember to format archive start " + partKeys})
	l.loadStart(n, body)
	n.written = body
	n.format, n.archive = body.get("format"), body.get("archive")
	from := l.required(body, "from")
	in, watched := l.rowsOf(n, from, "from"), n.input
	n.to = body.get("to")
	if !in.partial && in.Stage.Changes() {
		l.watchChanges(n, body, in)
		return
	}
	if !in.partial && (watched.report == nil || !watched.report.Window.Fixed() || watched.report.Window == plan.Moment) {
		l.Errorf(from, "an alert reads a changing node, or a report or view that groups by fixed windows, and %s is neither", watched)
		in = l.unknownRows(n)
	}
	when := l.condition(l.required(body, "when"), "when", &in)
	windows := l.count(body.get("for"), "for, which counts windows,", 1, maxStreak)
	remember := l.duration(body.get("remember"), "remember", defaultRemember)
	if in.partial || len(in.broken) > 0 || when == nil {
		n.rows = l.unknownRows(n)
		n.stream = l.Begin(n.name, &n.rows.Rows)
		return
	}
	report := watched.report
	by := report.Fields(nil)[plan.FirstResultSlot:]
	for i := range by {
		if !in.Has(by[i].Name) {
			l.Errorf(from, "an alert tells groups apart by their columns, and %s does not select %s", watched, by[i].Name)
			continue
		}
		by[i] = in.Fields[in.Index(by[i].Name)]
	}
	exchange := &plan.Exchange{Key: build.Refs(by)}
	alert := build.Alert(plan.Keyed{
		From: []*plan.Exchange{exchange}, Report: report, Identity: "alert",
		Text: fmt.Sprintf("fires when %s for %d, remembers groups for %s", when.Text(), windows, plan.DurationText(remember)),
	}, when, windows, remember)
	n.rows = in.then(l.CarryInPlace(n.name, alert, in.Rows, &exchange.Edge, report.Slots))
	state := build.Give(n.rows.Stage, expr.Field{Name: plan.AlertState, Type: vec.String, Canonical: build.Derived(plan.AlertState, when.Canonical())})
	alert.Slot = state.Slot
	n.rows.put(state)
	n.stream = l.Begin(n.name, &n.rows.Rows)
	n.stream.Final, n.stream.KeyFields, n.stream.Fields = true, by, n.rows.Fields
}
