package processors

import (
	"math"

	"github.com/weir/weir/internal/intern"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/vec"
)

// windows is the grouping of rows by pane. Tumbling windows are their own panes. For sessions a pane
// is as long as the gap, so all its rows of a group are in one session.
type windows struct {
	numbered
	window   plan.Window
	panes    []pane
	byKey    map[paneKey]uint32
	firstEnd int64 // among the batch's windows

	clamped bool    // a row counts as no older than its partition's watermark
	times   []int64 // by row
}

type span struct{ start, end int64 }

func (s span) holds(t int64) bool { return s.start <= t && t < s.end }

// Rows that are late for some of their overlapping windows have a pane of their own: they count only
// in the windows that end after a certain time. For the others, that is the pane's start.
type paneKey struct{ start, after int64 }

type pane struct {
	span
	after             int64
	firstEnd, lastEnd int64 // of its windows
	number            uint32
}

func (w *flow) windowsOf(window plan.Window, clamped bool) *windows {
	return w.shared(w.root, windowsName(window, clamped), func() grouping {
		g := &windows{window: window, byKey: map[paneKey]uint32{}, clamped: clamped}
		w.step(func() { g.number(w) })
		return g
	}).(*windows)
}

func windowsName(window plan.Window, clamped bool) string {
	if clamped {
		return "clamped " + window.String()
	}
	return window.String()
}

func (g *windows) number(w *flow) {
	rows := w.root.rows
	if g.byRow, g.firstEnd = vec.Resize(g.byRow, w.batch.Rows), math.MaxInt64; g.clamped {
		g.times = vec.Resize(g.times, w.batch.Rows)
		for _, row := range rows {
			g.times[row] = max(w.times[row], w.from.watermarkAt(row))
		}
	} else {
		g.times = w.times
	}
	var current, other pane // near a pane's end, rows go back and forth between two
	times, out := g.times, g.byRow
	for _, row := range rows {
		if t := times[row]; !current.holds(t) {
			if current, other = other, current; !current.holds(t) {
				current = g.find(t, math.MinInt64)
				g.firstEnd = min(g.firstEnd, current.firstEnd)
			}
		}
		out[row] = current.number
	}
	if !g.window.Hops() || g.firstEnd > w.from.highestWatermark() {
		return
	}
	for _, row := range rows {
		if watermark := w.from.watermarkAt(row); g.paneAt(row).firstEnd <= watermark {
			out[row] = g.find(times[row], g.window.Closed(watermark)).number
		}
	}
}

func (g *windows) find(t, after int64) pane {
	start, end := g.window.Pane(t)
	key := paneKey{start, max(start, after)}
	number, known := g.byKey[key]
	if !known {
		number = uint32(len(g.panes))
		_, firstEnd := g.window.First(t)
		_, lastEnd := g.window.Last(t)
		g.byKey[key], g.panes = number, append(g.panes, pane{span{start, end}, key.after, firstEnd, lastEnd, number})
	}
	return g.panes[number]
}

func (g *windows) paneAt(row int32) *pane { return &g.panes[g.byRow[row]] }

func (g *windows) groups() int { return len(g.panes) }

func (g *windows) appendKey(dst []byte, number uint32) []byte {
	if dst = appendWindowKey(dst, g.panes[number].start); g.window.Hops() {
		dst = appendWindowKey(dst, g.panes[number].after)
	}
	return dst
}

func (g *windows) Bytes() int { return 96 * len(g.panes) }

func (g *windows) Reset() {
	clear(g.byKey)
	g.panes = intern.Emptied(g.panes)
}

// windowedGroups pairs a window with a group. A group's row is nearly always in the same window as
// its last one, so remembering that saves the lookup.
type windowedGroups struct {
	pairGroups
	last []lastWindow // by the second grouping's number
}

type lastWindow struct {
	window uint32 // plus one, so that the zero value matches nothing
	group  uint32
}

func (g *graph) groupInWindows(at *selection, w *windows, by grouping, name string) *windowedGroups {
	return g.shared(at, windowsName(w.window, w.clamped)+"/"+name, func() grouping {
		p := &windowedGroups{pairGroups: pairGroups{Words: intern.NewWords(), first: w, second: by}}
		g.step(func() { p.number(at.rows, g.batch.Rows) })
		return p
	}).(*windowedGroups)
}

func (p *windowedGroups) number(rows vec.Selection, size int) {
	p.byRow = vec.Resize(p.byRow, size)
	p.last = append(p.last, make([]lastWindow, p.second.groups()-len(p.last))...)
	windows, groups, lasts, out := p.first.numbers(), p.second.numbers(), p.last, p.byRow
	for _, row := range rows {
		window, last := windows[row], &lasts[groups[row]]
		if last.window != window+1 {
			*last = lastWindow{window + 1, p.Number(pair(window, groups[row]))}
		}
		out[row] = last.group
	}
}

func (p *windowedGroups) Bytes() int { return p.Words.Bytes() + 8*len(p.last) }

func (p *windowedGroups) Reset() {
	p.Words.Reset()
	p.last = intern.Emptied(p.last)
}
