package build

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/delta"
	"github.com/weir/weir/processors/delta/alert"
	"github.com/weir/weir/processors/delta/constant"
	"github.com/weir/weir/processors/delta/group"
	"github.com/weir/weir/processors/delta/materialize"
	"github.com/weir/weir/processors/delta/now"
	"github.com/weir/weir/processors/delta/over"
	"github.com/weir/weir/processors/delta/upsert"
	"github.com/weir/weir/processors/window"
)

// This file and those named like it import the packages of the operators that take changes.

// A Step is what a front end says of any of those operators.
type Step struct {
	Node     string
	Revision int
	Text     string // what it does, for people
}

// keyed starts an operator with one exchange. Rows that are on the shard of a part of its key stay there.
func (s Step) keyed(identity string, x *plan.Exchange) delta.Keyed {
	k := delta.Keyed{Keyed: plan.Keyed{From: []*plan.Exchange{x}, Text: s.Text, Identity: identity, Revision: s.Revision}, Retracts: true}
	if routes := routesTo(x); routes != nil {
		k.Route, x.Local = routes[0], true
	}
	return k
}

// routesTo returns the places in an exchange's key of each list of fields that has chosen the rows' shards.
func routesTo(x *plan.Exchange) (routes [][]int) {
	for _, placed := range x.Stage.Placed {
		if route := placesOf(placed, canonicals(x.Key)); route != nil {
			routes = append(routes, route)
		}
	}
	return routes
}

// placesOf returns where each of some values is among all, or nil if one is missing.
func placesOf(some, all []string) []int {
	places := []int{}
	for _, value := range some {
		if places = append(places, slices.Index(all, value)); places[len(places)-1] < 0 {
			return nil
		}
	}
	return places
}

func canonicals(exprs []*expr.Expr) []string {
	all := []string{}
	for _, e := range exprs {
		all = append(all, e.Canonical())
	}
	return all
}

// routed returns the fields that choose an operator's shards, from those that stand for its key.
func routed(k *delta.Keyed, key []string) []string {
	if k.Route == nil {
		return key
	}
	fields := []string{}
	for _, place := range k.Route {
		fields = append(fields, key[place])
	}
	return fields
}

// Upsert adds what turns a source's records into changes. With byKafkaKey, a tombstone has only its Kafka key.
func (b *Builder) Upsert(node string, records Rows, key []expr.Field, byKafkaKey bool) Rows {
	x := &plan.Exchange{Edge: plan.Edge{Input: records.Input()}, Key: Refs(key)}
	op := &upsert.Operator{Keyed: Step{Node: node, Text: "keeps the last row of each key"}.keyed("", x)}
	if byKafkaKey {
		index := &upsert.Tombstones{Keyed: Step{Node: node, Text: "keeps the key that each Kafka key last had, for tombstones"}.keyed("", new(*x))}
		stage := b.Stage(node, index, expr.Field{Name: "key", Type: vec.String}, expr.Field{Name: "deletion", Type: vec.String})
		op.From = append(op.From, &plan.Exchange{Edge: plan.Edge{Input: plan.Input{Stage: stage}, Fields: []plan.Carried{{Field: stage.Fields[0]}, {Field: stage.Fields[1]}}}})
	}
	r := b.Carry(node, op, records, &x.Edge)
	r.Stage.Shape = plan.Shape{Unique: [][]string{canonicals(x.Key)}, Placed: [][]string{canonicals(x.Key)}, Bounded: true}
	return r
}

// Constant adds the rows of a table that is a file, or without a table one row that has no fields.
func (b *Builder) Constant(s Step, ticksOf *plan.Source, table *plan.Table, fields []expr.Field) Rows {
	op := &constant.Operator{Keyed: s.keyed("once", &plan.Exchange{Edge: plan.Edge{Input: plan.Input{Stage: ticksOf.Stage}}}), Table: table}
	r := Rows{Stage: b.Stage(s.Node, op, fields...), Depth: 1}
	r.Fields, r.Stage.Shape = slices.Clone(r.Stage.Fields), plan.Shape{Unique: [][]string{{}}, Bounded: true}
	for i, field := range fields {
		op.Fields = append(op.Fields, plan.Carried{Field: field, To: i})
	}
	if op.Retracts = table != nil; table != nil {
		op.Identity, r.Stage.Unique[0] = "table "+table.Name, canonicals(Refs(table.Key))
	}
	return r
}

// ChangingGroup adds a grouping. Its stage has that many slots, among which are those of the groups and of the calls.
func (b *Builder) ChangingGroup(s Step, from Rows, groups []plan.Column, calls []plan.Aggregate, slots int) (_ Rows, fault string) {
	x := &plan.Exchange{Edge: plan.Edge{Input: from.Input()}}
	var fields []expr.Field
	op := &group.Operator{Calls: calls}
	for _, g := range groups {
		x.Key, op.Groups = append(x.Key, g.Expr), append(op.Groups, g.Slot)
		fields = append(fields, expr.Field{Name: g.Name, Type: g.Expr.Type(), Slot: g.Slot, Canonical: ByCanonical(g.Expr)})
	}
	op.Keyed = s.keyed("group", x)
	key := canonicals(Refs(fields))
	stage := b.Stage(s.Node, op)
	stage.Fields, stage.Slots = append(fields, (&plan.Report{Aggregates: calls}).AggregateFields()...), slots
	stage.Shape = plan.Shape{Unique: [][]string{key}, Placed: [][]string{routed(&op.Keyed, key)}, Bounded: len(groups) == 0 || from.Stage.IsBounded()}
	if len(calls) > group.MaxCalls {
		fault = fmt.Sprintf("a grouping of changing rows has at most %d different aggregates", group.MaxCalls)
	}
	return Rows{Stage: stage, Depth: from.Depth + 1, Fields: slices.Clone(stage.Fields)}, fault
}

// MaxWindowCalls may share a partition and an order over changing rows.
const MaxWindowCalls = over.MaxCalls

// WindowFunctions share a partition and an order over changing rows. Their expressions read the input.
type WindowFunctions struct {
	Partition []*expr.Expr
	Order     []plan.SortKey
	Calls     []window.Call // without slots
	Gives     []expr.Field  // beside Calls, and likewise; their Canonicals say what the calls do
	First     int           // see window.Spec
}

func (o *WindowFunctions) identity() string {
	identity := fmt.Sprint("over ", o.First, canonicals(Refs(o.Gives)))
	for _, key := range o.Order {
		identity += fmt.Sprint(" ", key.Expr.Canonical(), key.Descending, key.NullsFirst)
	}
	return identity
}

// ChangingOver adds window functions. The rows that it returns have the fields of from, and then those that it gives.
func (b *Builder) ChangingOver(s Step, from Rows, o WindowFunctions) Rows {
	x := &plan.Exchange{Edge: plan.Edge{Input: from.Input()}, Key: o.Partition, Order: o.Order}
	op := &over.Operator{Keyed: s.keyed(o.identity(), x), Calls: o.Calls, First: o.First}
	r, partition := b.Carry(s.Node, op, from, &x.Edge), canonicals(o.Partition)
	r.Stage.Shape = plan.Shape{Placed: [][]string{routed(&op.Keyed, partition)}, Bounded: from.Stage.IsBounded() || o.First > 0 && len(partition) == 0}
	for i, field := range o.Gives {
		field = Give(r.Stage, field)
		if r.Fields, op.Calls[i].Slot = append(r.Fields, field), field.Slot; o.Calls[i].Func != "row_number" {
			continue
		}
		if r.Stage.Unique = append(r.Stage.Unique, append(slices.Clip(partition), field.Canonical)); o.First == 1 {
			r.Stage.Unique = append(r.Stage.Unique, partition)
		}
	}
	r.Stage.Unique = append(r.Stage.Unique, from.Stage.Unique...)
	return r
}

// A Clock gives the event time that some sources have reached, in its one field.
type Clock struct {
	Rows
	op *now.Clock
}

// NewClock adds a clock. One that leads follows the latest record, and not the watermark.
func (b *Builder) NewClock(s Step, sources []*plan.Source, leads bool) *Clock {
	op := &now.Clock{Keyed: keyed(plan.Keyed{Revision: s.Revision}), Leads: leads}
	for _, source := range sources {
		op.From = append(op.From, &plan.Exchange{Edge: plan.Edge{Input: plan.Input{Stage: source.Stage}}})
	}
	stage := b.Stage(s.Node, op, expr.Field{Name: "now", Type: vec.Time, Canonical: "now()"})
	return &Clock{Rows{Stage: stage, Fields: stage.Fields}, op}
}

// broadcast returns an exchange of the clock's rows, which matter for that long after a record's event time.
func (c *Clock) broadcast(span time.Duration) *plan.Exchange {
	c.op.Span = max(c.op.Span, span)
	return &plan.Exchange{Edge: plan.Edge{Input: c.Input()}, Broadcast: true}
}

// A Passing says whether a threshold, which reads a clock's field, has passed a value of each row.
type Passing struct {
	Value, Threshold *expr.Expr
	Inclusive        bool
	Span             time.Duration // how long after a row's event time that can happen, or Unbounded
}

// Passing adds a comparison with a clock. The rows that it returns have the fields of from, and then its result.
func (b *Builder) Passing(s Step, from Rows, clock *Clock, p Passing) Rows {
	x := &plan.Exchange{Edge: plan.Edge{Input: from.Input()}, Key: []*expr.Expr{p.Value}}
	op := &now.Passing{Keyed: s.keyed(fmt.Sprint("passing ", p.Threshold.Canonical(), p.Inclusive), x), Threshold: p.Threshold, Inclusive: p.Inclusive}
	op.From = append(op.From, clock.broadcast(p.Span))
	r := b.Carry(s.Node, op, from, &x.Edge)
	mark := Give(r.Stage, expr.Field{Name: "passed", Type: vec.Bool, Canonical: Derived("passed", op.Identity, p.Value.Canonical())})
	op.Mark, r.Fields = mark.Slot, append(r.Fields, mark)
	r.Stage.Shape = plan.Shape{Unique: from.Stage.Unique, Placed: [][]string{routed(&op.Keyed, canonicals(x.Key))}, Bounded: true}
	return r
}

// Key returns the first of the rows' unique lists of fields that they all have. It is nil if there is none.
func (r *Rows) Key() []expr.Field {
	for _, unique := range r.Stage.Unique {
		if places := placesOf(unique, canonicals(Refs(r.Fields))); places != nil {
			return r.fieldsAt(places)
		}
	}
	return nil
}

// fieldsAt returns some of the fields, each once and in their order.
func (r *Rows) fieldsAt(places []int) []expr.Field {
	fields := []expr.Field{}
	for _, place := range slices.Compact(slices.Sorted(slices.Values(places))) {
		fields = append(fields, r.Fields[place])
	}
	return fields
}

// Current is the operator that holds a changing node's rows.
type Current = materialize.Operator

// Materialize ends a changing node.
func (b *Builder) Materialize(s Step, from Rows) (Rows, *Current) {
	key := from.Key()
	x := &plan.Exchange{Edge: plan.Edge{Input: from.Input()}, Key: Refs(key)}
	s.Text = "holds the current rows"
	op := &Current{Keyed: s.keyed(fmt.Sprintf("current %q", from.Names()), x)}
	if op.ByRow = key == nil; op.ByRow {
		op.Route, x.Local = nil, false
	}
	r := b.Carry(s.Node, op, from, &x.Edge)
	if r.Times, r.Stage.Bounded = nil, from.Stage.IsBounded(); op.ByRow {
		return r, op
	}
	r.Stage.Unique, r.Stage.Placed = from.Stage.Unique, [][]string{routed(&op.Keyed, canonicals(x.Key))}
	op.Key = r.Key()
	return r, op
}

// ChangingAlert adds an alert on the rows of a key. clock is needed only if the condition has to last.
func (b *Builder) ChangingAlert(s Step, from Rows, key []expr.Field, when *expr.Expr, lasting time.Duration, clock *Clock) Rows {
	x := &plan.Exchange{Edge: plan.Edge{Input: from.Input()}, Key: Refs(key)}
	op := &alert.Operator{Keyed: s.keyed(fmt.Sprint("alert ", when.Canonical(), int64(lasting)), x), When: when, For: lasting}
	for i, field := range key {
		op.KeyNames = append(op.KeyNames, field.Name)
		if len(op.Route) != len(key) || op.Route[i] != i { // the whole key picks the shard, so that no edit moves its watch
			op.Route, x.Local = nil, false
		}
	}
	if op.Retracts = false; lasting > 0 {
		op.From = slices.Concat(op.From, []*plan.Exchange{clock.broadcast(lasting)}, timesOfTicks(from.Stage, lasting))
	}
	r := b.Carry(s.Node, op, from, &x.Edge)
	state := Give(r.Stage, expr.Field{Name: plan.AlertState, Type: vec.String, Canonical: Derived(plan.AlertState, when.Canonical())})
	op.Slot = state.Slot
	r.Put(state)
	return r
}

// timesOfTicks has the ticks of a stage's sources follow event time finely enough for a wait, and returns the exchanges
// that tell each tick's time. There are none for rows that windows or now() give, as those come later than their time's tick.
func timesOfTicks(stage *plan.Stage, wait time.Duration) (exchanges []*plan.Exchange) {
	if stage.FollowsEventTime() {
		return nil
	}
	step := max(wait/100, time.Millisecond).Truncate(time.Millisecond)
	for _, source := range stage.AllSources() {
		if !source.OfTable {
			source.TickStep = min(cmp.Or(source.TickStep, time.Second), step)
			exchanges = append(exchanges, &plan.Exchange{Edge: plan.Edge{Input: plan.Input{Stage: source.Stage}}, Broadcast: true})
		}
	}
	return exchanges
}
