package expr_test

import (
	"strings"
	"testing"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/syntax"
)

func TestALambdaThatBuildsTooMuchFailsOnlyItsRow(t *testing.T) {
	e := compile(t, "list_transform(range(i), x -> repeat(s, 1_000_000)[:2])", rowScope())
	rows := []row{{"i": []byte("1"), "s": []byte(`"ab"`)}, {"i": []byte("1000000"), "s": []byte(`"0123456789abcdef"`)}, {"i": []byte("2"), "s": []byte(`"cd"`)}}
	var failures vec.Failures
	result := e.Evaluator().Eval(batchOf(rows...), vec.Selection{0, 1, 2}, &failures)
	if got := show(result, 0, nil) + show(result, 2, nil); got != `["ab"]["cd","cd"]` {
		t.Errorf("got %s", got)
	}
	if len(failures) != 1 || failures[0].Row != 1 || !strings.Contains(failures[0].Err.Error(), "builds more than") {
		t.Errorf("failures %v", failures)
	}
}

func TestALambdaCanHoldOneThatWasCheckedApart(t *testing.T) {
	const text = "list_transform([100], a -> a + inner)"
	tree, _ := syntax.ParseExpression(text)
	tree.Args[1].Args[1].Args[1].Kind = syntax.Bound
	scope := rowScope()
	scope.Bound = func(*syntax.Node) *expr.Expr {
		return compile(t, "list_sum(list_transform(k, b -> b * 2))", rowScope())
	}
	e, _ := expr.CompileNode(text, tree, scope)
	if got := show(e.Evaluator().Eval(batchOf(testRows()[0]), vec.Selection{0}, new(vec.Failures)), 0, nil); got != "[112]" {
		t.Errorf("got %s", got)
	}
}
