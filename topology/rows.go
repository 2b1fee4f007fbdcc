package topology

import (
	"maps"
	"slices"

	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/suggest"
)

// rows describes the rows at one point of the graph.
type rows struct {
	stage  *stage       // whose batches hold them
	stream *plan.Stream // nil straight from the stage
	depth  int          // the stages above; it tells apart the fields of two steps that are alike

	fields  []expr.Field
	broken  map[string]bool // names whose definitions have been reported
	partial bool            // a reported problem hides some of the names
}

func newRows(s *stage) rows { return rows{stage: s, broken: map[string]bool{}} }

// unknownRows stands for an input that has been reported, so that its readers can still be checked.
func (l *loader) unknownRows(reader *node) rows {
	r := newRows(l.addStage(reader, new(plan.Union)))
	r.partial = true
	return r
}

func (r *rows) clone() rows {
	c := *r
	c.fields, c.broken = slices.Clone(r.fields), maps.Clone(r.broken)
	return c
}

func (r *rows) input() plan.Input { return plan.Input{Stage: r.stage.Stage, Stream: r.stream} }

func (r *rows) index(name string) int {
	return slices.IndexFunc(r.fields, named(name))
}

func (r *rows) names() []string {
	names := make([]string, len(r.fields))
	for i, f := range r.fields {
		names[i] = f.Name
	}
	return names
}

// put adds a field, or replaces the one of its name in its place.
func (r *rows) put(f expr.Field) {
	delete(r.broken, f.Name)
	if i := r.index(f.Name); i >= 0 {
		r.fields[i] = f
	} else {
		r.fields = append(r.fields, f)
	}
}

func (r *rows) putBroken(name string) {
	r.broken[name] = true
	if i := r.index(name); i >= 0 {
		r.fields = slices.Delete(r.fields, i, i+1)
	}
}

// putUnresolved stands in for a field that was not found in from, under the name meant as well.
func (r *rows) putUnresolved(name string, from *rows) {
	r.broken[name] = true
	if meant, ok := suggest.Closest(name, from.names()); ok && !r.has(meant) {
		r.broken[meant] = true
	}
}

func (r *rows) has(name string) bool { return r.index(name) >= 0 }

// excuses reports whether an earlier problem may be why a name is unknown.
func (r *rows) excuses(name string) bool { return r.partial || r.broken[name] }

// field reads v as the name of one of the rows' fields.
func (l *loader) field(v *value, what string, in *rows) (expr.Field, bool) {
	name, ok := l.text(v, what)
	if !ok {
		return expr.Field{}, false
	}
	if i := in.index(name); i >= 0 {
		return in.fields[i], true
	}
	if !in.excuses(name) {
		l.Errorf(v, "unknown field %q%s", name, advice(name, in.names()))
	}
	return expr.Field{}, false
}

// checkFieldName checks the name of a new field or column.
func (l *loader) checkFieldName(key *value, remedy string) bool {
	switch key.Text {
	case "":
		l.Errorf(key, "a field needs a name")
	case plan.WindowStart, plan.WindowEnd, plan.RankField, plan.AlertState:
		l.Errorf(key, "the name %q is reserved for a field that Weir adds%s", key.Text, remedy)
	default:
		return true
	}
	return false
}
