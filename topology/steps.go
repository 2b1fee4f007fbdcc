package topology

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/join"
	"github.com/weir/weir/topology/build"
	"github.com/weir/weir/topology/yamltree"
)

// The steps in this file start a new stage.

// expand goes on with the rows that e makes. They have the given fields, after the old ones if those are kept.
func (s *streamLoader) expand(e *plan.Expand, keepFields bool, gives []expr.Field) {
	from := s.rows.Rows
	if !keepFields {
		from.Fields = nil
	}
	r := s.rows.then(s.Expand(s.node.name, e, from, gives))
	for _, field := range gives {
		delete(r.broken, field.Name)
	}
	s.begin(r)
}

func (s *streamLoader) loadExplode(v *value) {
	if !s.isFilled(v, yamltree.Map, "explode") {
		s.rows.partial = true
		return
	}
	if len(v.Entries) > 1 {
		s.Errorf(v.Entries[1].Key, "explode takes one list; for every combination of two, use two steps")
		s.rows.partial = true
	}
	entry := v.Entries[0]
	name := entry.Key.Text
	s.checkFieldName(entry.Key)
	list := s.compute(entry.Value, quoted("field", name), &s.rows)
	if list != nil && !list.Type().IsList() {
		s.Errorf(entry.Value, "explode needs a list, but this is of type %s; string_split and regexp_extract_all make lists", list.Type())
		list = nil
	}
	if list == nil {
		s.rows.putBroken(name)
		return
	}
	explode, gives := build.Explode(name, list)
	s.expand(explode, true, gives)
}

// keyFields reads a field, or a list of them, that rows are matched by.
func (l *loader) keyFields(v *value, what string, in *rows) (fields []expr.Field, ok bool) {
	items := []*value{v}
	if v != nil && v.Kind == yamltree.List {
		if !l.isFilled(v, yamltree.List, what) {
			return nil, false
		}
		items = v.Items
	}
	for _, item := range items {
		switch field, found := l.field(item, what, in); {
		case !found:
		case slices.ContainsFunc(fields, named(field.Name)):
			l.Errorf(item, "%q is in %s twice", field.Name, what)
		case l.canBeKey(item, field.Type, what):
			fields = append(fields, field)
		}
	}
	return fields, len(fields) == len(items)
}

func (l *loader) canBeKey(at *value, t vec.Type, what string) bool {
	switch {
	case t == vec.Null:
		l.Errorf(at, "this is always null, so it has no type for %s; cast it to one", what)
	case t.IsList():
		l.Errorf(at, "a list cannot be in %s; explode it, or use array_to_string", what)
	default:
		return true
	}
	return false
}

func (s *streamLoader) loadDedupe(v *value) {
	step := s.object(v, v, "dedupe", keys{known: "by within"})
	by, ok := s.keyFields(s.required(step, "by"), "by", &s.rows)
	within := s.positiveDuration(s.required(step, "within"), "within", time.Second)
	if !ok {
		return
	}
	exchange := &plan.Exchange{Key: build.Refs(by)}
	dedupe := build.Dedupe(plan.Keyed{
		From: []*plan.Exchange{exchange}, Revision: s.revision,
		Text:     fmt.Sprintf("dedupe by %s within %s", plan.Names(by), plan.DurationText(within)),
		Identity: fmt.Sprint("dedupe ", int64(within)),
	}, within)
	s.begin(s.rows.then(s.Carry(s.node.name, dedupe, s.rows.Rows, &exchange.Edge)))
}

func (s *streamLoader) loadJoin(v *value) {
	step := s.object(v, v, "join", keys{known: "with by within kind"})
	with := s.required(step, "with")
	left, right := s.rows, s.rowsOf(s.node, with, "with")
	s.refuseChanges(with, "join", "write a view", &right)
	leftKey, ok := s.keyFields(s.required(step, "by"), "by", &left)
	within := s.duration(s.required(step, "within"), "within", 0)
	kind, _ := s.choice(step.get("kind"), "kind", keys{known: "inner left right full"})
	outer := [2]bool{kind == "left" || kind == "full", kind == "right" || kind == "full"}
	rightKey := s.matchKey(step.get("by"), leftKey, &right, with)
	if !ok || len(rightKey) < len(leftKey) || right.partial {
		s.rows.partial = true
		return
	}
	if kind == "" {
		kind = "inner"
	}
	from := []*plan.Exchange{{Edge: plan.Edge{Input: left.Input()}, Key: build.Refs(leftKey)}, {Edge: plan.Edge{Input: right.Input()}, Key: build.Refs(rightKey)}}
	stage := s.Stage(s.node.name, build.Join(plan.Keyed{
		From: from, Revision: s.revision,
		Text:     fmt.Sprintf("%s join with %s by %s within %s", kind, with.Text, plan.Names(leftKey), plan.DurationText(within)),
		Identity: fmt.Sprint("join ", kind, " ", int64(within)),
	}, join.Spec{Reach: [2]time.Duration{within, within}, Outer: outer}))
	r := left.then(build.Rows{Stage: stage, Depth: max(left.Depth, right.Depth) + 1, Times: map[string]build.Time{}})
	r.partial = r.partial || len(right.broken) > 0
	bring := func(side int, field expr.Field, name, how string) {
		from[side].Fields = append(from[side].Fields, plan.Carried{Field: field, To: stage.Slots})
		r.put(build.Give(stage, expr.Field{Name: name, Type: field.Type, Canonical: build.Derived(how, field.Canonical)}))
		if t, ok := []rows{left, right}[side].Times[field.Canonical]; ok && !outer[1-side] {
			r.Times[build.Derived(how, field.Canonical)] = t.Delayed(within)
		}
	}
	for _, field := range left.Fields {
		if i := slices.IndexFunc(rightKey, named(field.Name)); i >= 0 {
			from[1].Fields = append(from[1].Fields, plan.Carried{Field: rightKey[i], To: stage.Slots})
			how := "key"
			if slices.ContainsFunc(leftKey[:i], func(f expr.Field) bool { return f.Canonical == field.Canonical }) {
				how += strconv.Itoa(i) // they may differ on the other side
			}
			bring(0, field, field.Name, how)
		} else {
			bring(0, field, field.Name, "left")
		}
	}
	for _, field := range right.Fields {
		if !slices.ContainsFunc(rightKey, named(field.Name)) {
			bring(1, field, s.freeName(with, field.Name, &r, &right), "right")
		}
	}
	s.begin(r)
}

// matchKey finds the other side's fields for a key.
func (l *loader) matchKey(by *value, key []expr.Field, other *rows, name *value) (matched []expr.Field) {
	for _, field := range key {
		switch i := other.Index(field.Name); {
		case i < 0 && other.excuses(field.Name):
		case i < 0:
			l.Errorf(by, "%q has no field %q, and a key needs the same name on both sides; give it that name with set, or with from in its source (%[1]q has %[3]s)",
				name.Text, field.Name, plan.Names(other.Fields))
		case other.Fields[i].Type != field.Type:
			l.Errorf(by, "%q is of type %s here and %s in %q; cast it with set first", field.Name, field.Type, other.Fields[i].Type, name.Text)
		default:
			matched = append(matched, other.Fields[i])
		}
	}
	return matched
}

// freeName returns the name of a field that another node brings.
func (l *loader) freeName(node *value, name string, into, from *rows) string {
	if !into.Has(name) {
		return name
	}
	longer := node.Text + "_" + name
	if into.Has(longer) || from.Has(longer) {
		l.Errorf(node, "the field %q of %q would be named %q, which is taken too; rename or drop one of them first", name, node.Text, longer)
	}
	return longer
}
