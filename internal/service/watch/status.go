package watch

import (
	"fmt"
	"math"
	"net/url"
	"slices"
	"time"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
)

// A Status is the whole job but for its rows.
type Status struct {
	Job    string  `json:"job"`
	InGo   bool    `json:"inGo,omitempty"`
	Zone   string  `json:"zone"`
	Nodes  []Node  `json:"nodes"`
	Now    int64   `json:"now"`
	Outage *Outage `json:"outage,omitempty"` // with one, the rest is missing

	Epoch       int64       `json:"epoch,omitempty"` // counts are comparable while this stays the same
	Rebalancing bool        `json:"rebalancing,omitempty"`
	Instances   []Instance  `json:"instances,omitempty"`
	Sources     []Source    `json:"sources,omitempty"`
	Shards      []Shard     `json:"shards,omitempty"`
	Alerts      []Alert     `json:"alerts,omitempty"`
	Senders     []Sender    `json:"senders,omitempty"`
	Rejects     *Rejects    `json:"rejects,omitempty"`
	Gone        []Departure `json:"gone,omitempty"`
	Backfills   []Backfill  `json:"backfills,omitempty"`
	SizesAsOf   int64       `json:"sizesAsOf,omitempty"`
	// SizesLack says that the nodes' sizes are without some shards.
	SizesLack bool `json:"sizesLack,omitempty"`
}

// An Alert has the groups that fire, the newest first.
type Alert struct {
	Node string `json:"node"`
	Rows
}

// A Backfill is how far a node has come with its history.
type Backfill struct {
	Node     string `json:"node"`
	Left     int64  `json:"left"` // offsets
	Total    int64  `json:"total"`
	TimeLeft int64  `json:"timeLeft"` // negative while it cannot be told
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

// Status looks at the job. The sizes of its nodes take a look at every shard, so they come only if they are wanted.
func (w *Watcher) Status(withSizes bool) Status {
	status := Status{Job: w.group, InGo: w.job.InGo, Zone: w.job.Zone.String(), Nodes: slices.Clone(w.graph), Now: time.Now().UnixMilli()}
	s, outage := w.look()
	if status.Outage = outage; outage != nil {
		status.Now = time.Now().UnixMilli()
		return status
	}
	rejects, probe := w.askForRejects(s), w.survey(false)
	var alerts []func() Rows
	for _, n := range w.graph {
		if r, err := w.NewRequest(n.Name, url.Values{"limit": {"5"}}); err == nil && n.Kind == plan.AlertNode {
			alerts, status.Alerts = append(alerts, w.askFor(w.alerts, s, r, briefWait)), append(status.Alerts, Alert{Node: n.Name})
		}
	}
	w.fill(s, &status)
	if service := w.options.Service(); service != nil {
		backfills, _ := service.Backfills()
		for _, b := range backfills {
			status.Backfills = append(status.Backfills, Backfill{b.Node, b.Left, b.Total, int64(math.Floor(b.TimeLeft.Seconds() * 1000))})
		}
	}
	for i, await := range alerts {
		status.Alerts[i].Rows = await()
	}
	status.Rejects = new(rejects())
	probed, asked := probe()
	w.roster.complete(&status, probed.Unavailable, asked)
	if withSizes {
		w.addSizes(&status)
	}
	return status
}

func (w *Watcher) addSizes(status *Status) {
	measured, measuredAt := w.survey(true)()
	for i := range status.Nodes {
		if size, keepsState := measured.Sizes[status.Nodes[i].Name]; keepsState {
			status.Nodes[i].Size, status.SizesAsOf, status.SizesLack = &size, measuredAt.UnixMilli(), measured.Unavailable != nil
		}
	}
}

func (w *Watcher) fill(s *snapshot, status *Status) {
	status.Now, status.Epoch, status.Instances = s.at.UnixMilli(), s.connection.opened.UnixMilli(), slices.Clone(s.instances)
	status.Rebalancing, status.Senders = len(s.instances) > 0 && s.group != "Stable", s.senders
	for i := range w.sources {
		status.Sources = append(status.Sources, w.source(s, &w.sources[i]))
	}
	for i := range s.topics[w.group+plan.ShuffleSuffix] {
		p := kafka.Partition{Topic: w.group + plan.ShuffleSuffix, Index: int32(i)}
		overdue, _ := s.overdue(p)
		status.Shards = append(status.Shards, Shard{Owner: s.owners[p], Lag: s.lag(p), Behind: overdue && s.lag(p) > smallShuffleLag})
	}
	for i := range status.Nodes {
		n := &status.Nodes[i]
		source := slices.IndexFunc(w.sources, func(source plan.Source) bool { return source.Name == n.Name })
		if source >= 0 {
			n.Count = s.offsetsRead(s.partitionsOf(source))
		} else if n.Writes != "" {
			n.Count = new(s.counts[n.Writes])
		}
		var partitions []Partition
		for _, source := range n.waits {
			partitions = append(partitions, status.Sources[source.Index].Partitions...)
		}
		if n.waits != nil {
			n.Wait = new(waitOf(n.window, partitions, s.at, w.stallAfter))
		}
	}
}

// offsetsRead is nil until every partition has a position, since a first one would look like a burst.
func (s *snapshot) offsetsRead(partitions []kafka.Partition) *int64 {
	var sum int64
	for _, p := range partitions {
		checkpoint, found := s.checkpoints[p]
		if !found {
			return nil
		}
		sum += checkpoint.Offset
	}
	return &sum
}

func (w *Watcher) source(s *snapshot, source *plan.Source) Source {
	out := Source{Name: source.Name, Topic: source.TopicsText(w.options.Prefix), Lateness: source.Lateness.Milliseconds(), Idle: source.Idle.Milliseconds()}
	for i, id := range s.partitionsOf(source.Index) {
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
		overdue, known := s.overdue(id)
		if !known {
			overdue = p.Lag > smallSourceLag && checkpoint.Newest < longAgo.UnixNano()
		}
		p.Condition = p.condition(s.offsetRange(id), overdue, longAgo.UnixMilli(), s.rhythms[id])
		out.Partitions = append(out.Partitions, p)
	}
	return out
}

// maxPause of a partition, in milliseconds, can count as its rhythm.
const maxPause = 60_000

// condition takes a partition whose records always come some seconds apart for live in between.
func (p Partition) condition(e offsetRange, overdue bool, longAgo int64, r rhythm) Condition {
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
	case p.source.OfTable && p.checkpoint.Offset > e.start: // it has no event time to wait for
		return Live
	case p.EventTime == nil && (p.checkpoint.Offset <= e.start || p.Heard < longAgo-min(r.heard, maxPause)):
		return Empty
	case p.Heard < longAgo-min(r.heard, maxPause):
		return Silent
	case p.Moved < longAgo-min(max(r.moved, r.heard), maxPause):
		return Stale
	}
	return Live
}

func millis(nanos int64) int64 { return time.Unix(0, nanos).UnixMilli() }
