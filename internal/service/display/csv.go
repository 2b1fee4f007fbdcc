package display

import (
	"bufio"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/lang/plan"
)

// csvPrinter prints one CSV document. Several nodes share it: a first column names the node,
// and the others are the union of their fields.
type csvPrinter struct {
	w       *bufio.Writer
	named   bool
	columns [][]int        // by Output.Index, the column of each field
	cells   []gjson.Result // of the row being printed
}

func newCSV(w *bufio.Writer, job *plan.Job, outputs []*plan.Output) *csvPrinter {
	p := &csvPrinter{w: w, named: len(outputs) > 1, columns: make([][]int, len(job.Outputs))}
	var header []string
	for _, out := range outputs {
		for _, field := range out.Fields {
			if !slices.Contains(header, field) {
				header = append(header, field)
			}
			p.columns[out.Index] = append(p.columns[out.Index], slices.Index(header, field))
		}
	}
	p.cells = make([]gjson.Result, len(header))
	for i, name := range header {
		p.cells[i] = gjson.Result{Type: gjson.String, Str: name}
	}
	label := "node"
	for slices.Contains(header, label) {
		label = "_" + label
	}
	_ = p.writeLine(label) // the writer repeats its error
	return p
}

func (p *csvPrinter) Row(out *plan.Output, value []byte) error {
	clear(p.cells)
	columns := p.columns[out.Index]
	// The cells borrow value, and are written before this call returns.
	gjson.Parse(unsafe.String(unsafe.SliceData(value), len(value))).ForEach(func(_, cell gjson.Result) bool {
		if len(columns) == 0 {
			return false
		}
		p.cells[columns[0]], columns = cell, columns[1:]
		return true
	})
	return p.writeLine(out.Node)
}

func (p *csvPrinter) writeLine(node string) error {
	line := p.w.AvailableBuffer()
	if p.named {
		line = append(appendCSVText(line, node), ',')
	}
	for i, cell := range p.cells {
		if i > 0 {
			line = append(line, ',')
		}
		switch cell.Type {
		case gjson.Null:
		case gjson.String, gjson.JSON:
			line = appendCSVText(line, cell.String())
		default:
			line = append(line, cell.Raw...)
		}
	}
	if len(line) == 0 {
		line = append(line, `""`...) // readers skip a blank line
	}
	_, err := p.w.Write(append(line, '\n'))
	return err
}

// appendCSVText quotes the empty string, to tell it from null, and puts an apostrophe before
// text that a spreadsheet would run as a formula.
func appendCSVText(dst []byte, text string) []byte {
	start, _ := utf8.DecodeRuneInString(strings.TrimLeft(text, " \u00A0\u3000\uFEFF"))
	formula := strings.ContainsRune("=+-@\t\r\n＝＋－＠", start)
	// Semicolons and tabs separate cells in some spreadsheets' default import.
	if text != "" && !formula && !strings.ContainsAny(text, ",\"\r\n;\t") {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	if formula {
		dst = append(dst, '\'')
	}
	dst = append(dst, strings.ReplaceAll(text, `"`, `""`)...)
	return append(dst, '"')
}

func (p *csvPrinter) Flush() error { return p.w.Flush() }
func (p *csvPrinter) Close() error { return p.w.Flush() }
