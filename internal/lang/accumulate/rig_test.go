package accumulate_test

import (
	"math/rand/v2"
	"testing"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/accumulate"
	"github.com/weir/weir/internal/lang/expr"
)

// A call is an aggregate over the columns a and b.
type call struct {
	accumulate.Function
	result vec.Type
	args   []*vec.Vector
}

func callOf(t testing.TB, text string, columns ...*vec.Vector) call {
	t.Helper()
	c := call{args: columns}
	scope := expr.Scope{Aggregate: func(a expr.Aggregate) int {
		c.Function, c.result = accumulate.For(a), a.Type
		return 0
	}}
	for slot, column := range columns {
		scope.Input = append(scope.Input, expr.Field{Name: "ab"[slot : slot+1], Type: column.Type, Slot: slot})
	}
	if _, errs := expr.Compile(text, scope); errs != nil {
		t.Fatalf("%s: %v", text, errs)
	}
	return c
}

func column[T int64 | float64 | string](typ vec.Type, rows int, value func(row int) T) *vec.Vector {
	v := new(vec.Vector)
	v.Reset(typ, rows)
	for row := range rows {
		switch x := any(value(row)).(type) {
		case int64:
			v.Ints[row] = x
		case float64:
			v.Floats[row] = x
		case string:
			v.Strings[row] = x
		}
	}
	return v
}

func columnOf[T int64 | float64 | string](typ vec.Type, values ...T) *vec.Vector {
	return column(typ, len(values), func(row int) T { return values[row] })
}

// whole folds all the rows into one group.
func (c call) whole() []byte {
	rows := c.args[0].Len()
	a := c.NewAccumulator()
	a.Grow(1)
	a.Update(make([]uint32, rows), vec.Selection{}.All(rows), c.args)
	return a.AppendState(nil, 0)
}

// scattered deals the rows out to groups, some of which stay empty, and merges those in any order.
// Its accumulator has been used before, and its states are appended to other bytes.
func (c call) scattered(random *rand.Rand) []byte {
	rows, parts := c.args[0].Len(), 1+random.IntN(9)
	groups, all := make([]uint32, rows), vec.Selection{}.All(rows)
	a := c.NewAccumulator()
	a.Grow(1)
	a.Update(groups, all[:min(rows, 10)], c.args)
	a.Reset()
	for row := range groups {
		groups[row] = uint32(random.IntN(1 + random.IntN(parts)))
	}
	cut := random.IntN(rows + 1)
	a.Grow(parts)
	a.Update(groups, all[cut:], c.args)
	a.Grow(parts + 2)
	a.Update(groups, all[:cut], c.args)

	var states [][]byte
	for group := range parts + 2 {
		states = append(states, a.AppendState([]byte{9}, uint32(group))[1:])
	}
	for len(states) > 1 {
		random.Shuffle(len(states), func(i, j int) { states[i], states[j] = states[j], states[i] })
		states = append(states[2:], c.Merge([]byte{9}, states[0], states[1])[1:])
	}
	return states[0]
}

func (c call) finish(state []byte) (*vec.Vector, error) {
	out := new(vec.Vector)
	out.Reset(c.result, 1)
	return out, c.Finish(state, out, 0)
}

func (c call) value(t testing.TB) *vec.Vector {
	t.Helper()
	out, err := c.finish(c.whole())
	if err != nil {
		t.Fatal(err)
	}
	return out
}
