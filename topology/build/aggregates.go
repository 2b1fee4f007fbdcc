package build

import (
	"fmt"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
)

const (
	// Each aggregate takes room in every group, and a group has to fit one Kafka record.
	maxAggregates = 1000
	maxSketches   = 20 // estimates, and aggregates that collect values
)

// ByCanonical returns the Canonical of a report's by field. It must never change.
func ByCanonical(e *expr.Expr) string { return "by(" + e.Canonical() + ")" }

// AggregateFault says why a call cannot be run, or is empty.
func AggregateFault(a expr.Aggregate) string {
	if a.Arg != nil && a.Arg.Type() == vec.Null {
		return fmt.Sprintf("the argument of %s is always null, so it has no type; cast it to one", a.Func)
	}
	return ""
}

// AddAggregate gives all of a report's calls that compute the same thing one slot. A fault is returned once.
func AddAggregate(r *plan.Report, a expr.Aggregate, newSlot func() int) (slot int, fault string) {
	isSketch := func(a expr.Aggregate) bool { return a.Collects() || strings.HasPrefix(a.Func, "approx_") }
	sketches := 0
	for _, other := range r.Aggregates {
		if other.Canonical == a.Canonical {
			return other.Slot, ""
		}
		if isSketch(other.Aggregate) {
			sketches++
		}
	}
	switch fault = AggregateFault(a); {
	case len(r.Aggregates) == maxAggregates:
		fault = fmt.Sprintf("a report has at most %d different aggregates", maxAggregates)
	case sketches == maxSketches && isSketch(a):
		fault = fmt.Sprintf("a report has at most %d different aggregates that are distinct, approx_, quantiles, modes or lists; put the rest in another", maxSketches)
	}
	slot = newSlot()
	r.Aggregates = append(r.Aggregates, plan.Aggregate{Aggregate: a, Slot: slot})
	return slot, fault
}
