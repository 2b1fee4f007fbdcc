package format

import (
	"math"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/vec"
)

// This file finds the row of totals below a spreadsheet's table, which would double every sum.

var totalWords = []string{
	"total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "gesamtsumme", "gesamtergebnis", "total général", "total general",
	"total geral", "totale", "totaal", "totalt", "summa", "suma", "razem", "итого", "всего", "合计", "总计", "合計", "総計", "합계",
}

func isTotalWord(cell string) bool {
	return len(cell) < maxQuotedBytes && slices.Contains(totalWords, strings.ToLower(strings.Trim(cell, " :*")))
}

func startsWithTotalWord(cells []string) bool {
	first := slices.IndexFunc(cells, func(cell string) bool { return trimSpace(cell) != "" })
	return first >= 0 && isTotalWord(cells[first])
}

// isTotalsRow asks for more than the word, since Total is also a name: one of the row's numbers must be its column's sum.
// If the rows above are only the table's last, the number must exceed their sum instead.
func isTotalsRow(cells []string, above [][]string, isWholeTable bool) bool {
	if !startsWithTotalWord(cells) || len(above) < 2 {
		return false
	}
	for column, cell := range cells {
		for _, n := range append([]notation{plainNotation}, notations...) {
			total, ok := n.amount(cell)
			sum, summed := 0.0, 0
			for i := 0; ok && i < len(above); i++ {
				if column >= len(above[i]) {
					continue
				}
				if value, isNumber := n.amount(above[i][column]); isNumber {
					sum, summed = sum+value, summed+1
				}
			}
			rounding := math.Abs(total) * 1e-9
			if strings.Contains(cell, n.mark) {
				rounding += 0.005 * math.Sqrt(float64(summed)) // each cell may have been rounded to cents
			}
			if summed > 1 && (isWholeTable && math.Abs(total-sum) <= rounding || !isWholeTable && math.Abs(total) > math.Abs(sum)) {
				return true
			}
		}
	}
	return false
}

// amount returns the number in a cell, whatever currency is beside it.
func (n notation) amount(cell string) (value float64, ok bool) {
	plain, ok := n.reads(respell(strings.TrimSpace(currencySign.ReplaceAllString(cell, ""))))
	value, err := parseFloat(plain)
	return value, ok && err == nil
}

func (f *File) cellsOf(row []byte) []string {
	decoder, reader := f.spec.charset.decoder(), cellReader{dialect: f.spec.dialect, arena: new(vec.Arena)}
	cells, _ := reader.split(nil, trimLine(decoder.convert(row)))
	return cells
}

// cutRows is cutLines for CSV. It blanks a row of totals at the file's end, so that this is counted as skipped.
func (f *File) cutRows(b *Block) (used int, err error) {
	padding := f.spec.dialect.padding()
	text := strings.TrimRight(vec.AsString(b.data), padding)
	lastLine := text[strings.LastIndexByte(text, f.lineBreak)+1:]
	mayBeTotals := len(lastLine) < maxPaddedBytes && startsWithTotalWord(f.cellsOf(vec.AsBytes(lastLine)))
	if mayBeTotals && !f.atEnd { // only another read shows whether the row is the last
		if err := f.fill(); err != nil {
			return 0, err
		}
	}
	isWholeTable := f.line == 1
	if used = f.cutLines(b); !mayBeTotals || !f.atEnd {
		return used, nil
	}
	var rows [][]string
	last := 0
	for i, value := range b.values {
		if !isBlank(vec.AsString(value), padding) {
			rows, last = append(rows, f.cellsOf(value)), i
		}
	}
	if len(rows) > 0 && isTotalsRow(rows[len(rows)-1], rows[:len(rows)-1], isWholeTable) {
		b.values[last] = b.values[last][:0]
	}
	return used, nil
}
