package analytic

import (
	"time"

	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/ordered"
)

// A Lag gives a report's rows values from their groups' earlier windows.
type Lag struct {
	exchange.Keyed
	Calls []LagCall
}

// A LagCall is one such value.
type LagCall struct {
	expr.Lag
	Slot int
}

// Fits reports whether the call leads from the start of each window to the start of another. It tries
// four years, which have every change of the clocks and every length of month.
func (call LagCall) Fits(w plan.Window) bool {
	const step, tries = 13*time.Hour + 7*time.Second, 2700
	first := time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC).UnixNano()
	for i := range int64(tries) {
		start, _ := w.Last(first + i*int64(step))
		earlier := call.Earlier(start)
		if found, _ := w.Last(earlier); found != earlier {
			return false
		}
	}
	return true
}

// Lineage implements plan.Origin. It gives the rows that it takes.
func (l *Lag) Lineage(*plan.Stage) []string { return l.From[0].Lineage() }

// Remembers names the calls by their canonical forms. A new one needs the windows that have passed.
func (l *Lag) Remembers() map[string]string {
	calls := map[string]string{}
	for _, call := range l.Calls {
		calls[call.Canonical] = "lag(" + call.Field.Name + ")"
	}
	return calls
}

// Prune implements plan.Origin.
func (l *Lag) Prune(s *plan.Stage, used plan.Usage) {
	for _, call := range l.Calls {
		used.Slots(s, call.Slot, call.Field.Slot)
	}
	l.Keyed.Prune(s, used)
}

// Open implements operator.Operator.
func (l *Lag) Open(c *operator.Context) operator.Instance {
	instance := &lag{calls: l.Calls, windows: l.Report.Window, earlier: batch.NewRow(c.Stage, c.Stage.Fields)}
	for _, call := range l.Calls {
		instance.longest = max(instance.longest, call.Longest)
	}
	instance.Sequencer = ordered.NewSequencer(&l.Keyed, c, instance)
	return instance
}

// Move implements operator.Mover.
func (*Lag) Move(m *operator.Move) {
	m.CopyState(operator.Kinds{stateKind: {Before: keyspace.TimeBytes}})
	ordered.MoveQueues(m, func(_ *operator.Context, it exchange.Item, to *ordered.Moving) {
		group := it.Key
		if it.Phase() == exchange.TimerPhase {
			group = group[keyspace.TimeBytes:]
		}
		to.Push(m.ShardOf(group), it)
	})
}

// lag keeps each row under its window's start and its group, for as long as a later window may ask for it.
type lag struct {
	*ordered.Sequencer
	calls   []LagCall
	windows plan.Window
	longest time.Duration
	earlier *batch.Row

	window  operator.Span // of the last row
	targets []int64       // the starts of the windows that it asks for, by call
	id      []byte
}

func (l *lag) Row(it exchange.Item) operator.Status {
	if l.targets == nil || l.window.End-1 != it.Time() {
		l.window.Start, l.window.End = l.windows.First(it.Time())
		l.targets = l.targets[:0]
		for _, call := range l.calls {
			l.targets = append(l.targets, call.Earlier(l.window.Start))
		}
	}
	row := l.Pass(it)
	for i, call := range l.calls {
		out := l.Out.Columns[call.Slot]
		l.id = append(keyspace.AppendTime(l.id[:0], l.targets[i]), it.Key...)
		if stored := l.State.Get(l.State.Key(stateKind, l.id)); stored != nil {
			l.Read(0, l.Out.Keep(stored), l.earlier.Clear(), 0)
			out.Set(row, l.earlier.Columns[call.Field.Slot], 0)
		} else {
			out.SetNull(row)
		}
	}
	l.id = append(keyspace.AppendTime(l.id[:0], l.window.Start), it.Key...)
	l.State.Put(l.State.Key(stateKind, l.id), it.Row)
	// It is kept until the end of the last window whose start is at most that far ahead of the next window.
	l.SetTimer(l.windows.Due(plan.Shift(l.windows.Next(l.window.Start)-1, l.longest))-1, 0, l.id)
	return operator.Done
}

func (l *lag) Timer(it exchange.Item) { l.State.Delete(l.State.Key(stateKind, it.Key)) }
