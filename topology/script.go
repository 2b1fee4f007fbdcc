package topology

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/script"
	"github.com/weir/weir/internal/lang/script/lua"
	"github.com/weir/weir/topology/build"
	"github.com/weir/weir/topology/yamltree"
)

// loadScript takes the code alone, whose rows have the input's fields, or a map of the code and its fields.
func (s *streamLoader) loadScript(v *value) {
	code, takes := v, slices.Clone(s.rows.Fields)
	gives, whole := slices.Clone(takes), true
	if v.Kind == yamltree.Map {
		step := s.object(v, v, "script", keys{known: "code fields"})
		if code, whole = s.required(step, "code"), !step.hasStrayKeys; step.get("fields") != nil {
			gives, whole = s.scriptFields(step.get("fields"))
		}
	}
	var program *lua.Program
	source, ok := s.text(code, "the script")
	if ok {
		var fault *lua.Error
		if program, fault = lua.Compile(source, script.Parameter); fault != nil {
			s.ErrorWithin(code, fault.Offset, fault.Message)
		}
	}
	// The script may read any field, so what it gives depends on them all.
	meaning := []string{source}
	for _, field := range takes {
		meaning = append(meaning, field.Name, field.Canonical)
	}
	for i, field := range gives {
		gives[i] = expr.Field{Name: field.Name, Type: field.Type, Canonical: field.Name}
		meaning = append(meaning, field.Name, field.Type.String())
	}
	s.expand(&plan.Expand{
		Text: "script", Args: build.Refs(takes), Identity: "script " + strconv.FormatUint(plan.Fingerprint(meaning...), 16),
		New: func() plan.Transform { return script.New(program, takes, gives) },
	}, false, gives)
	s.rows.partial = s.rows.partial || !whole
}

func (s *streamLoader) scriptFields(v *value) (fields []expr.Field, whole bool) {
	if !s.isFilled(v, yamltree.Map, "fields") {
		return nil, false
	}
	if len(v.Entries) > build.MaxSlots {
		s.Errorf(v, "a script returns at most %d fields", build.MaxSlots)
		return nil, false
	}
	for _, e := range v.Entries {
		if !s.rows.Has(e.Key.Text) { // it may pass on one that Weir has added
			s.checkFieldName(e.Key)
		}
		if t, ok := s.fieldType(e.Value, fmt.Sprintf("field %q", e.Key.Text)); ok {
			fields = append(fields, expr.Field{Name: e.Key.Text, Type: t})
		}
	}
	return fields, len(fields) == len(v.Entries)
}
