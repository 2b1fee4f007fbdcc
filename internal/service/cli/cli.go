// Package cli is the weir command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/goapi/extension"
)

// Exit codes.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2 // wrong usage, job or settings
)

type commandLine struct {
	Dev     devCommand     `cmd:"" help:"Try a job on an embedded broker. Without arguments, run a demo."`
	SQL     sqlCommand     `cmd:"" name:"sql" help:"Query files, topics or a job's nodes, with no job file."`
	Init    initCommand    `cmd:"" help:"Print a first job for a file or a topic."`
	Local   localCommand   `cmd:"" help:"Run a job over files, with no broker."`
	Run     runCommand     `cmd:"" help:"Run a job on Kafka."`
	Feed    feedCommand    `cmd:"" help:"Produce files to a job's source topics."`
	Check   checkCommand   `cmd:"" help:"Validate a job and the settings, and connect to nothing."`
	Plan    planCommand    `cmd:"" help:"Show what a job reads, shuffles and writes, or what state survives a change."`
	Rejects rejectsCommand `cmd:"" help:"Show what a job has rejected and why, or have it take that again."`
	Reshard reshardCommand `cmd:"" help:"Change the number of shards of a stopped job, and keep its state."`
	Reset   resetCommand   `cmd:"" help:"Delete a job's state and positions, so that it starts afresh."`
	Traffic trafficCommand `cmd:"" help:"Produce the demo's made-up traffic to a Kafka cluster."`
	Health  healthCommand  `cmd:"" help:"Ask a running instance whether it is alive, or ready."`
	Version versionCommand `cmd:"" help:"Print the version."`

	PrintVersion kong.VersionFlag `name:"version" hidden:""`
	CPUProfile   string           `name:"cpu-profile" hidden:"" placeholder:"FILE"`
}

const description = `Weir turns Kafka topics or files into reports, exactly once.

Start with "weir dev". Settings come from WEIR_* environment variables.

Exit codes: 0 done, 1 failed, 2 wrong usage, job or settings.`

// Run runs a command line whose job files may use the extensions, and returns its exit code.
func Run(args []string, extensions []extension.Extension) int {
	all, err := extension.Collect(extensions)
	if err != nil {
		return report(usageError{err})
	}
	ctx, b := untilSignal(), &Build{all}

	var line commandLine
	parser := kong.Must(&line, kong.Name("weir"), kong.Description(description),
		kong.Vars{"version": versionLine()}, kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(b),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 100}))
	switch {
	case len(args) == 0:
		args, parser.Stdout = []string{"--help"}, os.Stderr
		parser.Exit = func(int) { os.Exit(exitUsage) }
	case args[0] == "help":
		args = append(args[1:len(args):len(args)], "--help")
	}
	parsed, err := parser.Parse(args)
	if err != nil && slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--broker") }) {
		err = fmt.Errorf("%w; the brokers are set by WEIR_BROKERS", err)
	}
	if err != nil {
		return report(usagef("%w (see %q)", err, helpCommand(err)))
	}
	return report(profiled(line.CPUProfile, func() error { return parsed.Run() }))
}

func helpCommand(err error) string {
	if wrong, ok := errors.AsType[*kong.ParseError](err); ok && wrong.Context != nil && wrong.Context.Selected() != nil {
		return "weir " + wrong.Context.Selected().Name + " --help"
	}
	return "weir --help"
}

const sameSignal = 200 * time.Millisecond

// untilSignal returns a context that the first SIGTERM or interrupt ends. The second ends the process.
func untilSignal() context.Context {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	// A closed pipe then fails the write and not the process, and temporary folders are still removed.
	signal.Ignore(syscall.SIGPIPE)

	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		<-signals
		cancel()
		// timeout and some supervisors send one signal twice: to the process, and to its group.
		for first := time.Now(); time.Since(first) < sameSignal; {
			<-signals
		}
		notef("weir: stopped at once by a second signal")
		os.Exit(exitFailed)
	}()
	return ctx
}

func profiled(path string, run func() error) error {
	if path == "" {
		return run()
	}
	file, err := os.Create(path)
	if err != nil {
		return usageError{fmt.Errorf("--cpu-profile: %w", err)}
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = run()
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}

type (
	// A usageError is a fault of the command line, the job or the settings.
	usageError struct{ error }
	// A loggedError has been written to the log, and is not printed again.
	loggedError struct{ error }
)

func (e usageError) Unwrap() error  { return e.error }
func (e loggedError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

var (
	errInterrupted = errors.New("stopped by a signal before it was done")
	// errOutputClosed is no failure: the reader of a pipe, such as head, has seen enough.
	errOutputClosed = errors.New("standard output was closed")
)

func report(err error) int {
	if err == nil || errors.Is(err, errOutputClosed) {
		return exitDone
	}
	if errors.Is(err, context.Canceled) {
		err = errInterrupted
	}
	if _, logged := errors.AsType[loggedError](err); !logged {
		notef("weir: %v", err)
	}
	_, wrong := errors.AsType[usageError](err)
	_, refused := errors.AsType[*engine.Refusal](err)
	if wrong || refused {
		return exitUsage
	}
	return exitFailed
}

// notef writes a line for the user on standard error.
func notef(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
