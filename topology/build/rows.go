package build

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/flow"
)

// Rows describes the rows at one point of the graph.
type Rows struct {
	Stage  *plan.Stage  // whose batches hold them
	Stream *plan.Stream // nil straight from the stage
	Depth  int          // the stages above; it tells apart the fields of two steps that are alike
	Fields []expr.Field
	Times  map[string]Time // by Canonical, for the fields that follow event time; it is never changed
}

// Input returns where a stage or stream reads them.
func (r *Rows) Input() plan.Input { return plan.Input{Stage: r.Stage, Stream: r.Stream} }

// Index returns the place of a field, or -1.
func (r *Rows) Index(name string) int {
	return slices.IndexFunc(r.Fields, func(f expr.Field) bool { return f.Name == name })
}

// Has reports whether there is such a field.
func (r *Rows) Has(name string) bool { return r.Index(name) >= 0 }

// Names lists the fields' names.
func (r *Rows) Names() []string {
	names := make([]string, len(r.Fields))
	for i, f := range r.Fields {
		names[i] = f.Name
	}
	return names
}

// Put adds a field, or replaces the one of its name in its place.
func (r *Rows) Put(f expr.Field) {
	if i := r.Index(f.Name); i >= 0 {
		r.Fields[i] = f
	} else {
		r.Fields = append(r.Fields, f)
	}
}

// Refs returns the expressions that are just those fields.
func Refs(fields []expr.Field) (refs []*expr.Expr) {
	for _, field := range fields {
		refs = append(refs, expr.Ref(field))
	}
	return refs
}

// Derived returns the Canonical of a field that a step makes from other things. It must never change.
func Derived(how string, from ...string) string {
	return how + "#" + strconv.FormatUint(plan.Fingerprint(from...), 16)
}

// Begin starts a node's stream on some rows, so that steps can be added.
func (b *Builder) Begin(node string, r *Rows) *plan.Stream {
	r.Stream = b.Stream(node, r.Input())
	return r.Stream
}

// Filter adds a step to the rows' stream.
func (r *Rows) Filter(condition *expr.Expr) {
	r.Stream.Steps = append(r.Stream.Steps, plan.Step{Expr: condition})
}

// Compute adds a step to the rows' stream, and returns the field that it sets.
func (r *Rows) Compute(name string, e *expr.Expr) expr.Field {
	field := expr.Field{Name: name, Type: e.Type(), Slot: NewSlot(r.Stage), Canonical: e.Canonical()}
	r.Stream.Steps = append(r.Stream.Steps, plan.Step{Expr: e, Name: name, Slot: field.Slot})
	return field
}

// Carry adds a stage into which an edge brings all the fields of some rows.
func (b *Builder) Carry(node string, origin plan.Origin, from Rows, edge *plan.Edge) Rows {
	r := Rows{Stage: b.Stage(node, origin), Depth: from.Depth + 1, Times: from.Times}
	edge.Input = from.Input()
	for _, field := range from.Fields {
		carried := Give(r.Stage, field)
		edge.Fields, r.Fields = append(edge.Fields, plan.Carried{Field: field, To: carried.Slot}), append(r.Fields, carried)
	}
	return r
}

// CarryInPlace is Carry in which each field keeps its slot, of which there are that many.
func (b *Builder) CarryInPlace(node string, origin plan.Origin, from Rows, edge *plan.Edge, slots int) Rows {
	r := Rows{Stage: b.Stage(node, origin), Depth: from.Depth + 1, Fields: slices.Clone(from.Fields)}
	edge.Input, r.Stage.Fields, r.Stage.Slots = from.Input(), slices.Clone(from.Fields), slots
	for _, field := range from.Fields {
		edge.Fields = append(edge.Fields, plan.Carried{Field: field, To: field.Slot})
	}
	return r
}

// Expand adds the stage of the rows that e makes. They have the fields of from, and then those that it gives.
func (b *Builder) Expand(node string, e *plan.Expand, from Rows, gives []expr.Field) Rows {
	e.From = new(plan.Edge)
	r := b.Carry(node, e, from, e.From)
	r.Stage.Placed = from.Stage.Placed
	for _, field := range gives {
		field.Canonical = Derived("expanded", e.Identity, strconv.Itoa(r.Depth), field.Canonical)
		field = Give(r.Stage, field)
		e.Gives = append(e.Gives, field)
		r.Put(field)
	}
	return r
}

// Explode returns the expansion that makes a row of each element of a list.
func Explode(name string, list *expr.Expr) (*plan.Expand, []expr.Field) {
	return &plan.Expand{
		Text: "explode " + name, Args: []*expr.Expr{list}, Identity: "explode " + list.Canonical(),
		New: func() plan.Transform { return flow.Explode{} },
	}, []expr.Field{{Name: name, Type: list.Type().Item()}}
}

// Hop returns the expansion that makes a row for each window that holds a time.
func Hop(w plan.Window, time *expr.Expr) (*plan.Expand, []expr.Field) {
	return &plan.Expand{
		Text: "repeats rows for windows of " + w.String(), Args: []*expr.Expr{time}, Identity: fmt.Sprint("hop ", w, w.Zone, time.Canonical()),
		New: func() plan.Transform { return flow.Hop{Window: w} },
	}, []expr.Field{{Name: plan.WindowStart, Type: vec.Time, Canonical: plan.WindowStart}, {Name: plan.WindowEnd, Type: vec.Time, Canonical: plan.WindowEnd}}
}

// Union adds the stage of all the rows of some inputs, whose fields are alike and in the same order.
func (b *Builder) Union(node string, inputs []Rows) Rows {
	return b.unite(node, inputs, func(i int) string { return inputs[i].Input().Node() })
}

// UnionInOrder is Union for inputs that only their places tell apart.
func (b *Builder) UnionInOrder(node string, inputs []Rows) Rows {
	return b.unite(node, inputs, strconv.Itoa)
}

func (b *Builder) unite(node string, inputs []Rows, name func(input int) string) Rows {
	union := new(plan.Union)
	r := Rows{Stage: b.Stage(node, union), Times: map[string]Time{}}
	for _, in := range inputs {
		union.From, r.Depth = append(union.From, &plan.Edge{Input: in.Input()}), max(r.Depth, in.Depth+1)
	}
	for place, field := range inputs[0].Fields {
		var origins []string
		t, isTimed := inputs[0].Times[field.Canonical]
		for i, in := range inputs {
			own := in.Fields[place]
			other, ok := in.Times[own.Canonical]
			t, isTimed = t.Or(other), isTimed && ok
			union.From[i].Fields = append(union.From[i].Fields, plan.Carried{Field: own, To: r.Stage.Slots})
			origins = append(origins, Derived("branch", name(i), own.Canonical))
		}
		slices.Sort(origins)
		field.Canonical = Derived("union", origins...)
		if r.Fields = append(r.Fields, Give(r.Stage, field)); isTimed {
			r.Times[field.Canonical] = t
		}
	}
	return r
}
