package processors

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/state"
)

// A Query asks for some of a report's current rows.
type Query struct {
	program *Program
	place   int // of the operator whose state has the rows
	op      operator.Searchable
	fields  []expr.Field
	filter  [][]byte // see operator.Search
}

// NewQuery takes the wanted values of some by fields as text, and nil for null.
func (p *Program) NewQuery(report *plan.Report, wanted map[string]*string) (*Query, error) {
	q := &Query{program: p, filter: make([][]byte, len(report.By))}
	for place, o := range p.operators {
		if op, ok := o.Operator.(operator.Searchable); ok {
			if searched, fields := op.Searches(); searched == report {
				q.place, q.op, q.fields = place, op, fields
			}
		}
	}
	for name, text := range wanted {
		i := slices.IndexFunc(report.By, func(c plan.Column) bool { return c.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("%q is no parameter, and not in the by of %s: [%s]", name, report.Name, plan.List(report.By, func(c plan.Column) string { return c.Name }, ""))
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
		return keyspace.AppendNull(nil), nil
	}
	t := by.Expr.Type()
	cast, faults := expr.Compile("cast(text as "+t.String()+")", expr.Scope{Fields: []expr.Field{{Name: "text", Type: vec.String}}, Zone: p.Job.Zone})
	if len(faults) > 0 {
		return nil, fmt.Errorf("%s cannot be searched by: %w", by.Name, faults[0])
	}
	given := vec.Batch{Rows: 1, Columns: batch.NewColumns(1)}
	given.Columns[0].Reset(vec.String, 1)
	given.Columns[0].Strings[0] = *text
	var failures vec.Failures
	value := cast.Evaluator().Eval(&given, batch.First, &failures)
	if len(failures) > 0 || t == vec.Int && strings.Contains(*text, ".") { // a cast would round
		return nil, fmt.Errorf("%s is of type %s, and %.100q is not", by.Name, t, *text)
	}
	return keyspace.AppendField(nil, value, 0), nil
}

// Fields returns the keys of the rows. What is known only when a window closes is not among them.
func (q *Query) Fields() (names []string) {
	for _, field := range q.fields {
		names = append(names, field.Name)
	}
	return names
}

// Shard returns the only shard that can have the rows, if there is just one.
func (q *Query) Shard() (shard int32, only bool) {
	if slices.ContainsFunc(q.filter, func(value []byte) bool { return value == nil }) {
		return 0, false
	}
	number, only := q.op.ShardOf(slices.Concat(q.filter...), q.program.Shards)
	return int32(number), only
}

// Run reads a shard's rows from a position on.
func (q *Query) Run(snapshot *state.Snapshot, from []byte, limit int) (operator.Page, error) {
	var shard stored
	store, layout := keyspace.View(snapshot), q.program.layout
	if err := shard.load(store); err != nil {
		return operator.Page{}, err
	}
	shard.catalog.keepOnly(layout, shard.clocks)
	search := &operator.Search{Filter: q.filter, From: from, Limit: limit}
	if e := shard.catalog.entry(layout[q.place].ID); e != nil {
		shard.catalog.locateParts(e, layout[q.place])
		q.op.Search(operator.NewContext(q.program.operators[q.place].env, &e.Entry, e.progress, store, nil), search)
	}
	return search.Page, store.Err()
}
