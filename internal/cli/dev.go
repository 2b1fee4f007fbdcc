package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"

	"github.com/weir/weir/internal/demo"
	"github.com/weir/weir/internal/feed"
	"github.com/weir/weir/internal/input"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/settings"
	"github.com/weir/weir/internal/tail"
	"github.com/weir/weir/kafka"
)

const defaultBrokerPort = 9092

type devCommand struct {
	Job   string   `arg:"" optional:"" help:"The job file. By default WEIR_JOB or WEIR_JOB_YAML, and without those the demo."`
	Files []string `arg:"" optional:"" name:"file" sep:"none" help:"[SOURCE=]FILE to feed first: a file, a folder, a glob, or - for standard input."`
	Port  *uint16  `placeholder:"PORT" help:"The broker's port on loopback; 0 picks one. By default 9092, or a free one if that is taken."`
	outputFlags
	PrintDemo bool `help:"Print the demo's job file, and exit."`
}

func (devCommand) Help() string {
	return `It runs the same service as "weir run", on a broker of its own that any Kafka client can use, and prints what the job commits. Files are fed and drained, so all their windows appear at once; then it waits for more records. Ctrl-C stops it, and nothing is kept.

Examples:

  weir dev
  weir dev --print-demo > job.yaml
  weir dev job.yaml calls.jsonl
  tail -f calls.jsonl | weir dev job.yaml -`
}

func (c devCommand) Run(ctx context.Context, b *Build) error {
	if c.PrintDemo {
		_, err := io.WriteString(stdout{}, demo.Job)
		return err
	}
	s, err := b.load(request{jobPath: c.Job, fallback: demo.Job, logLevel: slog.LevelWarn})
	if err != nil {
		return err
	}
	files, filesErr := input.Resolve(s.job, c.Files)
	outputs, outputsErr := c.outputs(s.job)
	if err := errors.Join(filesErr, outputsErr); err != nil {
		return usageError{err}
	}
	for _, source := range s.job.Sources {
		source.StartLatest = false // all that is on this broker was put there to be read
	}
	err = c.serve(ctx, s, files, outputs)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (c devCommand) serve(ctx context.Context, s *setup, files []input.File, outputs []*plan.Output) error {
	listener, err := listenHTTP(cmp.Or(s.HTTPAddr, settings.DefaultHTTPAddr))
	if err != nil && s.HTTPAddr == "" {
		listener, err = listenHTTP("127.0.0.1:0")
	}
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	broker, err := c.startBroker()
	if err != nil {
		return err
	}
	defer broker.Close()
	if err := s.useRegistry(ctx); err != nil {
		return err
	}
	registryURL, stopRegistry, err := s.embedRegistry(ctx)
	if err != nil {
		return err
	}
	defer stopRegistry()
	stateDir, err := os.MkdirTemp("", "weir-dev-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(stateDir) }()

	conn := s.PlainConn(s.log, broker.Addr())
	cluster, err := kafka.Connect(ctx, conn, s.log)
	if err != nil {
		return err
	}
	defer cluster.Close()
	d := &devSession{job: s.job, options: s.engineOptions(), target: feed.Target{Cluster: cluster, Conn: conn, Prefix: s.Prefix}}
	d.options.Conn, d.options.StateDir, d.options.Shards = conn, stateDir, cmp.Or(d.options.Shards, 1)
	for _, source := range s.job.Feedable() {
		if _, err := d.target.EnsureTopic(ctx, source.Topic, files); err != nil {
			return err
		}
	}
	d.results, err = tail.Open(ctx, s.job, tail.Options{
		Cluster: cluster, Conn: conn, Prefix: s.Prefix,
		Outputs: outputs, Rows: c.stdoutPrinter(s.job, outputs), Notes: os.Stderr,
	})
	if err != nil {
		return err
	}
	defer d.results.Close()
	defer serveHTTP(listener, s, observe(s, &d.options), d.ready, d.current.Load)()

	isDemo := c.Job == "" && s.Job == "" && s.JobYAML == ""
	greet(s, broker.Addr(), registryURL, listener.Addr(), outputs, isDemo)
	if isDemo {
		return d.runDemo(ctx)
	}
	return d.run(ctx, files)
}

func (c devCommand) startBroker() (*kafka.Embedded, error) {
	if c.Port != nil {
		broker, err := kafka.StartEmbedded(int(*c.Port))
		if err != nil {
			return nil, fmt.Errorf("%w; choose another port with --port (0 picks a free one)", err)
		}
		return broker, nil
	}
	if broker, err := kafka.StartEmbedded(defaultBrokerPort); err == nil {
		return broker, nil
	}
	notef("Port %d is taken, so the broker uses another.", defaultBrokerPort)
	return kafka.StartEmbedded(0)
}

func greet(s *setup, broker, registryURL string, http net.Addr, outputs []*plan.Output, isDemo bool) {
	if isDemo {
		notef("Running the demo on made-up API traffic, with a broker on %s. Ctrl-C stops it.", broker)
		notef("  its job   weir dev --print-demo")
	} else {
		notef("Running %s, with a broker on %s. Ctrl-C stops it.", s.job.Name, broker)
	}
	for _, source := range s.job.Feedable() {
		notef("  feed it   kcat -P -b %s -t %s < FILE", broker, s.Prefix+source.Topic)
	}
	if len(outputs) > 0 {
		notef("  read it   kcat -C -b %s -t %s", broker, s.Prefix+outputs[0].Topic)
	}
	if registryURL != "" {
		notef("  schemas   %s", registryURL)
	}
	notef("  metrics   http://%s/metrics\n", http)
}
