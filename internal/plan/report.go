package plan

import "github.com/weir/weir/internal/expr"

// A Report groups and aggregates rows.
//
// Where, By and Aggregates read the input's batches. Columns and Having read batches of result
// rows, which have slots of their own.
type Report struct {
	Index    int // in Job.Reports
	Name     string
	Revision int // the user raises it to discard the report's state
	Input    Input

	Where      *expr.Expr // may be nil
	Window     Window
	By         []Column
	Aggregates []Aggregate // no two with the same Canonical

	Columns []Column
	Having  *expr.Expr // may be nil
	Slots   int        // the columns of a batch of result rows

	Updates bool    // always true without a window
	Output  *Output // nil for "to: none"
}

// The first slots of a batch of result rows. They are unused without a window.
const (
	WindowStartSlot = iota
	WindowEndSlot
	FirstResultSlot
)

// A Column is a named value of a result row.
type Column struct {
	Name string
	Expr *expr.Expr
	Slot int // among the result's slots
}

// An Aggregate is one aggregate call that a column or having uses.
type Aggregate struct {
	expr.Aggregate
	Slot int // among the result's slots
}
