package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"

	"github.com/weir/weir/internal/connect/input"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/display"
)

type localCommand struct {
	Job   string   `arg:"" help:"The job file."`
	Files []string `arg:"" name:"file" sep:"none" help:"[SOURCE=]FILE: a file, a folder, a glob, or - for standard input. gzip, zstd and bzip2 are decompressed."`
	outputFlags
	Out     string `placeholder:"DIR" help:"Write NODE.jsonl for each written node and rejects.jsonl in this folder, and print no rows."`
	Archive bool   `help:"Also write the job's archives. Each run adds files of its own."`
}

func (localCommand) Help() string {
	return `Nothing is late, and only final rows and each running total's last row are written. Rejects are summed up on standard error. It fails if a source's records were all rejected.

Examples:

  weir local job.yaml calls.jsonl
  weir local job.yaml 'logs/**/*.gz' --only by_service --format csv > report.csv
  weir local job.yaml calls=calls.jsonl orders=orders.csv --out results
  kubectl logs api | weir local job.yaml -`
}

func (c localCommand) Run(ctx context.Context, b *Build) error {
	s, err := b.load(request{jobPath: c.Job, files: c.Files, logLevel: slog.LevelWarn})
	if err != nil {
		return err
	}
	files, filesErr := input.Resolve(s.job, c.Files)
	outputs, outputsErr := c.outputs(s.job)
	if err := errors.Join(filesErr, outputsErr); err != nil {
		return usageError{err}
	}
	if err := s.useRegistry(ctx); err != nil {
		return err
	}
	stopProgress := showProgress(files)
	defer stopProgress()
	c.beforePrinting = stopProgress
	sink, err := c.withArchives(ctx, s)
	if err != nil {
		return err
	}
	if sink.localSink, err = c.newSink(s.job, outputs, files); err != nil {
		return err
	}
	for _, source := range s.job.Feedable() {
		if !slices.ContainsFunc(files, func(f input.File) bool { return f.Source == source }) {
			notef("%s has no file, so it is empty", source.Name)
		}
	}
	noteWhatFilesLack(s.job, files)
	noteUnsent(s.job)

	totals, err := engine.RunLocal(ctx, s.job, engineFiles(ctx, files), sink, s.tuning())
	stopProgress()
	err = cmp.Or(err, sink.close(err == nil))
	if !errors.Is(err, errOutputClosed) {
		fmt.Fprint(os.Stderr, sink.summary.Take())
	}
	if err != nil {
		return err
	}
	noteEmptyFields(s.job, totals)
	reviewFiles(ctx, s.job, files)
	return allRejected(s.job, totals)
}

func engineFiles(ctx context.Context, files []input.File) []engine.File {
	converted := make([]engine.File, len(files))
	for i, f := range files {
		converted[i] = engine.File{Source: f.Source, Name: f.Name(), Open: func() (io.ReadCloser, error) {
			content, err := f.Open(ctx)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", f.Name(), err)
			}
			return content, nil
		}}
	}
	return converted
}

func allRejected(job *plan.Job, totals []engine.Totals) error {
	var faults []error
	for i, t := range totals {
		if t.Rejected > 0 && t.Rejected+t.Skipped >= t.Read {
			faults = append(faults, fmt.Errorf("source %s rejected all its input (%s); check its format and fields",
				job.Sources[i].Name, display.Count(t.Rejected, "record")))
		}
	}
	return errors.Join(faults...)
}
