package adhoc

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/display"
)

// currentRows are a changing result.
type currentRows struct {
	job     *plan.Job
	view    *plan.View
	order   display.Order
	rows    map[string]*currentRow // by key
	fresh   []*currentRow          // put since they were last shown
	changed bool                   // since they were last shown
}

type currentRow struct {
	key     string
	value   []byte // nil once it is gone
	sortKey display.SortKey
	isFresh bool
}

// newCurrentRows sorts by the query's order, and then by the view's key, so that rows keep their places.
func newCurrentRows(job *plan.Job, view *plan.View) *currentRows {
	return &currentRows{job: job, view: view, order: display.OrderOf(view, job.Outputs[0], true), rows: map[string]*currentRow{}, changed: true}
}

// put takes a row, or with a nil value removes it.
func (c *currentRows) put(key, value []byte) {
	row := c.rows[string(key)]
	if row == nil {
		row = &currentRow{key: string(key)}
		c.rows[row.key] = row
	}
	if row.value, row.sortKey, c.changed = bytes.Clone(value), nil, true; value == nil {
		delete(c.rows, row.key)
	} else if !row.isFresh {
		row.isFresh, c.fresh = true, append(c.fresh, row)
	}
}

func (c *currentRows) sort(rows []*currentRow) []*currentRow {
	for _, row := range rows {
		if row.sortKey == nil {
			row.sortKey = c.order.Key(row.value)
		}
	}
	slices.SortFunc(rows, func(a, b *currentRow) int {
		return cmp.Or(c.order.Compare(a.sortKey, b.sortKey), strings.Compare(a.key, b.key))
	})
	return rows
}

// sorted returns the rows within the query's offset and limit.
func (c *currentRows) sorted() []*currentRow {
	rows := c.sort(slices.Collect(maps.Values(c.rows)))
	if rows = rows[min(c.view.Offset, int64(len(rows))):]; c.view.Limit >= 0 {
		rows = rows[:min(c.view.Limit, int64(len(rows)))]
	}
	return rows
}

// takeChanged returns the rows that may have changed since its last call. With a limit, that is all within it.
func (c *currentRows) takeChanged() []*currentRow {
	fresh := c.markShown()
	if c.view.Limit >= 0 || c.view.Offset > 0 {
		return c.sorted()
	}
	return c.sort(fresh)
}

// markShown returns the rows that were put since its last call, and are still there.
func (c *currentRows) markShown() []*currentRow {
	fresh := slices.DeleteFunc(c.fresh, func(row *currentRow) bool { return row.value == nil })
	for _, row := range fresh {
		row.isFresh = false
	}
	c.fresh, c.changed = nil, false
	return fresh
}

func valuesOf(rows []*currentRow) (values [][]byte) {
	for _, row := range rows {
		values = append(values, row.value)
	}
	return values
}

// A Screen is the last lines of a terminal, where a changing result is redrawn.
type Screen struct {
	Terminal io.Writer
	Size     func() (columns, lines int)
	Styled   bool

	lines         int // that it has drawn
	width, height int
	readyAt       time.Time
}

// The terminal's codes.
const (
	cursorUp       = "\x1b[%dA"
	eraseBelow     = "\x1b[J"
	eraseLineRest  = "\x1b[K"
	noWrap, doWrap = "\x1b[?7l", "\x1b[?7h"
)

func (s *Screen) isResized() bool {
	width, height := s.Size()
	return width != s.width || height != s.height
}

// isReady keeps the sorting of a huge result from taking more than a quarter of the time.
func (s *Screen) isReady() bool { return time.Now().After(s.readyAt) }

// rewind returns what takes the cursor to the start of the drawing.
func (s *Screen) rewind() string {
	if s.lines == 0 {
		return "\r"
	}
	return fmt.Sprintf("\r"+cursorUp, s.lines)
}

func (s *Screen) erase() {
	_, _ = io.WriteString(s.Terminal, s.rewind()+eraseBelow) // the next write reports the error
	s.lines = 0
}

// draw shows as many rows as fit. Long lines are cut, because wrapped ones could not be counted.
func (s *Screen) draw(c *currentRows) error {
	const otherLines = 4 // the header, its rule, the count of the other rows, and the cursor's
	began := time.Now()
	s.width, s.height = s.Size()
	rows := c.sorted()
	fitting := min(len(rows), max(s.height-otherLines, 1))
	var table strings.Builder
	printer := display.NewPrinter(&table, c.job, display.Options{Format: display.Table, Outputs: c.job.Outputs, Styled: s.Styled})
	for _, row := range rows[:fitting] {
		_ = printer.Row(c.job.Outputs[0], row.value) // a strings.Builder cannot fail
	}
	if _ = printer.Close(); fitting < len(rows) {
		fmt.Fprintf(&table, "… and %s\n", display.Count(int64(len(rows)-fitting), "more row"))
	}
	// A line is erased first: after one that was cut, the cursor stands on its last character.
	text := eraseLineRest + strings.ReplaceAll(table.String(), "\n", "\n"+eraseLineRest)
	_, err := io.WriteString(s.Terminal, s.rewind()+noWrap+text+doWrap+eraseBelow)
	c.markShown()
	s.lines, s.readyAt = strings.Count(text, "\n"), time.Now().Add(3*time.Since(began))
	return err
}
