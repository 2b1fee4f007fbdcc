package aggregate

import (
	"fmt"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/intern"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// paneGroups is the grouping of rows by pane. Tumbling windows are their own panes. For sessions a pane
// is as long as the gap, so all its rows of a group are in one session.
type paneGroups struct {
	numbered
	name     string
	window   plan.Window
	panes    []pane
	byKey    map[paneKey]uint32
	firstEnd int64 // among the batch's windows

	clamped bool    // a row counts as no older than its partition's watermark
	times   []int64 // by row
}

// Rows that are late for some of their overlapping windows have a pane of their own: they count only
// in the windows that end after a certain time. For the others, that is the pane's start.
type paneKey struct{ start, after int64 }

func (k paneKey) append(dst []byte) []byte {
	return keyspace.AppendTime(keyspace.AppendTime(dst, k.start), k.after)
}

func readPaneKey(key []byte) paneKey {
	return paneKey{keyspace.Time(key), keyspace.Time(key[keyspace.TimeBytes:])}
}

type pane struct {
	operator.Span
	after             int64
	firstEnd, lastEnd int64 // of its windows
	number            uint32
}

func groupByPane(f *flow.Flow, window plan.Window, clamped bool) *paneGroups {
	name := fmt.Sprint(window, " ", clamped)
	if window.Unit != plan.Nanoseconds {
		name += fmt.Sprintf(" %s %d", window.Zone, calendar.StartOfDay(2000, time.January, 1, window.Zone)) // fixed zones may share a name
	}
	return flow.Shared(f, f.Root, name, func() *paneGroups {
		g := &paneGroups{name: name, window: window, byKey: map[paneKey]uint32{}, clamped: clamped}
		f.Effect(func() { g.number(f) })
		return g
	})
}

func (g *paneGroups) number(f *flow.Flow) {
	rows := f.Root.Rows
	g.byRow, g.firstEnd = vec.Resize(g.byRow, f.Batch.Rows), shuffle.Forever
	if g.clamped {
		g.times = vec.Resize(g.times, f.Batch.Rows)
		for _, row := range rows {
			g.times[row] = max(f.Times[row], f.From.WatermarkAt(row))
		}
	} else {
		g.times = f.Times
	}
	var current, other pane // near a pane's end, rows go back and forth between two
	times, out := g.times, g.byRow
	for _, row := range rows {
		if t := times[row]; !current.Holds(t) {
			current, other = other, current
			if !current.Holds(t) {
				current = g.find(t, shuffle.Never)
				g.firstEnd = min(g.firstEnd, current.firstEnd)
			}
		}
		out[row] = current.number
	}
	if !g.window.Hops() || g.firstEnd > f.From.HighestWatermark() {
		return
	}
	for _, row := range rows {
		if watermark := f.From.WatermarkAt(row); g.paneAt(row).firstEnd <= watermark {
			out[row] = g.find(times[row], g.window.Closed(watermark)).number
		}
	}
}

func (g *paneGroups) find(t, after int64) pane {
	start, end := g.window.Pane(t)
	key := paneKey{start, max(start, after)}
	number, known := g.byKey[key]
	if !known {
		number = uint32(len(g.panes))
		_, firstEnd := g.window.First(t)
		_, lastEnd := g.window.Last(t)
		g.byKey[key], g.panes = number, append(g.panes, pane{operator.Span{Start: start, End: end}, key.after, firstEnd, lastEnd, number})
	}
	return g.panes[number]
}

func (g *paneGroups) paneAt(row int32) *pane { return &g.panes[g.byRow[row]] }

func (g *paneGroups) groups() int { return len(g.panes) }

func (g *paneGroups) appendKey(dst []byte, number uint32) []byte {
	p := &g.panes[number]
	if g.window.Hops() {
		return paneKey{p.Start, p.after}.append(dst)
	}
	return keyspace.AppendTime(dst, p.Start)
}

func (g *paneGroups) Bytes() int { return 96 * len(g.panes) }

func (g *paneGroups) Reset() {
	clear(g.byKey)
	g.panes = intern.Emptied(g.panes)
}

// groupsInPanes pairs a pane with a group. A group's row is nearly always in the same pane as
// its last one, so remembering that saves the lookup.
type groupsInPanes struct {
	pairGroups
	last  []lastPane    // by the second grouping's number
	moved vec.Selection // the rows whose group was last in another pane
}

type lastPane struct {
	pane  uint32 // plus one, so that the zero value matches nothing
	group uint32
}

func groupInPanes(f *flow.Flow, at *flow.Selection, panes *paneGroups, by grouping, name string) *groupsInPanes {
	return flow.Shared(f, at, panes.name+"/"+name, func() *groupsInPanes {
		p := &groupsInPanes{pairGroups: pairGroups{Words: intern.NewWords(), first: panes, second: by}}
		f.Effect(func() { p.number(at.Rows, f.Batch.Rows) })
		return p
	})
}

func (p *groupsInPanes) number(rows vec.Selection, size int) {
	p.byRow, p.pairs = vec.Resize(p.byRow, size), vec.Resize(p.pairs, size)
	p.last = append(p.last, make([]lastPane, p.second.groups()-len(p.last))...)
	panes, groups, lasts, out := p.first.numbers(), p.second.numbers(), p.last, p.byRow
	moved, count := vec.Resize(p.moved, len(rows)), 0
	for _, row := range rows {
		last := lasts[groups[row]]
		if out[row], moved[count] = last.group, row; last.pane != panes[row]+1 {
			count++
		}
	}
	p.moved = moved[:count]
	for _, row := range p.moved {
		p.pairs[row] = pair(panes[row], groups[row])
	}
	p.NumberRows(p.pairs, p.moved, out)
	for _, row := range p.moved {
		lasts[groups[row]] = lastPane{panes[row] + 1, out[row]}
	}
}

func (p *groupsInPanes) Bytes() int { return p.Words.Bytes() + 8*len(p.last) }

func (p *groupsInPanes) Reset() {
	p.Words.Reset()
	p.last = intern.Emptied(p.last)
}
