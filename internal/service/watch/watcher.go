// Package watch works out, from Kafka alone, what a job is doing on all its instances. It feeds the page.
//
// It has no loop of its own: it asks Kafka only when it is asked, shares each answer among all who ask at
// about that time, and disconnects when nobody does.
package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
)

const (
	freshFor        = 700 * time.Millisecond // a little under the page's pace
	askTimeout      = 3 * time.Second
	closeIdleAfter  = time.Minute
	readerBytes     = 1 << 20
	leastStallAfter = 5 * time.Second
)

// ErrNoSuchNode is for a name that the job does not write.
var ErrNoSuchNode = errors.New("the job writes no node of that name")

// Options say where the job runs.
type Options struct {
	Conn           []kgo.Opt
	Prefix         string
	CommitInterval time.Duration
}

// A Watcher may be used concurrently.
type Watcher struct {
	job     *plan.Job
	options Options
	group   string
	graph   []Node
	sources []plan.Source // copies, since "weir dev" raises the job's lateness while it reads files
	// stallAfter is how long a partition may show no progress before that is reported.
	stallAfter time.Duration

	life       context.Context
	end        context.CancelFunc
	mu         sync.Mutex
	connection *connection // nil while nobody is watching
	hangUp     *time.Timer
}

// A connection is the Kafka clients, and all that has been cached from them.
type connection struct {
	cluster *kafka.Cluster
	admin   *kadm.Client
	reader  *fetch.Reader
	reads   uint64
	opened  time.Time

	snapshot   *snapshot
	failure    error // of the last snapshot
	snapshotAt time.Time
	older      [2]*snapshot // see overdue

	counts     map[string]int64 // the records that each written topic has taken since the connection was opened
	countAfter time.Time        // a failure to read them is not repeated before

	rows    map[string]*cachedSummary[Rows]
	alerts  map[string]*cachedSummary[Alert]
	rejects cachedSummary[Rejects]
}

// New connects to nothing yet.
func New(job *plan.Job, o Options) *Watcher {
	w := &Watcher{job: job, options: o, group: o.Prefix + job.Name, graph: graphOf(job, o.Prefix), stallAfter: max(leastStallAfter, 3*o.CommitInterval)}
	for _, source := range job.Sources {
		w.sources = append(w.sources, *source)
	}
	w.life, w.end = context.WithCancel(context.Background())
	w.hangUp = time.AfterFunc(closeIdleAfter, w.disconnect)
	return w
}

// Close ends the questions in flight, and the connections.
func (w *Watcher) Close() {
	w.end()
	w.disconnect()
}

func (w *Watcher) disconnect() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hangUp.Stop()
	if conn := w.connection; conn != nil {
		conn.reader.Close()
		conn.admin.Close()
		conn.cluster.Close()
	}
	w.connection = nil
}

// ask calls use with a fresh snapshot. Its context is not the asker's, because others share what it finds.
func (w *Watcher) ask(use func(context.Context, *connection)) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	ctx, cancel := context.WithTimeout(w.life, askTimeout)
	defer cancel()
	if err := ctx.Err(); err != nil {
		return err
	}
	if w.connection == nil {
		if err := w.connect(ctx); err != nil {
			return fmt.Errorf("no broker answers: %w", err)
		}
	}
	w.hangUp.Reset(closeIdleAfter)
	conn := w.connection
	if time.Since(conn.snapshotAt) > freshFor {
		conn.failure = w.refresh(ctx, conn)
		conn.snapshotAt = time.Now()
	}
	if conn.failure == nil {
		use(ctx, conn)
	}
	return conn.failure
}

func (w *Watcher) connect(ctx context.Context) error {
	// The service logs the same troubles already.
	cluster, err := kafka.Connect(ctx, w.options.Conn, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	admin, err := kadm.NewOptClient(slices.Concat(w.options.Conn, []kgo.Opt{kgo.MetadataMinAge(freshFor), kgo.DisableClientMetrics()})...)
	if err != nil {
		cluster.Close()
		return err
	}
	reader, err := fetch.NewReader(cluster, fetch.Options{FetchBytes: readerBytes})
	if err != nil {
		admin.Close()
		cluster.Close()
		return err
	}
	w.connection = &connection{
		cluster: cluster, admin: admin, reader: reader, opened: time.Now(),
		counts: map[string]int64{}, rows: map[string]*cachedSummary[Rows]{}, alerts: map[string]*cachedSummary[Alert]{},
	}
	return nil
}

func (w *Watcher) refresh(ctx context.Context, conn *connection) error {
	s, err := w.takeSnapshot(ctx, conn)
	if err != nil {
		return fmt.Errorf("asking Kafka about the job: %w", err)
	}
	if conn.older[1] == nil || s.at.Sub(conn.older[1].at) > w.stallAfter/2 {
		conn.older = [2]*snapshot{conn.older[1], s}
	}
	conn.countRows(ctx, w.written(), cmp.Or(conn.snapshot, s), s)
	conn.snapshot = s
	return nil
}

func (w *Watcher) rejectsTopic() string { return w.group + plan.RejectsSuffix }

// written lists the topics that take rows and rejects, each once.
func (w *Watcher) written() []string {
	topics := []string{w.rejectsTopic()}
	for _, out := range w.job.Outputs {
		topics = append(topics, w.options.Prefix+out.Topic)
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}
