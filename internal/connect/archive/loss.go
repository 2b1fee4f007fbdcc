package archive

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/kafka"
)

// A LossPolicy says what happens when retention has deleted rows before they were archived.
type LossPolicy int

// The policies for lost rows.
const (
	StopAtLoss      LossPolicy = iota
	SkipEarlierLoss            // go on without the rows that were gone at the start
	SkipAnyLoss                // for a broker that is meant to forget
)

// Guard returns a context that also ends when an archive stops, because going on would leave a hole in it.
// release returns that archive's error, if there was one.
func (s *Archives) Guard(ctx context.Context) (_ context.Context, release func() error) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case err := <-s.lost:
			cancel(err)
		case <-ctx.Done():
		}
	}()
	return ctx, func() error {
		cancel(nil)
		if loss, ok := errors.AsType[lossError](context.Cause(ctx)); ok {
			return loss
		}
		return nil
	}
}

type lossError struct{ error }

// noteStart remembers what the topic held at the start, which is all that SkipEarlierLoss excuses.
func (a *archiver) noteStart(ctx context.Context) (err error) {
	if a.Losses == SkipEarlierLoss && a.atStart == nil {
		a.atStart, err = a.cluster.Bounds(ctx, a.topic)
	}
	return err
}

// checkLoss returns how many of a run's offsets have been deleted, unless the archive may not go on without them.
func (a *archiver) checkLoss(p kafka.Partition, topic kafka.Topic, run intent, start int64) (gone int64, _ error) {
	// What compaction takes has been replaced by a later row.
	if gone = min(start, run.To) - run.From; gone <= 0 || topic.Compacted && !topic.Expires {
		return 0, nil
	}
	if a.Losses == SkipAnyLoss || run.From < a.atStart[p].Start {
		return gone, nil
	}
	return 0, lossError{fmt.Errorf("the archive of %s: offsets %d to %d of %s were deleted before they were archived, probably by retention. "+
		"To go on without their rows, run with --skip-lost", a.out.Node, run.From, start-1, p)}
}
