package engine

import (
	"context"
	"slices"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/group"
)

// stop commits what has been done, and decides how to leave.
//
// Brokers delay the first member of an empty group, by 3 s unless told otherwise. So a named instance
// that is alone *parks*: it keeps its place for its restart, and says so in its last positions, so that
// any other newcomer can remove it instead of waiting for its session to time out.
func (s *session) stop(ctx context.Context) error {
	s.setUnready("stopping")
	s.log.Info("stopping")
	if s.options.InstanceID != "" && len(s.sources.partitions) > 0 && len(s.assignment.Instances) == 1 {
		s.parked = s.id
		for _, p := range s.sources.partitions {
			p.dirty = true
		}
	}
	if err := s.finish(); err != nil {
		s.parked = ""
		s.log.Warn("could not commit the last work; it will be done again", "error", err)
	}
	return ctx.Err()
}

func (in *instance) leave(ctx context.Context) {
	if in.group == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	if a := in.ownership.current(); in.parked != "" && a != nil && len(a.Instances) == 1 {
		in.group.Close(ctx)
	} else {
		in.group.Leave(ctx)
	}
}

// evictParked removes another instance that has parked. Should that be starting just now, it only has to join again.
func (in *instance) evictParked(ctx context.Context, positions map[kafka.Partition]position) error {
	for partition, p := range positions {
		if p.Parked != "" && p.Parked != in.id && slices.ContainsFunc(in.job.Sources, func(s *plan.Source) bool { return in.matches(s, partition.Topic) }) {
			return group.Evict(ctx, in.cluster, in.names.group, p.Parked)
		}
	}
	return nil
}
