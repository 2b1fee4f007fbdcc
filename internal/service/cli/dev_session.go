package cli

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/connect/relay"
	"github.com/weir/weir/internal/connect/tail"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/lang/plan"
)

// farewellTimeout bounds the wait for the rows of the last commit.
const farewellTimeout = 2 * time.Second

// A devSession runs one version's services one after another on the embedded broker, and prints what they commit.
type devSession struct {
	job     *plan.Job
	options engine.Options
	input   *devInput
	results *tail.Tail
	current atomic.Pointer[engine.Service]
	relays  *relay.Relays
}

func (d *devSession) ready() error {
	if service := d.current.Load(); service != nil {
		return service.Ready()
	}
	return errors.New("starting")
}

func (d *devSession) run(ctx context.Context, hasFiles bool) error {
	if hasFiles {
		if err := d.runFiles(ctx); err != nil {
			return err
		}
		notef("\nThe files are done, and their windows are closed. Waiting for newer records.")
	}
	return d.runUntilStopped(ctx)
}

// runFiles drains at the files' end, since their last windows would otherwise wait for the idle timeout.
func (d *devSession) runFiles(ctx context.Context) error {
	if d.input.piped != nil { // it may never end
		pipeEnds := after(d.input.piped, func(context.Context) error { return nil })
		if err := cmp.Or(together(ctx, pipeEnds, d.service(false), d.results.Follow), ctx.Err()); err != nil {
			return err
		}
	}
	if err := cmp.Or(d.drain(ctx), ctx.Err()); err != nil {
		return err
	}
	if err := d.results.CatchUp(ctx); err != nil {
		return err
	}
	return d.input.putBack(ctx)
}

// anyDisorder is longer than a file spans, and short enough to add to its times.
const anyDisorder = 150 * 365 * 24 * time.Hour

// drain takes files in any order, as "weir local" does. A pipe's rows have been printed by the job's own lateness.
func (d *devSession) drain(ctx context.Context) error {
	if d.input.piped == nil {
		for _, source := range d.job.Sources {
			own := source.Lateness
			source.Lateness = anyDisorder
			defer func() { source.Lateness = own }()
		}
	}
	return d.service(true)(ctx)
}

func (d *devSession) runUntilStopped(ctx context.Context) error {
	if err := together(ctx, d.service(false), d.results.Follow); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
	defer cancel()
	if err := cmp.Or(d.results.CatchUp(ctx), d.relays.Finish(ctx)); ctx.Err() == nil {
		return err
	}
	return nil
}

func (d *devSession) service(drain bool) task {
	options := d.options
	options.Drain, options.Final = drain, drain
	service := engine.NewService(d.job, options)
	d.current.Store(service)
	return service.Run
}

// A task works until it is done or its context ends.
type task func(context.Context) error

// after makes a task wait for a channel to be closed.
func after(begin <-chan struct{}, run task) task {
	return func(ctx context.Context) error {
		select {
		case <-begin:
			return run(ctx)
		case <-ctx.Done():
			return nil
		}
	}
}

// together runs tasks until the first returns, then stops the others and waits for them.
func together(ctx context.Context, tasks ...task) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var group errgroup.Group
	for _, run := range tasks {
		group.Go(func() error {
			defer stop()
			if err := run(ctx); ctx.Err() == nil || !errors.Is(err, context.Canceled) {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}
