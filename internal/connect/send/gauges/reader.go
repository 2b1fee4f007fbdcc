package gauges

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/connect/relay"
	"github.com/weir/weir/internal/connect/send"
)

// A series is one row. It is never changed, only replaced.
type series struct {
	labels []string
	values []float64 // NaN for a null
}

// A window is the rows of one window, or all those of a node without windows.
type window struct {
	bound, end time.Time
	rows       map[string]series // by their labels; nil if there are too many
	grew       time.Time
}

// A reader keeps a node's rows up to date. The node's lock guards it.
type reader struct {
	*send.Link
	*node
	windows  []*window // the newest last
	showing  *window
	caughtUp time.Time
}

// keptWindows are enough for the one that is shown, and those that are being written after it.
const keptWindows = 8

// Open implements send.Opener.
func (e *Exporter) Open(_ context.Context, l *send.Link) (send.Target, error) {
	r := &reader{Link: l, node: e.nodes[l.Output]}
	if len(l.Bounds) == 0 {
		r.windows = []*window{{rows: map[string]series{}}}
	} else if !l.Output.Updates {
		for _, c := range l.Term.Cursors { // the last window is near the end, with room for commit markers
			c.Next = max(c.Start, c.Stable-2*maxRows)
		}
	}
	return r, nil
}

// Close leaves the rows in place, until a new reader has caught up or they are stale.
func (*reader) Close() {}

func (r *reader) Send(_ context.Context, run *send.Run) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, cells := time.Now(), make([]gjson.Result, len(r.Columns))
	for _, row := range run.Rows {
		if r.HasOtherKey(row) || len(r.Bounds) > 0 && !row.Final {
			continue
		}
		if w := r.windowOf(r.CellsInto(cells, row)); w != nil && w.rows != nil {
			if w.grew = now; r.caughtUp.IsZero() {
				w.grew = row.Written
			}
			r.put(w, row, cells)
		}
	}
	r.Sent(len(run.Rows))
	if run.Rows = nil; !run.CaughtUp {
		return nil
	}
	r.current, r.caughtUp = r, now
	for i, w := range slices.Backward(r.windows) {
		if len(r.Bounds) == 0 || now.Sub(w.grew) >= settleTime || i == 0 && len(r.windows) == keptWindows {
			r.showing, r.windows = w, slices.Delete(r.windows, 0, i)
			break
		}
	}
	if r.showing == nil || r.showing.rows != nil && len(r.showing.rows) <= maxRows {
		return nil
	}
	err := fmt.Errorf("it has over %d rows, which is too many for Prometheus; keep fewer with a limit or a coarser key", maxRows)
	if r.showing.rows == nil && len(r.Bounds) == 0 { // only reading the topic again can bring its rows back
		return &relay.Delay{Err: err, After: staleAfter, Reopen: true}
	}
	r.showing = nil
	return &relay.Delay{Err: err}
}

// windowOf returns nil for a window that is older than those that are kept.
func (r *reader) windowOf(cells []gjson.Result) *window {
	if len(r.Bounds) == 0 {
		return r.windows[0]
	}
	bound, err := time.Parse(time.RFC3339Nano, cells[r.Bounds[0]].Str)
	if err != nil {
		return nil
	}
	i, found := slices.BinarySearchFunc(r.windows, bound, func(w *window, t time.Time) int { return w.bound.Compare(t) })
	if found {
		return r.windows[i]
	}
	if i == 0 && (len(r.windows) == keptWindows || r.showing != nil) {
		return nil
	}
	w := &window{bound: bound, end: r.WindowEnd(bound), rows: map[string]series{}}
	if r.windows = slices.Insert(r.windows, i, w); len(r.windows) > keptWindows {
		r.windows = slices.Delete(r.windows, 0, 1)
	}
	return w
}

func (r *reader) put(w *window, row *send.Row, cells []gjson.Result) {
	s := series{labels: make([]string, len(r.labels)), values: make([]float64, len(r.numbers))}
	for i, column := range r.labels {
		s.labels[i] = send.LabelValue(cells[column])
	}
	key := strings.Join(s.labels, "\xff") // no valid text has that byte
	if row.Value == nil || r.State >= 0 && !r.Firing(cells) {
		delete(w.rows, key)
		return
	}
	for i, column := range r.numbers {
		switch {
		case column < 0:
			s.values[i] = 1
		case cells[column].Type == gjson.Number:
			s.values[i] = cells[column].Num
		default:
			s.values[i] = math.NaN()
		}
	}
	// Partitions are read at different paces, so there may be more rows for a while than the node ever had.
	if w.rows[key] = s; len(w.rows) > 2*maxRows {
		w.rows = nil
	}
}
