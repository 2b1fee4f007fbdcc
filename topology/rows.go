package topology

import (
	"maps"
	"slices"

	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/suggest"
	"github.com/weir/weir/topology/build"
)

// rows are build.Rows, and what is known to be wrong with them.
type rows struct {
	build.Rows
	broken  map[string]bool // names whose definitions have been reported
	partial bool            // a reported problem hides some of the names
}

func newRows(s *plan.Stage) rows { return rows{Rows: build.Rows{Stage: s}, broken: map[string]bool{}} }

// unknownRows stands for an input that has been reported, so that its readers can still be checked.
func (l *loader) unknownRows(reader *node) rows {
	r := newRows(l.Stage(reader.name, new(plan.Union)))
	r.partial = true
	return r
}

// then returns rows that are made from these, and so have their problems.
func (r *rows) then(next build.Rows) rows {
	next.Fields = slices.Clone(next.Fields)
	return rows{next, maps.Clone(r.broken), r.partial}
}

func (r *rows) put(f expr.Field) {
	delete(r.broken, f.Name)
	r.Put(f)
}

func (r *rows) putBroken(name string) {
	r.broken[name] = true
	if i := r.Index(name); i >= 0 {
		r.Fields = slices.Delete(r.Fields, i, i+1)
	}
}

// putUnresolved stands in for a field that was not found in from, under the name meant as well.
func (r *rows) putUnresolved(name string, from *rows) {
	r.broken[name] = true
	if meant, ok := suggest.Closest(name, from.Names()); ok && !r.Has(meant) {
		r.broken[meant] = true
	}
}

// excuses reports whether an earlier problem may be why a name is unknown.
func (r *rows) excuses(name string) bool { return r.partial || r.broken[name] }

// field reads v as the name of one of the rows' fields.
func (l *loader) field(v *value, what string, in *rows) (expr.Field, bool) {
	name, ok := l.text(v, what)
	if !ok {
		return expr.Field{}, false
	}
	if i := in.Index(name); i >= 0 {
		return in.Fields[i], true
	}
	if !in.excuses(name) {
		l.Errorf(v, "unknown field %q%s", name, advice(name, in.Names()))
	}
	return expr.Field{}, false
}

// checkFieldName checks the name of a new field or column.
func (l *loader) checkFieldName(key *value) bool {
	switch key.Text {
	case "":
		l.Errorf(key, "a field needs a name")
	case plan.WindowStart, plan.WindowEnd, plan.RankField, plan.AlertState:
		l.Errorf(key, "the name %q is reserved for a field that Weir adds", key.Text)
	default:
		return true
	}
	return false
}
