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

// A Query asks for some of a node's current rows.
type Query struct {
	program *Program
	place   int // of the operator whose state has the rows
	op      operator.Searchable
	fields  []expr.Field
	filter  [][]byte // see operator.Search
}

// NewQuery takes the wanted values of some key fields as text, and nil for null.
func (p *Program) NewQuery(node string, wanted map[string]*string) (*Query, error) {
	stage, held := operator.Holder(p.Job, node)
	if stage == nil {
		return nil, fmt.Errorf("%.100q keeps no rows", node)
	}
	q := &Query{program: p, place: find(p.layout, stage.ID), op: stage.Origin.(operator.Searchable), fields: held.Fields, filter: make([][]byte, len(held.Key))}
	for name, text := range wanted {
		i := slices.IndexFunc(held.Key, func(f expr.Field) bool { return f.Name == name })
		if i < 0 {
			key := "by"
			if stage.TakesChanges() {
				key = "key"
			}
			return nil, fmt.Errorf("%q is no parameter, and not in the %s of %s: [%s]", name, key, node, plan.List(held.Key, func(f expr.Field) string { return f.Name }, ""))
		}
		var err error
		if q.filter[i], err = p.keyOfText(held.Key[i], text); err != nil {
			return nil, err
		}
	}
	return q, nil
}

func (p *Program) keyOfText(by expr.Field, text *string) ([]byte, error) {
	if text == nil {
		return keyspace.AppendNull(nil), nil
	}
	t := by.Type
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
	number, only := q.op.OnlyShard(q.filter, q.program.operators[q.place].env)
	return int32(number), only
}

// Run reads a shard's rows. The search needs no filter.
func (q *Query) Run(snapshot *state.Snapshot, search operator.Search) (operator.Page, error) {
	var shard stored
	store, layout := keyspace.View(snapshot), q.program.layout
	if err := shard.load(store); err != nil {
		return operator.Page{}, err
	}
	shard.takeUp(q.program)
	search.Filter = q.filter
	o, e := q.program.operators[q.place], shard.catalog.entry(layout[q.place].ID)
	if o.awaitsHistory(e) {
		return operator.Page{CatchingUp: true}, nil
	}
	if e != nil {
		locateParts(e, layout[q.place], shard.catalog.sent(e.ID))
		q.op.Search(operator.NewContext(o.env, &e.Entry, e.progress, store, nil), &search)
	} else { // a changing node may have rows before it has any input
		search.CatchingUp = o.timing.Ticks
	}
	return search.Page, store.Err()
}
