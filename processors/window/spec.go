package window

import (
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
	// Order is the whole `order by`. Rows that are equal in it are peers.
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
	// Args is the value, and then any default of lag or lead.
	Args []*expr.Expr
	// Offset is the constant of lag, lead, nth_value or ntile. The last two may have it as their last of Args instead.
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
	// Edge is the value of the one order key at a Range bound that is Preceding or Following.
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
