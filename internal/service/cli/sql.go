package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/adhoc"
	"github.com/weir/weir/internal/service/display"
	"github.com/weir/weir/internal/service/settings"
	"github.com/weir/weir/kafka"
)

type sqlCommand struct {
	Query  string          `arg:"" help:"One select, in DuckDB's dialect."`
	Files  []string        `arg:"" optional:"" name:"file" sep:"none" help:"[SOURCE=]FILE: input for one of the job's sources, in place of its topic. Without a job, TABLE=FILE."`
	Job    string          `placeholder:"FILE" help:"A job whose nodes the query may read."`
	Follow bool            `short:"f" xor:"mode" help:"Go on with what arrives, until a signal. On a terminal, a changing result is redrawn."`
	Save   *string         `placeholder:"NAME" xor:"mode" help:"Print the job file that keeps the query running, and no rows."`
	Format *display.Format `enum:"table,jsonl,csv" placeholder:"FORMAT" help:"table, jsonl or csv. By default a terminal gets a table and a pipe JSON lines."`
}

func (sqlCommand) Help() string {
	return `A table in single quotes is a file, a folder or a glob, and - is standard input. Any other is a topic at WEIR_BROKERS, which is read to its present end, or with --job one of the job's nodes. Formats and types are found as "weir init" finds them. It leaves nothing on the cluster, and fails if the result lacks a rejected record.

Examples:

  weir sql "select origin, avg(temp) from 'weather.csv' group by all"
  kubectl logs api | weir sql "select * from - where level = 'error' limit 10"
  weir sql 'select shop, count(*) from "pay.eu" group by all' --follow
  weir sql --job job.yaml 'select * from calls where ms > 900' calls=calls.jsonl
  weir sql 'select shop, count(*) as n from "pay.eu" group by all' --save shops > job.yaml`
}

func (c sqlCommand) Run(ctx context.Context, b *Build) error {
	err := c.run(ctx, b)
	if _, isMistake := errors.AsType[adhoc.Mistake](err); isMistake {
		return usageError{err}
	} else if c.Follow && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (c sqlCommand) run(ctx context.Context, b *Build) error {
	if len(c.Files) > 0 && !strings.ContainsAny(c.Query, " \t\n") {
		return usagef(`put the whole query in quotes, as in: weir sql "select * from 'data.csv'"`)
	}
	s, err := setupWithoutJob(ctx)
	if err != nil {
		return err
	}
	cluster := s.adhocCluster()
	defer cluster.Close()
	q, err := adhoc.Open(ctx, adhoc.Options{
		SQL: c.Query, JobPath: c.Job, Files: c.Files, Extensions: b.Extensions, Cluster: cluster, Tuning: s.tuning(), Notef: notef,
	}, c.Follow)
	if err != nil {
		return err
	}
	defer q.Close()
	switch {
	case c.Save != nil:
		text, err := q.Save(*c.Save)
		if err == nil {
			_, err = io.WriteString(stdout{}, text)
		}
		return err
	case c.Follow:
		return q.Follow(ctx, c.output())
	}
	return q.Run(ctx, c.output())
}

func (c sqlCommand) output() adhoc.Output {
	out := adhoc.Output{Printer: func(job *plan.Job, before func()) display.Printer {
		return outputFlags{Format: c.Format, beforePrinting: before}.stdoutPrinter(job, job.Outputs)
	}}
	if os.Getenv("TERM") == "dumb" {
		return out
	}
	if columns, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil {
		out.ProgressColumns, out.Typing = cmp.Or(columns, 80), term.IsTerminal(int(os.Stdin.Fd()))
	}
	if fd := int(os.Stdout.Fd()); term.IsTerminal(fd) && (c.Format == nil || *c.Format == display.Table) {
		out.Screen = &adhoc.Screen{Terminal: stdout{}, Styled: os.Getenv("NO_COLOR") == "", Size: func() (int, int) {
			columns, lines, _ := term.GetSize(fd) // a terminal that does not tell gets the usual size
			return cmp.Or(columns, 80), cmp.Or(lines, 24)
		}}
	}
	return out
}

func setupWithoutJob(ctx context.Context) (*setup, error) {
	s, err := newSetup(request{logLevel: slog.LevelWarn}, func(*settings.Settings, func(string) (string, bool)) (*plan.Job, error) { return nil, nil })
	if err != nil {
		return nil, err
	}
	return s, s.useRegistry(ctx)
}

func (s *setup) adhocCluster() *adhoc.Cluster {
	cluster := &adhoc.Cluster{Prefix: s.Prefix, Registry: s.registry, Notef: notef}
	if len(s.Brokers) > 0 {
		cluster.Connect = func(ctx context.Context) (*kafka.Cluster, error) { return connect(ctx, s) }
	}
	return cluster
}
