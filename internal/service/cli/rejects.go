package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/service/display"
	"github.com/weir/weir/internal/service/settings"
)

// replayTimeout is how long --replay waits for a job that gets no further.
const replayTimeout = 30 * time.Second

type rejectsCommand struct {
	jobArgument
	Replay bool `help:"Have the job take them again, each only in the nodes that have missed it."`
	JSON   bool `name:"json" help:"Print a line of JSON for each cause, and the totals on standard error."`
}

func (rejectsCommand) Help() string {
	return `It reads JOB.rejects, and leaves out what has been replayed. With --replay it waits until the running job has taken them, and shows what is still rejected. A job that is stopped takes them at its next start.

Examples:

  WEIR_BROKERS=localhost:9092 weir rejects job.yaml
  WEIR_BROKERS=localhost:9092 weir rejects job.yaml --replay`
}

func (c rejectsCommand) Run(ctx context.Context, b *Build) error {
	s, err := b.load(request{jobPath: c.Job, Needs: settings.Needs{Brokers: true}})
	if err != nil {
		return err
	}
	return c.show(ctx, s)
}

func (c rejectsCommand) show(ctx context.Context, s *setup) error {
	cluster, err := connect(ctx, s)
	if err != nil {
		return err
	}
	defer cluster.Close()
	rejects := engine.OpenRejects(cluster, s.job, s.engineOptions())
	found, err := countRejects(ctx, rejects)
	if err != nil {
		return err
	}
	asked := found.by[engine.Replayable]
	if !c.Replay || asked == 0 {
		return c.print(found, found.totals(c.Replay))
	}
	if err := rejects.Request(ctx); err != nil {
		return err
	}
	notef("Asked %s to take %s again.", s.Prefix+s.job.Name, display.Count(asked, "reject"))
	if done, err := rejects.Await(ctx, replayTimeout); err != nil {
		return err
	} else if !done {
		return c.print(new(rejectCounts), "The job is not running. It takes them when it next starts.")
	}
	if found, err = countRejects(ctx, rejects); err != nil {
		return err
	}
	return c.print(found, fmt.Sprintf("Replayed %s. %s", display.Count(asked, "reject"), found.totals(true)))
}

func (c rejectsCommand) print(found *rejectCounts, last string) error {
	if c.JSON {
		defer notef("%s", last)
		return found.WriteJSON(stdout{})
	}
	_, err := fmt.Fprintf(stdout{}, "%s%s\n", found.String(), last)
	return err
}

type rejectCounts struct {
	display.Causes
	by [engine.Superseded + 1]int64
}

func countRejects(ctx context.Context, rejects *engine.Rejects) (*rejectCounts, error) {
	found := new(rejectCounts)
	return found, rejects.Read(ctx, func(r record.Reject, written time.Time, standing engine.Standing) {
		if found.by[standing]++; standing == engine.Replayable || standing == engine.Unreplayable {
			found.Add(r, written, standing == engine.Replayable)
		}
	})
}

func (c *rejectCounts) totals(replayed bool) string {
	replayable := c.by[engine.Replayable]
	all := replayable + c.by[engine.Unreplayable]
	text := "The job has " + display.Count(all, "reject")
	switch {
	case all == 0:
		text = "The job has no rejects."
	case replayable == 0:
		text += ", which cannot be replayed."
	case replayed:
		text += " left."
	case replayable == all:
		text += ". Mend the cause, and --replay has the job take them again."
	default:
		text += fmt.Sprintf(". Mend the cause, and --replay has the job take %d of them again.", replayable)
	}
	if n := c.by[engine.Superseded]; n > 0 {
		text += fmt.Sprintf(" This leaves out %s from before it was reset.", display.Count(n, "reject"))
	}
	return text
}
