package flow

import (
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
)

// A Flow is one worker's steps for a stage, and the batch that is in them. Streams and operators ask it
// for values and selections, and share those that they have in common.
type Flow struct {
	*Graph
	Stage *plan.Stage

	Batch      vec.Batch
	Times      []int64 // event time by row
	Root       *Selection
	From       Provenance
	Retracting bool // the rows are a ranked report's that no longer qualify

	forwarding         *forwarding // nil unless a stream writes the source's own records
	streams            map[*plan.Stream]*Selection
	computing, effects []func()
	readers            []reader
	pathOf             func(dst path, row int32) path // nil unless the rows are made from another flow's
	marks              marks                          // of the batch that Run was given
	room               int                            // bytes that the slice's computing steps may still build
}

// A Provenance knows what a batch's rows were made from.
type Provenance interface {
	// Reject adds the row's bytes and origin to a reject, and keeps it.
	Reject(row int32, r record.Reject)
	// WatermarkAt returns the watermark of a row's partition as it stood when the row was read.
	WatermarkAt(row int32) int64
	HighestWatermark() int64
	// AppendOrder appends bytes that sort the rows of one event time the same way at any scale.
	AppendOrder(dst []byte, row int32) []byte
	// Change returns what a row is to an operator that takes changes. A weight of 0 says that it is meant for another.
	Change(row int32, reader uint64) (tick, weight int64)
	Partition() int32
	TimeName() string
}

// A Selection is the rows that are left at some point of a flow.
type Selection struct {
	Rows vec.Selection

	parent   *Selection
	values   map[valueKey]*Value
	narrowed map[narrowing]*Selection
	shared   map[string]Buffer
}

func newSelection(parent *Selection) *Selection {
	return &Selection{parent: parent, values: map[valueKey]*Value{}, narrowed: map[narrowing]*Selection{}, shared: map[string]Buffer{}}
}

// A Value is an expression evaluated at a selection's rows.
type Value struct {
	*vec.Vector
	Failures vec.Failures // settled; these rows are null

	Measured bool
	Longest  int // of its strings, if Measured
}

type valueKey struct {
	canonical string
	fallible  bool
}

type narrowing struct {
	by   *Value
	keep Keep
}

// Keep says which rows a narrowing keeps.
type Keep uint8

// The ways to narrow a selection by a value.
const (
	KeepTrue Keep = iota
	KeepNotNull
	KeepUnfailed
)

// Effect adds a step that runs once for each row, after all values are computed.
func (f *Flow) Effect(step func()) { f.effects = append(f.effects, step) }

// Value returns an expression's value at a selection.
func (f *Flow) Value(at *Selection, e *expr.Expr) *Value {
	key := valueKey{e.Canonical(), e.Fallible()}
	for s := at; s != nil; s = s.parent {
		if v := s.values[key]; v != nil {
			return v
		}
		if key.fallible {
			break // a wider selection's failures would include rows that never came here
		}
	}
	v, evaluator := new(Value), e.Evaluator()
	at.values[key] = v
	f.computing = append(f.computing, func() {
		v.Failures = v.Failures[:0]
		v.Vector = evaluator.EvalWithin(&f.room, &f.Batch, at.Rows, &v.Failures)
		v.Failures.Settle()
		if v.Measured && v.Vector != nil {
			v.Longest = longest(v.Strings, at.Rows)
		}
	})
	return v
}

func longest(texts []string, rows vec.Selection) (n int) {
	for _, row := range rows {
		n = max(n, len(texts[row]))
	}
	return n
}

// Narrow returns some of a selection's rows.
func (f *Flow) Narrow(from *Selection, by *Value, keep Keep) *Selection {
	key := narrowing{by, keep}
	if s := from.narrowed[key]; s != nil {
		return s
	}
	s := newSelection(from)
	from.narrowed[key] = s
	var own vec.Selection
	f.computing = append(f.computing, func() {
		switch {
		case keep == KeepTrue:
			own = from.Rows.Where(by.Vector, own)
		case keep == KeepNotNull && by.HasNulls():
			own = from.Rows.NotNull(by.Vector, own)
		case keep == KeepUnfailed && len(by.Failures) > 0:
			own = from.Rows.Without(by.Failures, own)
		default:
			s.Rows = from.Rows
			return
		}
		s.Rows = own
	})
	return s
}

// Shared returns the buffer of that name which covers a selection, and builds it if there is none.
func Shared[B Buffer](f *Flow, at *Selection, name string, build func() B) B {
	for s := at; s != nil; s = s.parent {
		if found, ok := s.shared[name].(B); ok {
			return found
		}
	}
	built := build()
	at.shared[name] = built
	f.Track(built)
	return built
}

// Vectors lists the vectors of some values, reusing dst.
func Vectors(dst []*vec.Vector, values []*Value) []*vec.Vector {
	dst = dst[:0]
	for _, v := range values {
		dst = append(dst, v.Vector)
	}
	return dst
}
