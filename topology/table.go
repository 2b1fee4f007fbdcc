package topology

import (
	"path/filepath"
	"slices"

	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology/build"
)

func (l *loader) buildTable(n *node) {
	body := l.object(n.body, n.key, n.String(), keys{known: "topic file " + formatKeys + " key"})
	s := &source{Source: &plan.Source{Index: len(l.Job.Tables), Name: n.name}, body: body, config: format.Config{Kind: format.JSON, TimeField: -1, Untimed: true, Zone: l.Job.Zone}}
	n.table = &plan.Table{Source: s.Source}
	l.Job.Tables = append(l.Job.Tables, n.table)
	n.source, n.to, n.rows = s, body.get("topic"), newRows(new(plan.Stage))
	if file, ok := l.text(body.get("file"), "file"); ok {
		if n.table.File = file; !filepath.IsAbs(file) {
			n.table.File = filepath.Join(l.folder, file)
		}
		if n.to != nil {
			l.Errorf(n.to, "a table is read from a topic or from a file, not from both")
		}
	}
	l.loadFormat(s)
	l.loadFields(s, &n.rows)
	var ok bool
	n.table.Key, ok = l.keyFields(l.required(body, "key"), "key", &n.rows)
	n.rows.partial = n.rows.partial || !ok
	n.planChanges = func() (build.Rows, error) { return l.tableChanges(n) }
}

func (s *streamLoader) loadLookup(v *value) {
	step := s.object(v, v, "lookup", keys{known: "table by"})
	name, written := s.required(step, "table"), s.required(step, "by")
	n := s.tableNamed(name)
	by, ok := s.keyFields(written, "by", &s.rows)
	if n == nil || n.rows.partial || !ok || !s.fitsKey(written, by, n) {
		s.rows.partial = true
		return
	}
	lookup := &plan.Lookup{Table: n.table, By: build.Refs(by)}
	origin := []string{n.name}
	for i := range by {
		origin = append(origin, by[i].Canonical, n.table.Key[i].Canonical)
	}
	s.rows.partial = s.rows.partial || len(n.rows.broken) > 0
	for _, field := range n.rows.Fields {
		if !slices.ContainsFunc(n.table.Key, named(field.Name)) {
			slot := build.NewSlot(s.rows.Stage)
			lookup.Fields = append(lookup.Fields, plan.Carried{Field: field, To: slot})
			s.rows.put(expr.Field{Name: s.freeName(name, field.Name, &s.rows, &n.rows), Type: field.Type, Slot: slot, Canonical: build.Derived("lookup", append(origin, field.Canonical)...)})
		}
	}
	s.rows.Stream.Steps = append(s.rows.Stream.Steps, plan.Step{Lookup: lookup})
}

func (l *loader) tableNamed(v *value) *node {
	name, ok := l.text(v, "table")
	switch n := l.named[name]; {
	case !ok || n == nil && l.nodesLost:
	case n == nil:
		l.Errorf(v, "unknown table %q%s", name, advice(name, l.namesOf(func(n *node) bool { return n.kind == plan.TableNode })))
	case n.kind != plan.TableNode:
		l.Errorf(v, "lookup needs a table, and %q is a %s; to pair rows of two streams, use join", name, n.kind)
	default:
		l.buildNode(n)
		return n
	}
	return nil
}

func (l *loader) fitsKey(at *value, by []expr.Field, table *node) bool {
	key := table.table.Key
	if len(by) != len(key) {
		l.Errorf(at, "by needs a field for each of the key of %s: %s", table, plan.Names(key))
		return false
	}
	for i := range by {
		if by[i].Type != key[i].Type {
			l.Errorf(at, "%q is of type %s, but the key %q of %s is of type %s; cast it with set first", by[i].Name, by[i].Type, key[i].Name, table, key[i].Type)
			return false
		}
	}
	return true
}
