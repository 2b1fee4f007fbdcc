// Package window computes SQL's window functions.
//
// Rows come in their order, and each joins its partition in two ways. It waits in a list until the
// results of all the calls are certain for it. And for each call with a frame it adds an element, its
// value or its aggregate state, to that call's track. The frame is a span of the track that moves on
// from row to row, and the elements behind it are dropped. Lists and tracks are stored in blocks,
// so neither a partition nor a frame has to fit in memory.
package window

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/operator"
)

// An Operator gives each row the results of a Spec's calls.
type Operator struct {
	exchange.Keyed
	Spec
}

// needs says how far a Spec's calls look from a row, in a partition that never ends.
type needs struct {
	back, ahead int64 // in event time
	past        bool  // some of a key's past, however old
	laterRows   bool  // however long they take to come
	peers       bool  // the result is certain only once event time has passed the row
}

func (s *Spec) needs() (n needs) {
	for _, call := range s.Calls {
		frame, framed := call.frame()
		start, end := frame.Start, frame.End
		n.past = n.past || !framed || start.Kind == UnboundedPreceding || start.Kind == Preceding && frame.Unit != Range
		n.laterRows = n.laterRows || call.shift() > 0 || end.Kind == Following && frame.Unit != Range
		n.peers = n.peers || framed && frame.Unit != Rows
		if frame.Unit == Range {
			n.back, n.ahead = max(n.back, -start.distance()), max(n.ahead, end.distance())
		}
	}
	return n
}

// Bound says what state the operator keeps and what bounds it. It is empty if that grows for ever.
func (o *Operator) Bound() string {
	switch n := o.needs(); {
	case o.Instant:
		return "the rows of a window, until it closes"
	case n.past || n.laterRows:
		return ""
	case n.back == 0 && n.ahead == 0:
		return "the rows of one moment, until event time has passed it"
	default:
		return "each key's rows of the last " + plan.DurationText(time.Duration(plan.Shift(n.back, n.ahead)))
	}
}

// Reach implements plan.Operator.
func (o *Operator) Reach(t int64) int64 {
	if o.Instant {
		return t
	}
	return shiftTime(t, o.needs().ahead)
}

// Delay returns how much later than its own time a row may be given. It is math.MaxInt64 if it waits for later rows.
func (s *Spec) Delay() time.Duration {
	switch n := s.needs(); {
	case s.Instant:
		return 0
	case n.laterRows:
		return math.MaxInt64
	default:
		return time.Duration(n.ahead)
	}
}

// shiftTime stops short of shuffle.Forever, at which no timer fires.
func shiftTime(t, by int64) int64 { return min(plan.Shift(t, by), plan.EndOfInput) }

// minGrace lets stragglers into the shortest frames too. It costs state only while a partition is idle.
const minGrace = time.Minute

// Timing implements plan.Operator. Where keys are kept for ever, a straggler may be of any age.
func (o *Operator) Timing() plan.Timing {
	switch n := o.needs(); {
	case o.Instant:
		return o.Keyed.Timing()
	case n.past || n.laterRows:
		return plan.Timing{Grace: math.MaxInt64}
	default:
		return plan.Timing{Grace: max(time.Duration(plan.Shift(n.back, n.ahead)), minGrace)}
	}
}

// Fingerprint implements plan.Operator. The state has a part for each call, so it fits only the same calls.
func (o *Operator) Fingerprint(j *plan.Job, s *plan.Stage) uint64 {
	parts := []string{fmt.Sprint(o.Keyed.Fingerprint(j, s), o.Instant, o.First)}
	for _, key := range slices.Concat(o.Order, o.From[0].Order) {
		parts = append(parts, fmt.Sprint(key.Expr.Canonical(), key.Descending, key.NullsFirst))
	}
	for _, call := range o.Calls {
		parts = append(parts, fmt.Sprintf("%s %d %t %d", call.Func, call.Offset, call.IgnoreNulls, call.Type))
		for _, arg := range call.Args {
			parts = append(parts, arg.Canonical())
		}
		if call.Aggregate != nil {
			parts = append(parts, call.Aggregate.Canonical)
		}
		frame, _ := call.frame()
		for _, b := range []Bound{frame.Start, frame.End} {
			parts = append(parts, fmt.Sprintf("%d %d %d %s", frame.Unit, b.Kind, b.Offset, plan.Canonical(b.Edge)))
		}
	}
	return plan.Fingerprint(parts...)
}

// Prune implements plan.Origin.
func (o *Operator) Prune(s *plan.Stage, used plan.Usage) {
	for _, key := range o.Order {
		used.Exprs(s, key.Expr)
	}
	for _, call := range o.Calls {
		used.Slots(s, call.Slot)
		used.Exprs(s, call.Args...)
		used.Exprs(s, call.Frame.Start.Edge, call.Frame.End.Edge)
		if call.Aggregate != nil {
			used.Exprs(s, call.Aggregate.Inputs()...)
		}
	}
	o.Keyed.Prune(s, used)
}

// NewSender implements operator.Operator.
func (o *Operator) NewSender(env *operator.Env, graph *flow.Graph) operator.Sender {
	keyed, from := o.Keyed.Keyed, *o.From[0]
	if o.Instant { // the partitions then come one after another, and KeepFirst can tell them apart
		from.Order = nil
		for _, key := range from.Key {
			from.Order = append(from.Order, plan.SortKey{Expr: key})
		}
		from.Order = append(from.Order, o.From[0].Order...)
	}
	from.Stable, keyed.From = len(from.Order) > 0, []*plan.Exchange{&from}
	s := exchange.NewSender(&keyed, env, graph)
	if o.Instant && o.First > 0 && o.Calls[0].Func == "row_number" {
		s.KeepFirst(o.First, len(from.Key))
	}
	return s
}
