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

// A survey is what Kafka says of a job at one moment, without any record being read.
type survey struct {
	at          time.Time
	topics      map[string][]extent // by partition; a topic that does not exist has none
	checkpoints map[kafka.Partition]engine.Checkpoint
	owners      map[kafka.Partition]string
	instances   []Instance
	group       string // its state
}

// An extent is the offsets that a partition holds. Transactions are open between stable and end.
type extent struct {
	start, stable, end int64
	known              bool // false while it has no leader
}

func (w *Watcher) takeSurvey(ctx context.Context, l *link) (*survey, error) {
	names := append(w.written(), w.group+plan.ShuffleSuffix)
	for _, source := range w.job.Sources {
		names = append(names, w.options.Prefix+source.Topic)
	}
	s := &survey{topics: map[string][]extent{}, owners: map[kafka.Partition]string{}}
	var starts, stables, ends kadm.ListedOffsets
	var asking errgroup.Group
	asking.Go(func() (err error) { starts, err = evenIfPartial(l.admin.ListStartOffsets(ctx, names...)); return })
	asking.Go(func() (err error) { stables, err = evenIfPartial(l.admin.ListCommittedOffsets(ctx, names...)); return })
	asking.Go(func() (err error) { ends, err = evenIfPartial(l.admin.ListEndOffsets(ctx, names...)); return })
	asking.Go(func() (err error) { s.checkpoints, err = engine.Checkpoints(ctx, l.cluster, w.group); return })
	asking.Go(func() error { return s.describeGroup(ctx, l.admin, w.group) })
	if err := asking.Wait(); err != nil {
		return nil, err
	}
	s.at = time.Now()
	ends.Each(func(end kadm.ListedOffset) {
		if end.Partition < 0 {
			return
		}
		extents := s.topics[end.Topic]
		for int(end.Partition) >= len(extents) {
			extents = append(extents, extent{})
		}
		start, hasStart := starts.Lookup(end.Topic, end.Partition)
		stable, hasStable := stables.Lookup(end.Topic, end.Partition)
		if hasStart && hasStable && cmp.Or(start.Err, stable.Err, end.Err) == nil {
			extents[end.Partition] = extent{start.Offset, max(stable.Offset, start.Offset), max(end.Offset, stable.Offset), true}
		}
		s.topics[end.Topic] = extents
	})
	return s, nil
}

// evenIfPartial keeps what the other brokers said when one is down.
func evenIfPartial(listed kadm.ListedOffsets, err error) (kadm.ListedOffsets, error) {
	if some, ok := errors.AsType[*kadm.ShardErrors](err); ok && !some.AllFailed {
		return listed, nil
	}
	return listed, err
}

func (s *survey) describeGroup(ctx context.Context, admin *kadm.Client, name string) error {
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

func (s *survey) extent(p kafka.Partition) extent {
	if extents := s.topics[p.Topic]; int(p.Index) < len(extents) {
		return extents[p.Index]
	}
	return extent{}
}

// lag counts the offsets that could have been read, and were not.
func (s *survey) lag(p kafka.Partition) int64 {
	e := s.extent(p)
	return max(e.stable-max(s.checkpoints[p].Offset, e.start), 0)
}

// overdue reports whether records that were there some seconds ago are still unread. Some lag is
// normal at any moment, and how much depends on the rate, so it takes an earlier survey to tell.
func (l *link) overdue(p kafka.Partition) (overdue, known bool) {
	if l.older[0] == nil {
		return false, false
	}
	return l.survey.lag(p) > 0 && l.survey.checkpoints[p].Offset < l.older[0].extent(p).stable, true
}
