package topology

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/lang/bind"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology/build"
	"github.com/weir/weir/topology/lower"
	"github.com/weir/weir/topology/yamltree"
)

// errReported stands for a problem that has been reported at its own place.
var errReported = errors.New("reported")

func (l *loader) buildView(n *node) {
	request, sql := lower.Request{}, n.body
	if n.body.Kind == yamltree.Map {
		body := l.object(n.body, n.key, n.String(), keys{known: "sql to format archive revision emit start " + partKeys})
		l.loadStart(n, body)
		n.written = body
		sql, n.to, n.format, n.archive = l.required(body, "sql"), body.get("to"), body.get("format"), body.get("archive")
		emit, _ := l.choice(body.get("emit"), "emit", keys{known: "final updates"})
		request.Revision, request.Updates = l.revision(body.get("revision")), emit == "updates"
		request.Unwritten = n.to != nil && n.to.Text == "none"
		defer func() {
			if emit == "final" && n.isChanging() {
				l.Errorf(body.get("emit"), "a changing view never has a final row, so it always emits updates")
			}
		}()
	}
	var ok bool
	if request.SQL, ok = l.text(sql, "a view's sql"); ok {
		view, fault := l.planView(n, request)
		if fault == nil {
			for i, growth := range view.Growth {
				view.Growth[i].Line = l.LineWithin(sql, growth.Offset)
			}
			return
		}
		if !errors.Is(fault, errReported) {
			l.ErrorWithin(sql, fault.Offset, fault.Error())
		}
	}
	n.rows = l.unknownRows(n)
	n.stream = l.Begin(n.name, &n.rows.Rows)
}

// planView gives a node the rows of a query. Unless the request has its own Find, names are those of the job's nodes.
func (l *loader) planView(n *node, request lower.Request) (*plan.View, *bind.Fault) {
	request.Node, request.Scope = n.name, expr.Scope{Functions: l.extensions.Functions, Aggregates: l.extensions.Aggregates}
	if request.Find == nil {
		request.Find = func(name string) (lower.Input, error) { return l.inputNamed(n, name) }
	}
	request.AnySource = func() plan.Input {
		if l.nodes[0].kind != plan.SourceNode {
			panic(&bind.Fault{Err: errReported})
		}
		l.buildNode(l.nodes[0])
		return plan.Input{Stage: l.nodes[0].source.Stage}
	}
	view, fault := lower.View(l.Builder, request)
	if fault == nil && len(l.Job.Stages) > maxStages {
		fault = &bind.Fault{Err: fmt.Errorf("a job has at most %d unions, groupings and steps that make or hold rows", maxStages)}
	}
	if fault != nil {
		return nil, fault
	}
	n.rows, n.report, n.stream, n.current = rows{Rows: view.Rows, broken: map[string]bool{}}, view.Report, view.Rows.Stream, view.Current
	if l.Job.Views = append(l.Job.Views, view.View); view.Replans {
		n.planChanges = func() (build.Rows, error) {
			request.Changes = true
			again, fault := lower.View(l.Builder, request)
			if fault != nil {
				return build.Rows{}, fmt.Errorf("%s cannot be read: %w", n, fault.Err)
			}
			return again.Rows, nil
		}
	}
	return view.View, nil
}

// inputNamed builds a node that a view reads.
func (l *loader) inputNamed(reader *node, name string) (lower.Input, error) {
	found := slices.DeleteFunc(slices.Clone(l.nodes), func(n *node) bool {
		return !strings.EqualFold(n.name, name) || l.named[name] != nil && n != l.named[name]
	})
	switch {
	case len(found) == 0 && l.nodesLost:
		return lower.Input{}, errReported
	case len(found) == 0:
		return lower.Input{}, fmt.Errorf("unknown node %q%s", name, advice(name, l.namesOf(func(other *node) bool { return other != reader })))
	case len(found) > 1:
		return lower.Input{}, fmt.Errorf("%q is ambiguous: write %q or %q", name, found[0].name, found[1].name)
	}
	n := found[0]
	if reader.input = n; n.started && !n.built {
		return lower.Input{}, fmt.Errorf("the nodes form a cycle: %s", cycleFrom(reader))
	}
	n.isRead, reader.inputs = true, append(reader.inputs, n)
	if l.buildNode(n); n.rows.partial || len(n.rows.broken) > 0 {
		return lower.Input{}, errReported
	}
	in := lower.Input{Name: n.name, Rows: n.rows.Rows, Table: n.table, Totals: n.hasTotals()}
	if n.planChanges != nil {
		in.Changes = func() (build.Rows, error) { return l.changesOf(n) }
	}
	return in, n.readable()
}
