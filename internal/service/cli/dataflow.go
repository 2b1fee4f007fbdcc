package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/goapi/dataflow"
	"github.com/weir/weir/internal/goapi/extension"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/settings"
)

// RunExtended is Run for a program that has added to the language of job files.
func RunExtended(args []string, extensions []extension.Extension) int {
	all, err := extension.Collect(extensions)
	if err != nil {
		return report(usageError{err})
	}
	return Run(args, &Build{Extensions: all})
}

// dataflowLine is the command line of a program that is one dataflow.
type dataflowLine struct {
	Run struct {
		Drain    bool `help:"Read topics to their present ends, close what the clock says is over, commit and exit."`
		Final    bool `help:"With --drain: close every open window and join, for good."`
		SkipLost bool `help:"Go on without the records that Kafka lost before this start. A later loss still stops the job."`
	} `cmd:"" default:"withargs" help:"Run the dataflow. This is the default."`
	Check struct{} `cmd:"" help:"Validate the dataflow and the settings, and connect to nothing."`
	Plan  struct {
		Format string `enum:"text,dot,mermaid" default:"text" help:"How to draw the graph: text, dot or mermaid."`
	} `cmd:"" help:"Show what the dataflow reads, shuffles and writes."`
	Reset struct {
		Yes bool `help:"Really delete. Without it, reset says what it would delete and exits 2."`
	} `cmd:"" help:"Delete the dataflow's state and positions on Kafka, so that it starts afresh."`
	Health healthCommand `cmd:"" help:"Ask a running instance whether it is alive, or ready."`

	CPUProfile string `name:"cpu-profile" hidden:"" placeholder:"FILE"`
}

// DataflowMain runs a dataflow's command line and returns its exit code.
func DataflowMain(args []string, g *dataflow.Graph) int {
	ctx, program := untilSignal(), filepath.Base(os.Args[0])
	job, err := g.Job()
	if err != nil {
		return report(usageError{err})
	}
	var line dataflowLine
	b := &Build{job: job}
	parsed, err := kong.Must(&line, kong.Name(program), kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(b),
		kong.Description(fmt.Sprintf("The Weir dataflow %q. Settings come from WEIR_* environment variables.", job.Name)),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 100})).Parse(args)
	if err != nil {
		return report(usagef("%w (see %q)", err, program+" --help"))
	}
	err = profiled(line.CPUProfile, func() error {
		switch parsed.Command() {
		case "run":
			return b.runDataflow(ctx, g, runCommand{Drain: line.Run.Drain, Final: line.Run.Final, SkipLost: line.Run.SkipLost})
		case "check":
			return checkCommand{}.Run(b)
		case "plan":
			return planCommand{Format: line.Plan.Format}.Run(b)
		case "reset":
			return resetCommand{Yes: line.Reset.Yes}.Run(ctx, b)
		}
		return parsed.Run()
	})
	if !g.OnKafka() && errors.Is(err, syscall.EPIPE) && !slices.ContainsFunc(job.Outputs, (*plan.Output).HasTopic) {
		err = errOutputClosed
	}
	return report(err)
}

// RunDataflow runs a dataflow within a program that has other work too.
func RunDataflow(ctx context.Context, g *dataflow.Graph, drain, final bool) error {
	job, err := g.Job()
	if err != nil {
		return err
	}
	return (&Build{job: job, library: true}).runDataflow(ctx, g, runCommand{Drain: drain, Final: final})
}

func (b *Build) runDataflow(ctx context.Context, g *dataflow.Graph, onKafka runCommand) (err error) {
	if g.OnKafka() {
		return onKafka.Run(ctx, b)
	}
	writesTopics := slices.ContainsFunc(b.job.Outputs, (*plan.Output).HasTopic)
	s, err := b.load(request{Needs: settings.Needs{Brokers: writesTopics}, logLevel: slog.LevelWarn})
	if err != nil {
		return err
	}
	files, err := g.Files(ctx)
	if err != nil {
		return usageError{err}
	}
	sink, how := &dataflowSink{ctx: ctx, graph: g}, plan.Run{Bounded: g.Bounded()}
	defer sink.close()
	if writesTopics {
		if how.RowBytes, err = sink.connect(s); err != nil {
			return err
		}
	}
	run, err := engine.OpenLocal(ctx, s.job, how, sink, s.tuning())
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, run.Close()) }()
	if err := g.Feed(ctx, run, files, s.CommitInterval); err != nil {
		return err
	}
	return allRejected(s.job, run.Totals())
}
