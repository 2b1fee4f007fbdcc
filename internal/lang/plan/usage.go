package plan

import (
	"slices"

	"github.com/weir/weir/internal/lang/expr"
)

// Usage is the columns that something reads. Only those are decoded, or carried into another stage.
type Usage map[usedColumn]bool

type usedColumn struct {
	stage *Stage
	slot  int
}

// Has reports whether a stage's slot is read.
func (u Usage) Has(s *Stage, slot int) bool { return u[usedColumn{s, slot}] }

// Slots marks slots of a stage.
func (u Usage) Slots(s *Stage, slots ...int) {
	for _, slot := range slots {
		u[usedColumn{s, slot}] = true
	}
}

// Fields marks the slots of fields.
func (u Usage) Fields(s *Stage, fields []expr.Field) {
	for _, field := range fields {
		u.Slots(s, field.Slot)
	}
}

// Exprs marks what expressions read. Any of them may be nil.
func (u Usage) Exprs(s *Stage, exprs ...*expr.Expr) {
	for _, e := range exprs {
		if e != nil {
			u.Slots(s, e.Slots()...)
		}
	}
}

// Only returns those of some fields whose slots in a stage are read.
func (u Usage) Only(s *Stage, fields []Carried) []Carried {
	return slices.DeleteFunc(fields, func(f Carried) bool { return !u.Has(s, f.To) })
}

// Carry drops the unused fields of a stage and of an edge into it, and marks the rest at the edge's start.
func (u Usage) Carry(s *Stage, edge *Edge) {
	s.Fields = slices.DeleteFunc(s.Fields, func(f expr.Field) bool { return !u.Has(s, f.Slot) })
	edge.Fields = u.Only(s, edge.Fields)
	for _, field := range edge.Fields {
		u.Slots(edge.Stage, field.Slot)
	}
}
