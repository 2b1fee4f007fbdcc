// Package watch works out what a job is doing on all its instances, from Kafka and from their state. It feeds the page.
//
// It asks only when it is asked, shares each answer among all who ask at about that time, and disconnects when nobody
// does. The one exception is its roster, which describes the group after each rebalance.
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

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/query"
	"github.com/weir/weir/kafka"
)

const (
	freshFor        = 700 * time.Millisecond // a little under the page's pace
	briefWait       = 300 * time.Millisecond // for a part of the status
	askTimeout      = 3 * time.Second
	closeIdleAfter  = 2 * time.Minute
	readerBytes     = 1 << 20
	leastStallAfter = 5 * time.Second
)

// Options say where the job runs.
type Options struct {
	Conn           []kgo.Opt
	Prefix         string
	CommitInterval time.Duration

	Service func() *engine.Service // of this instance; it returns nil while there is none
	Queries *query.Server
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

	life context.Context
	end  context.CancelFunc

	rows, alerts *cache[Rows]
	rejects      *cache[Rejects]
	surveys      *cache[query.Survey]
	tally        tally
	roster       roster
	downloading  chan struct{} // has the one download at work

	connecting sync.Mutex  // held for as long as the connection is in use for a snapshot
	connection *connection // nil while nobody is watching
	hangUp     *time.Timer

	mu           sync.Mutex
	snapshot     *snapshot // the last that could be taken
	outage       *Outage   // nil unless the last attempt failed
	began, ended time.Time // the last attempt
	taken        chan struct{}
}

// An Outage says that Kafka cannot be asked.
type Outage struct {
	Cause   string `json:"cause"`
	Refused bool   `json:"refused,omitempty"` // it answers, and denies something
	Since   int64  `json:"since"`
	Earlier bool   `json:"earlier,omitempty"` // nobody was watching before Since, so it may have begun before
}

func (o *Outage) Error() string { return "cannot reach Kafka: " + o.Cause }

// A connection is the Kafka clients, and what they have learned for the next snapshot.
type connection struct {
	cluster *kafka.Cluster
	admin   *kadm.Client
	readers *readers
	opened  time.Time

	last       *snapshot
	older      [2]*offsets // see overdue
	countAfter time.Time   // a failure to count rows is not repeated before
}

// New connects to nothing yet.
func New(job *plan.Job, o Options) *Watcher {
	w := &Watcher{job: job, options: o, group: o.Prefix + job.Name, graph: graphOf(job, o.Prefix), stallAfter: max(leastStallAfter, 3*o.CommitInterval)}
	for _, source := range job.Sources {
		w.sources = append(w.sources, *source)
	}
	w.life, w.end = context.WithCancel(context.Background())
	p := &pacer{life: w.life, worked: processTime, claims: map[*claim]bool{}}
	w.rows, w.alerts, w.rejects, w.surveys = newCache[Rows](p, 2), newCache[Rows](p, 16), newCache[Rejects](p, 1), newCache[query.Survey](p, 2)
	w.downloading = make(chan struct{}, 1)
	w.hangUp = time.AfterFunc(closeIdleAfter, w.disconnect)
	go w.roster.follow(w.life, w.view)
	return w
}

func (w *Watcher) view() *engine.View {
	if service := w.options.Service(); service != nil {
		return service.View()
	}
	return nil
}

// Close ends the questions in flight, and the connections.
func (w *Watcher) Close() {
	w.end()
	w.disconnect()
}

func (w *Watcher) disconnect() {
	w.connecting.Lock()
	defer w.connecting.Unlock()
	w.hangUp.Stop()
	if conn := w.connection; conn != nil {
		conn.readers.close()
		conn.admin.Close()
		conn.cluster.Close()
	}
	w.connection = nil
}

// look returns a fresh snapshot, or why there is none. However the clients hang, it does so within askTimeout.
func (w *Watcher) look() (*snapshot, *Outage) {
	lasts := w.rows.snapshotLasts()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.taken == nil && time.Since(w.ended) > lasts {
		w.taken, w.began = make(chan struct{}), time.Now()
		go w.refresh()
	}
	if taken, wait := w.taken, time.Until(w.began.Add(askTimeout)); taken != nil {
		if w.outage != nil {
			wait = min(wait, briefWait)
		}
		w.mu.Unlock()
		select {
		case <-taken:
		case <-time.After(wait):
		}
		if w.mu.Lock(); w.taken == taken && w.outage == nil {
			w.fail(errNoAnswer)
		}
	}
	return w.snapshot, w.outage
}

var errNoAnswer = fmt.Errorf("no broker has answered within %v", askTimeout)

func (w *Watcher) fail(err error) {
	if errors.Is(err, context.DeadlineExceeded) {
		err = errNoAnswer
	}
	next := &Outage{Cause: err.Error(), Refused: denied(err), Since: w.began.UnixMilli(), Earlier: w.snapshot == nil || w.began.Sub(w.snapshot.at) > watchedFor}
	if w.outage != nil && w.began.Sub(w.ended) < closeIdleAfter {
		next.Since, next.Earlier = w.outage.Since, w.outage.Earlier
	}
	w.outage = next
}

func (w *Watcher) refresh() {
	s, err := w.nextSnapshot()
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		w.fail(err)
	} else {
		w.snapshot, w.outage = s, nil
	}
	close(w.taken)
	w.taken, w.ended = nil, time.Now()
}

func (w *Watcher) nextSnapshot() (*snapshot, error) {
	w.connecting.Lock()
	defer w.connecting.Unlock()
	ctx, cancel := context.WithTimeout(w.life, askTimeout)
	defer cancel()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if w.connection == nil {
		if err := w.connect(ctx); err != nil {
			return nil, err
		}
	}
	w.hangUp.Reset(closeIdleAfter)
	conn := w.connection
	s, err := w.takeSnapshot(ctx, conn)
	if err != nil {
		return nil, err
	}
	if conn.older[1] == nil || s.at.Sub(conn.older[1].at) > w.stallAfter/2 {
		conn.older = [2]*offsets{conn.older[1], s.offsets}
	}
	before := cmp.Or(conn.last, s)
	s.older, s.counts = conn.older[0], conn.countRows(ctx, w.written(), before, s)
	s.noteChanges(before)
	conn.last = s
	return s, nil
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
	w.connection = &connection{cluster: cluster, admin: admin, readers: &readers{cluster: cluster}, opened: time.Now()}
	return nil
}

func (w *Watcher) rejectsTopic() string { return w.group + plan.RejectsSuffix }

// written lists the topics that take rows, each once.
func (w *Watcher) written() (topics []string) {
	for _, n := range w.graph {
		if n.Writes != "" {
			topics = append(topics, n.Writes)
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}
