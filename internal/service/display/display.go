// Package display prints result rows and rejects, for people and for other programs.
package display

import (
	"bufio"
	"encoding/json"
	"io"
	"slices"

	"github.com/weir/weir/internal/lang/plan"
)

// A Format is a way to print rows.
type Format string

// The formats, by the names that --format takes.
const (
	Table Format = "table"
	JSONL Format = "jsonl"
	CSV   Format = "csv"
)

const bufferBytes = 256 << 10

// A Printer prints the rows of the outputs that it was made for. It is not safe for concurrent use.
type Printer interface {
	// Row takes one JSON object with the output's fields in order, and does not keep its bytes.
	Row(out *plan.Output, value []byte) error
	// Flush prints the rows held so far.
	Flush() error
	// Close flushes, and says which outputs had no rows where the format can. It leaves the writer open.
	Close() error
}

// Options choose what is printed, and how.
type Options struct {
	Format  Format
	Outputs []*plan.Output
	Styled  bool // tables may use a terminal's bold and dim
}

// NewPrinter returns a printer for some of a job's outputs.
func NewPrinter(w io.Writer, job *plan.Job, o Options) Printer {
	buffered := bufio.NewWriterSize(w, bufferBytes)
	var p Printer
	switch o.Format {
	case Table:
		p = newTables(buffered, job, o)
	case CSV:
		p = newCSV(buffered, job, o.Outputs)
	default:
		p = newJSONLines(buffered, job, o.Outputs)
	}
	if slices.ContainsFunc(o.Outputs, (*plan.Output).IsOriginal) {
		p = &originals{Printer: p, keepsJSON: o.Format != Table && o.Format != CSV}
	}
	return withOrders(p, job, o.Outputs)
}

// jsonLines prints rows as they are. Where several nodes are printed it wraps each row,
// so that the node's name cannot collide with a field.
type jsonLines struct {
	w        *bufio.Writer
	openings []string // by Output.Index
	closing  string
}

func newJSONLines(w *bufio.Writer, job *plan.Job, outputs []*plan.Output) *jsonLines {
	p := &jsonLines{w: w, openings: make([]string, len(job.Outputs)), closing: "\n"}
	if len(outputs) > 1 {
		p.closing = "}\n"
		for _, out := range outputs {
			name, _ := json.Marshal(out.Node) // a string always encodes
			p.openings[out.Index] = string(slices.Concat([]byte(`{"node":`), name, []byte(`,"row":`)))
		}
	}
	return p
}

func (p *jsonLines) Row(out *plan.Output, value []byte) error {
	// A bufio.Writer repeats its first error, so only the last write needs checking.
	_, _ = p.w.WriteString(p.openings[out.Index])
	_, _ = p.w.Write(value)
	_, err := p.w.WriteString(p.closing)
	return err
}

func (p *jsonLines) Flush() error { return p.w.Flush() }
func (p *jsonLines) Close() error { return p.w.Flush() }
