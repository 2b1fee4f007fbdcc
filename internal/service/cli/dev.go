package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"os"
	"slices"

	"github.com/weir/weir/internal/connect/input"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/demo"
	"github.com/weir/weir/internal/service/settings"
	"github.com/weir/weir/kafka/embedded"
	"github.com/weir/weir/topology"
)

const defaultBrokerPort = 9092

type devCommand struct {
	Job   string   `arg:"" optional:"" help:"The job file. By default WEIR_JOB or WEIR_JOB_YAML, and without those the demo."`
	Files []string `arg:"" optional:"" name:"file" sep:"none" help:"[SOURCE=]FILE to feed first: a file, a folder, a glob, or - for standard input."`
	Port  *uint16  `placeholder:"PORT" help:"The broker's port on loopback; 0 picks one. By default 9092, or a free one if that is taken."`
	outputFlags
	Demo      bool `help:"Produce the demo's traffic to the topic calls, for a job of your own."`
	PrintDemo bool `help:"Print the demo's job file, and exit."`
}

func (devCommand) Help() string {
	return `It runs the same service as "weir run", on a broker of its own that any Kafka client can use, and prints what the job commits. Files give the rows that "weir local" gives, in whatever order their records are; then it waits for more records. It serves a live page, and when the job file is saved it runs the new job over the input so far. Ctrl-C stops it, and nothing is kept.

Examples:

  weir dev
  weir dev --print-demo > job.yaml; weir dev job.yaml --demo
  weir dev job.yaml calls.jsonl
  tail -f calls.jsonl | weir dev job.yaml -`
}

func (c devCommand) Run(ctx context.Context, b *Build) error {
	if c.PrintDemo {
		_, err := io.WriteString(stdout{}, demo.Job)
		return err
	}
	s, err := b.load(request{jobPath: c.Job, files: c.Files, fallback: demo.Job, logLevel: slog.LevelWarn})
	if err != nil {
		return err
	}
	job, err := c.prepare(s, b)
	if err != nil {
		return usageError{err}
	}
	file := &jobFile{load: func(path string) (_ *devJob, err error) {
		next := *s
		if next.job, err = b.Load(path, os.LookupEnv); err != nil {
			return nil, err
		}
		return c.prepare(&next, b)
	}}
	s.mistakes = file.shown
	file.follow(cmp.Or(c.Job, s.Job))
	err = c.serve(ctx, job, file, c.Job == "" && s.Job == "" && s.JobYAML == "")
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// A devJob is one version of the job, with what the command line means for it.
type devJob struct {
	*setup
	files   []input.File
	outputs []*plan.Output

	// For the page's queries:
	path       string
	text       []byte
	extensions topology.Extensions
}

func (c devCommand) prepare(s *setup, b *Build) (*devJob, error) {
	files, filesErr := input.Resolve(s.job, c.Files)
	outputs, outputsErr := c.outputs(s.job)
	for _, source := range s.job.Sources {
		source.StartLatest, source.Since = false, plan.Since{} // all that is on this broker was put there to be read
	}
	noteWhatFilesLack(s.job, files)
	maps.DeleteFunc(s.job.Starts, func(_ string, start plan.Start) bool { return start.At == 0 })
	var demoErr error
	if c.Demo && !slices.ContainsFunc(s.job.Sources, func(s *plan.Source) bool { return slices.Contains(s.Topics(), demo.Topic) }) {
		demoErr = fmt.Errorf("--demo: its traffic goes to the topic %q, which no source reads", demo.Topic)
	}
	job := &devJob{setup: s, files: files, outputs: outputs, path: cmp.Or(c.Job, s.Job), extensions: b.Extensions}
	if job.path == "" {
		job.path, job.text = "job", []byte(cmp.Or(s.JobYAML, demo.Job))
	} else if info, err := os.Stat(job.path); err == nil && info.Mode().IsRegular() { // a pipe cannot be read again
		job.text, _ = topology.ReadFile(job.path) // loading has reported that
	}
	if s.trySQL = nil; job.text != nil {
		s.trySQL = job.trials()
	}
	return job, errors.Join(filesErr, outputsErr, demoErr)
}

func (c devCommand) serve(ctx context.Context, job *devJob, file *jobFile, isDemo bool) error {
	listener, err := listenHTTP(cmp.Or(job.HTTPAddr, settings.DefaultHTTPAddr))
	if err != nil && job.HTTPAddr == "" {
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
	job.embeddedBroker = broker.Addr()

	h := &devHost{outputFlags: c.outputFlags, file: file, listener: listener, stopRegistry: func() {}}
	defer func() { h.stopRegistry() }()
	if h.stateDir, err = os.MkdirTemp("", "weir-dev-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(h.stateDir) }()
	if err := h.connect(ctx, job.setup); err != nil {
		return err
	}
	defer h.input.target.Cluster.Close()

	greeted := make(chan struct{})
	tasks := []task{func(ctx context.Context) error {
		return h.runVersions(ctx, job, func() {
			greet(job.setup, broker.Addr(), h.registryURL, listener.Addr(), job.outputs, isDemo, file.path)
			close(greeted)
		})
	}}
	if isDemo || c.Demo {
		tasks = append(tasks, after(greeted, h.input.feedDemo))
	}
	if slices.ContainsFunc(job.files, isStreamed) {
		h.input.piped = make(chan struct{})
		tasks = append(tasks, after(greeted, func(ctx context.Context) error { return h.input.feedPipe(ctx, job) }))
	}
	return together(ctx, tasks...)
}

func (c devCommand) startBroker() (*embedded.Broker, error) {
	if c.Port != nil {
		broker, err := embedded.Start(int(*c.Port))
		if err != nil {
			return nil, fmt.Errorf("%w; choose another port with --port (0 picks a free one)", err)
		}
		return broker, nil
	}
	if broker, err := embedded.Start(defaultBrokerPort); err == nil {
		return broker, nil
	}
	notef("Port %d is taken, so the broker uses another.", defaultBrokerPort)
	return embedded.Start(0)
}

func greet(s *setup, broker, registryURL string, http net.Addr, outputs []*plan.Output, isDemo bool, followed string) {
	if isDemo {
		notef("Running the demo on made-up API traffic, with a broker on %s. Ctrl-C stops it.", broker)
	} else {
		notef("Running %s, with a broker on %s. Ctrl-C stops it.", s.job.Name, broker)
	}
	notef("  see it    %s/", s.httpURL(http))
	if isDemo {
		notef("  edit it   weir dev --print-demo > job.yaml; weir dev job.yaml --demo")
	} else if followed != "" {
		notef("  edit it   save %s, and it is reloaded", followed)
	}
	for _, source := range s.job.Feedable() {
		notef("  feed it   kcat -P -b %s -t %s < FILE", broker, s.Prefix+source.TopicFor("dev"))
		s.showWaysIn(source, http)
	}
	if len(outputs) > 0 {
		notef("  read it   kcat -C -b %s -t %s", broker, s.Prefix+outputs[0].Topic)
	}
	if registryURL != "" {
		notef("  schemas   %s", registryURL)
	}
	notef("  metrics   %s/metrics\n", s.httpURL(http))
}
