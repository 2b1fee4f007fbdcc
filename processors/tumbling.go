package processors

import (
	"math"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/wire"
)

// wholeWindows stores each group of each window under the window's start, so that closing windows is
// one scan. It serves running totals, tumbling windows, and overlapping ones whose every update is written.
type wholeWindows struct{ *groups }

func (w wholeWindows) take(r *wire.Reader) {
	window := w.report.Window
	var header [windowKeyBytes]byte
	for p, ok := w.next(r); ok; p, ok = w.next(r) {
		fields := p.Key[w.header:]
		if window.Unit == plan.NoWindow {
			// A running total's group is whole from its first row, whenever that comes.
			w.add(nil, fields, w.arrange(math.MaxInt64))
			continue
		}
		start := windowOfKey(p.Key)
		switch {
		case missed(w.Begun, start):
		case window.Hops():
			pane, counted := start, false
			for start, _ = window.First(max(windowOfKey(p.Key[windowKeyBytes:]), w.open)); start <= pane; start = window.Next(start) {
				if counted = true; !missed(w.Begun, start) {
					w.add(appendWindowKey(header[:0], start), fields, w.arrange(start))
				}
			}
			if !counted {
				w.rejectPartial(p, w.spanFrom(pane))
			}
		case start < w.open:
			w.rejectPartial(p, w.spanFrom(start))
		default:
			w.add(p.Key[:windowKeyBytes], fields, w.arrange(start))
		}
	}
}

// spanFrom returns the last window that starts by then.
func (g *groups) spanFrom(t int64) (s span) {
	s.start, s.end = g.report.Window.Last(t)
	return s
}

// firstOpen returns the start of the first window that is not closed.
func (g *groups) firstOpen() int64 {
	if g.open == math.MinInt64 {
		return g.open
	}
	start, _ := g.report.Window.First(g.open)
	return start
}

func (g *groups) closeBefore(t int64) {
	if t <= g.open || !g.report.Window.Fixed() {
		return
	}
	if t = g.report.Window.Closed(t); t > g.open {
		if g.cursor == nil {
			g.cursor = appendWindowKey(nil, g.firstOpen())
		}
		g.open = t
	}
}

func (g *groups) horizon() int64 { return g.last }

func (g *groups) end() {
	if g.closeBefore(g.last); g.report.Window.Unit == plan.NoWindow && g.shard.program.run.Bounded {
		g.cursor = []byte{}
	}
}

func (g *groups) pending() (int64, bool) {
	if !g.report.Window.Fixed() {
		return math.MinInt64, g.cursor != nil
	}
	return windowOfKey(g.cursor), g.cursor != nil
}

func (w wholeWindows) group(key, value []byte) group {
	if w.report.Window.Unit == plan.NoWindow {
		return group{window: forever, fields: key, flags: value[:1], states: value[1:]}
	}
	if start := windowOfKey(key); start != w.latest.start || w.latest.end == w.latest.start {
		w.latest = w.spanFrom(start)
	}
	return group{window: w.latest, fields: key[windowKeyBytes:], flags: value[:1], states: value[1:]}
}

func (w wholeWindows) work() { w.writeClosed(w) }

// writeClosed writes and deletes the groups from the cursor to the first open window.
func (g *groups) writeClosed(reader groupReader) {
	if g.cursor == nil {
		return
	}
	from, to := append(tablePrefix(nil, g.Table), g.cursor...), tablePrefix(nil, g.Table+1)
	if g.report.Window.Fixed() {
		to = appendWindowKey(tablePrefix(nil, g.Table), g.firstOpen())
	}
	e := g.emitter()
	next := g.shard.consume(from, to, func(key, value []byte) {
		closed := reader.group(key[tablePrefixBytes:], value)
		e.addFinal(closed)
		g.free(closed.states)
	})
	e.flush()
	if g.cursor = nil; next != nil {
		g.cursor = next[tablePrefixBytes:]
	}
}
