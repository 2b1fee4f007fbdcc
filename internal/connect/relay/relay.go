// Package relay copies the rows of output topics to places outside Kafka. Archives and senders are its destinations.
//
// A relay is no part of the engine's commit. It reads its topic as any consumer would, in a group of its own, so the
// topic is its only buffer and a slow destination delays nothing else. The relay shares the work among instances, finds
// what is new, notices lost rows and repeats what failed. The destination decides how its position is kept safe.
package relay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"github.com/weir/weir/kafka"
)

const (
	hurriedPace           = 100 * time.Millisecond
	firstRetry, lastRetry = 500 * time.Millisecond, 8 * time.Second
	remindEvery           = 30 * time.Second
)

// Options say how the topics are reached.
type Options struct {
	Conn           []kgo.Opt
	Prefix         string
	SessionTimeout time.Duration
	Losses         LossPolicy
	Logger         *slog.Logger
	Metrics        prometheus.Registerer
}

// A Destination takes the rows of one topic.
type Destination interface {
	// Owns is false for a group's offset that was reached in an earlier topic of this name, or towards another place.
	Owns(kafka.Offset, kafka.Topic) bool
	// Open begins work. The term's cursors are at the group's offsets, and it moves them if it knows better.
	Open(context.Context, *Term) (Copier, error)
	// Failed hears of each attempt that is going to be made again.
	Failed(context.Context, *Term, error)
}

// A Copier works for one term, and is opened anew after any error but a Delay.
type Copier interface {
	// Copy takes some of the rows between the cursors' Next and Stable, if there are any, and moves the cursors.
	// It reports whether it should be called again at once.
	Copy(context.Context) (more bool, _ error)
	Close()
}

// A Delay is a failure after which the same Copier can go on.
type Delay struct {
	Err    error
	After  time.Duration // the least time to wait
	Reopen bool          // it cannot go on after all, and only the wait is asked for
}

func (d *Delay) Error() string { return d.Err.Error() }
func (d *Delay) Unwrap() error { return d.Err }

// Sharing says which instances of the job copy a topic.
type Sharing int

// The kinds of sharing.
const (
	ByPartition   Sharing = iota
	OneInstance           // the one that the group gives partition 0
	EveryInstance         // each copies all, without a group
)

// A Route leads from a topic to a destination.
type Route struct {
	Destination
	Name         string // as in "the archive of sales"
	Topic, Group string // with the prefix
	Sharing      Sharing
	Every        time.Duration // between looks at the topic
	LossStopsJob bool          // otherwise only the route stops

	Failures, Lost prometheus.Counter
	Lag            prometheus.Gauge
	Failing        prometheus.Gauge // may be nil; the destination clears it, since only it can tell a success
}

// Relays are the routes of a job, at work.
type Relays struct {
	all     []*relay
	lost    chan error
	stop    context.CancelFunc
	running sync.WaitGroup
}

type relay struct {
	Options
	Route

	connected chan struct{} // closed once Cluster is set
	Cluster   *kafka.Cluster
	atStart   map[kafka.Partition]kafka.Bounds
	stopped   chan<- error // to Relays.Guard
	hurry     atomic.Int32 // the callers of Finish
	term      atomic.Pointer[Term]
	warning   rate.Sometimes
}

// Start works in the background. Whatever fails from then on is logged, and tried again, but for a loss of rows: see Guard.
func Start(routes []Route, o Options) *Relays {
	ctx, stop := context.WithCancel(context.Background())
	s := &Relays{lost: make(chan error, 1), stop: stop}
	for _, route := range routes {
		r := &relay{Options: o, Route: route, stopped: s.lost, connected: make(chan struct{}), warning: rate.Sometimes{Interval: remindEvery}}
		s.all = append(s.all, r)
		s.running.Go(func() { r.run(ctx) })
	}
	return s
}

// Close stops at once. Rows that are not copied yet wait in their topics.
func (s *Relays) Close() {
	s.stop()
	s.running.Wait()
}

// Finish waits until all that the topics hold now is copied, by this instance or by others.
func (s *Relays) Finish(ctx context.Context) error {
	for _, r := range s.all {
		r.hurry.Add(1)
		defer r.hurry.Add(-1)
	}
	var faults []error
	for _, r := range s.all {
		if err := r.finish(ctx); err != nil && (faults == nil || ctx.Err() == nil) {
			faults = append(faults, fmt.Errorf("finishing %s: %w", r.Name, err))
		}
	}
	return errors.Join(faults...)
}

func (r *relay) finish(ctx context.Context) error {
	if r.Sharing == EveryInstance { // what it copies ends with the process
		return nil
	}
	select {
	case <-r.connected:
	case <-ctx.Done():
		return ctx.Err()
	}
	topic, found, err := r.Cluster.Topic(ctx, r.Topic)
	if !found {
		return err
	}
	bounds, err := r.Cluster.Bounds(ctx, r.Topic)
	for ; err == nil; err = pause(ctx, hurriedPace) {
		t := r.term.Load()
		if t != nil && !r.LossStopsJob && t.loss.Load() != nil {
			return *t.loss.Load()
		}
		// Until a destination has been asked, the group's offsets may claim rows that it no longer has.
		if r.Sharing == OneInstance && (t == nil || !t.worked.Load()) {
			continue
		}
		offsets, err := r.Cluster.LastCommitted(ctx, r.Group)
		if err != nil {
			return err
		}
		for p, b := range bounds {
			if b.End == 0 || r.Owns(offsets[p], topic) && offsets[p].At >= b.End {
				delete(bounds, p)
			}
		}
		if len(bounds) == 0 {
			return nil
		}
	}
	return err
}

// failed tells of an attempt that is going to be made again.
func (r *relay) failed(ctx context.Context, err error) {
	if loss, ok := errors.AsType[lossError](err); ok && r.LossStopsJob {
		select {
		case r.stopped <- loss:
		default: // an earlier one waits there
		}
	} else if ctx.Err() == nil {
		if r.Failures.Inc(); r.Failing != nil {
			r.Failing.Set(1)
		}
		r.warning.Do(func() { r.Logger.Warn(r.Name+" is delayed; its rows wait in the topic", "error", err) })
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
