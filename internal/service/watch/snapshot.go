package watch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
)

// A snapshot is what Kafka says of a job at one moment, without any record being read.
type snapshot struct {
	*offsets
	connection  *connection
	checkpoints map[kafka.Partition]engine.Checkpoint
	owners      map[kafka.Partition]string
	sources     [][]string // the topics of each
	instances   []Instance
	group       string // its state
	senders     []Sender

	// From the snapshots before it:
	older   *offsets             // see overdue
	counts  map[string]int64     // the records that each written topic has taken since the connection was opened
	changed map[string]time.Time // when each topic was first seen as it is
	rhythms map[kafka.Partition]rhythm
}

// offsets are those of the job's topics at one moment.
type offsets struct {
	at     time.Time
	topics map[string][]offsetRange // by partition; a topic that does not exist has none
}

// A rhythm is the longest that a partition has lately paused, in milliseconds.
type rhythm struct{ heard, moved int64 }

func (s *snapshot) noteChanges(before *snapshot) {
	s.changed, s.rhythms = map[string]time.Time{}, map[kafka.Partition]rhythm{}
	for topic, ranges := range s.topics {
		if s.changed[topic] = before.changed[topic]; s.changed[topic].IsZero() || !slices.Equal(ranges, before.topics[topic]) {
			s.changed[topic] = s.at
		}
	}
	next := func(pause, was, is int64) int64 {
		if was == 0 || is == was || s.at.Sub(before.at) > watchedFor {
			return pause
		}
		return max(is-was, pause*3/4)
	}
	for p, now := range s.checkpoints {
		r, was := before.rhythms[p], before.checkpoints[p]
		s.rhythms[p] = rhythm{next(r.heard, was.Heard, now.Heard), next(r.moved, was.Moved, now.Moved)}
	}
}

// partitionsOf lists a source's partitions, by the source's index.
func (s *snapshot) partitionsOf(source int) (all []kafka.Partition) {
	for _, topic := range s.sources[source] {
		for i := range s.topics[topic] {
			all = append(all, kafka.Partition{Topic: topic, Index: int32(i)})
		}
	}
	return all
}

// An offsetRange is the offsets that a partition holds. Transactions are open between stable and end.
type offsetRange struct {
	start, stable, end int64
	known              bool // false while it has no leader
}

func (w *Watcher) takeSnapshot(ctx context.Context, conn *connection) (*snapshot, error) {
	names := append(w.written(), w.rejectsTopic(), w.group+plan.ShuffleSuffix, w.group+plan.StateSuffix)
	var existing []string
	if w.job.HasGlobs() {
		var err error
		if existing, _, err = conn.cluster.ListTopics(ctx); err != nil {
			return nil, err
		}
	}
	s := &snapshot{
		offsets: &offsets{topics: map[string][]offsetRange{}}, connection: conn,
		sources: w.job.SourceTopics(w.options.Prefix, existing), owners: map[kafka.Partition]string{},
	}
	names = append(names, slices.Concat(s.sources...)...)
	var starts, stables, ends kadm.ListedOffsets
	var asking errgroup.Group
	asking.Go(func() (err error) { starts, err = evenIfPartial(conn.admin.ListStartOffsets(ctx, names...)); return })
	asking.Go(func() (err error) {
		stables, err = evenIfPartial(conn.admin.ListCommittedOffsets(ctx, names...))
		return
	})
	asking.Go(func() (err error) { ends, err = evenIfPartial(conn.admin.ListEndOffsets(ctx, names...)); return })
	asking.Go(func() (err error) { s.checkpoints, err = engine.Checkpoints(ctx, conn.cluster, w.group); return })
	asking.Go(func() error { return s.describeGroup(ctx, conn.admin, w.group) })
	if err := asking.Wait(); err != nil {
		return nil, err
	}
	s.at = time.Now()
	ends.Each(func(end kadm.ListedOffset) {
		if end.Partition < 0 {
			return
		}
		ranges := s.topics[end.Topic]
		for int(end.Partition) >= len(ranges) {
			ranges = append(ranges, offsetRange{})
		}
		start, hasStart := starts.Lookup(end.Topic, end.Partition)
		stable, hasStable := stables.Lookup(end.Topic, end.Partition)
		if hasStart && hasStable && cmp.Or(start.Err, stable.Err, end.Err) == nil {
			ranges[end.Partition] = offsetRange{start.Offset, max(stable.Offset, start.Offset), max(end.Offset, stable.Offset), true}
		}
		s.topics[end.Topic] = ranges
	})
	s.senders = w.senders(ctx, conn, s)
	return s, nil
}

// evenIfPartial keeps what the other brokers said when one is down.
func evenIfPartial(listed kadm.ListedOffsets, err error) (kadm.ListedOffsets, error) {
	if some, ok := errors.AsType[*kadm.ShardErrors](err); ok && !some.AllFailed {
		return listed, nil
	}
	return listed, err
}

func (s *snapshot) describeGroup(ctx context.Context, admin *kadm.Client, name string) error {
	described, err := admin.DescribeGroups(ctx, name)
	if err := cmp.Or(err, described.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return err
	}
	s.group = described[name].State
	for _, member := range described[name].Members {
		in := Instance{Name: *cmp.Or(member.InstanceID, &member.MemberID), Host: member.ClientHost}
		s.instances = append(s.instances, in)
		if assigned, ok := member.Assigned.AsConsumer(); ok {
			for _, topic := range assigned.Topics {
				for _, index := range topic.Partitions {
					s.owners[kafka.Partition{Topic: topic.Topic, Index: index}] = in.Name
				}
			}
		}
	}
	slices.SortFunc(s.instances, func(a, b Instance) int { return cmp.Compare(a.Name, b.Name) })
	return nil
}

func (s *offsets) offsetRange(p kafka.Partition) offsetRange {
	if ranges := s.topics[p.Topic]; int(p.Index) < len(ranges) {
		return ranges[p.Index]
	}
	return offsetRange{}
}

// lag counts the offsets that could have been read, and were not.
func (s *snapshot) lag(p kafka.Partition) int64 {
	e := s.offsetRange(p)
	return max(e.stable-max(s.checkpoints[p].Offset, e.start), 0)
}

// overdue reports whether records that were there some seconds ago are still unread. Some lag is
// normal at any moment, and how much depends on the rate, so it takes an earlier snapshot to tell.
func (s *snapshot) overdue(p kafka.Partition) (overdue, known bool) {
	if s.older == nil {
		return false, false
	}
	return s.lag(p) > 0 && s.checkpoints[p].Offset < s.older.offsetRange(p).stable, true
}
