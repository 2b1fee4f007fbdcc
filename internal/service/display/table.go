package display

import (
	"bufio"
	"bytes"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/lang/plan"
)

// maxHeldCells bounds what is held back to be aligned and sorted. A longer result is printed in parts.
const maxHeldCells = 200_000

// Select Graphic Rendition codes.
const (
	bold  = "\x1b[1m"
	title = "\x1b[1;36m"
	dim   = "\x1b[2m"
	reset = "\x1b[0m"
)

// tables prints one table a node. After a flush, a table goes on without a new header if it can.
type tables struct {
	w      *bufio.Writer
	styled bool
	titled bool
	tables []*table // by Output.Index; nil for those not shown
	last   *table   // the one printed last
	held   int
}

type table struct {
	node    string
	header  []cell
	columns []column
	sortBy  []int // cells
	rows    [][]cell
	printed bool
}

func newTables(w *bufio.Writer, job *plan.Job, o Options) *tables {
	p := &tables{w: w, styled: o.Styled, titled: len(o.Outputs) > 1, tables: make([]*table, len(job.Outputs))}
	for _, out := range o.Outputs {
		t := &table{node: out.Node, columns: make([]column, len(out.Fields)), sortBy: sortCells(job, out)}
		for i, field := range out.Fields {
			t.header = append(t.header, newCell(gjson.Result{Type: gjson.String, Str: field}, false))
			t.columns[i].fit(t.header[i])
		}
		p.tables[out.Index] = t
	}
	return p
}

// sortCells returns the places of a report's window, and then of its by fields or its ranking, or those of a view's key.
// A stream has none, and neither has a view with an order of its own.
func sortCells(job *plan.Job, out *plan.Output) (cells []int) {
	if view := job.View(out.Node); view != nil {
		for _, name := range view.Key {
			if i := slices.Index(out.Fields, name); i >= 0 && view.Order == nil && !view.InOrder {
				cells = append(cells, i)
			}
		}
		return cells
	}
	i := slices.IndexFunc(job.Reports, func(r *plan.Report) bool { return r.Name == out.Node })
	if i < 0 {
		return nil
	}
	report := job.Reports[i]
	leading := 0
	if report.Window.Unit != plan.NoWindow {
		leading = plan.FirstResultSlot
	}
	if report.RankedBy == nil {
		leading += len(report.By)
	}
	for cell := range leading {
		cells = append(cells, cell)
	}
	for _, name := range report.RankedBy {
		cells = append(cells, slices.Index(out.Fields, name))
	}
	return cells
}

func (p *tables) Row(out *plan.Output, value []byte) error {
	t := p.tables[out.Index]
	row := make([]cell, 0, len(t.columns))
	gjson.ParseBytes(value).ForEach(func(_, field gjson.Result) bool {
		c := newCell(field, len(row) < len(out.Types) && out.Types[len(row)].IsDecimal())
		c.text = strings.Clone(c.text) // a clipped cell must not hold on to a huge row
		row = append(row, c)
		return true
	})
	for len(row) < len(t.columns) {
		row = append(row, newCell(gjson.Result{}, false))
	}
	t.rows = append(t.rows, row[:len(t.columns)])
	if p.held += len(row); p.held >= maxHeldCells {
		return p.Flush()
	}
	return nil
}

func (p *tables) Flush() error {
	for _, t := range p.tables {
		if t != nil && len(t.rows) > 0 {
			p.print(t)
		}
	}
	p.held = 0
	return p.w.Flush()
}

func (p *tables) Close() error {
	for _, t := range p.tables {
		if t != nil && (len(t.rows) > 0 || !t.printed) {
			p.print(t)
		}
	}
	return p.w.Flush()
}

func (p *tables) print(t *table) {
	slices.SortStableFunc(t.rows, func(a, b []cell) int {
		for _, i := range t.sortBy {
			if order := compareCells(a[i], b[i]); order != 0 {
				return order
			}
		}
		return 0
	})
	before := slices.Clone(t.columns)
	for _, row := range t.rows {
		for i, value := range row {
			t.columns[i].fit(value)
		}
	}
	if p.last != t || !slices.Equal(before, t.columns) {
		p.printHeader(t)
	}
	for _, row := range t.rows {
		p.printLine("", p.line(t, row))
	}
	if len(t.rows) == 0 {
		p.printLine(dim, "(no rows)")
	}
	t.rows, t.printed, p.last = nil, true, t
}

func (p *tables) printHeader(t *table) {
	if p.last != nil {
		p.printLine("", "")
	}
	if p.titled {
		p.printLine(title, Escape(t.node))
	}
	p.printLine(bold, p.line(t, t.header))
	rules := make([]string, len(t.columns))
	for i, c := range t.columns {
		rules[i] = strings.Repeat("─", c.width)
	}
	p.printLine(dim, strings.Join(rules, "  "))
}

func (p *tables) line(t *table, row []cell) string {
	var line []byte
	for i, value := range row {
		before, after := t.columns[i].padding(value)
		text := value.text
		if value.kind == gjson.Null {
			text = p.style(dim, text)
		}
		line = append(line, strings.Repeat(" ", before)+text+strings.Repeat(" ", after+2)...)
	}
	return string(bytes.TrimRight(line, " "))
}

func (p *tables) printLine(style, text string) {
	_, _ = p.w.WriteString(p.style(style, text) + "\n") // Flush reports the error
}

func (p *tables) style(style, text string) string {
	if !p.styled || style == "" {
		return text
	}
	return style + text + reset
}
