// Package ingest takes records over HTTP and TCP, and produces them to their sources' topics.
//
// It stands before the engine, not in it: a record is safe once Kafka has it, and is then read like any other.
package ingest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
)

const (
	maxBodyBytes = 8 << 20 // before and after gzip

	// The queue has room for at least one request at its worst: a body, its records, and the client's note of them.
	leastQueueBytes = 4 * maxBodyBytes
	mostQueueBytes  = 256 << 20

	// A request's goroutine and buffers, and what the Kafka client keeps for a record.
	requestOverhead = 16 << 10
	recordOverhead  = 256

	windowRecords = 8192 // of one request that are unacknowledged at a time

	defaultAckTimeout = 15 * time.Second
)

// Options say where records go.
type Options struct {
	Conn       []kgo.Opt
	Prefix     string
	Memory     int64         // of the whole process
	AckTimeout time.Duration // for Kafka's acknowledgement; 0 for the default
	Senders    Senders
	Logger     *slog.Logger
	Metrics    prometheus.Registerer
}

// A Gateway is the way in for the sources that ask for one.
type Gateway struct {
	Options
	inlets    map[string]*inlet // by source
	queue     *semaphore.Weighted
	refused   *prometheus.CounterVec
	listeners []*lineListener

	connected  chan struct{}         // closed once every inlet has its client
	failure    atomic.Pointer[error] // why the last attempt to connect them failed
	cancel     context.CancelFunc
	connecting sync.WaitGroup
}

// Open starts to listen for lines, and connects to Kafka in the background. It creates missing topics.
func Open(job *plan.Job, o Options) (*Gateway, error) {
	if o.AckTimeout == 0 {
		o.AckTimeout = defaultAckTimeout
	}
	metrics := promauto.With(o.Metrics)
	taken := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "weir_ingest_records_total", Help: "Records taken over HTTP or TCP that Kafka has acknowledged.",
	}, []string{"source"})
	g := &Gateway{
		Options: o, inlets: map[string]*inlet{}, connected: make(chan struct{}),
		queue: semaphore.NewWeighted(min(max(o.Memory/16, leastQueueBytes), mostQueueBytes)),
		refused: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "weir_ingest_refused_total", Help: "Requests, lines and connections that were not taken.",
		}, []string{"source", "reason"}),
	}
	var ctx context.Context
	ctx, g.cancel = context.WithCancel(context.Background())
	for _, source := range job.Sources {
		if !source.Ingest && source.Listen == "" {
			continue
		}
		in := &inlet{Source: source, topic: o.Prefix + source.Topic, taken: taken.WithLabelValues(source.Name)}
		g.inlets[source.Name] = in
		for _, reason := range []reason{overloaded, tooLarge, malformed, unavailable, forbidden} {
			g.refused.WithLabelValues(source.Name, string(reason))
		}
		if source.Listen != "" {
			if err := g.listen(in); err != nil {
				g.Close()
				return nil, err
			}
		}
	}
	g.connecting.Go(func() { g.keepConnecting(ctx) })
	return g, nil
}

// keepConnecting tries until it succeeds. What stands in the way is usually a topic or a right that an administrator has yet to add.
func (g *Gateway) keepConnecting(ctx context.Context) {
	logging := rate.Sometimes{Interval: 30 * time.Second}
	for {
		err := g.connect(ctx)
		if err == nil {
			close(g.connected)
			return
		}
		if ctx.Err() != nil {
			return
		}
		g.failure.Store(&err)
		logging.Do(func() { g.Logger.Error("cannot take records yet; still trying", "error", err) })
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

func (g *Gateway) connect(ctx context.Context) error {
	if len(g.inlets) == 0 {
		return nil
	}
	cluster, err := kafka.Connect(ctx, g.Conn, g.Logger)
	if err != nil {
		return err
	}
	defer cluster.Close()
	for _, in := range g.inlets {
		if in.client != nil {
			continue
		}
		topic, err := cluster.EnsureTopic(ctx, in.topic, kafka.Input, 0)
		if err == nil {
			err = in.connect(g.Options, topic)
		}
		if err != nil {
			return fmt.Errorf("source %s: %w", in.Name, err)
		}
	}
	for _, l := range g.listeners {
		l.start()
	}
	return nil
}

// Ready is nil once records are taken.
func (g *Gateway) Ready() error {
	select {
	case <-g.connected:
		return nil
	default:
	}
	if failure := g.failure.Load(); failure != nil {
		return *failure
	}
	return errors.New("ingest is waiting for Kafka")
}

// Listening returns the address on which a source takes lines, or nil.
func (g *Gateway) Listening(source string) net.Addr {
	for _, l := range g.listeners {
		if l.inlet.Name == source {
			return l.socket.Addr()
		}
	}
	return nil
}

// Close produces the lines that have arrived. The HTTP server must have finished its requests.
func (g *Gateway) Close() {
	g.cancel()
	g.connecting.Wait()
	var closing sync.WaitGroup
	for _, l := range g.listeners {
		closing.Go(l.close)
	}
	closing.Wait()
	for _, in := range g.inlets {
		if in.client != nil {
			in.client.Close()
		}
	}
}

// A reason is why something was not taken.
type reason string

const (
	overloaded  reason = "overloaded"
	tooLarge    reason = "too_large"
	malformed   reason = "malformed"
	unavailable reason = "unavailable"
	forbidden   reason = "forbidden"
)

func (g *Gateway) countRefusal(in *inlet, why reason) {
	g.refused.WithLabelValues(in.Name, string(why)).Inc()
}
