package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/weir/weir/internal/connect/relay"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/service/metrics"
	"github.com/weir/weir/internal/service/settings"
)

type runCommand struct {
	jobArgument
	Drain    bool `help:"Read to the present end of the input, close what the clock says is over, commit and exit."`
	Final    bool `help:"With --drain: close every open window and join, for good."`
	SkipLost bool `help:"Go on without the records that Kafka lost before this start. A later loss still stops the job."`
}

func (runCommand) Help() string {
	return `It needs WEIR_BROKERS, and creates the topics that it writes. Start more instances to share the work. SIGTERM or Ctrl-C hands the shards over to the other instances, commits and stops; a second signal stops at once, which loses nothing either.

Examples:

  WEIR_BROKERS=localhost:9092 weir run job.yaml
  WEIR_BROKERS=localhost:9092 weir run job.yaml --drain`
}

func (c runCommand) Run(ctx context.Context, b *Build) error {
	if err := c.check(); err != nil {
		return err
	}
	s, err := b.load(request{jobPath: c.Job, Needs: settings.Needs{Brokers: true, StateDir: true}})
	if err != nil {
		return err
	}
	if err := cmp.Or(s.useRegistry(ctx), s.checkForKafka(), s.checkRelays()); err != nil {
		return err
	}
	if err := c.serve(ctx, s); err != nil {
		return s.logged("the job failed", err)
	}
	return nil
}

func (c runCommand) check() error {
	if c.Final && !c.Drain {
		return usagef("--final says how a drain ends, so it needs --drain")
	}
	return nil
}

// An instance is a job's service, with the port and the metrics that it has whether the job is a file or a dataflow.
type instance struct {
	*engine.Service
	listener net.Listener
	options  engine.Options
	observer *metrics.Metrics
}

func (c runCommand) newInstance(s *setup) (*instance, error) {
	listener, err := listenHTTP(cmp.Or(s.HTTPAddr, settings.DefaultHTTPAddr))
	if err != nil {
		return nil, err
	}
	options := s.engineOptions()
	options.Drain, options.Final, options.SkipLost, options.Address = c.Drain, c.Final, c.SkipLost, advertised(s, listener)
	observer := observe(s, &options)
	return &instance{engine.NewService(s.job, options), listener, options, observer}, nil
}

func (in *instance) service() *engine.Service { return in.Service }

func (in *instance) logStart(s *setup) {
	s.log.Info("starting", "job", s.job.Name, "version", version(), "http", in.listener.Addr().String(),
		"workers", in.options.Workers, "memory_mib", in.options.Memory>>20, "state_dir", s.StateDir)
}

func (c runCommand) serve(ctx context.Context, s *setup) error {
	in, err := c.newInstance(s)
	if err != nil {
		return err
	}
	stopHTTP, err := serveHTTP(in.listener, s, in.options, in.observer, in.Ready, in.service)
	if err != nil {
		return err
	}
	defer stopHTTP()
	losses := relay.StopAtLoss
	if c.SkipLost {
		losses = relay.SkipEarlierLoss
	}
	relays, err := s.startRelays(in.options, in.observer, in.service, losses, nil)
	if err != nil {
		return err
	}
	defer relays.Close()

	in.logStart(s)
	working, stop := relays.Guard(ctx)
	if err = in.Run(working); err == nil && c.Drain {
		err = relays.Finish(working)
	}
	if lost := stop(); lost != nil {
		return lost
	}
	return c.outcome(ctx, err)
}

// outcome takes a stop by a signal for a success, unless it cut a drain short.
func (c runCommand) outcome(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = nil
	}
	if err == nil && c.Drain && ctx.Err() != nil {
		return errors.New("a signal stopped the drain before it was done; run it again to finish")
	}
	return err
}

// observe makes the options report to new metrics.
func observe(s *setup, options *engine.Options) *metrics.Metrics {
	observer := metrics.New(s.job, s.Prefix, version())
	options.Observer, options.Conn = observer, append(options.Conn, observer.KafkaHooks())
	return observer
}

func listenHTTP(addr string) (net.Listener, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("cannot serve HTTP: %w; set WEIR_HTTP_ADDR to another address (127.0.0.1:0 picks a free port)", err)
	}
	return listener, nil
}
