package cli

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/goapi/dataflow"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/display"
	"github.com/weir/weir/internal/service/settings"
)

// What a dataflow's program can reach from this file is what the linker keeps in it. So nothing here may call the
// job file's loader, a connector, or kong, whose calls by reflection would keep every exported method of every type.

const dataflowHelp = `Usage: %s [command] [flags]

The Weir dataflow %q. Settings come from WEIR_* environment variables.

Commands:
  run       Run the dataflow. This is the default.
    --drain        Read topics to their present ends, close what the clock says is over, commit and exit.
    --final        With --drain: close every open window and join, for good.
    --skip-lost    Go on without the records that Kafka lost before this start. A later loss still stops the job.
  check     Validate the dataflow and the settings, and connect to nothing.
  plan      Show what the dataflow reads, shuffles and writes.
    --format       How to draw the graph: text (the default), dot or mermaid.
  rejects   Show what the dataflow has rejected on Kafka, and why.
    --replay       Have it take them again.
  reshard   Change the number of shards of the stopped dataflow, and keep its state.
    --shards N     The new number.
  reset     Delete the dataflow's state and positions on Kafka, so that it starts afresh.
    --yes          Really delete. Without it, reset says what it would delete and exits 2.
  health    Ask a running instance whether it is alive.
    --ready        Ask whether it is ready instead.
`

// dataflowLine is the command line of a program that is one dataflow.
type dataflowLine struct {
	dataflow.Command
	name, format, cpuProfile string
	health                   healthCommand
}

func parseDataflowLine(args []string) (l dataflowLine, _ error) {
	l.name = "run"
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		l.name, args = args[0], args[1:]
	}
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&l.cpuProfile, "cpu-profile", "", "")
	switch l.name {
	case "run":
		flags.BoolVar(&l.Drain, "drain", false, "")
		flags.BoolVar(&l.Final, "final", false, "")
		flags.BoolVar(&l.SkipLost, "skip-lost", false, "")
	case "plan":
		flags.StringVar(&l.format, "format", "text", "")
	case "rejects":
		l.Rejects = true
		flags.BoolVar(&l.Replay, "replay", false, "")
	case "reshard":
		flags.IntVar(&l.Shards, "shards", 0, "")
	case "reset":
		l.Reset = true
		flags.BoolVar(&l.Yes, "yes", false, "")
	case "health":
		flags.BoolVar(&l.health.Ready, "ready", false, "")
	case "check":
	default:
		return l, fmt.Errorf("unexpected argument %s", l.name)
	}
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return l, err
	case err != nil:
		return l, errors.New(strings.Replace(err.Error(), "flag provided but not defined: -", "unknown flag --", 1))
	case flags.NArg() > 0:
		return l, fmt.Errorf("unexpected argument %s", flags.Arg(0))
	case l.name == "reshard":
		return l, checkShards(l.Shards)
	case l.name == "plan" && !slices.Contains([]string{"text", "dot", "mermaid"}, l.format):
		return l, fmt.Errorf("--format must be text, dot or mermaid, not %q", l.format)
	}
	return l, nil
}

// DataflowMain runs a dataflow's command line and returns its exit code.
func DataflowMain(args []string, g *dataflow.Graph) int {
	ctx, program := untilSignal(), filepath.Base(os.Args[0])
	job, err := g.Job()
	if err != nil {
		return report(usageError{err})
	}
	line, err := parseDataflowLine(args)
	if errors.Is(err, flag.ErrHelp) {
		_, err = fmt.Fprintf(stdout{}, dataflowHelp, program, job.Name)
		return report(err)
	} else if err != nil {
		return report(usagef("%w (see %q)", err, program+" --help"))
	}
	line.Job = job
	err = profiled(line.cpuProfile, func() error { return line.execute(ctx, g) })
	if g.WithKafka == nil && errors.Is(err, syscall.EPIPE) {
		err = errOutputClosed
	}
	return report(err)
}

func (l dataflowLine) execute(ctx context.Context, g *dataflow.Graph) error {
	switch l.name {
	case "run", "rejects", "reset", "reshard":
		return runDataflow(ctx, g, l.Command)
	case "health":
		return l.health.Run(ctx)
	}
	s, err := setUpDataflow(l.Command, request{})
	if err != nil {
		return err
	}
	if l.name == "plan" {
		return s.printPlan(l.format)
	}
	return s.printValid()
}

// RunDataflow runs a dataflow within a program that has other work too.
func RunDataflow(ctx context.Context, g *dataflow.Graph, drain, final bool) error {
	job, err := g.Job()
	if err != nil {
		return err
	}
	return runDataflow(ctx, g, dataflow.Command{Job: job, Drain: drain, Final: final, Library: true})
}

func setUpDataflow(c dataflow.Command, r request) (*setup, error) {
	r.library = c.Library
	return newSetup(r, func(*settings.Settings, func(string) (string, bool)) (*plan.Job, error) { return c.Job, nil })
}

func runDataflow(ctx context.Context, g *dataflow.Graph, c dataflow.Command) error {
	if c.Shards != 0 && !g.OnKafka() {
		return usagef("%s reads no topic, so it keeps no shards", c.Job.Name)
	}
	if g.WithKafka != nil {
		return g.WithKafka(ctx, g, c)
	}
	if c.Reset {
		return usagef("%s uses no topic, so it keeps nothing to reset", c.Job.Name)
	}
	s, err := setUpDataflow(c, request{logLevel: slog.LevelWarn})
	if err != nil {
		return err
	}
	sink := &rejectSink{graph: g}
	defer sink.sumUp()
	return s.runLocally(ctx, g, sink, nil)
}

// runLocally runs a dataflow that reads no topic. rowBytes is plan.Run's.
func (s *setup) runLocally(ctx context.Context, g *dataflow.Graph, sink engine.Sink, rowBytes []int) (err error) {
	files, err := g.Files(ctx)
	if err != nil {
		return usageError{err}
	}
	run, err := engine.OpenLocal(ctx, s.job, plan.Run{Bounded: g.Bounded(), RowBytes: rowBytes}, sink, s.tuning())
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, run.Close()) }()
	if err := g.Feed(ctx, run, files, s.CommitInterval); err != nil {
		return err
	}
	return allRejected(s.job, run.Totals())
}

// A rejectSink takes the rejects of a dataflow's local run.
type rejectSink struct {
	graph   *dataflow.Graph
	summary display.RejectSummary
	summing rate.Sometimes
}

// Row is never called, since the steps themselves write all but topics.
func (*rejectSink) Row(*plan.Output, []byte) error { return errors.ErrUnsupported }

func (d *rejectSink) Reject(r record.Reject) error {
	taken, err := d.graph.Reject(r)
	if taken || err != nil {
		return err
	}
	if d.summary.Add(r); !d.graph.Bounded() { // the end may never come
		d.summing.Interval = time.Minute
		d.summing.Do(d.sumUp)
	}
	return nil
}

func (d *rejectSink) sumUp() { fmt.Fprint(os.Stderr, d.summary.Take()) }
