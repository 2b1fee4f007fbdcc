package processors

import (
	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/vec"
)

// A graph is all the work on one source's batches, as a list of steps in dependency order.
// Streams and reports ask it for selections, values and groupings, and share those they have in common.
type graph struct {
	batch vec.Batch
	times []int64 // event time by row
	root  *selection
	steps []func()

	tables []table
}

// A selection is the rows that are left at some point of the graph.
type selection struct {
	parent *selection
	rows   vec.Selection

	values    map[valueKey]*value
	narrowed  map[narrowing]*selection
	groupings map[string]grouping
}

// A value is an expression evaluated at a selection's rows.
type value struct {
	vector   *vec.Vector
	failures vec.Failures // settled; these rows are null

	measured bool
	longest  int // string, if measured
}

type valueKey struct {
	canonical string
	fallible  bool
}

type narrowing struct {
	by   *value
	keep keep
}

// keep says which rows a narrowing keeps.
type keep uint8

const (
	keepTrue keep = iota
	keepNotNull
	keepUnfailed
)

func newSelection(parent *selection) *selection {
	return &selection{parent: parent, values: map[valueKey]*value{}, narrowed: map[narrowing]*selection{}, groupings: map[string]grouping{}}
}

func (g *graph) step(f func()) { g.steps = append(g.steps, f) }

func (g *graph) value(at *selection, e *expr.Expr) *value {
	key := valueKey{e.Canonical(), e.Fallible()}
	for s := at; s != nil; s = s.parent {
		if v := s.values[key]; v != nil {
			return v
		}
		if key.fallible {
			break // a wider selection's failures would include rows that never came here
		}
	}
	v, evaluator := new(value), e.Evaluator()
	at.values[key] = v
	g.step(func() {
		v.failures = v.failures[:0]
		v.vector = evaluator.Eval(&g.batch, at.rows, &v.failures)
		v.failures.Settle()
		if v.measured {
			v.longest = longest(v.vector, at.rows)
		}
	})
	return v
}

func longest(v *vec.Vector, rows vec.Selection) (n int) {
	for _, row := range rows {
		n = max(n, len(v.Strings[row]))
	}
	return n
}

func (g *graph) narrow(from *selection, by *value, keep keep) *selection {
	key := narrowing{by, keep}
	if s := from.narrowed[key]; s != nil {
		return s
	}
	s := newSelection(from)
	from.narrowed[key] = s
	var own vec.Selection
	g.step(func() {
		switch {
		case keep == keepTrue:
			own = from.rows.Where(by.vector, own)
		case keep == keepNotNull && by.vector.HasNulls():
			own = from.rows.NotNull(by.vector, own)
		case keep == keepUnfailed && len(by.failures) > 0:
			own = from.rows.Without(by.failures, own)
		default:
			s.rows = from.rows
			return
		}
		s.rows = own
	})
	return s
}
