package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/weir/weir/internal/connect/input"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/service/display"
	"github.com/weir/weir/internal/service/starter"
)

type initCommand struct {
	File string `arg:"" help:"A sample of the data, or - for standard input. Of a folder or a glob, the first file is read."`
}

func (initCommand) Help() string {
	return `It works out the format, the fields and the event time from the first 50,000 records, and adds a first report.

Examples:

  weir init orders.csv > job.yaml && weir local job.yaml orders.csv
  kcat -C -b localhost:9092 -t calls -c 1000 -e | weir init - > job.yaml`
}

func (c initCommand) Run(ctx context.Context) error {
	files, err := input.Find(c.File)
	if err != nil {
		return usageError{err}
	}
	guess, err := guessFile(ctx, files[0])
	if err != nil {
		return fmt.Errorf("%s: %w", files[0].Name(), err)
	}
	for _, doubt := range guess.Doubts {
		notef("Check the job: %s.", display.Escape(doubt))
	}
	_, err = io.WriteString(stdout{}, starter.Job(guess, c.File, time.Now()))
	return err
}

func guessFile(ctx context.Context, file input.File) (*format.Guess, error) {
	content, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }() // only read
	return format.GuessFile(content)
}
