package plan

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/vec"
)

// A Report groups and aggregates rows.
//
// Where, By and Aggregates read the input's batches. Columns and Having read batches of result
// rows, which have slots of their own. The stages that finish those rows, with over, lag and ranks,
// keep the same slots.
type Report struct {
	Index    int // in Job.Reports
	Name     string
	Revision int // the user raises it to discard the report's state
	Input    Input
	Stage    *Stage // of its result rows

	Where      *expr.Expr // may be nil
	Window     Window
	Expire     time.Duration // without a window; 0 is never
	By         []Column
	Aggregates []Aggregate // no two with the same Canonical

	Columns []Column   // those that need nothing of other rows
	Having  *expr.Expr // may be nil
	Slots   int        // the columns of a batch of result rows

	// Later is what the stages below add: the values of over, lag and rank, and the columns made from them.
	LaterFields  []expr.Field
	LaterColumns []Column

	Updates   bool     // always true without a window
	Ranking   string   // the canonical form of order and per, if it has them
	RankedBy  []string // the names of per's fields and of the rank, if it has an order
	Passes    bool     // its updates go on to the streams that read it
	LiveRanks bool     // its updates go on to its ranks
	Output    *Output  // nil unless it writes its rows itself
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

// Gap is the pause that ends a group's session or lets it expire, or 0.
func (r *Report) Gap() time.Duration {
	if r.Window.Session {
		return time.Duration(r.Window.Length)
	}
	return r.Expire
}

// The names of the fields that Weir adds.
const (
	WindowStart = "window_start"
	WindowEnd   = "window_end"
	RankField   = "rank"
	AlertState  = "alert_state"
)

// KeyFields returns the window's start, if there is a window, and the by fields.
func (r *Report) KeyFields() []expr.Field {
	return slices.DeleteFunc(r.Fields(nil), func(f expr.Field) bool { return f.Slot == WindowEndSlot })
}

// Fields returns the window's bounds, if there is a window, the by fields, and some columns.
func (r *Report) Fields(columns []Column) (fields []expr.Field) {
	if r.Window.Unit != NoWindow {
		fields = []expr.Field{{Name: WindowStart, Type: vec.Time, Slot: WindowStartSlot}, {Name: WindowEnd, Type: vec.Time, Slot: WindowEndSlot}}
	}
	for _, c := range slices.Concat(r.By, columns) {
		fields = append(fields, expr.Field{Name: c.Name, Type: c.Expr.Type(), Slot: c.Slot})
	}
	return fields
}
