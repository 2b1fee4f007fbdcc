package aggregate

import (
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// wholeWindows stores each group of each window under the window's start, so that closing windows is
// one scan. It serves running totals, tumbling windows, and overlapping ones whose every update is written.
type wholeWindows struct {
	*groups
	latest operator.Span // the window last worked out
}

func newWholeWindows(g *groups) *wholeWindows {
	w := &wholeWindows{groups: g}
	g.read = w.group
	return w
}

func (w *wholeWindows) group(key, value []byte) group {
	if w.report.Window.Unit == plan.NoWindow {
		flags, states := cutFlags(value)
		return group{window: forever, fields: key, flags: flags, states: states}
	}
	if start := keyspace.Time(key); start != w.latest.Start || w.latest.End == w.latest.Start {
		w.latest = w.lastWindow(start)
	}
	return group{window: w.latest, fields: key[keyspace.TimeBytes:], flags: value[:1], states: value[1:], hidden: missed(w.Begun, w.latest.Start)}
}

func (w *wholeWindows) PrefetchEntry(key []byte) { w.State.Prefetch(key, nil) }

func (w *wholeWindows) Take(r *wire.Reader) operator.Status {
	p, ok := w.next(r)
	if !ok {
		return operator.Done
	}
	fields, start := p.Key[w.header:], keyspace.Time(p.Key)
	switch {
	case w.report.Window.Unit == plan.NoWindow:
		// A running total's group is whole from its first row, whenever that comes.
		w.add(nil, fields, w.arrange(shuffle.Forever))
	case missed(w.Begun, start):
	case w.report.Window.Hops():
		return w.spread(p, start)
	case start < w.Frontier:
		w.rejectPartial(p, w.lastWindow(start))
	default:
		w.add(p.Key[:keyspace.TimeBytes], fields, w.arrange(start))
	}
	return operator.Done
}

// mergeCost is charged for the time of a merge, so that a commit ends even if it changes few keys.
const mergeCost = 4

// spread adds a pane's partial to each of its open windows. Taken counts those that have it.
func (w *wholeWindows) spread(p shuffle.Partial, pane int64) operator.Status {
	window, count := w.report.Window, int64(0)
	var header [keyspace.TimeBytes]byte
	for start, _ := window.First(max(keyspace.Time(p.Key[keyspace.TimeBytes:]), w.Frontier)); start <= pane; start = window.Next(start) {
		count++
		if count <= w.Taken || missed(w.Begun, start) {
			continue
		}
		w.add(keyspace.AppendTime(header[:0], start), p.Key[w.header:], w.arrange(start))
		w.Charge(mergeCost)
		if w.Full() {
			w.Taken = count
			return operator.Again
		}
	}
	if count == 0 {
		w.rejectPartial(p, w.lastWindow(pane))
	}
	w.Taken = 0
	return operator.Done
}

func (w *wholeWindows) Work() {
	w.giveClosed()
	w.republish()
	w.sweep()
}

// lastWindow returns the last window that starts by then.
func (g *groups) lastWindow(t int64) (s operator.Span) {
	s.Start, s.End = g.report.Window.Last(t)
	return s
}

// firstOpen returns the start of the first window that is not closed.
func (g *groups) firstOpen() int64 {
	if g.Frontier == shuffle.Never {
		return g.Frontier
	}
	start, _ := g.report.Window.First(g.Frontier)
	return start
}

// CloseBefore leaves the cursor at the first window that has yet to be given.
func (g *groups) CloseBefore(t int64) {
	if t <= g.Frontier || !g.report.Window.Fixed() {
		return
	}
	if closed := g.report.Window.Closed(t); closed > g.Frontier {
		if g.Cursor == nil {
			g.Cursor = keyspace.AppendTime(nil, g.firstOpen())
		}
		g.Frontier = closed
	}
}

func (g *groups) Horizon() int64 { return g.Last }

// End gives the running totals at the end of files.
func (g *groups) End(int64) {
	if g.report.Window.Unit == plan.NoWindow && g.Bounded {
		g.Cursor = []byte{}
	}
}

func (g *groups) Pending() (int64, bool) {
	if g.Cursor == nil {
		return g.Frontier, g.Revisiting != nil || g.unswept() != nil
	}
	if !g.report.Window.Fixed() {
		return shuffle.Never, true
	}
	return keyspace.Time(g.Cursor), true
}

// giveClosed gives and deletes the groups from the cursor to the first open window.
func (g *groups) giveClosed() {
	if g.Cursor == nil || g.Full() {
		return
	}
	var to []byte
	if g.report.Window.Fixed() {
		to = keyspace.AppendTime(nil, g.firstOpen())
	}
	g.Cursor = g.State.Consume(g.Cursor, to, func(key, value []byte) {
		closed := g.read(key, value)
		g.out().addFinal(closed)
		g.free(closed.states)
	})
	g.results.flush()
}
