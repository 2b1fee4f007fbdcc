// Package watch works out, from Kafka alone, what a job is doing on all its instances. It feeds the page.
//
// It has no loop of its own: it asks Kafka only when it is asked, shares each answer among all who ask at
// about that time, and hangs up when nobody does.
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
	freshFor      = 700 * time.Millisecond // a little under the page's pace
	askTimeout    = 3 * time.Second
	hangUpAfter   = time.Minute
	readerBytes   = 1 << 20
	leastPatience = 5 * time.Second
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
	// patience is how long a partition may show no progress before that is worth a word.
	patience time.Duration

	life   context.Context
	end    context.CancelFunc
	mu     sync.Mutex
	link   *link // nil while nobody is watching
	hangUp *time.Timer
}

// A link is the connections, and all that has been learnt through them.
type link struct {
	cluster *kafka.Cluster
	admin   *kadm.Client
	reader  *fetch.Reader
	reads   uint64
	opened  time.Time

	survey   *survey
	failure  error // of the last survey
	surveyed time.Time
	older    [2]*survey // see overdue

	counts     map[string]int64 // the records that each written topic has taken since the link was opened
	countAfter time.Time        // a failure to read them is not repeated before

	rows    map[string]*digest[Rows]
	alerts  map[string]*digest[Alert]
	rejects digest[Rejects]
}

// New connects to nothing yet.
func New(job *plan.Job, o Options) *Watcher {
	w := &Watcher{job: job, options: o, group: o.Prefix + job.Name, graph: graphOf(job, o.Prefix), patience: max(leastPatience, 3*o.CommitInterval)}
	for _, source := range job.Sources {
		w.sources = append(w.sources, *source)
	}
	w.life, w.end = context.WithCancel(context.Background())
	w.hangUp = time.AfterFunc(hangUpAfter, w.disconnect)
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
	if l := w.link; l != nil {
		l.reader.Close()
		l.admin.Close()
		l.cluster.Close()
	}
	w.link = nil
}

// ask calls use with a fresh survey. Its context is not the asker's, because others share what it finds.
func (w *Watcher) ask(use func(context.Context, *link)) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	ctx, cancel := context.WithTimeout(w.life, askTimeout)
	defer cancel()
	if err := ctx.Err(); err != nil {
		return err
	}
	if w.link == nil {
		if err := w.connect(ctx); err != nil {
			return fmt.Errorf("no broker answers: %w", err)
		}
	}
	w.hangUp.Reset(hangUpAfter)
	l := w.link
	if time.Since(l.surveyed) > freshFor {
		l.failure = w.refresh(ctx, l)
		l.surveyed = time.Now()
	}
	if l.failure == nil {
		use(ctx, l)
	}
	return l.failure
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
	w.link = &link{
		cluster: cluster, admin: admin, reader: reader, opened: time.Now(),
		counts: map[string]int64{}, rows: map[string]*digest[Rows]{}, alerts: map[string]*digest[Alert]{},
	}
	return nil
}

func (w *Watcher) refresh(ctx context.Context, l *link) error {
	s, err := w.takeSurvey(ctx, l)
	if err != nil {
		return fmt.Errorf("asking Kafka about the job: %w", err)
	}
	if l.older[1] == nil || s.at.Sub(l.older[1].at) > w.patience/2 {
		l.older = [2]*survey{l.older[1], s}
	}
	l.countRows(ctx, w.written(), cmp.Or(l.survey, s), s)
	l.survey = s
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
