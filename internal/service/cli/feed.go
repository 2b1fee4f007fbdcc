package cli

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/weir/weir/internal/connect/feed"
	"github.com/weir/weir/internal/connect/input"
	"github.com/weir/weir/internal/service/display"
	"github.com/weir/weir/internal/service/settings"
	"github.com/weir/weir/kafka"
)

type feedCommand struct {
	Job   string   `arg:"" help:"The job file."`
	Files []string `arg:"" name:"file" sep:"none" help:"[SOURCE=]FILE: a file, a folder, a glob, or - for standard input. gzip, zstd and bzip2 are decompressed."`
}

func (feedCommand) Help() string {
	return `It needs WEIR_BROKERS. Each file goes to one partition, in its order, and a source's files take the partitions in turn. A missing topic is created with a partition for each file. It exits 0 once the brokers have acknowledged every record.

Examples:

  WEIR_BROKERS=localhost:9092 weir feed job.yaml calls.jsonl
  WEIR_BROKERS=localhost:9092 weir feed job.yaml 'calls=logs/*.gz' orders=orders.csv`
}

func (c feedCommand) Run(ctx context.Context, b *Build) error {
	s, err := b.load(request{jobPath: c.Job, files: c.Files, Needs: settings.Needs{Brokers: true}, logLevel: slog.LevelWarn})
	if err != nil {
		return err
	}
	files, err := input.Resolve(s.job, c.Files)
	if err != nil {
		return usageError{err}
	}
	if err := s.useRegistry(ctx); err != nil {
		return err
	}
	cluster, err := connect(ctx, s)
	if err != nil {
		return err
	}
	defer cluster.Close()
	return feedFiles(ctx, feed.Target{Cluster: cluster, Conn: s.Conn(s.log), Prefix: s.Prefix, Registry: s.registry}, files)
}

// connectTimeout is how long a command that should end waits for the brokers.
const connectTimeout = 15 * time.Second

func connect(ctx context.Context, s *setup) (*kafka.Cluster, error) {
	limited, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	cluster, err := kafka.Connect(limited, s.Conn(s.log), s.log)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("no broker in WEIR_BROKERS answered within %v: %w", connectTimeout, err)
	}
	return cluster, err
}

// feedFiles says what was acknowledged, even after a failure, since feeding it again would double it.
func feedFiles(ctx context.Context, target feed.Target, files []input.File) error {
	stopProgress := func() {}
	if !slices.ContainsFunc(files, func(f input.File) bool { return f.Streamed }) { // else dev may be printing rows
		stopProgress = showProgress(files)
	}
	results, err := target.Files(ctx, files)
	stopProgress()
	for i, r := range results {
		if err == nil || r.Records > 0 {
			notef("%s: fed %s to %s partition %d", display.Escape(files[i].Name()), display.Count(r.Records, "record"), r.Topic, r.Partition)
		}
	}
	return err
}
