package cli

import (
	"context"
	"fmt"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/service/display"
	"github.com/weir/weir/internal/service/settings"
)

type reshardCommand struct {
	jobArgument
	Shards int `required:"" placeholder:"N" help:"The new number of shards, 1 to 4096."`
}

func (reshardCommand) Help() string {
	return `Stop every instance first, and give the job as it last ran. All state is kept, and no source is read. It needs the disk for all of the state in WEIR_STATE_DIR. If it is cut short, run it again: the job does not start until it has ended.

Example:

  WEIR_BROKERS=localhost:9092 weir reshard job.yaml --shards 32`
}

func (c reshardCommand) Run(ctx context.Context, b *Build) error {
	if err := checkShards(c.Shards); err != nil {
		return err
	}
	s, err := b.load(request{jobPath: c.Job, Needs: settings.Needs{Brokers: true, StateDir: true}})
	if err != nil {
		return err
	}
	if err := s.useRegistry(ctx); err != nil {
		return err
	}
	return s.reshard(ctx, c.Shards)
}

func checkShards(shards int) error {
	if shards < 1 || shards > settings.MaxCount {
		return usagef("--shards must be from 1 to %d, not %d", settings.MaxCount, shards)
	}
	return nil
}

func (s *setup) reshard(ctx context.Context, shards int) error {
	cluster, err := connect(ctx, s) // the engine would wait for the brokers without end
	if err != nil {
		return err
	}
	cluster.Close()
	had, err := engine.Reshard(ctx, s.job, s.engineOptions(), shards)
	if err != nil {
		return err
	}
	name, now := s.Prefix+s.job.Name, display.Count(int64(shards), "shard")
	if had == shards {
		_, err = fmt.Fprintf(stdout{}, "%s has %s already.\n", name, now)
	} else {
		_, err = fmt.Fprintf(stdout{}, "%s now has %s, and had %d. Start it with WEIR_SHARDS unset, or set to %d.\n", name, now, had, shards)
	}
	return err
}
