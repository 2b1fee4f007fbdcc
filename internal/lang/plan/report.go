package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
)

// A Report is the operator that groups and aggregates rows.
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
	LiveRanks *Stage   // that ranks its updates; else nil
	Output    *Output  // nil unless it writes its rows itself

	// A view's last grouping has the view's fields and key. Its others are Inner, and a Part tells them apart.
	Written, Key []expr.Field
	Inner        bool
	Part         string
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

// WrittenFields returns those of a row that the report writes itself.
func (r *Report) WrittenFields() []expr.Field {
	if r.Written != nil {
		return r.Written
	}
	return r.Fields(r.Columns)
}

// KeyFields returns the window's start, if there is a window, and the by fields.
func (r *Report) KeyFields() []expr.Field {
	if r.Written != nil {
		return r.Key
	}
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

// AggregateFields returns the aggregates' values, named as their calls are written.
func (r *Report) AggregateFields() (fields []expr.Field) {
	for _, a := range r.Aggregates {
		fields = append(fields, expr.Field{Name: a.Text(), Type: a.Type, Slot: a.Slot, Canonical: a.Canonical})
	}
	return fields
}

// Inputs implements Origin.
func (r *Report) Inputs() []Input { return []Input{r.Input} }

// Describe implements Origin.
func (r *Report) Describe() (lines []string) {
	if r.Where != nil {
		lines = append(lines, "where "+r.Where.Text())
	}
	var keys []string
	if r.Window.Session {
		keys = append(keys, r.Window.String())
	} else if r.Window == Moment {
		keys = append(keys, "event time")
	} else if r.Window.Fixed() {
		keys = append(keys, "window "+r.Window.String())
	}
	for _, by := range r.By {
		keys = append(keys, by.Name)
	}
	shuffle := "shuffles partials by " + List(keys, strings.Clone, "one group")
	switch {
	case r.Expire != 0:
		shuffle += ", into running totals that expire after " + DurationText(r.Expire)
	case r.Window.Unit == NoWindow:
		shuffle += ", into running totals"
	case r.Updates:
		shuffle += ", into updates and final rows"
	default:
		shuffle += ", into final rows"
	}
	if r.Having != nil {
		shuffle += " having " + r.Having.Text()
	}
	return append(lines, "folds "+List(r.Aggregates, Aggregate.Text, "no aggregates"), shuffle)
}

// Lineage implements Origin.
func (r *Report) Lineage(s *Stage) []string { return []string{fmt.Sprint(s.ID), Canonical(r.Having)} }

// Prune implements Origin.
func (r *Report) Prune(_ *Stage, used Usage) {
	used.Exprs(r.Input.Stage, r.Where)
	for _, by := range r.By {
		used.Exprs(r.Input.Stage, by.Expr)
	}
	for _, call := range r.Aggregates {
		used.Exprs(r.Input.Stage, call.Inputs()...)
	}
}

// Fingerprint implements Operator.
func (r *Report) Fingerprint(j *Job, _ *Stage) uint64 { return r.Manifest(j).ID() }

// Declare implements Operator.
func (r *Report) Declare(j *Job, _ *Stage, m *Manifest) { m.Reports = append(m.Reports, r.Manifest(j)) }

// Reach implements Operator.
func (r *Report) Reach(t int64) int64 {
	if r.Window.Unit == NoWindow {
		return t
	}
	return r.Window.Due(t) - 1
}

// Timing implements Operator.
func (r *Report) Timing() Timing {
	t := Timing{Window: r.Window, Timeless: r.Window.Unit == NoWindow && r.Expire == 0}
	if r.Window.Session {
		t.Grace = r.Gap() - 1
	}
	return t
}
