package build

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/delta/join"
)

// maxUnique lists of fields are kept for a join, since each multiplies those of its sides.
const maxUnique = 12

// A ChangingJoin is a join that keeps both its sides. Arrays are by side.
type ChangingJoin struct {
	Rows
	Sides [2][]expr.Field // in the join's stage, beside the fields of its inputs
	Mark  expr.Field      // if there is one

	op *join.Operator
}

// JoinSpec is join.Spec, in which any Mark but -1 asks for one.
type JoinSpec = join.Spec

// ChangingJoin adds a join. Its Rows have no Fields.
func (b *Builder) ChangingJoin(s Step, from [2]Rows, keys [2][]*expr.Expr, spec JoinSpec) *ChangingJoin {
	op := &join.Operator{Spec: spec}
	op.Keyed.Keyed = plan.Keyed{Text: s.Text, Revision: s.Revision, Identity: fmt.Sprint("join ", spec.Pairs, spec.Matched, spec.Unmatched)}
	op.Retracts = from[0].Stage.Retracts() || from[1].Stage.Retracts() || spec.Unmatched != [2]bool{}
	j := &ChangingJoin{Rows: Rows{Stage: b.Stage(s.Node, op), Depth: max(from[0].Depth, from[1].Depth) + 1}, op: op}
	for side, rows := range from {
		x := &plan.Exchange{Edge: plan.Edge{Input: rows.Input()}, Key: keys[side]}
		j.Sides[side], op.From = Bring(j.Stage, side, rows.Fields, &x.Edge), append(op.From, x)
		// A part of the key could have too few values to spread the other side.
		for _, route := range routesTo(x) {
			if len(route) == len(x.Key) && (op.Route == nil || slices.Equal(route, op.Route)) {
				op.Route, x.Local = route, true
			}
		}
	}
	if spec.Mark >= 0 {
		j.Mark = Give(j.Stage, expr.Field{Name: "exists", Type: vec.Bool, Canonical: Derived("mark", fmt.Sprint(j.Depth))})
		op.Mark = j.Mark.Slot
	}
	j.shape(from)
	return j
}

// Bring gives a join's stage the fields of one side, through an edge, and returns them.
func Bring(stage *plan.Stage, side int, fields []expr.Field, edge *plan.Edge) (brought []expr.Field) {
	for _, field := range fields {
		edge.Fields = append(edge.Fields, plan.Carried{Field: field, To: stage.Slots})
		field.Canonical = onSide(side, field.Canonical)[0]
		brought = append(brought, Give(stage, field))
	}
	return brought
}

func onSide(side int, canonicals ...string) []string {
	all := []string{}
	for _, canonical := range canonicals {
		all = append(all, Derived([]string{"left", "right"}[side], canonical))
	}
	return all
}

// SetCondition makes only the pairs match for which it holds. It reads the join's stage.
func (j *ChangingJoin) SetCondition(condition *expr.Expr) {
	j.op.Condition, j.op.Identity = condition, j.op.Identity+" "+condition.Canonical()
}

func (j *ChangingJoin) shape(from [2]Rows) {
	op, shape := j.op, &j.Stage.Shape
	var keys [2][]string
	var unique [2][][]string
	var atMostOne [2]bool // of a side's rows has any one key
	for side, x := range op.From {
		keys[side] = onSide(side, canonicals(x.Key)...)
		for _, fields := range x.Stage.Unique {
			unique[side] = append(unique[side], onSide(side, fields...))
			atMostOne[side] = atMostOne[side] || placesOf(fields, canonicals(x.Key)) != nil
		}
	}
	for side := range op.From {
		if isNeverPadded := !op.Unmatched[1-side] && (side == 0 || op.Pairs); !isNeverPadded {
			continue
		}
		if shape.Placed = append(shape.Placed, routed(&op.Keyed, keys[side])); atMostOne[1-side] || !op.Pairs {
			shape.Unique = append(shape.Unique, unique[side]...)
		}
	}
	for _, left := range unique[0] {
		for _, right := range unique[1] {
			if op.Pairs && op.Unmatched != [2]bool{true, true} {
				shape.Unique = append(shape.Unique, slices.Concat(left, right))
			}
		}
	}
	if op.Pairs && op.Unmatched == [2]bool{} { // so either side's key can stand for the other's
		for _, fields := range shape.Unique {
			shape.Unique = append(shape.Unique, replaced(fields, keys[0], keys[1]), replaced(fields, keys[1], keys[0]))
		}
	}
	shape.Unique, shape.Bounded = shape.Unique[:min(len(shape.Unique), maxUnique)], from[0].Stage.IsBounded() && from[1].Stage.IsBounded()
}

func replaced(fields, old, by []string) []string {
	fields = slices.Clone(fields)
	for i, field := range fields {
		if place := slices.Index(old, field); place >= 0 {
			fields[i] = by[place]
		}
	}
	return fields
}
