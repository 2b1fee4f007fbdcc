// Package aggregate is the operator of reports: it groups rows, in windows or as running totals.
//
// Each worker folds its rows into one partial for each group and pane, so the shuffle carries groups and
// not rows. The shards merge those into stored groups, and give a group's row when its window closes or,
// for updates, whenever a commit has changed it.
package aggregate

import (
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/accumulate"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// What a group keeps is limited, so that it fits a Kafka record of the default size.
const (
	maxTextBytes      = 64 << 10 // in a group's key, or in min and max
	maxGroupTextBytes = 256 << 10
)

// An Operator runs a report.
type Operator struct{ *plan.Report }

func (o Operator) functions() (functions []accumulate.Function) {
	for _, call := range o.Aggregates {
		functions = append(functions, accumulate.For(call.Aggregate))
	}
	return functions
}

// spills reports whether some aggregate keeps values outside its group.
func (o Operator) spills() bool {
	return slices.ContainsFunc(o.Aggregates, func(call plan.Aggregate) bool { return call.Collects() })
}

// keepsText reports whether an aggregate's state holds the texts that are its argument.
func keepsText(call plan.Aggregate) bool {
	return call.Arg != nil && call.Arg.Type().InStrings() && call.Type.Item().InStrings()
}

// sortsByText reports whether an aggregate's state holds texts in the sort keys of rows.
func sortsByText(call plan.Aggregate) bool {
	return slices.ContainsFunc(call.Order, func(key expr.SortKey) bool { return key.Expr.Type().InStrings() })
}

// textLimit is the most bytes of each text that a group keeps.
func (o Operator) textLimit() int {
	texts := 0
	count := func(t vec.Type) {
		if t.InStrings() {
			texts++
		}
	}
	for _, call := range o.Aggregates {
		if count(call.Type.Item()); call.By != nil {
			count(call.By.Type())
		}
		if sortsByText(call) {
			texts++
		}
	}
	for _, by := range o.By {
		count(by.Expr.Type())
	}
	return min(maxTextBytes, maxGroupTextBytes/max(texts, 1))
}

// headerBytes is what a partial's key has before the group's fields: a window's start, a pane's start
// and its paneKey.after, or the extent of some rows of a session.
func (o Operator) headerBytes() int {
	switch {
	case o.Window.Hops() || o.Gap() != 0:
		return 2 * keyspace.TimeBytes
	case o.Window.Fixed():
		return keyspace.TimeBytes
	}
	return 0
}

// Layout implements operator.Operator.
func (o Operator) Layout() (layout shuffle.NodeLayout) {
	for _, call := range o.Aggregates {
		layout.Aggregates = append(layout.Aggregates, plan.Fingerprint(call.Canonical))
	}
	return layout
}

// Begun implements operator.Operator.
func (Operator) Begun(reach int64, _ func(*plan.Stage) int64) int64 { return reach }

// Caches implements operator.Cacher. Sliding pays once a window has a few panes.
func (o Operator) Caches() bool {
	return o.Window.Hops() && o.Window.Length/o.Window.PaneLength() > 3 && !o.spills()
}

// Filters implements operator.Filterer.
func (o Operator) Filters() bool { return o.Where != nil }

// A searcher is an instance that can list its groups.
type searcher interface {
	operator.Instance
	search(s *search)
}

// Open implements operator.Operator.
func (o Operator) Open(c *operator.Context) operator.Instance { return o.open(newGroups(o, c)) }

func (o Operator) open(g *groups) searcher {
	switch {
	case o.Gap() != 0:
		return newSessions(g)
	case o.Window.Hops() && !g.updates:
		return newPanes(g)
	}
	return newWholeWindows(g)
}
