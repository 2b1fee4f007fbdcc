package build

import (
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/delta/derive"
)

// Derive adds a Go program's functions over rows that have a key. identity says how they encode what they make.
func (b *Builder) Derive(s Step, from Rows, identity string, newFunc func() derive.Func) Rows {
	x := &plan.Exchange{Edge: plan.Edge{Input: from.Input()}, Key: Refs(from.Key())}
	for _, field := range from.Fields {
		x.Fields = append(x.Fields, plan.Carried{Field: field, To: field.Slot})
	}
	stage := b.Stage(s.Node, &derive.Operator{Keyed: s.keyed("derive "+identity, x), New: newFunc})
	for _, name := range []string{derive.IDSlot: "id", derive.KeySlot: "key", derive.ValueSlot: "value"} {
		Give(stage, expr.Field{Name: name, Type: vec.String, Canonical: name})
	}
	return Rows{Stage: stage, Depth: from.Depth + 1, Fields: slices.Clone(stage.Fields)}
}
