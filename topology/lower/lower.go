// Package lower plans a view: it turns a query's relations into the stages, streams and reports of the job's plan.
//
// Every row has an event time, which no query sees. What a query sees are columns, and the planner tracks how
// each column of times relates to the event time (see build.Time). That decides all the rest:
//
//   - A comparison of two such columns bounds a join, so that it can forget.
//   - A grouping or a partition by one is complete when the watermark has passed it.
//   - An order by one is the order in which an operator gets its rows.
//
// Where a column is only near the event time, a plan.Retime makes it the event time first. What none of that
// covers would have to change rows that it has written. The whole view is then planned again, with the operators that take changes.
// Only a grouping as the one step with state is spared that: it becomes a report's running totals.
// An input that ends is the simple case: all its rows are brought to one moment, and there any query is complete.
package lower

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/bind"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/syntax"
	"github.com/weir/weir/topology/build"
)

// A Request is one view to plan.
type Request struct {
	Node     string
	SQL      string
	Revision int
	Updates  bool       // write a window's running rows too
	Scope    expr.Scope // for its functions

	// Find returns a node that the query names.
	Find func(name string) (Input, error)
	// AnySource gives event time to a query that names no node.
	AnySource func() plan.Input

	// Finite is for a bounded run. Printed leaves a last limit without an order to the caller.
	Finite, Printed bool
	// Changes makes it a changing view that others can read. Unwritten does so only if it would be running totals.
	Changes, Unwritten bool
}

// An Input is a node as a query sees it.
type Input struct {
	Name   string
	Rows   build.Rows
	Table  *plan.Table // for a table, which has only Rows.Fields
	Totals bool        // its rows are a report's running totals
	// Changes, unless it is nil, returns the rows as a changing view has to read them.
	Changes func() (build.Rows, error)
}

// A Result is a planned view. Its rows are those of Report or Current if one is set, and else of Rows.Stream.
type Result struct {
	*plan.View
	Rows    build.Rows
	Report  *plan.Report
	Current *build.Current
	// Replans says that a changing view has to read it as planned with Changes, or it would not see each record's effects together.
	Replans bool
}

type planner struct {
	Request
	*bind.Query
	builder *build.Builder
	view    *plan.View

	inputs map[string]Input
	anchor *plan.Input // the first that has rows
	// Relations are numbered from the result downwards. needed has, for each column that the result depends on,
	// the least number of a relation whose rows need it.
	numbers        map[bind.Relation]int
	needed         map[int]int
	last           *bind.Aggregate // if nothing but filters and columns follow it
	reports        []*plan.Report
	joins          int
	unboundedJoins int
	clock          *build.Clock

	// The end of a changing view, once it is planned.
	final   build.Rows
	current *build.Current
}

// View adds a view to a job. After a fault the job is of no use.
func View(b *build.Builder, request Request) (*Result, *bind.Fault) {
	result, fault := planView(b, request)
	if fault == nil {
		return result, nil
	}
	changes, ok := errors.AsType[*changesRows](fault.Err)
	if !ok {
		return nil, fault
	}
	request.Changes, request.Finite = true, false
	if result, fault = planView(b, request); fault == nil {
		result.Why = changes.why
	}
	return result, fault
}

func planView(b *build.Builder, request Request) (_ *Result, fault *bind.Fault) {
	p := &planner{Request: request, builder: b, view: &plan.View{Name: request.Node, SQL: request.SQL}, inputs: map[string]Input{}, numbers: map[bind.Relation]int{}, needed: map[int]int{}}
	request.Scope.Zone = b.Job.Zone
	if p.Query, fault = bind.Bind(request.SQL, bind.Catalog{Scope: request.Scope, Find: p.find, Finite: request.Finite, Printed: request.Printed, Changing: request.Changes}); fault != nil {
		return nil, fault
	}
	rewind := func() {}
	defer func() {
		if fault != nil && !p.Changes {
			rewind()
		}
	}()
	defer bind.Catch(&fault)
	if p.anchor == nil {
		p.anchor = new(p.AnySource())
	}
	if rewind = b.Checkpoint(); !p.Changes && p.readsChanges() {
		changes("", "")
	}
	for _, out := range p.Output {
		p.need(out.Column)
	}
	p.markNeeded(p.Root)
	top, _ := peel(p.Root)
	if a, ok := top.(*bind.Aggregate); ok && !a.PerRow {
		p.last = a
	}
	result := p.finish(p.relation(p.Root))
	result.Replans = !p.Changes && (p.view.Changing || len(p.view.State) == p.unboundedJoins && (p.unboundedJoins > 0 || p.readsReplanned()))
	return result, nil
}

func (p *planner) find(name string) (bind.Node, error) {
	in, err := p.Find(name)
	if err != nil {
		return bind.Node{}, err
	}
	node := bind.Node{Name: in.Name, Fields: in.Rows.Fields, Key: in.Rows.Key()}
	if p.inputs[in.Name] = in; in.Table != nil {
		node.Key = in.Table.Key
	} else if p.anchor == nil {
		p.anchor = new(in.Rows.Input())
	}
	return node, nil
}

func (p *planner) readsReplanned() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(p.inputs)), func(in Input) bool { return in.Table == nil && in.Changes != nil })
}

func (p *planner) readsChanges() bool {
	for _, in := range p.inputs {
		if in.Table == nil && in.Rows.Stage.Changes() || in.Totals && !p.Finite {
			return true
		}
	}
	return p.ReadsNow
}

// peel returns what is below a relation's filters and columns, and those from the bottom up.
func peel(r bind.Relation) (core bind.Relation, steps []bind.Relation) {
	for {
		switch r.(type) {
		case *bind.Filter, *bind.Compute:
			r, steps = r.Inputs()[0], append(steps, r)
		default:
			slices.Reverse(steps)
			return r, steps
		}
	}
}

// markNeeded finds the columns that the result depends on, and drops the calls that it does not.
func (p *planner) markNeeded(r bind.Relation) {
	p.numbers[r] = len(p.numbers)
	unneeded := func(d bind.Definition) bool { return !p.isNeeded(d.Column) }
	exprs := r.Exprs
	switch r := r.(type) {
	case *bind.Compute:
		if unneeded(r.Definition) {
			exprs = func() []*syntax.Node { return nil }
		}
	case *bind.Aggregate:
		r.Calls = slices.DeleteFunc(r.Calls, unneeded)
	case *bind.Over:
		if !r.Sorts {
			r.Calls = slices.DeleteFunc(r.Calls, unneeded)
		}
	case *bind.Union:
		for _, sources := range r.Sources {
			for i, column := range r.Columns {
				if p.isNeeded(column) {
					p.need(sources[i])
				}
			}
		}
	}
	for column := range (bind.Set{}).Add(exprs()...) {
		p.need(column)
	}
	for _, input := range r.Inputs() {
		p.markNeeded(input)
	}
}

func (p *planner) need(column int) {
	if !p.isNeeded(column) {
		p.needed[column] = len(p.numbers)
	}
}

func (p *planner) isNeeded(column int) bool {
	_, is := p.needed[column]
	return is
}

func (p *planner) relation(r bind.Relation) *stream {
	core, steps := peel(r)
	var s *stream
	switch r := core.(type) {
	case *bind.Scan:
		s = p.scan(r)
	case *bind.Once:
		s = p.once()
	case *bind.Values:
		s = p.relation(r.Input)
	case *bind.Unnest:
		s = p.unnest(r)
	case *bind.Windows:
		s = p.windows(r)
	case *bind.Aggregate:
		s = p.aggregate(r)
	case *bind.Over:
		s = p.over(r)
	case *bind.Join:
		s = p.join(r)
	case *bind.Union:
		s = p.union(r)
	}
	s.reach(core)
	for _, step := range steps {
		if c, ok := step.(*bind.Compute); !ok {
			s.filter(step.Exprs()...)
		} else if p.needed[c.Column] <= p.numbers[c] { // else it only makes again a column that was needed below
			s.define(c.Definition)
		}
	}
	s.reach(r)
	return s
}

// changesRows unwinds the planner from something that can only be kept right by taking back rows.
type changesRows struct{ why string }

func (*changesRows) Error() string { return "the view takes back rows" }

// changes gives up on an appending view. The remedy says what would have made it one.
func changes(cause, remedy string, args ...any) {
	if cause != "" {
		cause = fmt.Sprintf(cause+"; to append, "+remedy, args...)
	}
	panic(&bind.Fault{Err: &changesRows{cause}})
}

// newColumn adds a column that the binder does not know of.
func (p *planner) newColumn(name string, t vec.Type) int {
	p.Columns, p.needed[len(p.Columns)] = append(p.Columns, bind.Column{Name: name, Type: t}), 0
	return len(p.Columns) - 1
}

func (p *planner) keyed(text, identity string, from ...*plan.Exchange) plan.Keyed {
	return plan.Keyed{From: from, Text: text, Identity: identity, Revision: p.Revision}
}

// keeps notes an operator's state. If nothing bounds that, remedy says what would.
func (p *planner) keeps(at int, what, state, remedy string) {
	if remedy != "" {
		state += ", for ever"
		p.view.Growth = append(p.view.Growth, plan.Growth{Offset: at, Text: what + " keeps " + state + "; " + remedy})
	}
	p.view.State = append(p.view.State, state)
}
