package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/weir/weir/internal/connect/input"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/service/adhoc"
	"github.com/weir/weir/internal/service/display"
	"github.com/weir/weir/internal/service/starter"
	"github.com/weir/weir/topology/build"
)

type initCommand struct {
	File string `arg:"" name:"file-or-topic" help:"A sample of the data, - for standard input, or a topic at WEIR_BROKERS. Of a folder or a glob, the first file is read."`
}

func (initCommand) Help() string {
	return `It works out the format, the fields and the event time from the first 50,000 records, and adds a first view.

Examples:

  weir init orders.csv > job.yaml && weir local job.yaml orders.csv
  WEIR_BROKERS=localhost:9092 weir init calls > job.yaml`
}

func (c initCommand) Run(ctx context.Context) error {
	guess, topic, err := c.guess(ctx)
	if err != nil {
		return err
	}
	for _, doubt := range guess.Doubts {
		notef("Check the job: %s.", display.Escape(doubt))
	}
	_, err = io.WriteString(stdout{}, starter.Job(guess, c.File, topic, time.Now()))
	return err
}

// guess reads the topic of that name if there is no such file.
func (c initCommand) guess(ctx context.Context) (_ *format.Guess, topic string, _ error) {
	files, fileErr := input.Find(c.File)
	if fileErr == nil {
		guess, err := guessFile(ctx, files[0])
		if err != nil {
			err = fmt.Errorf("%s: %w", files[0].Name(), err)
		}
		return guess, "", err
	} else if build.GlobFault(c.File) != "" {
		return nil, "", usageError{fileErr}
	}
	s, err := setupWithoutJob(ctx)
	if err != nil {
		return nil, "", err
	} else if len(s.Brokers) == 0 {
		return nil, "", usagef("%w; for a topic, set WEIR_BROKERS", fileErr)
	}
	cluster := s.adhocCluster()
	defer cluster.Close()
	guess, err := cluster.Guess(ctx, c.File)
	if _, isMissing := errors.AsType[*adhoc.NoTopic](err); isMissing {
		err = usagef("%w, and %w", fileErr, err)
	}
	return guess, c.File, err
}

func guessFile(ctx context.Context, file input.File) (*format.Guess, error) {
	content, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }() // only read
	return format.GuessFile(content)
}
