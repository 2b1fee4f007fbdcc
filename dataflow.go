package weir

import (
	"context"
	"os"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/goapi/dataflow"
	"github.com/weir/weir/internal/service/cli"
)

// A Dataflow is a job described in Go. One goroutine builds it, and then runs it.
//
// One that reads topics runs on Kafka, just as "weir run" does: it takes its settings from the WEIR_*
// environment variables, shares its work with the other instances of its name, and recovers from
// any crash. Any other runs within the process, and keeps nothing from one run to the next.
//
// Building never fails. All mistakes come out together, each with its file and line, before anything runs.
type Dataflow dataflow.Graph

// New returns an empty dataflow. On Kafka, the name is its consumer group's, and starts those of its own topics.
func New(name string) *Dataflow { return (*Dataflow)(dataflow.New(name)) }

func (d *Dataflow) graph() *dataflow.Graph { return (*dataflow.Graph)(d) }

// Main runs the dataflow as the whole program, and exits. It stops cleanly on SIGTERM, and has the
// weir command's exit codes. Besides running, the program then takes the commands "plan", "check",
// "reset" and "health", and the flags "--drain" and "--final".
func (d *Dataflow) Main() { os.Exit(cli.DataflowMain(os.Args[1:], d.graph())) }

// Run runs the dataflow until its sources have ended and all that follows from them is written.
//
// When ctx ends first, a run on Kafka commits and returns nil, and the next goes on from there.
// Any other run returns the context's error.
func (d *Dataflow) Run(ctx context.Context) error {
	return cli.RunDataflow(ctx, d.graph(), false, false)
}

// Drain is [Dataflow.Run], but reads topics only to their present ends. It then closes the windows
// and fires the timers that the clock says are over, commits and returns. The rest stay open for the next run.
func (d *Dataflow) Drain(ctx context.Context) error {
	return cli.RunDataflow(ctx, d.graph(), true, false)
}

// DrainFinal is [Dataflow.Drain] that closes every open window and fires every timer. A record that comes
// for one of them afterwards is late.
func (d *Dataflow) DrainFinal(ctx context.Context) error {
	return cli.RunDataflow(ctx, d.graph(), true, true)
}

// SkipHistory has the steps that a new version of the program adds start with the records to come. Without it
// they are computed from all that the topics still hold, while the others go on.
func (d *Dataflow) SkipHistory() { d.graph().SkipHistory() }

// OnReject has f called with each reject of a run that reads no topic, from one goroutine at a time.
// Without it, rejects are summed up on standard error. On Kafka they go to the topic NAME.rejects.
func (d *Dataflow) OnReject(f func(Reject)) {
	d.graph().OnReject(func(r record.Reject) { f(Reject(dataflow.RejectOf(r))) })
}

// A Reject is a record or a result that a step could not take.
type Reject struct {
	Reason string // decode, eval, late, future, too_large or refused
	Cause  string // the error, and where it came up
	Step   string
	Origin string // the record's file or source; empty once it has been through the shuffle
	Offset int64  // its line in a file, or its number in its source, from 0; -1 without an origin
	Value  []byte // the record, or what was left of it as JSON
}
