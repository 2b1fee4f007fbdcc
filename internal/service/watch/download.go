package watch

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/display"
)

// downloadRows are found in one pass over all the rows. Another instance has to send them within one step's time.
const downloadRows = 25_000

// Download writes all the rows that match a request as CSV, in its order. Before each part it calls open, and says
// whether a topic may have more rows than were searched. It fails rather than leave out a shard.
func (w *Watcher) Download(ctx context.Context, r *Request, open func(partial bool) io.Writer) error {
	s, outage := w.look()
	if outage != nil {
		return outage
	}
	select {
	case w.downloading <- struct{}{}:
		defer func() { <-w.downloading }()
	case <-ctx.Done():
		return ctx.Err()
	}
	r.question.Limit, r.question.Cursor, r.question.Backward = downloadRows, nil, false
	fields := r.names()
	outputs := []*plan.Output{{Fields: fields}}
	var printer display.Printer
	for {
		f, err := w.find(ctx, s, r)
		if err != nil {
			return err
		} else if f.Unavailable != nil {
			return fmt.Errorf("shards %v do not answer, so the file would lack their rows", f.Unavailable)
		}
		if out := open(f.Partial || f.Settling); printer == nil {
			printer = display.NewPrinter(out, &plan.Job{Outputs: outputs}, display.Options{Format: display.CSV, Outputs: outputs})
		}
		for _, found := range f.page.Rows {
			if err := printer.Row(outputs[0], inOrder(found.JSON, fields)); err != nil {
				return err
			}
			r.question.Cursor = found.Key
		}
		if len(f.page.Rows) == 0 || f.page.Passed+int64(len(f.page.Rows)) >= f.page.Matched {
			return printer.Close()
		}
		if f.Window != nil {
			r.from, r.to, r.latest = *f.Window, *f.Window+1, false
		}
	}
}

// inOrder gives a row just these fields, as a printer needs it. One from an earlier version of the job may have others.
func inOrder(text []byte, fields []string) []byte {
	out := []byte{'{'}
	for _, cell := range cellsOf(text, fields) {
		out = append(append(append(out, `"":`...), cmp.Or(cell.Raw, "null")...), ',')
	}
	return append(bytes.TrimSuffix(out, []byte(",")), '}')
}
