// Package join pairs the rows of two inputs that have equal keys and are close in time.
//
// Rows come in the order of time, and each pairs with the rows that the other side holds when it comes.
// There are two ways to hold them. If only time decides which rows of a key pair, a side's rows expire in
// the order in which they came, and a log can hold them. Every other join is a general one.
package join

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// An Operator joins the rows of its two exchanges.
type Operator struct {
	exchange.Keyed
	spec Spec
}

// New returns a join. A null key matches nothing.
func New(keyed plan.Keyed, spec Spec) *Operator {
	for side, from := range keyed.From {
		from.Nulls = plan.NullsDropped
		if spec.givesAlone(side) {
			from.Nulls = plan.NullsApart
		}
	}
	if !spec.symmetric() {
		keyed.Identity += fmt.Sprintf(";%d %t %d %q %q %q", spec.Reach, spec.Outer, spec.Wanted,
			plan.Canonical(spec.Until[0]), plan.Canonical(spec.Until[1]), plan.Canonical(spec.Condition))
	}
	return &Operator{exchange.Keyed{Keyed: keyed}, spec}
}

// Prune implements plan.Origin.
func (o *Operator) Prune(s *plan.Stage, used plan.Usage) {
	used.Exprs(s, o.spec.Condition, o.spec.Until[0], o.spec.Until[1])
	o.Keyed.Prune(s, used)
	isMark := func(f expr.Field) bool { return f.Slot == o.spec.Mark }
	if o.spec.Wanted != Pairs && used.Has(s, o.spec.Mark) && !slices.ContainsFunc(s.Fields, isMark) {
		s.Fields = append(s.Fields, expr.Field{Name: "matched", Type: vec.Bool, Slot: o.spec.Mark})
	}
}

// Reach implements plan.Operator. It leaves out the rows that wait without a bound: Timing.Timers stands for those.
func (o *Operator) Reach(t int64) int64 {
	if o.spec.symmetric() && o.spec.Reach[0] != Forever {
		return plan.Shift(t, o.spec.Reach[0])
	}
	return plan.Shift(t, o.spec.longestWait())
}

// Timing implements plan.Operator.
func (o *Operator) Timing() plan.Timing {
	return plan.Timing{Grace: o.spec.grace(), Timers: o.spec.waitsWithoutBound(left) || o.spec.waitsWithoutBound(right)}
}

// Caches implements operator.Cacher.
func (o *Operator) Caches() bool { return o.spec.Logged() && o.spec.Reach[left] != Forever }

// Open implements operator.Operator.
func (o *Operator) Open(c *operator.Context) operator.Instance {
	if o.spec.Logged() {
		return openLogged(o, c)
	}
	return openGeneral(o, c)
}

// Bound says in words what state the join keeps and what bounds it. It is empty if the state grows for ever.
func (o *Operator) Bound() string {
	var sides []string
	for side, name := range []string{"left", "right"} {
		var limits []string
		if reach := o.spec.Reach[side]; reach > 0 && reach != Forever {
			limits = append(limits, "for "+plan.DurationText(reach))
		}
		if until := o.spec.Until[side]; until != nil {
			limits = append(limits, "until "+until.Text())
		}
		switch {
		case o.spec.Reach[side] <= 0:
			limits = []string{"until the watermark has passed it"}
		case limits == nil:
			return ""
		}
		sides = append(sides, "each "+name+" row "+strings.Join(limits, ", but only "))
	}
	return strings.Join(sides, ", and ")
}

// The kinds of key. This is a stored format.
const (
	logKind        = 'r'
	rightLogKind   = 's'
	filedKind      = 'h'
	filedBlockKind = 'b'
	asideKind      = 'H'
	asideBlockKind = 'B'

	liveKind         = 'l'
	liveBlockKind    = 'm'
	expiredKind      = 'L'
	expiredBlockKind = 'M'
	latestEndKind    = 'e'
)

// A writer gives a join's rows.
type writer struct {
	*exchange.Receiver
	absent [2][]int // by side: the slots that its rows do not fill
	mark   int      // the slot that neither side fills, or -1
}

func newWriter(o *Operator, r *exchange.Receiver) writer {
	w := writer{Receiver: r, mark: -1}
	for _, field := range r.Stage.Fields {
		fills := func(side int) bool {
			return slices.ContainsFunc(o.From[side].Fields, func(c plan.Carried) bool { return c.To == field.Slot })
		}
		if o.spec.Wanted != Pairs && field.Slot == o.spec.Mark && !fills(left) && !fills(right) {
			w.mark = field.Slot
			continue
		}
		for side := range w.absent {
			if !fills(side) {
				w.absent[side] = append(w.absent[side], field.Slot)
			}
		}
	}
	return w
}

// pair gives a row with one of the other side. borrowed says that the other's bytes will not last.
func (w *writer) pair(it exchange.Item, sortKey, fields []byte, borrowed bool) {
	earlier, later := sortKey, it.SortKey
	if keyspace.Time(sortKey) > it.Time() {
		earlier, later = later, earlier
	}
	row := w.Out.Add(keyspace.Time(later), len(fields)+len(it.Row), later[exchange.MomentBytes:], earlier)
	if borrowed {
		fields = w.Out.Keep(fields)
	}
	w.Read(1-it.Side, fields, w.Out.Columns, row)
	w.Read(it.Side, it.Row, w.Out.Columns, row)
}

// single gives a row without the fields of a partner.
func (w *writer) single(it exchange.Item, time int64, matched bool) {
	row := w.Out.Add(time, len(it.Row), it.Order())
	w.Read(it.Side, w.Out.Keep(it.Row), w.Out.Columns, row)
	for _, slot := range w.absent[it.Side] {
		w.Out.Columns[slot].SetNull(row)
	}
	if w.mark >= 0 {
		w.Out.Columns[w.mark].Ints[row] = 0
		if matched {
			w.Out.Columns[w.mark].Ints[row] = 1
		}
	}
}
