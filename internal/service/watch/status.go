package watch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
)

// A Status is the whole job but for its rows.
type Status struct {
	Job   string `json:"job"`
	Zone  string `json:"zone"`
	Nodes []Node `json:"nodes"`
	Now   int64  `json:"now"`
	Error string `json:"error,omitempty"` // Kafka could not be asked, and the rest is missing

	Epoch       int64      `json:"epoch,omitempty"` // counts are comparable while this stays the same
	Rebalancing bool       `json:"rebalancing,omitempty"`
	Instances   []Instance `json:"instances,omitempty"`
	Sources     []Source   `json:"sources,omitempty"`
	Shards      []Shard    `json:"shards,omitempty"`
	Alerts      []Alert    `json:"alerts,omitempty"`
	Senders     []Sender   `json:"senders,omitempty"`
	Rejects     *Rejects   `json:"rejects,omitempty"`
	Rejected    int64      `json:"rejected"` // a count, like a node's
}

// An Instance is a member of the job's group.
type Instance struct {
	Name string `json:"name"`
	Host string `json:"host"`
}

// A Source has no partitions while its topic does not exist.
type Source struct {
	Name       string      `json:"name"`
	Topic      string      `json:"topic"`
	Lateness   int64       `json:"lateness"`
	Idle       int64       `json:"idle"` // 0 is never
	Partitions []Partition `json:"partitions,omitempty"`
}

// A Partition is one of a source's.
type Partition struct {
	Index     int32     `json:"index"`           // among the source's
	Label     string    `json:"label,omitempty"` // its topic and its number in that, if the source has several topics
	Owner     string    `json:"owner,omitempty"`
	Condition Condition `json:"condition"`
	Lag       int64     `json:"lag"`
	EventTime *int64    `json:"eventTime,omitempty"` // the greatest
	Heard     int64     `json:"heard,omitempty"`
	Moved     int64     `json:"moved,omitempty"`

	source     *plan.Source
	checkpoint engine.Checkpoint
}

// A Condition is why a partition's event time is where it is.
type Condition string

const (
	Live       Condition = "live"
	Unassigned Condition = "unassigned"
	Leaderless Condition = "leaderless"
	Behind     Condition = "behind"  // it has records that wait to be read
	Blocked    Condition = "blocked" // by a producer's open transaction
	Idle       Condition = "idle"
	Empty      Condition = "empty"  // it has given no event time
	Silent     Condition = "silent" // it is read to its end, and not yet idle
	Stale      Condition = "stale"  // it is heard, but its event time does not move
)

// A Shard is a partition of the shuffle.
type Shard struct {
	Owner  string `json:"owner,omitempty"`
	Lag    int64  `json:"lag"`
	Behind bool   `json:"behind,omitempty"`
}

// Lags under these are never reported on their own. A shard commits no offset for a commit marker.
const (
	smallSourceLag  = 100
	smallShuffleLag = 20
)

// Status looks at the job.
func (w *Watcher) Status() Status {
	status := Status{Job: w.group, Zone: w.job.Zone.String(), Nodes: slices.Clone(w.graph), Now: time.Now().UnixMilli()}
	if err := w.ask(func(ctx context.Context, conn *connection) { w.fill(ctx, conn, &status) }); err != nil {
		status.Error = err.Error()
	}
	return status
}

func (w *Watcher) fill(ctx context.Context, conn *connection, status *Status) {
	s := conn.snapshot
	status.Now, status.Epoch, status.Instances = s.at.UnixMilli(), conn.opened.UnixMilli(), s.instances
	status.Rebalancing, status.Senders = len(s.instances) > 0 && s.group != "Stable", s.senders
	for i := range w.sources {
		status.Sources = append(status.Sources, w.source(conn, &w.sources[i]))
	}
	for i := range s.topics[w.group+plan.ShuffleSuffix] {
		p := kafka.Partition{Topic: w.group + plan.ShuffleSuffix, Index: int32(i)}
		overdue, _ := conn.overdue(p)
		status.Shards = append(status.Shards, Shard{Owner: s.owners[p], Lag: s.lag(p), Behind: overdue && s.lag(p) > smallShuffleLag})
	}
	for i := range status.Nodes {
		n := &status.Nodes[i]
		if n.Kind == plan.SourceNode {
			n.Count = s.offsetsRead(n.Reads)
		} else if n.Writes != "" {
			n.Count = new(conn.counts[n.Writes])
		}
		var partitions []Partition
		for _, source := range n.waits {
			partitions = append(partitions, status.Sources[source.Index].Partitions...)
		}
		if n.waits != nil {
			n.Wait = new(waitOf(n.window, partitions, s.at, w.stallAfter))
		}
		if n.Kind == plan.AlertNode && n.output != nil {
			status.Alerts = append(status.Alerts, summaryOf(conn.alerts, n.Name).get(ctx, conn, n.Writes, alertDepth, decoding(n, n.alert)))
		}
	}
	status.Rejects, status.Rejected = new(conn.rejects.get(ctx, conn, w.rejectsTopic(), rejectDepth, rejectsIn)), conn.counts[w.rejectsTopic()]
}

func summaryOf[T any](summaries map[string]*cachedSummary[T], node string) *cachedSummary[T] {
	if summaries[node] == nil {
		summaries[node] = new(cachedSummary[T])
	}
	return summaries[node]
}

// offsetsRead is nil until every partition has a position, since a first one would look like a burst.
func (s *snapshot) offsetsRead(topic string) *int64 {
	var sum int64
	for i := range s.topics[topic] {
		checkpoint, found := s.checkpoints[kafka.Partition{Topic: topic, Index: int32(i)}]
		if !found {
			return nil
		}
		sum += checkpoint.Offset
	}
	return &sum
}

func (w *Watcher) source(conn *connection, source *plan.Source) Source {
	s := conn.snapshot
	out := Source{Name: source.Name, Topic: source.TopicsText(w.options.Prefix), Lateness: source.Lateness.Milliseconds(), Idle: source.Idle.Milliseconds()}
	var all []kafka.Partition
	for _, topic := range s.sources[source.Index] {
		for i := range s.topics[topic] {
			all = append(all, kafka.Partition{Topic: topic, Index: int32(i)})
		}
	}
	for i, id := range all {
		checkpoint, found := s.checkpoints[id]
		if !found {
			checkpoint.Newest = shuffle.Never
		}
		p := Partition{Index: int32(i), Owner: s.owners[id], Lag: s.lag(id), Heard: checkpoint.Heard, Moved: checkpoint.Moved, source: source, checkpoint: checkpoint}
		if source.HasManyTopics() {
			p.Label = fmt.Sprintf("%s/%d", id.Topic, id.Index)
		}
		if checkpoint.Newest != shuffle.Never {
			p.EventTime = new(millis(checkpoint.Newest))
		}
		longAgo := s.at.Add(-w.stallAfter)
		overdue, known := conn.overdue(id)
		if !known {
			overdue = p.Lag > smallSourceLag && checkpoint.Newest < longAgo.UnixNano()
		}
		p.Condition = p.condition(s.offsetRange(id), overdue, longAgo.UnixMilli())
		out.Partitions = append(out.Partitions, p)
	}
	return out
}

func (p Partition) condition(e offsetRange, overdue bool, longAgo int64) Condition {
	switch {
	case p.Owner == "":
		return Unassigned
	case p.checkpoint.Idle:
		return Idle
	case !e.known:
		return Leaderless
	case overdue:
		return Behind
	case p.Lag == 0 && e.end > e.stable && p.Heard < longAgo:
		return Blocked
	case p.EventTime == nil:
		return Empty
	case p.Heard < longAgo:
		return Silent
	case p.Moved < longAgo:
		return Stale
	}
	return Live
}

func millis(nanos int64) int64 { return time.Unix(0, nanos).UnixMilli() }
