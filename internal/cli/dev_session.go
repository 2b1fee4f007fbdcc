package cli

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/demo"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/feed"
	"github.com/weir/weir/internal/input"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/tail"
)

// farewellTimeout bounds the wait for the rows of the last commit.
const farewellTimeout = 2 * time.Second

// A devSession runs a job's services one after another on the embedded broker, and prints what they commit.
type devSession struct {
	job     *plan.Job
	options engine.Options
	target  feed.Target
	results *tail.Tail
	current atomic.Pointer[engine.Service]
}

func (d *devSession) ready() error {
	if service := d.current.Load(); service != nil {
		return service.Ready()
	}
	return errors.New("starting")
}

func (d *devSession) runDemo(ctx context.Context) error {
	traffic := demo.NewTraffic(rand.New(rand.NewPCG(rand.Uint64(), 0)), time.Now())
	return d.runUntilStopped(ctx, func(ctx context.Context) error {
		return traffic.Produce(ctx, d.target.Conn, d.target.Prefix+d.job.Sources[0].Topic)
	})
}

func (d *devSession) run(ctx context.Context, files []input.File) error {
	if len(files) > 0 {
		if err := d.runFiles(ctx, files); err != nil {
			return err
		}
		notef("\nThe files are done, and their windows are closed. Waiting for newer records.")
	}
	return d.runUntilStopped(ctx)
}

// runFiles feeds the files and then drains, since their last windows would otherwise wait for the idle timeout.
func (d *devSession) runFiles(ctx context.Context, files []input.File) error {
	feeding := []task{func(ctx context.Context) error {
		err := feedFiles(ctx, d.target, files)
		if errors.Is(err, feed.ErrSkipped) {
			notef("%v", err)
			return nil
		}
		return err
	}}
	if slices.ContainsFunc(files, func(f input.File) bool { return f.Streamed }) {
		feeding = append(feeding, d.service(false), d.results.Follow) // a pipe may never end
	}
	if err := cmp.Or(together(ctx, feeding...), ctx.Err()); err != nil {
		return err
	}
	if err := d.service(true)(ctx); err != nil {
		return err
	}
	return d.results.CatchUp(ctx)
}

func (d *devSession) runUntilStopped(ctx context.Context, others ...task) error {
	if err := together(ctx, append(others, d.service(false), d.results.Follow)...); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
	defer cancel()
	if err := d.results.CatchUp(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

func (d *devSession) service(drain bool) task {
	options := d.options
	options.Drain = drain
	service := engine.NewService(d.job, options)
	d.current.Store(service)
	return service.Run
}

// A task works until it is done or its context ends.
type task func(context.Context) error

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
