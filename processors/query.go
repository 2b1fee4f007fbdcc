package processors

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/internal/vec"
	"github.com/weir/weir/state"
)

// A Query asks for some of a report's current rows.
type Query struct {
	program *Program
	node    *node    // whose state has the rows
	filter  [][]byte // by the report's by fields: the value as in a key, or nil for any
}

// A Page is one shard's answer, in the order of the rows' positions.
type Page struct {
	Rows []Found `json:"rows"`
	Next []byte  `json:"next"` // the first position that was not looked at; nil if there is none
}

// Found is a row as JSON.
type Found struct {
	Position []byte `json:"position"`
	Row      []byte `json:"row"`
}

// NewQuery takes the wanted values of some by fields as text, and nil for null.
func (p *Program) NewQuery(report *plan.Report, wanted map[string]*string) (*Query, error) {
	q := &Query{program: p, filter: make([][]byte, len(report.By))}
	for _, n := range p.nodes {
		if n.report == report || report.LiveRanks && n.keyed != nil && n.keyed.Report == report && n.stage.Node == report.Name {
			q.node = n
		}
	}
	for name, text := range wanted {
		i := slices.IndexFunc(report.By, func(c plan.Column) bool { return c.Name == name })
		if i < 0 {
			var names []string
			for _, by := range report.By {
				names = append(names, by.Name)
			}
			return nil, fmt.Errorf("%q is no parameter, and not in the by of %s: [%s]", name, report.Name, strings.Join(names, ", "))
		}
		var err error
		if q.filter[i], err = p.keyOfText(report.By[i], text); err != nil {
			return nil, err
		}
	}
	return q, nil
}

func (p *Program) keyOfText(by plan.Column, text *string) ([]byte, error) {
	if text == nil {
		return appendNullKey(nil), nil
	}
	t := by.Expr.Type()
	cast, faults := expr.Compile("cast(text as "+t.String()+")", expr.Scope{Fields: []expr.Field{{Name: "text", Type: vec.String}}, Zone: p.job.Zone})
	if len(faults) > 0 {
		return nil, fmt.Errorf("%s cannot be searched by: %w", by.Name, faults[0])
	}
	given := vec.Batch{Rows: 1, Columns: newVectors(1)}
	given.Columns[0].Reset(vec.String, 1)
	given.Columns[0].Strings[0] = *text
	var failures vec.Failures
	value := cast.Evaluator().Eval(&given, onlyRow, &failures)
	if len(failures) > 0 || t == vec.Int && strings.Contains(*text, ".") { // a cast would round
		return nil, fmt.Errorf("%s is of type %s, and %.100q is not", by.Name, t, *text)
	}
	return appendKeyField(nil, value, 0), nil
}

// Fields returns the keys of the rows. What is known only when a window closes is not among them.
func (q *Query) Fields() (names []string) {
	for _, field := range q.fields() {
		names = append(names, field.Name)
	}
	return names
}

func (q *Query) fields() []expr.Field {
	if r := q.node.report; r != nil {
		return r.Fields(r.Columns)
	}
	return q.node.keyed.Operator.(*plan.Rank).Updates.Fields
}

// Shard returns the only shard that can have the rows, if there is just one.
func (q *Query) Shard() (shard int32, only bool) {
	if q.node.report == nil || slices.ContainsFunc(q.filter, func(value []byte) bool { return value == nil }) {
		return 0, false
	}
	return int32(shuffle.ShardOf(q.node.stage.ID, slices.Concat(q.filter...), q.program.run.Shards)), true
}

// Run reads a shard's rows from a position on.
func (q *Query) Run(view *state.Snapshot, from []byte, limit int) (Page, error) {
	s := &Shard{program: q.program, view: view, clocks: map[uint64]*clock{}, results: new(record.Results), budget: math.MaxInt}
	if err := s.load(); err != nil {
		return Page{}, err
	}
	s.keepOnly(q.program.layout)
	s.catalog.Nodes = slices.DeleteFunc(s.catalog.Nodes, func(t *nodeState) bool { return t.ID != q.node.stage.ID })
	if s.bind(); len(s.catalog.Nodes) == 0 {
		return Page{}, nil
	}
	r := &search{Query: q, from: from, limit: limit}
	for _, value := range q.filter {
		if value == nil {
			break
		}
		r.prefix = append(r.prefix, value...)
	}
	switch op := s.catalog.Nodes[0].operator.(type) {
	case *ranking:
		r.ranks(op)
	case *panes:
		r.panes(op)
	case *sessions:
		r.stored(op.groups, op, tablePrefix(nil, op.Table))
	case wholeWindows:
		r.windows(op)
	}
	r.evaluate()
	return r.Page, s.err
}
