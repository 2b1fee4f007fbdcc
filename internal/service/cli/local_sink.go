package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/weir/weir/internal/connect/input"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/display"
)

// A localSink sends rows to standard output or to a folder.
type localSink struct {
	route    []display.Printer // by Output.Index; nil for a node that --only leaves out
	printers []display.Printer
	summary  display.RejectSummary
	rejects  *display.RejectWriter // nil without a folder
	files    []*os.File
}

func (c localCommand) newSink(job *plan.Job, outputs []*plan.Output, inputs []input.File) (*localSink, error) {
	sink := &localSink{route: make([]display.Printer, len(job.Outputs))}
	if c.Out == "" {
		sink.add(c.stdoutPrinter(job, outputs), outputs...)
		return sink, nil
	}

	format := display.JSONL
	if c.Format != nil {
		format = *c.Format
	}
	if format == display.Table {
		return nil, usagef("--out writes jsonl or csv, not tables")
	}
	var paths []string
	for _, out := range outputs {
		paths = append(paths, filepath.Join(c.Out, out.Node+"."+string(format)))
	}
	paths = append(paths, filepath.Join(c.Out, "rejects.jsonl"))
	for _, path := range paths {
		if slices.ContainsFunc(inputs, func(f input.File) bool { return f.Is(path) }) {
			return nil, usagef("--out would overwrite the input %s; choose another folder", path)
		}
	}
	if err := sink.create(c.Out, paths); err != nil {
		_ = sink.close(false)
		return nil, usagef("--out: %w", err)
	}
	for i, out := range outputs {
		sink.add(display.NewPrinter(sink.files[i], job, display.Options{Format: format, Outputs: outputs[i : i+1]}), out)
	}
	sink.rejects = display.NewRejectWriter(sink.files[len(outputs)])
	return sink, nil
}

func (s *localSink) create(dir string, paths []string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, path := range paths {
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		s.files = append(s.files, file)
	}
	return nil
}

func (s *localSink) add(printer display.Printer, outputs ...*plan.Output) {
	s.printers = append(s.printers, printer)
	for _, out := range outputs {
		s.route[out.Index] = printer
	}
}

func (s *localSink) Row(out *plan.Output, value []byte) error {
	if printer := s.route[out.Index]; printer != nil {
		return printer.Row(out, value)
	}
	return nil
}

func (s *localSink) Reject(r record.Reject) error {
	s.summary.Add(r)
	if s.rejects == nil {
		return nil
	}
	return s.rejects.Write(r)
}

// close writes what is buffered. Only after a complete run may it say that a node had no rows.
func (s *localSink) close(complete bool) (err error) {
	for _, printer := range s.printers {
		if complete {
			err = cmp.Or(err, printer.Close())
		} else {
			err = cmp.Or(err, printer.Flush())
		}
	}
	if s.rejects != nil {
		err = cmp.Or(err, s.rejects.Flush())
	}
	for _, file := range s.files {
		err = cmp.Or(err, file.Close())
	}
	return err
}
