// Package archive copies the rows of written nodes into files, each row exactly once.
//
// It is no part of the engine's commit. It reads the output topic as any consumer would, in a group of its
// own, so the topic is its only buffer and a slow store delays nothing else. For each run of offsets it
//
//  1. commits an intent, the run's bounds and layout, as the metadata of the group's offset;
//  2. notes the intent in the store;
//  3. writes the run's files, which are named after its first offset;
//  4. notes that the run is done, and commits its end.
//
// The group fences step 1, so a run's bounds are decided once. Whoever takes over after that, or wakes up
// late, can only write the same files again. The note outlives the group's offsets, which Kafka forgets.
package archive

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
)

const (
	// A run is held in memory. These bound its size as JSON.
	leastRunBytes, mostRunBytes = 4 << 20, 128 << 20

	hurriedPace = 100 * time.Millisecond
	retryPace   = time.Second
	remindEvery = 30 * time.Second
)

// Options say how the topics and the stores are reached.
type Options struct {
	Conn           []kgo.Opt
	Prefix         string
	SessionTimeout time.Duration
	Memory         int64 // of the whole process
	Losses         LossPolicy
	S3             S3Options
	Logger         *slog.Logger
	Metrics        prometheus.Registerer
}

func runBytes(memory int64, archives int) int {
	return int(min(max(memory/32/int64(archives), leastRunBytes), mostRunBytes))
}

// Archives are the archives of a job, at work.
type Archives struct {
	all     []*archiver
	lost    chan error
	stop    context.CancelFunc
	running sync.WaitGroup
}

// An archiver keeps one node's archive.
type archiver struct {
	Options
	out          *plan.Output
	topic, group string
	place        string
	store        store
	runBytes     int

	connected chan struct{} // closed once cluster is set
	cluster   *kafka.Cluster
	atStart   map[kafka.Partition]kafka.Bounds
	stopped   chan<- error // to Archives.Guard
	hurry     atomic.Int32 // the callers of Finish
	warning   rate.Sometimes

	rows, failures, lost prometheus.Counter
	lag                  prometheus.Gauge
}

// Start works in the background. Whatever fails from then on is logged, and tried again, but for a loss of rows: see Guard.
func Start(job string, outputs []*plan.Output, o Options) (*Archives, error) {
	s, err := newArchives(job, outputs, o)
	if err == nil {
		s.start()
	}
	return s, err
}

func newArchives(job string, outputs []*plan.Output, o Options) (*Archives, error) {
	metrics := promauto.With(o.Metrics)
	counter := func(name, help string) *prometheus.CounterVec {
		return metrics.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"node"})
	}
	rows := counter("weir_archive_rows_total", "Rows written to archives.")
	failures := counter("weir_archive_failures_total", "Attempts that failed, and are made again.")
	lost := counter("weir_archive_lost_offsets_total", "Offsets that retention deleted before they were archived, and that --skip-lost passed over.")
	lag := metrics.NewGaugeVec(prometheus.GaugeOpts{
		Name: "weir_archive_lag_records", Help: "Offsets not yet archived in this instance's partitions.",
	}, []string{"node"})

	s := &Archives{lost: make(chan error, 1)}
	for _, out := range outputs {
		store, err := openStore(out, o.S3)
		if err != nil {
			return nil, fmt.Errorf("the archive of %s: %w", out.Node, err)
		}
		a := &archiver{
			Options: o, stopped: s.lost, out: out, store: store, runBytes: runBytes(o.Memory, len(outputs)),
			topic: o.Prefix + out.Topic, group: o.Prefix + job + "." + out.Node + ".archive",
			place:     fmt.Sprintf("%016x", plan.Fingerprint(out.Archive.To)),
			connected: make(chan struct{}), warning: rate.Sometimes{Interval: remindEvery},
			rows: rows.WithLabelValues(out.Node), failures: failures.WithLabelValues(out.Node),
			lost: lost.WithLabelValues(out.Node), lag: lag.WithLabelValues(out.Node),
		}
		a.Logger = o.Logger.With("archive", out.Node)
		s.all = append(s.all, a)
	}
	return s, nil
}

func (s *Archives) start() {
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	for _, a := range s.all {
		s.running.Go(func() { a.run(ctx) })
	}
}

// Close stops at once. Rows that are not archived yet wait in their topics.
func (s *Archives) Close() {
	s.stop()
	s.running.Wait()
}

// Finish waits until all that the topics hold now is archived, by this instance or by others.
func (s *Archives) Finish(ctx context.Context) error {
	for _, a := range s.all {
		a.hurry.Add(1)
		defer a.hurry.Add(-1)
	}
	for _, a := range s.all {
		if err := a.finish(ctx); err != nil {
			return fmt.Errorf("finishing the archive of %s: %w", a.out.Node, err)
		}
	}
	return nil
}

func (a *archiver) finish(ctx context.Context) error {
	select {
	case <-a.connected:
	case <-ctx.Done():
		return ctx.Err()
	}
	topic, found, err := a.cluster.Topic(ctx, a.topic)
	if !found {
		return err
	}
	bounds, err := a.cluster.Bounds(ctx, a.topic)
	for err == nil {
		var offsets map[kafka.Partition]kafka.Offset
		if offsets, err = a.cluster.LastCommitted(ctx, a.group); err != nil {
			break
		}
		for p, b := range bounds {
			last, ok, _ := decodeIntent([]byte(offsets[p].Metadata), p.Index)
			if b.End == 0 || ok && a.owns(last, topic) && last.From >= b.End {
				delete(bounds, p)
			}
		}
		if len(bounds) == 0 {
			break
		}
		err = pause(ctx, hurriedPace)
	}
	return err
}

func topicID(t kafka.Topic) string { return fmt.Sprintf("%x", t.ID) }

// owns is false for progress that was made in an earlier topic of this name, or towards another place.
func (a *archiver) owns(i intent, topic kafka.Topic) bool {
	return i.Topic == topicID(topic) && i.Place == a.place
}

// failed tells of an attempt that is going to be made again.
func (a *archiver) failed(ctx context.Context, err error) {
	if loss, ok := errors.AsType[lossError](err); ok {
		select {
		case a.stopped <- loss:
		default: // an earlier one waits there
		}
	} else if ctx.Err() == nil {
		a.failures.Inc()
		a.warning.Do(func() { a.Logger.Warn("the archive is delayed; its rows wait in the topic", "error", err) })
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
