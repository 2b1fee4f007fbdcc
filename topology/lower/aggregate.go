package lower

import (
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/bind"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/syntax"
	"github.com/weir/weir/topology/build"
)

// A grouping is an Aggregate on its way to a plan.Report.
type grouping struct {
	*bind.Aggregate
	in     *stream
	window plan.Window
	bounds map[int]int // the groups that are the window's bounds, and their slots
}

func (p *planner) aggregate(a *bind.Aggregate) *stream {
	if p.Changes {
		return p.changingGroup(a)
	}
	g := &grouping{Aggregate: a, bounds: map[int]int{}}
	if w, ok := a.Input.(*bind.Windows); ok {
		if g.in = p.relation(w.Input); !g.takeWindows(w) {
			g.in = p.addWindows(g.in, w)
		}
	} else {
		g.in = p.relation(a.Input)
	}
	if g.window.Unit == plan.NoWindow {
		g.findWindow()
	}
	return g.results(g.report())
}

func (g *grouping) keys() (keys []*syntax.Node) {
	for _, group := range g.Groups {
		keys = append(keys, group.Expr)
	}
	return keys
}

// takeWindows has the report itself find the windows of a table function, if their bounds are used only as groups.
func (g *grouping) takeWindows(w *bind.Windows) bool {
	bounds, others := map[int]int{}, []*syntax.Node(nil)
	for _, group := range g.Groups {
		if slot := slices.Index([]int{w.Start, w.End}, group.Expr.Column); slot >= 0 && group.Expr.Kind == syntax.Bound {
			bounds[group.Column] = slot
		} else {
			others = append(others, group.Expr)
		}
	}
	t, known := g.in.timeOf(w.Time)
	read := bind.Set{}.Add(others...).Add((&bind.Aggregate{Calls: g.Calls}).Exprs()...)
	if !known || !isEventTime(t) || t.Absent != 0 || len(bounds) == 0 || read[w.Start] || read[w.End] ||
		w.Window.Session && (!containsAll(others, w.Keys) || !containsAll(w.Keys, others)) {
		return false
	}
	g.window, g.bounds = w.Window, bounds
	return true
}

func containsAll(all, some []*syntax.Node) bool {
	return !slices.ContainsFunc(some, func(n *syntax.Node) bool {
		return !slices.ContainsFunc(all, func(other *syntax.Node) bool { return syntax.Equal(n, other) })
	})
}

// findWindow looks among the groups for one that tells when a group is complete.
func (g *grouping) findWindow() {
	s, isLast := g.in, g.Aggregate == g.in.last
	if key := s.closingKey(g.keys(), isLast); key != nil {
		if t, _ := s.timeOf(key); t.Window.Fixed() && !t.Window.Hops() {
			g.window = t.Window
			for _, group := range g.Groups {
				if own, _ := s.timeOf(group.Expr); own.Window == g.window && own.Absent == 0 {
					g.bounds[group.Column] = map[bool]int{false: plan.WindowStartSlot, true: plan.WindowEndSlot}[own.IsEnd]
				}
			}
			return
		}
	}
	const remedy = "group by a time_bucket or date_trunc of event time too (%s)"
	isHidden := func(group bind.Definition) bool { return s.outputIndex(group.Column) < 0 }
	switch {
	case s.meet(g.keys(), isLast):
		g.window = plan.Moment
	case !isLast || s.view.State != nil || s.readsReplanned() || s.Unwritten || slices.ContainsFunc(g.Groups, isHidden):
		changes("%s has no window", remedy, g.What, s.eventTimeAdvice())
	}
}

// report adds the report, or returns an earlier one of the view that does the same.
func (g *grouping) report() *plan.Report {
	s := g.in
	r := &plan.Report{Name: s.Node, Revision: s.Revision, Window: g.window, Slots: plan.FirstResultSlot, Inner: g.Aggregate != s.last}
	r.Where, r.Input = s.takeFilters(), s.rows.Input()
	r.Updates = !r.Inner && s.Updates || g.window.Unit == plan.NoWindow
	for _, group := range g.Groups {
		if _, isBound := g.bounds[group.Column]; !isBound {
			r.By, r.Slots = append(r.By, plan.Column{Name: s.outputName(group.Column), Expr: s.key(group.Expr, g.What), Slot: r.Slots}), r.Slots+1
		}
	}
	if i := slices.IndexFunc(s.reports, func(other *plan.Report) bool { return r.Inner && sameGroups(r, other) }); i >= 0 {
		return s.reports[i]
	}
	if r.Inner {
		r.Part = " (grouping " + strconv.Itoa(len(s.reports)+1) + ")"
	}
	s.reports = append(s.reports, r)
	s.builder.Report(r)
	switch {
	case g.window.Unit != plan.NoWindow:
		s.keeps(g.At, g.What, "the totals of each group, until its window closes", "")
	case len(r.By) == 0:
		s.keeps(g.At, g.What, "one row of totals", "")
	default:
		s.keeps(g.At, g.What, "the totals of each group", "if new groups keep coming, group by a time_bucket of event time too")
	}
	return r
}

func sameGroups(a, b *plan.Report) bool {
	return a.Input == b.Input && a.Window == b.Window && plan.Canonical(a.Where) == plan.Canonical(b.Where) &&
		slices.EqualFunc(a.By, b.By, func(a, b plan.Column) bool { return a.Expr.Canonical() == b.Expr.Canonical() })
}

// results returns the report's rows.
func (g *grouping) results(r *plan.Report) *stream {
	in := g.in
	out := in.newStream(build.Rows{Stage: r.Stage, Depth: in.rows.Depth + 1})
	out.report, out.atEnd, r.Stage.Fields = r, in.atEnd, r.Fields(nil)
	start, end := build.WindowBounds(g.window)
	by := r.By
	for _, group := range g.Groups {
		field := expr.Field{Name: in.outputName(group.Column), Type: vec.Time}
		switch slot, isBound := g.bounds[group.Column]; {
		case isBound && slot == plan.WindowStartSlot:
			field.Slot, field.Canonical, out.times[group.Column] = slot, plan.WindowStart, start
		case isBound:
			field.Slot, field.Canonical, out.times[group.Column] = slot, plan.WindowEnd, end
		default:
			field.Type, field.Slot, field.Canonical, by = by[0].Expr.Type(), by[0].Slot, build.ByCanonical(by[0].Expr), by[1:]
			g.keepTime(out, group.Column, group.Expr)
		}
		if !r.Inner {
			r.Key = append(r.Key, field)
		}
		if in.Columns[group.Column].Type != vec.Null {
			out.put(group.Column, field)
		}
		if g.window.Session && field.Slot != plan.WindowEndSlot {
			out.session = append(out.session, group.Column)
		}
	}
	if len(out.session) <= len(r.By) {
		out.session = nil
	}
	for _, call := range g.Calls {
		out.values[call.Column] = in.Compile(call.Expr, in.value, func(a expr.Aggregate) int {
			slot, fault := build.AddAggregate(r, a, func() int { return build.NewSlot(r.Stage) })
			if fault != "" {
				bind.Fail(call.Expr.Start, "%s", fault)
			}
			return slot
		})
		if n := call.Expr; n.Filter == nil && slices.Contains(strings.Fields("min max first last any_value"), n.Value) {
			g.keepTime(out, call.Column, n.Args[0])
		}
	}
	r.Slots = r.Stage.Slots
	return out
}

// keepTime notes that a result's column has the value that n has in one of the group's rows.
func (g *grouping) keepTime(out *stream, column int, n *syntax.Node) {
	delay := g.window.Longest() - 1
	if !g.window.Fixed() {
		delay = build.Unbounded
	}
	if t, known := g.in.timeOf(n); known && g.window.Unit != plan.NoWindow {
		if t.Absent != 0 {
			t.Absent = build.Anywhere
		}
		out.times[column] = t.Delayed(delay)
	}
}
