package build

import (
	"time"

	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/aggregate"
	"github.com/weir/weir/processors/alert"
	"github.com/weir/weir/processors/analytic"
	"github.com/weir/weir/processors/asof"
	"github.com/weir/weir/processors/dedupe"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/join"
	"github.com/weir/weir/processors/once"
	"github.com/weir/weir/processors/rank"
	"github.com/weir/weir/processors/session"
	"github.com/weir/weir/processors/user"
	"github.com/weir/weir/processors/window"
)

// This file names the packages of the operators that follow event time.

func keyed(k plan.Keyed) exchange.Keyed { return exchange.Keyed{Keyed: k} }

// Report adds a report, and the stage of its result rows.
func (b *Builder) Report(r *plan.Report) *plan.Stage {
	r.Index, r.Stage, b.Job.Reports = len(b.Job.Reports), b.Stage(r.Name, aggregate.Operator{Report: r}), append(b.Job.Reports, r)
	r.Stage.Slots = r.Slots
	return r.Stage
}

// Dedupe keeps a key's earliest row.
func Dedupe(k plan.Keyed, within time.Duration) plan.Operator {
	return &dedupe.Operator{Keyed: keyed(k), Within: within}
}

// Join pairs the rows of two exchanges. k.Identity has to tell specs apart.
func Join(k plan.Keyed, spec join.Spec) *join.Operator { return join.New(k, spec) }

// AsOf gives each row of the first exchange with the latest row of the second.
func AsOf(k plan.Keyed, spec asof.Spec) *asof.Operator { return asof.New(k, spec) }

// Over gives a window's rows totals across them.
func Over(k plan.Keyed) plan.Operator { return &analytic.Over{Keyed: keyed(k)} }

// Lag gives a report's rows values from earlier windows.
func Lag(k plan.Keyed, calls []analytic.LagCall) plan.Operator {
	return &analytic.Lag{Keyed: keyed(k), Calls: calls}
}

// Rank numbers a report's rows into a slot.
func Rank(k plan.Keyed, per []expr.Field, limit, slot int) *rank.Operator {
	return &rank.Operator{Keyed: keyed(k), Per: per, Limit: limit, Slot: slot}
}

// Alert watches a report's groups.
func Alert(k plan.Keyed, when *expr.Expr, windows int, remember time.Duration) *alert.Operator {
	return &alert.Operator{Keyed: keyed(k), When: when, For: windows, Remember: remember}
}

// Process runs a Go program's code for each key.
func Process(k plan.Keyed, newProcessor func() user.Processor) plan.Operator {
	return &user.Process{Keyed: keyed(k), New: newProcessor}
}

// Group shows a Go program the rows of each key and window.
func Group(k plan.Keyed, window plan.Window, newGrouper func() user.Grouper) plan.Operator {
	return &user.Group{Keyed: keyed(k), Window: window, New: newGrouper}
}

// Sort orders a bounded input.
func Sort(k plan.Keyed) plan.Operator { return &user.Sort{Keyed: keyed(k)} }

// Window gives rows the results of SQL's window functions. The key of its one exchange is the partition.
func Window(k plan.Keyed, spec window.Spec) *window.Operator {
	return &window.Operator{Keyed: keyed(k), Spec: spec}
}

// Sessions gives rows the bounds of their key's session in two slots, once it has ended.
func Sessions(k plan.Keyed, gap time.Duration, startSlot, endSlot int) *session.Operator {
	return &session.Operator{Keyed: keyed(k), Gap: gap, StartSlot: startSlot, EndSlot: endSlot}
}

// Once gives one row without fields. Its exchange brings it no rows, only event time.
func Once(k plan.Keyed) plan.Operator { return &once.Operator{Keyed: keyed(k)} }
