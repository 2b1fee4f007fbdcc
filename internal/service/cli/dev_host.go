package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/weir/weir/internal/connect/feed"
	"github.com/weir/weir/internal/connect/input"
	"github.com/weir/weir/internal/connect/relay"
	"github.com/weir/weir/internal/connect/tail"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/format/registry"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
)

// A devHost is what outlasts the versions of a job: the broker, the port, the registry and the input.
type devHost struct {
	outputFlags
	file     *jobFile
	listener net.Listener
	stateDir string
	input    devInput

	registryURL  string
	stopRegistry func()
}

// runVersions runs the job, and after each good save the new one from the start of the input.
// It calls started once the first is served.
func (h *devHost) runVersions(ctx context.Context, job *devJob, started func()) error {
	for first := true; ; first = false {
		next, err := h.runVersion(ctx, job, started)
		if err != nil && (first || ctx.Err() != nil || errors.Is(err, errOutputClosed)) {
			return err
		}
		if err != nil && next == nil {
			const meanwhile = "No job is running until the next good save."
			h.file.show(err, meanwhile)
			stop := h.serveMistakes(job)
			next = h.file.awaitGoodSave(ctx, meanwhile)
			stop()
		}
		if next == nil || ctx.Err() != nil {
			return nil
		}
		if err := h.forget(ctx, job, next.job); err != nil {
			return fmt.Errorf("clearing the old job's results: %w", err)
		}
		notef("\nReloaded %s. These are its results over the input so far.\n", h.file.path)
		job, started = next, func() {}
	}
}

// serveMistakes keeps the page answering while no version runs.
func (h *devHost) serveMistakes(job *devJob) (stop func()) {
	options, notRunning := h.options(job), func() error { return errors.New("no job is running") }
	return job.serveRoutes(lend(h.listener), job.routes(options, observe(job.setup, &options), notRunning, func() *engine.Service { return nil }))
}

func (h *devHost) options(job *devJob) engine.Options {
	options := job.engineOptions()
	options.Conn, options.StateDir, options.Shards = slices.Clip(h.input.target.Conn), h.stateDir, cmp.Or(options.Shards, 1)
	return options
}

// devTopics returns the topics that a source starts with: those that it names, those of its files, and at least one.
func devTopics(source *plan.Source, files []input.File) []string {
	topics := slices.DeleteFunc(source.Topics(), plan.IsGlob)
	for _, f := range files {
		if f.Source.Name == source.Name && !slices.Contains(topics, f.Topic()) {
			topics = append(topics, f.Topic())
		}
	}
	if len(topics) == 0 {
		return []string{source.TopicFor("dev")}
	}
	return topics
}

// runVersion returns the version that was saved meanwhile, if any.
func (h *devHost) runVersion(ctx context.Context, job *devJob, started func()) (next *devJob, err error) {
	if err := h.giveRegistry(ctx, job.setup); err != nil {
		return nil, err
	}
	for _, source := range job.job.Feedable() {
		for _, topic := range devTopics(source, job.files) {
			if _, err := h.input.target.EnsureTopic(ctx, topic, job.files); err != nil {
				return nil, err
			}
		}
	}
	// A connection of its own remembers nothing of the topics that the last version had under the same names.
	cluster, err := kafka.Connect(ctx, h.input.target.Conn, job.log)
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	d := &devSession{job: job.job, options: h.options(job), input: &h.input}
	d.results, err = tail.Open(ctx, job.job, tail.Options{
		Cluster: cluster, Prefix: job.Prefix,
		Outputs: job.outputs, Rows: h.stdoutPrinter(job.job, job.outputs), Notes: os.Stderr,
	})
	if err != nil {
		return nil, err
	}
	defer d.results.Close()
	observer := observe(job.setup, &d.options)
	stopHTTP, err := serveHTTP(lend(h.listener), job.setup, d.options, observer, d.ready, d.current.Load)
	if err != nil {
		return nil, err
	}
	defer stopHTTP()
	preview := func(text string) { notef("%s", text) }
	if d.relays, err = job.startRelays(d.options, observer, d.current.Load, relay.SkipAnyLoss, preview); err != nil {
		return nil, err
	}
	defer d.relays.Close()
	started()

	if len(job.files) > 0 && h.input.piped == nil {
		if err := h.input.feedAnew(ctx, job); err != nil {
			return nil, err
		}
		reviewFiles(ctx, job.job, job.files)
	}
	err = together(ctx,
		func(ctx context.Context) error { return d.run(ctx, len(job.files) > 0) },
		func(ctx context.Context) error {
			next = h.file.awaitGoodSave(ctx, "The last good version is still running.")
			return nil
		})
	return next, err
}

// giveRegistry keeps an embedded registry across versions, since the input names its schemas.
func (h *devHost) giveRegistry(ctx context.Context, s *setup) error {
	if h.registryURL != "" {
		return s.useRegistryAt(ctx, registry.Options{URLs: []string{h.registryURL}, Logger: s.log})
	}
	if err := s.useRegistry(ctx); err != nil {
		return err
	}
	url, stop, err := s.embedRegistry(ctx)
	if stop != nil {
		h.registryURL, h.stopRegistry = url, stop
	}
	return err
}

// forget deletes a version's state and what it wrote, but for topics that the next one reads.
func (h *devHost) forget(ctx context.Context, old *devJob, next *plan.Job) error {
	if err := engine.Reset(ctx, old.job, h.options(old)); err != nil {
		return err
	}
	group := old.Prefix + old.job.Name
	topics := []string{group + plan.RejectsSuffix}
	for _, out := range old.job.Outputs {
		if !slices.ContainsFunc(next.Sources, func(s *plan.Source) bool { return slices.Contains(s.Topics(), out.Topic) }) {
			topics = append(topics, old.Prefix+out.Topic)
		}
	}
	return h.input.target.Cluster.DeleteJob(ctx, group, topics...)
}

func (h *devHost) connect(ctx context.Context, s *setup) (err error) {
	h.input.target = feed.Target{Conn: s.PlainConn(s.log, s.embeddedBroker), Prefix: s.Prefix}
	h.input.target.Cluster, err = kafka.Connect(ctx, h.input.target.Conn, s.log)
	return err
}
