package lower

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/bind"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/syntax"
	"github.com/weir/weir/processors/window"
	"github.com/weir/weir/topology/build"
)

// windowing is an Over on its way to a window.Operator.
type windowing struct {
	*stream
	over  *bind.Over
	op    *window.Operator
	order []syntax.OrderItem // whose first key is the event time, unless the operator is Instant
}

func (p *planner) over(o *bind.Over) *stream {
	s := p.relation(o.Input)
	if !slices.ContainsFunc(o.Calls, func(d bind.Definition) bool { return p.Columns[d.Column].Type != vec.Null }) {
		return s
	}
	w := &windowing{stream: s, over: o, order: slices.Clone(o.Order)}
	if p.Changes {
		w.op = wholePartitions()
		w.changing()
		return s
	}
	exchange := &plan.Exchange{Stable: true}
	spec := window.Spec{Instant: s.meet(o.Partition, false), First: o.First}
	if !spec.Instant {
		w.followOrder()
	}
	for _, key := range o.Partition {
		exchange.Key = append(exchange.Key, s.key(key, "partition by"))
	}
	if exchange.Order = w.sortKeys(); !spec.Instant {
		exchange.Order = exchange.Order[1:]
	}
	w.op = build.Window(p.keyed("", "", exchange), spec)
	s.carry(w.op, &exchange.Edge)
	w.op.Order, w.op.Identity = w.sortKeys(), fmt.Sprint("over ", spec.Instant, spec.First)
	for _, key := range w.op.Order {
		w.op.Identity += fmt.Sprint(" ", key.Expr.Canonical(), key.Descending, key.NullsFirst)
	}
	for _, call := range o.Calls {
		if p.Columns[call.Column].Type != vec.Null {
			s.put(call.Column, w.addCall(call))
		}
	}
	for column, t := range s.times {
		s.times[column] = t.Delayed(w.op.Delay())
	}
	w.describe()
	return s
}

func (w *windowing) sortKeys() (keys []plan.SortKey) {
	for _, item := range w.order {
		keys = append(keys, plan.SortKey{Expr: w.key(item.Expr, "order by"), Descending: item.Descending, NullsFirst: item.NullsFirst})
	}
	return keys
}

// followOrder makes the first key of the order the event time.
func (w *windowing) followOrder() {
	const within = "or partition by a window, such as time_bucket(interval '1 hour', ts)"
	if len(w.order) == 0 {
		changes("%s has neither a window nor an order in time", "order by event time (%s), "+within, w.over.What, w.eventTimeAdvice())
	}
	first := w.order[0].Expr
	t, known := w.timeOf(first)
	switch measures := slices.ContainsFunc(w.over.Calls, measuresTime); {
	case !known || !t.IsBounded():
		changes("%s is ordered by %s, in which a later row can come first", "order by event time (%s), "+within, w.over.What, w.TextOf(first), w.eventTimeAdvice())
	case w.order[0].Descending:
		changes("%s is ordered by %s descending, in which every new row comes first", "order it ascending", w.over.What, w.TextOf(first))
	case measures:
		w.follow(first)
		t, _ = w.timeOf(first)
		w.order[0].Expr = shifted(first, t.Behind)
	default:
		w.bringInStep(first)
	}
}

func measuresTime(call bind.Definition) bool {
	f := call.Expr.Over.Frame
	return f != nil && f.Unit == "range" && (f.Start.Offset != nil || f.End.Offset != nil)
}

// addCall returns a call's value in the operator's stage.
func (w *windowing) addCall(d bind.Definition) expr.Field {
	call, field, canonical := w.call(d, w.rows.Depth)
	field = build.Give(w.rows.Stage, field)
	call.Slot, w.op.Identity = field.Slot, w.op.Identity+" "+canonical
	w.op.Calls = append(w.op.Calls, call)
	return field
}

// call compiles a call, and describes its result in a stage of that depth. Neither has a slot yet.
func (w *windowing) call(d bind.Definition, depth int) (call window.Call, result expr.Field, canonical string) {
	n := *d.Expr
	if n.Over = nil; bind.IsWindowFunction(n.Value) {
		call, canonical = w.function(&n, w.Columns[d.Column].Type), n.Value
		for _, arg := range call.Args {
			canonical += " " + arg.Canonical()
		}
		canonical += call.Func
	} else {
		w.Compile(&n, w.value, func(a expr.Aggregate) int {
			if fault := build.AggregateFault(a); fault != "" {
				bind.Fail(n.Start, "%s", fault)
			}
			call, canonical = window.Call{Aggregate: &a, Type: a.Type}, a.Canonical
			return 0
		})
	}
	call.Frame = w.frame(d.Expr)
	canonical += fmt.Sprint(" ", call.Offset, call.IgnoreNulls, call.Frame.Unit, boundCanonical(call.Frame.Start), boundCanonical(call.Frame.End))
	return call, expr.Field{Name: w.Columns[d.Column].Name, Type: call.Type, Canonical: build.Derived("over", canonical, fmt.Sprint(depth))}, canonical
}

func boundCanonical(b window.Bound) string {
	return fmt.Sprint(b.Kind, b.Offset, plan.Canonical(b.Edge))
}

func (w *windowing) function(n *syntax.Node, result vec.Type) window.Call {
	call, args := window.Call{Func: n.Value, IgnoreNulls: n.IgnoreNulls, Type: result}, slices.Clone(n.Args)
	switch n.Value {
	case "lag", "lead":
		if call.Offset = 1; len(args) > 1 {
			call.Offset = w.Count(args[1], "the offset of "+n.Value)
			args = slices.Delete(args, 1, 2)
		}
		if len(args) > 1 {
			args[1] = w.Convert(args[1], result)
		}
		if call.Offset < 0 {
			call.Func, call.Offset = map[string]string{"lag": "lead", "lead": "lag"}[n.Value], -max(call.Offset, -1<<62)
		}
	case "ntile", "nth_value":
		last := args[len(args)-1]
		if call.Offset, args = w.Count(last, "the last argument of "+n.Value), args[:len(args)-1]; call.Offset < 1 {
			bind.Fail(last.Start, "the last argument of %s is at least 1", n.Value)
		}
	}
	if !w.op.Instant && slices.Contains([]string{"ntile", "percent_rank", "cume_dist"}, n.Value) {
		changes("%s depends on how many rows are still to come", "partition by a window, such as time_bucket(interval '1 hour', ts)", n.Value)
	}
	for _, arg := range args {
		call.Args = append(call.Args, w.compile(arg))
	}
	return call
}

func (w *windowing) frame(call *syntax.Node) window.Frame {
	f := call.Over.Frame
	if f == nil || bind.IsWindowFunction(call.Value) && !slices.Contains([]string{"first_value", "last_value", "nth_value"}, call.Value) {
		return window.Frame{Unit: window.Range, End: window.Bound{Kind: window.CurrentRow}}
	}
	frame := window.Frame{Unit: map[string]window.Unit{"rows": window.Rows, "range": window.Range, "groups": window.Groups}[f.Unit]}
	frame.Start, frame.End = w.bound(f.Start, frame.Unit), w.bound(f.End, frame.Unit)
	switch {
	case frame.Start.Kind > frame.End.Kind || frame.Start.Kind == window.UnboundedFollowing || frame.End.Kind == window.UnboundedPreceding:
		bind.Fail(call.Over.Start, "this frame ends before it starts")
	case frame.End.Kind == window.UnboundedFollowing && !w.op.Instant:
		changes("this frame takes in all the rows that are still to come", "end it some rows or an interval ahead, or partition by a window")
	}
	return frame
}

func (w *windowing) bound(written syntax.FrameBound, unit window.Unit) (b window.Bound) {
	isBefore, offset := written.Side == "preceding", written.Offset
	switch {
	case written.Side == "current":
		return window.Bound{Kind: window.CurrentRow}
	case offset == nil:
		return window.Bound{Kind: map[bool]window.BoundKind{true: window.UnboundedPreceding, false: window.UnboundedFollowing}[isBefore]}
	}
	if b.Kind = window.Following; isBefore {
		b.Kind = window.Preceding
	}
	if unit != window.Range {
		b.Offset = w.Count(offset, "a frame's offset")
	} else {
		b.Offset, b.Edge = w.edge(offset, isBefore)
	}
	if b.Offset < 0 {
		bind.Fail(offset.Start, "a frame's offset cannot be negative")
	}
	return b
}

// edge returns the order key's value at a bound of a range, and for times how far away that can be.
func (w *windowing) edge(offset *syntax.Node, isBefore bool) (farthest int64, edge *expr.Expr) {
	if len(w.order) != 1 {
		bind.Fail(offset.Start, "a range with an offset needs exactly one key in order by")
	}
	key, operator := w.over.Order[0], "+"
	if isBefore != key.Descending {
		operator = "-"
	}
	value, keyType := syntax.Template(offset, "_0 "+operator+" _1", key.Expr, offset), w.Check(key.Expr).Type()
	_, most, isInterval := w.span(offset)
	if !isInterval {
		if w.Check(value).Type() != keyType || !bind.IsConstant(offset) || !keyType.IsNumber() {
			bind.Fail(offset.Start, "the offset of a range must be a constant that fits its order: an interval for a time, a whole number for an int")
		}
		most = time.Duration(-w.Count(syntax.Template(offset, "(_0 < 0)::int", offset), ""))
	}
	if t, _ := w.timeOf(key.Expr); !w.op.Instant {
		value = shifted(value, t.Behind)
	}
	return int64(most), w.compile(w.Convert(value, keyType))
}

func (w *windowing) describe() {
	op := w.op
	op.Text = plan.List(w.over.Calls, func(d bind.Definition) string { return w.Columns[d.Column].Name }, "")
	if op.Instant {
		op.Text += " within each window"
	} else {
		op.Text += " in the order of event time"
		w.session = nil
	}
	if op.First > 0 {
		op.Text += fmt.Sprint(", first ", op.First)
	}
	if state := op.Bound(); state != "" {
		w.keeps(w.over.At, w.over.What, state, "")
	} else if len(w.over.Partition) == 0 {
		w.keeps(w.over.At, w.over.What, "what its one partition needs of earlier rows", "")
	} else {
		w.keeps(w.over.At, w.over.What, "an entry for each partition", "if new partitions keep coming, use a range of time as the frame, or partition by a window too")
	}
}
