package topology

import (
	"cmp"
	"slices"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology/lower"
	"github.com/weir/weir/topology/yamltree"
)

// A Query is one select that is asked of a job's nodes, for a local run to print.
type Query struct {
	Node, SQL string
	Whole     string            // a changing node that is itself the output, if the SQL only selects all of it
	Finite    bool              // the run is bounded
	Names     map[string]string // of the nodes that stand for some names in the SQL, such as those of files
}

// A QueryError is a fault of a query. Its text shows the place.
type QueryError struct {
	Offset int
	error
}

// NewQueryError returns the error for a byte offset of a query.
func NewQueryError(sql string, offset int, message string) *QueryError {
	return &QueryError{offset, yamltree.ErrorAt("query", sql, offset, message)}
}

// ParseQuery plans a job whose only output is a query. Of the job's nodes it has those that the query needs.
func (e Extensions) ParseQuery(fileName string, text []byte, lookupEnv func(string) (string, bool), q Query) (*plan.Job, error) {
	l, root := e.newLoader(fileName, text, lookupEnv)
	if l.declareAll(root); l.Err() != nil {
		return nil, l.Err()
	}
	result := &node{kind: plan.ViewNode, name: q.Node, key: root, started: true}
	find := func(name string) (lower.Input, error) { return l.inputNamed(result, cmp.Or(q.Names[name], name)) }
	if in, err := find(q.Whole); q.Whole != "" && err == nil && in.Totals {
		result = l.named[in.Name]
		result.to, result.format, result.archive, result.written = nil, nil, nil, object{}
		if l.Job.View(in.Name) == nil {
			l.Job.Views = append(l.Job.Views, &plan.View{Name: in.Name, Changing: true, Limit: -1})
		}
	} else if _, fault := l.planView(result, lower.Request{SQL: q.SQL, Find: find, Finite: q.Finite, Printed: true}); fault != nil {
		return nil, cmp.Or(l.Err(), error(NewQueryError(q.SQL, fault.Offset, fault.Error())))
	}
	l.nodes, l.Job.Nodes = slices.DeleteFunc(l.nodes, func(n *node) bool { return !n.built || n == result }), nil
	for _, n := range l.nodes {
		if n.source == nil {
			n.to, n.format, n.archive = &value{Kind: yamltree.Scalar, Text: "none"}, nil, nil
			n.written = object{}
		}
	}
	l.nodes = append(l.nodes, result)
	for _, n := range l.nodes {
		l.Job.Nodes = append(l.Job.Nodes, plan.Node{Name: n.name, Kind: n.kind})
	}
	return l.finish()
}
