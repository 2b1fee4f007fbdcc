package cli

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"os"
	"time"

	"github.com/caarlos0/env/v11"

	"github.com/weir/weir/internal/service/demo"
	"github.com/weir/weir/internal/service/settings"
	"github.com/weir/weir/kafka"
)

const (
	maxTrafficRate       = 1_000_000
	maxTrafficPartitions = 4096
)

type trafficCommand struct {
	Topic      string         `default:"calls" help:"The topic, behind WEIR_PREFIX (${default})."`
	Partitions int32          `default:"6" help:"Its partitions, if it has to be created (${default})."`
	Rate       int            `default:"1000" help:"Records a second, on average (${default})."`
	For        *time.Duration `placeholder:"DURATION" help:"Stop after this long, such as 30s. By default it goes on until a signal."`
}

func (trafficCommand) Help() string {
	return `It needs WEIR_BROKERS. The records are the API calls that "weir dev" makes up for its demo, as JSON, spread evenly over the partitions.

Examples:

  export WEIR_BROKERS=localhost:9092
  weir dev --print-demo > job.yaml
  weir traffic &
  weir run job.yaml`
}

func (c trafficCommand) check() error {
	switch {
	case c.Topic == "":
		return usagef("--topic is empty")
	case c.Partitions < 1 || c.Partitions > maxTrafficPartitions:
		return usagef("--partitions is %d, and must be from 1 to %d", c.Partitions, maxTrafficPartitions)
	case c.Rate < 1 || c.Rate > maxTrafficRate:
		return usagef("--rate is %d, and must be from 1 to %d", c.Rate, maxTrafficRate)
	case c.For != nil && *c.For <= 0:
		return usagef("--for is %v, and must be longer than 0", *c.For)
	}
	return nil
}

func (c trafficCommand) Run(ctx context.Context) error {
	if err := c.check(); err != nil {
		return err
	}
	config, err := settings.Load(env.ToMap(os.Environ()), settings.Needs{Brokers: true})
	if err != nil {
		return usageError{err}
	}
	s := &setup{Settings: config, log: config.Logger(os.Stderr, slog.LevelInfo)}
	cluster, err := connect(ctx, s)
	if err != nil {
		return err
	}
	topic, err := cluster.EnsureTopic(ctx, s.Prefix+c.Topic, kafka.Input, c.Partitions)
	cluster.Close()
	if err != nil {
		return err
	}
	s.log.Info("producing", "topic", topic.Name, "partitions", topic.Partitions, "rate", c.Rate)
	if c.For != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, *c.For)
		defer cancel()
	}
	traffic := demo.NewTraffic(rand.New(rand.NewPCG(rand.Uint64(), 0)), time.Now())
	traffic.SetRate(c.Rate)
	return traffic.Produce(ctx, s.Conn(s.log), topic.Name)
}
