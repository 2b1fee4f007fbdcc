package topology

import (
	"maps"
	"slices"

	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology/build"
)

// Extensions are what a Go program has added to the language of job files, by name.
type Extensions struct {
	Functions  map[string]expr.UserFunction
	Aggregates map[string]expr.UserAggregate
	Processors map[string]Processor
}

// A Processor is the code of a use step. It reads some fields of a row, and makes rows that have others too.
type Processor struct {
	Takes, Gives []expr.Field // without slots
	New          func() plan.Transform
}

func (s *streamLoader) loadUse(v *value) {
	name, ok := s.text(v, "use")
	processor, known := s.extensions.Processors[name]
	if !known {
		if ok && len(s.extensions.Processors) == 0 {
			s.Errorf(v, "unknown processor %q: this weir has none; a Go program adds its own with weir.Main(weir.Processor(…))", name)
		} else if ok {
			s.Errorf(v, "unknown processor %q%s", name, advice(name, slices.Sorted(maps.Keys(s.extensions.Processors))))
		}
		s.rows.partial = true
		return
	}
	e, identity := &plan.Expand{Text: "use " + name, New: processor.New}, []string{name}
	for _, wanted := range processor.Takes {
		switch i := s.rows.Index(wanted.Name); {
		case i < 0 && s.rows.excuses(wanted.Name):
		case i < 0:
			s.Errorf(v, "%s needs a field %q of type %s, which the rows lack; make it with set first", name, wanted.Name, wanted.Type)
		case s.rows.Fields[i].Type != wanted.Type:
			s.Errorf(v, "%s needs %q to be of type %s, not %s; cast it with set first", name, wanted.Name, wanted.Type, s.rows.Fields[i].Type)
		default:
			e.Args, identity = append(e.Args, expr.Ref(s.rows.Fields[i])), append(identity, s.rows.Fields[i].Canonical)
		}
	}
	e.Identity = build.Derived("use", identity...)
	gives := slices.Clone(processor.Gives)
	for i := range gives {
		named := *v
		named.Text, gives[i].Canonical = gives[i].Name, gives[i].Name+" "+gives[i].Type.String()
		s.checkFieldName(&named)
	}
	s.expand(e, true, gives)
}
