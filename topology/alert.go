package topology

import (
	"fmt"
	"time"

	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/vec"
)

const (
	defaultRemember = time.Hour
	maxStreak       = 1_000_000
)

func (l *loader) buildAlert(n *node) {
	body := l.object(n.body, n.key, n.String(), keys{known: "from when for remember to format archive"})
	n.format, n.archive = body.get("format"), body.get("archive")
	from := l.required(body, "from")
	in, watched := l.rowsOf(n, from, "from"), n.input
	n.to = body.get("to")
	if !in.partial && (watched.report == nil || !watched.report.Window.Fixed()) {
		l.Errorf(from, "an alert reads a report with fixed windows, and %s is not one", watched)
		in = l.unknownRows(n)
	}
	alert := &plan.Alert{
		When:     l.condition(l.required(body, "when"), "when", &in),
		For:      l.count(body.get("for"), "for, which counts windows,", 1, maxStreak),
		Remember: l.duration(body.get("remember"), "remember", defaultRemember),
	}
	if in.partial || len(in.broken) > 0 || alert.When == nil {
		n.rows = l.unknownRows(n)
		n.stream = l.beginStream(n, &n.rows)
		return
	}
	report := watched.report
	by := report.Fields(nil)[plan.FirstResultSlot:]
	for i := range by {
		by[i] = in.fields[in.index(by[i].Name)]
	}
	exchange := &plan.Exchange{Key: in.refs(by)}
	stage := l.addStage(n, &plan.Keyed{
		From: []*plan.Exchange{exchange}, Operator: alert, Report: report, Identity: "alert",
		Text: fmt.Sprintf("fires when %s for %d, remembers groups for %s", alert.When.Text(), alert.For, plan.DurationText(alert.Remember)),
	})
	n.rows = stage.keepSlots(&in, &exchange.Edge, report.Slots)
	state := stage.give(expr.Field{Name: plan.AlertState, Type: vec.String, Canonical: derived(plan.AlertState, alert.When.Canonical())})
	alert.Slot = state.Slot
	stage.use(state.Slot)
	stage.useAllOf(alert.When)
	n.rows.put(state)
	n.stream = l.beginStream(n, &n.rows)
	n.stream.Final, n.stream.KeyFields, n.stream.Fields = true, by, n.rows.fields
}
