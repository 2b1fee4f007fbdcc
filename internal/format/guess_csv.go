package format

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/data/vec"
)

// A table is a sample cut by one dialect.
type table struct {
	dialect
	rows  [][]string // from the first that is no title
	width int        // of most rows
	even  int        // how many have it
}

func cutTable(text string, d dialect) table {
	t, reader, widths := table{dialect: d}, cellReader{dialect: d, arena: new(vec.Arena)}, map[int]int{}
	for text != "" {
		end := d.rowEnd(text, '\n', true)
		if end < 0 {
			end = len(text) - 1
		}
		if cells, ok := reader.split(nil, text[:end]); ok && countFilled(cells) > 0 {
			t.rows = append(t.rows, cells)
			if widths[len(cells)]++; len(cells) > 1 && widths[len(cells)] >= t.even {
				t.width, t.even = len(cells), widths[len(cells)]
			}
		}
		text = text[end+1:]
	}
	t.dropTitles()
	return t
}

// dropTitles knows a title by its few cells. A header may leave one empty, above the rows' numbers.
func (t *table) dropTitles() {
	top, widest := t.rows[:min(len(t.rows), maxHeaderRow)], 0
	for _, row := range top {
		widest = max(widest, min(countFilled(row), t.width))
	}
	first := slices.IndexFunc(top, func(row []string) bool {
		filled := countFilled(row)
		return len(row) > 1 && (4*filled >= 3*widest || filled == widest-1 && trimSpace(row[0]) == "")
	})
	// R writes no cell at all above the rows' numbers.
	if first > 0 && slices.ContainsFunc(top[first], isPlainValue) && len(top[first-1]) == t.width-1 && t.width > 2 &&
		countFilled(top[first-1]) == t.width-1 && !slices.ContainsFunc(top[first-1], isPlainValue) {
		first--
	}
	t.rows = t.rows[max(first, 0):]
}

func (t *table) drop(row int) {
	if len(t.rows[row]) == t.width {
		t.even--
	}
	t.rows = slices.Delete(t.rows, row, row+1)
}

// hasUnitsRow reports whether the second row has a word above numbers, and nothing anywhere else.
func (t *table) hasUnitsRow() bool {
	if len(t.rows) < 3 {
		return false
	}
	for i, cell := range t.rows[1] {
		isAboveNumber := i < len(t.rows[2]) && isPlainValue(t.rows[2][i])
		if trimSpace(cell) != "" && (isPlainValue(cell) || !isAboveNumber) {
			return false
		}
	}
	return countFilled(t.rows[1]) < t.width
}

func (g *Guess) tryCSV(lines []string) bool {
	text := strings.Join(lines, "\n") + "\n"
	var best table
	for _, d := range []dialect{{separator: "\t", lenient: true}, {separator: ";"}, {separator: "|"}, {separator: ","}} { // commas are also found in values
		if t := cutTable(text, d); t.even > best.even || t.even == best.even && t.width > 2*best.width {
			best = t
		}
	}
	if best.even == 0 || 2*best.even <= len(best.rows) {
		return false
	}
	if last := len(best.rows) - 1; isTotalsRow(best.rows[last], best.rows[:last], true) {
		best.drop(last)
	}
	units := ""
	if best.hasUnitsRow() {
		units = strings.Join(best.rows[1], best.separator)
		best.drop(1)
	}
	width := max(best.width, len(best.rows[0]))
	columns := make([]*GuessedColumn, min(width, maxGuessed))
	for i := range columns {
		columns[i] = &GuessedColumn{Field: Field{Name: fmt.Sprint("column_", i+1), From: strconv.Itoa(i + 1)}}
		for _, row := range best.rows[1:] {
			if i < len(row) {
				columns[i].addText(row[i])
			}
		}
	}
	first := append(best.rows[0], make([]string, width)...)[:width]
	hasHeader := isHeader(first, columns)
	if !hasHeader && (!most(best.even, len(best.rows)) || width < 3 && !slices.ContainsFunc(first, isPlainValue)) {
		return false
	}
	g.Kind, g.Separator, g.Columns, g.Records = CSV, best.separator, columns, len(best.rows)
	if best.lenient {
		g.Kind, g.Separator = TSV, ""
	}
	if hasHeader {
		g.Records--
	}
	if named := min(len(best.rows[0]), len(columns)); hasHeader && named < len(columns) {
		if slices.ContainsFunc(columns[named:], func(c *GuessedColumn) bool { return c.Filled > 0 }) {
			g.doubt("the header has %d cells and the rows have %d; the names are given to the first ones", named, width)
		}
		columns = columns[:named]
	}
	if units != "" {
		g.doubt("the row %s seems to hold units, and will be rejected", quote(units))
	}
	for i, c := range columns {
		switch name := trimSpace(first[i]); {
		case !hasHeader:
			c.From = ""
			c.addText(name)
		case len(columnsNamed(first, name)) == 1:
			c.Name, c.From, c.Path = name, "", []PathStep{{Key: name}}
		case name != "":
			c.Name = name
		}
	}
	g.Columns = slices.DeleteFunc(columns, func(c *GuessedColumn) bool { return c.From != "" && c.Filled == 0 })
	return true
}

// isPlainValue reports whether a text starts as a number or a time does.
func isPlainValue(text string) bool {
	_, text = cutSign(respell(trimSpace(text)))
	return isDigit(peek(text, 0)) && strings.Trim(text, "0123456789.,:/+- TZAPMeE'\u00A0\u202F") == ""
}

// isHeader looks for a name above a column of numbers or times. Where all is text, it looks for short names that do not recur.
func isHeader(first []string, columns []*GuessedColumn) bool {
	allText := true
	for i, c := range columns {
		name := trimSpace(first[i])
		if c.Filled > 0 && 2*count(c.texts, isPlainValue) > c.Filled && name != "" && !isPlainValue(name) && !isNullWord(name) {
			return true
		}
		allText = allText && !isPlainValue(name) && len(name) < 40 && !slices.Contains(c.texts, name)
	}
	return allText
}
