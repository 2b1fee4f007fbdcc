package topology

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/window"
	"github.com/weir/weir/topology/build"
)

// This file is how the nodes of a job file take and give changes. Views do so through package lower.

// hasTotals reports whether the node is a report, or a view that is planned as one, whose rows are never final.
func (n *node) hasTotals() bool { return n.report != nil && n.report.Window.Unit == plan.NoWindow }

func (n *node) isChanging() bool { return n.hasTotals() || n.current != nil }

// loadChanges makes a source's rows changes, if it says that it has those.
func (l *loader) loadChanges(n *node) {
	body := n.source.body
	if body.get("changes") == nil {
		if body.get("key") != nil && !body.hasStrayKeys {
			l.Errorf(body.get("key"), "key is for a source whose records replace each other; say how with changes: upsert or changes: debezium")
		}
		return
	}
	kind, isKind := l.choice(body.get("changes"), "changes", keys{known: "upsert debezium"})
	key, isKey := l.keyFields(l.required(body, "key"), "key", &n.rows)
	if isKind && isKey {
		n.rows = n.rows.then(l.upsert(n.source, n.rows.Rows, format.Changes(kind), key))
	}
}

func (l *loader) upsert(s *source, records build.Rows, kind format.Changes, key []expr.Field) build.Rows {
	s.config.Changes, s.config.Key = kind, nil
	for _, field := range key {
		s.config.Key = append(s.config.Key, field.Slot)
	}
	return l.Upsert(s.Name, records, key, kind == format.Upsert)
}

// changesOf returns the rows of a table from a topic, of running totals or of a join without bounds as changes. Those
// nodes have a cheaper form that cannot give any, so the first such reader has them planned a second time.
func (l *loader) changesOf(n *node) (build.Rows, error) {
	if n.changes == nil {
		rows, err := n.planChanges()
		if err != nil {
			return rows, err
		}
		n.changes = &rows
	}
	return *n.changes, nil
}

// tableChanges reads a table's topic as a source of upserts.
func (l *loader) tableChanges(n *node) (build.Rows, error) {
	s := *n.source
	s.config.Fields = slices.Clone(s.config.Fields)
	s.Source = &plan.Source{Name: n.name, Idle: plan.DefaultIdle, MaxAhead: plan.DefaultMaxAhead, OfTable: true}
	stage := l.Source(s.Source)
	stage.Slots, n.twin, n.table.Changes = len(s.config.Fields), &s, s.Source
	return l.upsert(&s, build.Rows{Stage: stage, Fields: n.rows.Fields}, format.Upsert, n.table.Key), nil
}

// finishTwin gives the source of a table's changes its topic and format. A table that nothing looks up is then not held in memory.
func (l *loader) finishTwin(n *node) {
	n.twin.Topic = l.claimTopic(&node{kind: plan.SourceNode, name: n.name, key: n.key, to: n.to}, "topic", build.TopicUse{Topic: n.name, By: "read by " + n.String()})
	l.compileFormat(n.twin)
	isLookup := func(step plan.Step) bool { return step.Lookup != nil && step.Lookup.Table == n.table }
	if slices.ContainsFunc(l.Job.Streams, func(s *plan.Stream) bool { return slices.ContainsFunc(s.Steps, isLookup) }) {
		return
	}
	l.Job.Tables = slices.DeleteFunc(l.Job.Tables, func(t *plan.Table) bool { return t == n.table })
	for i, t := range l.Job.Tables {
		t.Index = i
	}
}

// materialize ends a stream or a report over changing rows.
func (l *loader) materialize(n *node, from rows, revision int) {
	var current build.Rows
	current, n.current = l.Materialize(build.Step{Node: n.name, Revision: revision}, from.Rows)
	n.rows, n.stream, n.report = from.then(current), nil, nil
}

// refuseChanges reports a step that needs event time, or rows that are never taken back, if the rows change.
func (l *loader) refuseChanges(at *value, what, remedy string, in *rows) (refused bool) {
	if in.partial || !in.Stage.Changes() {
		return false
	}
	l.Errorf(at, "%s needs rows that only append, and these change; %s", what, remedy)
	in.partial = true
	return true
}

// changes plans a report without a window with the operators of changing views.
func (r *reportLoader) changes(having *expr.Expr) (build.Rows, error) {
	report, in := r.report, r.in.Rows
	if report.Expire != 0 {
		return in, fmt.Errorf("the groups of report %q expire, and no node can read such totals; write a view with where ts > now() - interval '…'", report.Name)
	}
	step := build.Step{Node: report.Name, Revision: report.Revision, Text: "folds " + plan.List(report.Aggregates, plan.Aggregate.Text, "no aggregates")}
	if report.Where != nil {
		r.Begin(report.Name, &in)
		in.Filter(report.Where)
	}
	at, fault := r.ChangingGroup(step, in, report.By, report.Aggregates, report.Slots)
	if fault != "" {
		return at, errors.New(fault)
	}
	stream := r.Begin(report.Name, &at)
	for _, column := range report.Columns {
		stream.Steps = append(stream.Steps, plan.Step{Expr: column.Expr, Name: column.Name, Slot: column.Slot})
	}
	if having != nil {
		at.Filter(having)
	}
	if at.Fields = r.result.Fields; r.order == nil {
		return at, nil
	}
	o := build.WindowFunctions{Partition: build.Refs(r.order.per), Order: slices.Clone(r.order.keys), First: r.order.limit, Calls: []window.Call{{Func: "row_number", Type: vec.Int}}}
	for _, by := range build.Refs(r.byFields()) {
		o.Order = append(o.Order, plan.SortKey{Expr: by})
	}
	last := len(at.Fields) - 1
	at.Fields, o.Gives, step.Text = at.Fields[:last], at.Fields[last:], "rank by "+strings.Join(r.order.text, ", ")
	return r.ChangingOver(step, at, o), nil
}

func (r *reportLoader) finishChanging(n *node, body object, having *expr.Expr) {
	if at := cmp.Or(body.get("window"), body.get("expire")); at != nil {
		r.refuseChanges(at, "a window or an expiry", "leave it out and write by: [{minute: time_bucket(…)}], or take recent rows in a view with now()", &r.in)
	}
	n.report = nil
	if r.in.partial || r.result.partial || len(r.result.broken) > 0 || r.passes != nil {
		n.rows = r.unknownRows(n)
		n.stream = r.Begin(n.name, &n.rows.Rows)
		return
	}
	rows, err := r.changes(having)
	if err != nil {
		r.Errorf(n.key, "%v", err)
	}
	r.materialize(n, r.result.then(rows), r.report.Revision)
}

// watchChanges builds an alert on a changing node.
func (l *loader) watchChanges(n *node, body object, in rows) {
	if body.get("remember") != nil {
		l.Errorf(body.get("remember"), "remember is for windows; an alert on a changing node resolves when the row is gone")
	}
	when, lasting := l.condition(l.required(body, "when"), "when", &in), l.duration(body.get("for"), "for", 0)
	if when == nil || len(in.broken) > 0 {
		n.rows = l.unknownRows(n)
		n.stream = l.Begin(n.name, &n.rows.Rows)
		return
	}
	key := in.Key()
	if key == nil {
		key = slices.DeleteFunc(slices.Clone(in.Fields), func(f expr.Field) bool { return f.Type.IsList() })
	}
	step := build.Step{Node: n.name, Text: "fires when " + when.Text()}
	var clock *build.Clock
	if lasting > 0 {
		clock, step.Text = l.NewClock(step, in.Stage.AllSources(), true), step.Text+" for "+plan.DurationText(lasting)
	}
	n.rows, n.watchesChanges = in.then(l.ChangingAlert(step, in.Rows, key, when, lasting, clock)), true
	n.stream = l.Begin(n.name, &n.rows.Rows)
	n.stream.Final, n.stream.Fields = true, n.rows.Fields
	for _, field := range key {
		n.stream.KeyFields = append(n.stream.KeyFields, n.rows.Fields[n.rows.Index(field.Name)])
	}
}
