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
// covers would have to change rows that it has written, and is refused, but for a grouping as the last step.
// An input that ends is the simple case: all its rows are brought to one moment, and there any query is complete.
package lower

import (
	"slices"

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
}

// An Input is a node as a query sees it.
type Input struct {
	Name     string
	Rows     build.Rows
	Table    *plan.Table // for a table, which has only Rows.Fields
	Changing bool
}

// A Result is a planned view. Its rows are those of Report if that is set, and else of Rows.Stream.
type Result struct {
	*plan.View
	Rows   build.Rows
	Report *plan.Report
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
	numbers map[bind.Relation]int
	needed  map[int]int
	last    *bind.Aggregate              // if nothing but filters and columns follow it
	overs   map[bind.Relation]*bind.Over // by what they read, below its filters and columns
	reports []*plan.Report
	joins   int
}

// View adds a view to a job. After a fault the job is of no use.
func View(b *build.Builder, request Request) (_ *Result, fault *bind.Fault) {
	p := &planner{Request: request, builder: b, view: &plan.View{Name: request.Node}, inputs: map[string]Input{}, overs: map[bind.Relation]*bind.Over{}, numbers: map[bind.Relation]int{}, needed: map[int]int{}}
	request.Scope.Zone = b.Job.Zone
	if p.Query, fault = bind.Bind(request.SQL, bind.Catalog{Scope: request.Scope, Find: p.find, Finite: request.Finite, Printed: request.Printed}); fault != nil {
		return nil, fault
	}
	defer bind.Catch(&fault)
	for _, out := range p.Output {
		p.need(out.Column)
	}
	p.markNeeded(p.Root)
	top, _ := peel(p.Root)
	if a, ok := top.(*bind.Aggregate); ok && !a.PerRow {
		p.last = a
	}
	result := p.finish(p.relation(p.Root))
	b.Job.Views = append(b.Job.Views, p.view)
	return result, nil
}

func (p *planner) find(name string, _ bool) (string, []expr.Field, error) {
	in, err := p.Find(name)
	if err != nil {
		return "", nil, err
	}
	if p.inputs[in.Name] = in; p.anchor == nil && in.Table == nil {
		p.anchor = new(in.Rows.Input())
	}
	return in.Name, in.Rows.Fields, nil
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
			s.filters = append(s.filters, step.Exprs()...)
		} else if p.needed[c.Column] <= p.numbers[c] { // else it only makes again a column that was needed below
			s.define(c.Definition)
		}
	}
	s.reach(r)
	return s
}

// refuse stops at something that could only be kept right by taking back rows.
func refuse(at int, cause, remedy string, args ...any) {
	bind.Fail(at, cause+", so a written row could have to be taken back; "+remedy, args...)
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
