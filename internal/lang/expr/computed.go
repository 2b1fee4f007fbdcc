package expr

import "github.com/weir/weir/internal/data/vec"

// A Loop fills out at the rows from a batch's columns. Its strings are valid until its next call.
type Loop func(columns []*vec.Vector, rows vec.Selection, out *vec.Vector, failures *vec.Failures)

// Computed returns the expression that a Go program's own code computes from some slots. It has the
// name, the type and the Canonical of result. newLoop is called once for each Evaluator.
func Computed(result Field, slots []int, newLoop func() Loop) *Expr {
	build := func(v *Evaluator) step {
		loop, out := newLoop(), new(vec.Vector)
		return func(rows vec.Selection) *vec.Vector {
			out.Reset(result.Type, v.batch.Rows)
			loop(v.batch.Columns, rows, out, &v.failures)
			return out
		}
	}
	return &Expr{text: result.Name, root: &term{typ: result.Type, slots: slots, text: result.Name, canonical: result.Canonical, fallible: true, build: build}}
}
