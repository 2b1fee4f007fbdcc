package topology

import (
	"slices"
	"strconv"

	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/plan"
)

// A stage is a plan.Stage that learns which of its slots are used. Only those are decoded or carried.
type stage struct {
	*plan.Stage
	used   map[int]bool
	source *source // nil unless it is a source's
}

func (l *loader) addStage(n *node, origin plan.Origin) *stage {
	s := &stage{Stage: &plan.Stage{Index: len(l.stages), Node: n.name, Origin: origin}, used: map[int]bool{}}
	l.stages, l.job.Stages = append(l.stages, s), append(l.job.Stages, s.Stage)
	return s
}

func (s *stage) use(slot int) { s.used[slot] = true }

// useAllOf marks what e reads. e may be nil.
func (s *stage) useAllOf(e *expr.Expr) {
	if e != nil {
		for _, slot := range e.Slots() {
			s.use(slot)
		}
	}
}

// ref returns the expression that is one of the stage's fields.
func (s *stage) ref(f expr.Field) *expr.Expr {
	s.use(f.Slot)
	return expr.Ref(f)
}

func (s *stage) newSlot() int {
	s.Slots++
	return s.Slots - 1
}

// give adds a field that the stage's origin fills.
func (s *stage) give(f expr.Field) expr.Field {
	f.Slot = s.newSlot()
	s.Fields = append(s.Fields, f)
	return f
}

// enter starts the rows of a new stage that is made from some rows.
func (s *stage) enter(from *rows) rows {
	r := from.clone()
	r.stage, r.stream, r.fields = s, nil, nil
	r.depth++
	return r
}

// carry brings all the fields of some rows into a new stage, as they are.
func (s *stage) carry(from *rows, edge *plan.Edge) rows {
	r := s.enter(from)
	edge.Input = from.input()
	for _, field := range from.fields {
		carried := s.give(field)
		edge.Fields, r.fields = append(edge.Fields, plan.Carried{Field: field, To: carried.Slot}), append(r.fields, carried)
	}
	return r
}

// derived returns the Canonical of a field that a step makes from other things. It must never change.
func derived(how string, from ...string) string {
	return how + "#" + strconv.FormatUint(plan.Fingerprint(from...), 16)
}

// prune stops carrying what nothing uses, from the outputs back to the sources.
func (l *loader) prune() {
	for _, s := range slices.Backward(l.stages) {
		var edges []*plan.Edge
		switch origin := s.Origin.(type) {
		case *plan.Union:
			edges = origin.From
		case *plan.Expand:
			edges = append(edges, origin.From)
		case *plan.Keyed:
			for _, exchange := range origin.From {
				edges = append(edges, &exchange.Edge)
			}
		case *plan.Source:
			for i := range s.source.config.Fields {
				s.source.config.Fields[i].Used = s.used[i]
			}
		}
		if edges != nil {
			s.Fields = slices.DeleteFunc(s.Fields, func(f expr.Field) bool { return !s.used[f.Slot] })
		}
		for _, edge := range edges {
			edge.Fields = s.onlyUsed(edge.Fields)
			for _, field := range edge.Fields {
				l.stages[edge.Stage.Index].use(field.Slot)
			}
		}
	}
}

func (s *stage) onlyUsed(fields []plan.Carried) []plan.Carried {
	return slices.DeleteFunc(fields, func(f plan.Carried) bool { return !s.used[f.To] })
}
