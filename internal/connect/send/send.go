// Package send delivers the rows of written nodes to targets, such as a webhook or a database.
//
// A sender is a destination of package relay, and runs on one instance at a time. It reads a run of rows, gives it to its
// Target until that has dealt with every row, and commits the position to its group. So each row arrives at least once.
// A target that stores the position with the rows makes that exactly once. Each kind of target is a package below this one.
package send

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/connect/relay"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/format/registry"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
)

// pace is how often a sender looks for new rows.
const pace = 200 * time.Millisecond

// A Target is one place that takes a node's rows.
type Target interface {
	// Send removes from the run the rows that it has dealt with, and is called again with the rest. It is also called
	// with no rows, as time passes. After any error but a relay.Delay, the target is closed and opened anew.
	Send(context.Context, *Run) error
	Close()
}

// An Opener begins a target's work on this instance. It may move the link's cursors.
type Opener func(context.Context, *Link) (Target, error)

// A Run is some rows, each partition's in order.
type Run struct {
	Rows     []*Row
	CaughtUp bool // the topic has no later ones yet
	// Holding is set by a target that has taken rows and not yet delivered them. The position then stays where it is.
	Holding bool
}

// Options say what senders need of the rest of the process.
type Options struct {
	relay.Options
	Openers  map[plan.TargetKind]Opener
	Registry *registry.Client // for rows in Avro

	// Preview, if set, is shown what would be sent, and nothing leaves the process.
	Preview func(text string)
	// Backfilling is false once all the rows of a node's backfill are in its topic.
	Backfilling func(node string) bool
	// RejectRecord encodes a reject in at most limit bytes, and Rejected counts some.
	RejectRecord func(r record.Reject, limit int) (key, value []byte, headers []kgo.RecordHeader)
	Rejected     func(node string, reason record.Reason, records int64)
}

// A sender is one target of one node.
type sender struct {
	options Options
	Job     *plan.Job
	Output  *plan.Output
	Target  *plan.Target

	secrets *strings.Replacer
	rows    prometheus.Counter
	failing prometheus.Gauge
}

// Routes returns a route for each of the job's targets.
func Routes(job *plan.Job, o Options) (routes []relay.Route) {
	metrics, labels := promauto.With(o.Metrics), []string{"job_node", "target"}
	counter := func(name, help string) *prometheus.CounterVec {
		return metrics.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string) *prometheus.GaugeVec {
		return metrics.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	rows := counter("weir_send_rows_total", "Rows that targets have taken.")
	failures := counter("weir_send_failures_total", "Attempts that failed, and are made again.")
	lost := counter("weir_send_lost_offsets_total", "Offsets that retention deleted before they were sent, and that --skip-lost passed over.")
	lag := gauge("weir_send_lag_records", "Offsets not yet sent, on the instance that runs the sender.")
	failing := gauge("weir_send_failing", "1 from a failed attempt until the next that succeeds, else 0.")

	for _, out := range job.Outputs {
		for _, t := range out.Targets() {
			names, sharing := []string{out.Node, t.Name}, relay.OneInstance
			if t.Kind == plan.Prometheus {
				sharing = relay.EveryInstance
			}
			routes = append(routes, relay.Route{
				Destination: &sender{
					options: o, Job: job, Output: out, Target: t, secrets: concealer(t),
					rows: rows.WithLabelValues(names...), failing: failing.WithLabelValues(names...),
				},
				Name: fmt.Sprintf("the sender of %s to %s", out.Node, t.Name), Topic: o.Prefix + out.Topic, Group: o.Prefix + t.Group(job, out),
				Sharing: sharing, Every: pace,
				Failures: failures.WithLabelValues(names...), Lost: lost.WithLabelValues(names...),
				Lag: lag.WithLabelValues(names...), Failing: failing.WithLabelValues(names...),
			})
		}
	}
	return routes
}

const progressVersion = 1

// A Progress is the metadata of a sender's offsets in its group. This is a stored format.
type Progress struct {
	Version int    `json:"weir_send"`
	Topic   string `json:"topic"`           // its ID
	Until   int64  `json:"until,omitempty"` // the end of the run that is under way, where a second try has to cut the same batches
	Error   string `json:"error,omitempty"` // of the last attempt, without secrets
	// Starting is set until every partition has its first offset, which may take several requests.
	Starting bool `json:"starting,omitempty"`
}

// ProgressAt is zero for an offset that no sender has committed.
func ProgressAt(offset kafka.Offset) (p Progress) {
	if json.Unmarshal([]byte(offset.Metadata), &p) != nil || p.Version == 0 {
		return Progress{}
	}
	return p
}

// note changes what the next commit stores for a cursor, and reports whether that is new.
func note(c *relay.Cursor, at int64, p Progress) bool {
	text, _ := json.Marshal(p) // it has only texts and numbers
	before := c.Offset
	c.Offset = kafka.Offset{At: at, Metadata: string(text)}
	return c.Offset != before
}

// Owns implements relay.Destination. A target's URL is no part of it, so that a secret can be replaced.
func (s *sender) Owns(offset kafka.Offset, topic kafka.Topic) bool {
	return ProgressAt(offset).Topic == relay.TopicID(topic)
}

// Open implements relay.Destination.
func (s *sender) Open(ctx context.Context, t *relay.Term) (relay.Copier, error) {
	if err := s.place(ctx, t); err != nil {
		return nil, err
	}
	c, err := newCopier(ctx, s, t)
	if err != nil {
		return nil, s.conceal(err)
	}
	return c, nil
}

// place gives every partition an offset in the group. That also keeps an instance that has lost the work,
// and does not know it yet, away from the target.
func (s *sender) place(ctx context.Context, t *relay.Term) error {
	isNew := true
	for _, c := range t.Cursors {
		p := ProgressAt(c.Offset)
		if p.Version > progressVersion {
			return fmt.Errorf("a newer Weir has written the sender's progress, in format %d", p.Version)
		}
		isNew = isNew && (p.Version == 0 || p.Starting)
	}
	commit := func(starting bool) error {
		for _, c := range t.Cursors {
			p := ProgressAt(c.Offset)
			if !c.Resumed {
				p = Progress{Version: progressVersion, Topic: relay.TopicID(t.Topic)}
			}
			p.Starting = starting
			note(c, c.Done, p)
		}
		return t.Commit(ctx, t.Cursors...)
	}
	if isNew {
		for _, c := range t.Cursors {
			if c.Next = c.Start; s.Target.StartLatest {
				c.Next = c.Stable
			}
			c.Done = c.Next
		}
	}
	if isNew && s.Target.StartLatest {
		if err := commit(true); err != nil {
			return err
		}
	}
	return commit(false)
}

// maxErrorRunes of an error fit the metadata of an offset, however they are escaped.
const maxErrorRunes = 500

// Failed implements relay.Destination. It leaves the error in the group, where every instance can read it.
func (s *sender) Failed(ctx context.Context, t *relay.Term, err error) {
	var changed []*relay.Cursor
	for _, c := range t.Cursors {
		p := ProgressAt(c.Offset)
		if p.Error = Clip(err.Error(), maxErrorRunes); p.Version == progressVersion && note(c, c.Offset.At, p) {
			changed = append(changed, c)
		}
	}
	_ = t.Commit(ctx, changed...) // it fails only when the work is over
}

// conceal returns an error that is fit for the log.
func (s *sender) conceal(err error) error {
	if err == nil {
		return nil
	}
	concealed := errors.New(s.secrets.Replace(err.Error()))
	if delay, ok := errors.AsType[*relay.Delay](err); ok {
		return &relay.Delay{Err: concealed, After: delay.After, Reopen: delay.Reopen}
	}
	return concealed
}
