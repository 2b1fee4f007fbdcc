package cli

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/settings"
)

type resetCommand struct {
	jobArgument
	Yes bool `help:"Really delete. Without it, reset says what it would delete and exits 2."`
}

func (resetCommand) Help() string {
	return `It deletes the consumer group, the topics JOB.state and JOB.shuffle, and the job's local folder, and the rows of its compacted topics. Sources, other outputs and rejects stay. It refuses while the job runs. To rebuild one node, raise its "revision" in the job file instead.

Examples:

  WEIR_BROKERS=localhost:9092 weir reset job.yaml
  WEIR_BROKERS=localhost:9092 weir reset job.yaml --yes`
}

func (c resetCommand) Run(ctx context.Context, b *Build) error {
	s, err := b.load(request{jobPath: c.Job, Needs: settings.Needs{Brokers: true, StateDir: true}})
	if err != nil {
		return err
	}
	return s.reset(ctx, c.Yes)
}

func (s *setup) reset(ctx context.Context, yes bool) error {
	verb := "Deleted"
	if !yes {
		verb = "Would delete"
	} else if err := s.deleteState(ctx); err != nil {
		return err
	}
	group := s.Prefix + s.job.Name
	rows := ""
	for _, out := range s.job.Outputs {
		if out.Updates && out.HasTopic() {
			rows += "  the rows of     " + s.Prefix + out.Topic + "\n"
		}
	}
	_, err := fmt.Fprintf(stdout{}, `%s:
  consumer group  %s
  topic           %s
  topic           %s
  local state     %s
%sSources, other outputs and rejects stay. The next run starts as a first run does, and may write results again.
`, verb, group, group+plan.StateSuffix, group+plan.ShuffleSuffix, filepath.Join(s.StateDir, group), rows)
	if !yes {
		return usagef("nothing was deleted; add --yes to go ahead")
	}
	return err
}

func (s *setup) deleteState(ctx context.Context) error {
	cluster, err := connect(ctx, s) // the engine would wait for the brokers without end
	if err != nil {
		return err
	}
	cluster.Close()
	return engine.Reset(ctx, s.job, s.engineOptions())
}
