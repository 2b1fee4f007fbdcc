package conn

import (
	"context"
	"fmt"
	"time"
)

// A broker that has just started, or just become leader, can be wrong for a moment. So a topic counts as deleted
// or recreated only after this many answers in a row have said so, with a growing backoff in between.
const (
	OtherTopicAnswers = 5  // 0.15 s
	NoTopicAnswers    = 10 // 3 s
)

// Retry calls try until it succeeds, fails in a way that waiting cannot mend, or the context ends.
func (c *Conn) Retry(ctx context.Context, doing string, try func() error) error {
	remindAt := time.Now().Add(5 * time.Second)
	for attempt := 0; ; attempt++ {
		err := try()
		if err == nil || !Retriable(err) {
			return Wrap(doing, err)
		}
		if time.Now().After(remindAt) {
			c.Log.Warn("still "+doing, "error", err)
			remindAt = time.Now().Add(RemindEvery)
		}
		if stopped := Sleep(ctx, min(Backoff(attempt), 250*time.Millisecond)); stopped != nil {
			return fmt.Errorf("%s: %w (last error: %v)", doing, stopped, err)
		}
	}
}

// RemindEvery is how often a long wait is logged again.
const RemindEvery = 30 * time.Second

// Backoff doubles from 10 ms to a second.
func Backoff(attempt int) time.Duration {
	return min(10*time.Millisecond<<min(attempt, 7), time.Second)
}

// Sleep waits for d, unless the context ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-timer.C:
		return nil
	}
}
