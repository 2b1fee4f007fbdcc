package expr_test

import (
	"math/rand/v2"
	"testing"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
)

// The start of one case and the end of another are refused with a place, or computed.
func TestSplicedExpressions(t *testing.T) {
	cases, scope, batch := goldenCases(), rowScope(), batchOf(testRows()...)
	random, rows := rand.New(rand.NewPCG(1, 2)), vec.Selection{}.All(batch.Rows)
	for range 10_000 {
		a, b := cases[random.IntN(len(cases))][0], cases[random.IntN(len(cases))][0]
		text := a[:random.IntN(len(a)+1)] + b[random.IntN(len(b)+1):]
		switch e, errs := expr.Compile(text, scope); {
		case e == nil && (len(errs) == 0 || errs[0].Offset > len(text)):
			t.Errorf("%s gave %v", text, errs)
		case e != nil && e.Evaluator().Eval(batch, rows, new(vec.Failures)).Type != e.Type():
			t.Errorf("%s is not of its type", text)
		}
	}
}
