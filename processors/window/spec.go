package window

import (
	"math"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
)

// A Spec is the calls that share a partition and an order. Its expressions read the operator's own stage.
//
// Rows are put in order by the exchange: by event time, then by its Order, then as they were read. So the
// exchange's Order must be the Spec's over the input, less the event time that leads it unless Instant is set.
type Spec struct {
	// Instant makes a partition the rows of one key and one event time. Otherwise a partition never ends, and
	// the first key of its Order is the event time, ascending.
	Instant bool
	// Order is the whole `order by`. Rows of one event time that are equal in it are peers.
	Order []plan.SortKey
	Calls []Call
	// First, unless it is 0, drops the rows whose only call, a row_number, rank or dense_rank, is greater.
	First int
}

// A Call is one window function.
type Call struct {
	// Func is row_number, rank, dense_rank, percent_rank, cume_dist, ntile, lag, lead, first_value,
	// last_value or nth_value. It is empty for an Aggregate.
	Func string
	// Args is the value, and then any default of lag or lead. Both have the call's Type, or are a bare null.
	Args []*expr.Expr
	// Offset is the constant of lag, lead, nth_value or ntile.
	Offset      int64
	IgnoreNulls bool
	Aggregate   *expr.Aggregate
	Frame       Frame
	Slot        int
	Type        vec.Type
}

// A Frame is the rows that an aggregate, first_value, last_value or nth_value looks at.
type Frame struct {
	Unit       Unit
	Start, End Bound
}

// A Unit is what a frame's offsets count.
type Unit uint8

// The units of a frame.
const (
	Rows Unit = iota
	Range
	Groups
)

// A Bound is one end of a frame.
type Bound struct {
	Kind BoundKind
	// Offset counts rows or groups. For a Range that is not Instant, it is the most nanoseconds that Edge can be away.
	Offset int64
	// Edge is the value of the one order key at a Range bound that is Preceding or Following, and has that key's type.
	// Without it, the bound is exactly Offset away in event time.
	Edge *expr.Expr
}

// A BoundKind says on which side of the current row a bound is.
type BoundKind uint8

// The kinds of bound, in their order.
const (
	UnboundedPreceding BoundKind = iota
	Preceding
	CurrentRow
	Following
	UnboundedFollowing
)

// distance is the bound's offset, which is negative before the current row.
func (b Bound) distance() int64 {
	switch b.Kind {
	case Preceding:
		return -b.Offset
	case Following:
		return b.Offset
	}
	return 0
}

func (b Bound) hasOffset() bool { return b.Kind == Preceding || b.Kind == Following }

// shift is how many rows later the value of a lead is. It is negative for a lag, and 0 for other calls.
func (c *Call) shift() int64 {
	switch c.Func {
	case "lag":
		return -max(c.Offset, -math.MaxInt64)
	case "lead":
		return max(c.Offset, -math.MaxInt64)
	}
	return 0
}

// frame returns the frame that the call's track follows. Calls that only count rows have none.
func (c *Call) frame() (_ Frame, framed bool) {
	switch c.Func {
	case "row_number", "rank", "dense_rank", "percent_rank", "ntile":
		return Frame{}, false
	case "cume_dist":
		return Frame{Unit: Groups, End: Bound{Kind: CurrentRow}}, true
	case "lag", "lead": // they count from the end of their frame
		from := Bound{Kind: CurrentRow}
		if c.shift() < 0 {
			from = Bound{Kind: Preceding, Offset: 1}
		}
		return Frame{Rows, from, from}, true
	}
	return c.Frame, true
}
