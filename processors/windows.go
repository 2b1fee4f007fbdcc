package processors

import (
	"math"

	"github.com/weir/weir/internal/intern"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/vec"
)

// windows is the grouping of rows by their window.
type windows struct {
	numbered
	*intern.Words // the starts
	window        plan.Window
	spans         []span
	firstEnd      int64 // among the batch's windows
}

type span struct {
	start, end int64
	number     uint32
}

func (s span) holds(t int64) bool { return s.start <= t && t < s.end }

func (g *graph) windowsOf(window plan.Window) *windows {
	return g.shared(g.root, window.String(), func() grouping {
		w := &windows{Words: intern.NewWords(), window: window}
		g.step(func() { w.number(g.times, g.root.rows, g.batch.Rows) })
		return w
	}).(*windows)
}

func (w *windows) number(times []int64, rows vec.Selection, size int) {
	w.byRow, w.firstEnd = vec.Resize(w.byRow, size), math.MaxInt64
	var current, other span // near a window's end, rows go back and forth between two
	for _, row := range rows {
		if t := times[row]; !current.holds(t) {
			if current, other = other, current; !current.holds(t) {
				current = w.find(t)
				w.firstEnd = min(w.firstEnd, current.end)
			}
		}
		w.byRow[row] = current.number
	}
}

func (w *windows) find(t int64) span {
	start, end := w.window.Around(t)
	s := span{start, end, w.Number(vec.IntWord(start))}
	if int(s.number) == len(w.spans) {
		w.spans = append(w.spans, s)
	}
	return s
}

func (w *windows) endAt(row int32) int64 { return w.spans[w.byRow[row]].end }

func (w *windows) groups() int { return w.Len() }

func (w *windows) appendKey(dst []byte, window uint32) []byte {
	return appendWindowKey(dst, w.spans[window].start)
}

func (w *windows) Reset() {
	w.Words.Reset()
	w.spans = intern.Emptied(w.spans)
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
	return g.shared(at, w.window.String()+"/"+name, func() grouping {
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
