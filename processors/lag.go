package processors

import (
	"time"

	"github.com/weir/weir/internal/plan"
)

// lag keeps each row of a report under its window's start and its group, for as long as a later window may ask for it.
type lag struct {
	*sequencer
	calls   []plan.LagCall
	longest time.Duration
	earlier *loneRow

	window  span    // of the last row
	targets []int64 // the starts of the windows that it asks for, by call
	id      []byte
}

func newLag(s *sequencer, op *plan.Lag) *lag {
	l := &lag{sequencer: s, calls: op.Calls, earlier: newLoneRow(s.node.stage)}
	for _, call := range op.Calls {
		l.longest = max(l.longest, call.Longest)
	}
	return l
}

func (l *lag) row(it item) {
	if l.targets == nil || l.window.end-1 != it.time() {
		l.window.start, l.window.end = l.node.keyed.Report.Window.First(it.time())
		l.targets = l.targets[:0]
		for _, call := range l.calls {
			start, _ := l.node.keyed.Report.Window.Last(call.Earlier(l.window.start))
			l.targets = append(l.targets, start)
		}
	}
	row := l.pass(it)
	for i, call := range l.calls {
		out := l.out.batch.Columns[call.Slot]
		l.id = append(appendWindowKey(l.id[:0], l.targets[i]), it.key...)
		if stored := l.shard.get(l.keyOf(headKind, l.id)); stored != nil {
			l.readers[0].read(l.out.keep(stored), l.earlier.reset().Columns, 0)
			out.Set(row, l.earlier.Columns[call.Field.Slot], 0)
		} else {
			out.SetNull(row)
		}
	}
	l.id = append(appendWindowKey(l.id[:0], l.window.start), it.key...)
	l.shard.store.Put(l.keyOf(headKind, l.id), it.row)
	// It is kept until the end of the last window whose start is at most that far ahead of the next window.
	window := l.node.keyed.Report.Window
	_, end := window.Last(plan.Shift(window.Next(l.window.start)-1, l.longest))
	l.queue.setTimer(end-1, 0, l.id)
}

func (l *lag) timer(it item) { l.shard.store.Delete(l.keyOf(headKind, it.key)) }
