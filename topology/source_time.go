package topology

import (
	"regexp"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology/build"
	"github.com/weir/weir/topology/yamltree"
)

// plainName matches what reads as a field's name, known or not, rather than as an expression.
var plainName = regexp.MustCompile(`^[\pL\pN_$@.]*$`)

// loadTime reads a source's event time: a field, an expression, or a map that gives the expression a name.
func (l *loader) loadTime(s *source, r *rows) {
	v := s.body.get("time")
	switch s.NamesTime = v != nil; {
	case v != nil && v.Kind == yamltree.Map && len(v.Entries) == 1:
		name := v.Entries[0].Key
		if l.checkFieldName(name) && r.Has(name.Text) {
			l.Errorf(name, "the name %q is taken by a field", name.Text)
		} else if s.body.get("changes") != nil {
			l.Errorf(name, "a source that changes has only its declared fields; write the expression without a name")
		}
		l.loadComputedTime(s, r, v.Entries[0].Value, name.Text)
	case v != nil && v.Kind == yamltree.Scalar && !r.Has(v.Text) && !plainName.MatchString(v.Text):
		l.loadComputedTime(s, r, v, "")
	default:
		l.loadTimeField(s, r, v)
	}
}

func (l *loader) loadTimeField(s *source, r *rows, v *value) {
	field, ok := l.field(v, "time", r)
	if !ok {
		return
	}
	if field.Type != vec.Time {
		l.Errorf(v, "the event time needs a field of type time, but %q is of type %s; a number is read with {type: time, layout: unix_ms}",
			field.Name, field.Type)
		return
	}
	s.config.TimeField, r.Times = field.Slot, map[string]build.Time{field.Canonical: build.EventTime}
}

func (l *loader) loadComputedTime(s *source, r *rows, v *value, name string) {
	e := l.compute(v, "time", r)
	if e != nil && e.Type() != vec.Time {
		l.Errorf(v, "the event time must be a time, but this is of type %s", e.Type())
		e = nil
	}
	if e == nil {
		r.putBroken(name)
		return
	}
	s.Time, r.Times = &plan.ComputedTime{Expr: e, Name: name}, map[string]build.Time{e.Canonical(): build.EventTime}
	s.config.Untimed, s.config.TimeInputs = true, e.Slots()
	if name != "" {
		s.Time.Slot = build.NewSlot(s.Stage)
		r.put(expr.Field{Name: name, Type: vec.Time, Slot: s.Time.Slot, Canonical: e.Canonical()})
	}
}
