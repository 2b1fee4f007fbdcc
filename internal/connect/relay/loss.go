package relay

import (
	"context"
	"errors"
	"fmt"
)

// A LossPolicy says what happens when retention has deleted rows before they were copied.
type LossPolicy int

// The policies for lost rows.
const (
	StopAtLoss      LossPolicy = iota
	SkipEarlierLoss            // go on without the rows that were gone at the start
	SkipAnyLoss                // for a broker that is meant to forget
)

// Guard returns a context that also ends when a route with LossStopsJob has lost rows.
// release returns that route's error, if there was one.
func (s *Relays) Guard(ctx context.Context) (_ context.Context, release func() error) {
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
func (r *relay) noteStart(ctx context.Context) (err error) {
	if r.Losses == SkipEarlierLoss && r.atStart == nil {
		r.atStart, err = r.Cluster.Bounds(ctx, r.Topic)
	}
	return err
}

// missing counts the offsets before until that were deleted before the cursor read them.
func (t *Term) missing(c Cursor, until int64) int64 {
	if t.Topic.Compacted && !t.Topic.Expires { // what compaction takes has been replaced by a later row
		return 0
	}
	return max(min(c.Start, until)-c.Next, 0)
}

// checkLoss refuses to go on from a position that Kafka does not hold, unless the policy allows it.
func (t *Term) checkLoss(c *Cursor) error {
	switch {
	case c.Next > c.End:
		return fmt.Errorf("%s ends at offset %d, but was read up to %d, so Kafka has lost records", c.Partition, c.End, c.Next)
	case t.missing(*c, c.Start) == 0 || t.Losses == SkipAnyLoss || c.Next < t.atStart[c.Partition].Start:
		return nil
	}
	loss := lossError{fmt.Errorf("%s: offsets %d to %d of %s were deleted before it took them, probably by retention. "+
		"To go on without their rows, run with --skip-lost", t.Name, c.Next, c.Start-1, c.Partition)}
	t.loss.Store(&loss)
	return loss
}
