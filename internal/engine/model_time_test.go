package engine_test

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// fixedWindows are numbered. Their lengths are in ticks: seconds, or days of the job's time zone.
type fixedWindows struct {
	g                   *modelGraph
	size, every, offset int
}

func (g *modelGraph) drawWindows() (w *fixedWindows, text string) {
	shape := evenly(g.t, [2]int{5, 5}, [2]int{1, 1}, [2]int{20, 20}, [2]int{6, 2}, [2]int{5, 2}, [2]int{10, 4}, [2]int{12, 1})
	w = &fixedWindows{g: g, size: shape[0], every: shape[1]}
	if g.tick != time.Second {
		return w, fmt.Sprintf("{size: %dd, every: %dd}", w.size, w.every)
	}
	w.offset = g.choose(0, 0, 1, 7)
	return w, fmt.Sprintf("{size: %ds, every: %ds, offset: %ds}", w.size, w.every, w.offset)
}

func (w *fixedWindows) tick(n int) time.Time {
	if w.g.tick == time.Second {
		return time.Unix(int64(n+w.offset), 0)
	}
	return time.Date(1970, 1, 1+n, 0, 0, 0, 0, w.g.zone)
}

func (w *fixedWindows) start(number int) time.Time { return w.tick(number * w.every) }
func (w *fixedWindows) end(number int) time.Time   { return w.tick(number*w.every + w.size) }

func (w *fixedWindows) holding(t time.Time) (numbers []int) {
	near := (int(t.Unix()/int64(w.g.tick/time.Second)) - w.offset) / w.every
	for n := near - w.size/w.every - 3; n <= near+2; n++ {
		if !t.Before(w.start(n)) && t.Before(w.end(n)) {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// A resultRow is one group in one window.
type resultRow struct {
	modelRow
	group  string
	window int // among fixed ones
	inputs []modelRow
}

func newResult(group string, key modelRow, start, end time.Time) *resultRow {
	r := &resultRow{modelRow: maps.Clone(key), group: group}
	r.modelRow["window_start"], r.modelRow["window_end"] = start, end
	return r
}

// A rowGroup is the rows of one value of the by fields.
type rowGroup struct {
	name string
	key  modelRow
	rows []timedRow
}

func (g *modelGraph) inFixedWindows(f *flow, w *fixedWindows, group rowGroup) (results []*resultRow) {
	byWindow := map[int]*resultRow{}
	for _, row := range group.rows {
		for _, n := range w.holding(row.time) {
			if !row.watermark.Before(w.end(n)) {
				g.rejectLate(f, row)
				continue
			}
			if byWindow[n] == nil {
				byWindow[n] = newResult(group.name, group.key, w.start(n), w.end(n))
				byWindow[n].window, results = n, append(results, byWindow[n])
			}
			byWindow[n].inputs = append(byWindow[n].inputs, row.modelRow)
		}
	}
	return results
}

func (g *modelGraph) inSessions(f *flow, gap time.Duration, group rowGroup) (results []*resultRow) {
	var end time.Time
	for _, row := range g.timely(f, group.rows) {
		if !row.time.Before(end) {
			results = append(results, newResult(group.name, group.key, row.time, end))
		}
		session := results[len(results)-1]
		end = row.time.Add(gap)
		session.modelRow["window_end"], session.inputs = end, append(session.inputs, row.modelRow)
	}
	return results
}

// unexpired returns a group's total since its last long pause, unless that pause is under way by now.
func (g *modelGraph) unexpired(f *flow, expire time.Duration, now time.Time, group rowGroup) []*resultRow {
	for i, row := range group.rows {
		group.rows[i].time = later(row.time, row.watermark)
	}
	return slices.DeleteFunc(g.inSessions(f, expire, group), func(r *resultRow) bool { return !r.modelRow["window_end"].(time.Time).After(now) })
}

// reached returns how far event time comes for running totals over some rows that no step has held.
func (g *modelGraph) reached(f *flow) time.Time {
	var watermarks []time.Time
	for _, source := range f.sources {
		for _, newest := range g.newest[source] {
			watermarks = append(watermarks, newest.Add(-source.lateness))
		}
	}
	var now time.Time
	switch g.ending {
	case timePasses:
		return g.farAhead()
	case drained:
		now = slices.MinFunc(watermarks, time.Time.Compare)
	case silence:
		now = slices.MaxFunc(watermarks, time.Time.Compare)
	case endOfFiles:
	}
	for _, row := range f.rows {
		now = later(now, later(row.time, row.watermark))
	}
	return now
}

// farAhead is later than anything that the input can cause.
func (g *modelGraph) farAhead() time.Time { return g.era.Add(2000 * g.tick) }

// endOfInput returns the time that cuts windows short for the alerts below some sources.
func (g *modelGraph) endOfInput(sources []*modelNode) (end time.Time) {
	if g.ending == timePasses || g.ending == silence {
		return g.farAhead()
	}
	for _, source := range sources {
		end = later(end, slices.MaxFunc(g.newest[source], time.Time.Compare))
	}
	return end
}
