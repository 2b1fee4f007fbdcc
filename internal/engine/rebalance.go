package engine

import (
	"math"
	"slices"

	"github.com/weir/weir/kafka"
)

// reconcile takes up the current assignment: it starts loading what is new in it.
func (s *session) reconcile() error {
	a := s.ownership.current()
	if a == nil {
		s.setUnready("joining the group")
		return nil
	}
	before := s.assignment
	s.assignment, s.drain = a, 0
	if a.Drain != nil {
		// Another version of the job, or of a topic, has its own windows to close, even at the same ends.
		s.drain = a.Drain.ID + s.manifest.Plan
		for _, topic := range s.topics.sources {
			s.drain += incarnation(topic)
		}
		s.drain |= 1
	}
	s.publishView()
	if before == nil || !slices.Equal(before.Instances, a.Instances) {
		s.background.Go(func() { s.fenceAbsent(a.Instances) })
	}
	for p, f := range s.feeds {
		if f.drain != s.drain {
			s.follow(f)
		}
		if a.Counts[p.Topic] > before.Counts[p.Topic] {
			f.siblings = max(f.siblings, a.Counts[p.Topic])
		}
		f.dirty = f.dirty || a.Round != before.Round
	}
	if a.Standby && (before == nil || !before.Standby) {
		s.log.Info("standing by: another version of the job has more instances, and does the work")
	}
	if s.loading != nil {
		return nil
	}
	missing := slices.DeleteFunc(slices.Clone(a.Partitions), s.has)
	if len(missing) > 0 {
		s.setUnready("loading partitions")
		s.loading = s.startLoad(missing)
		return nil
	}
	s.unready.Store(nil)
	return nil
}

// fenceAbsent ends the transactions that instances died in, which would hold up every reader until they timed out.
func (s *session) fenceAbsent(present []string) {
	if err := s.cluster.FenceAbsent(s.ctx, s.names.group, present); err != nil && s.ctx.Err() == nil {
		s.log.Warn("could not abort the transactions of departed instances; they will time out", "error", err)
	}
}

func (s *session) has(p kafka.Partition) bool {
	if p.Topic == s.names.shuffle {
		return s.shardTags[p.Index] != 0
	}
	return s.feeds[p] != nil
}

// activate puts a finished load to work. Its partitions are still this instance's, because a
// revocation stops the load before the group can give them to another.
func (s *session) activate() error {
	l := s.loading
	if s.loading = nil; l.err != nil {
		return l.err
	}
	for _, shard := range l.shards {
		s.tags++
		s.shards[shard.number], s.shardTags[shard.number] = shard, s.tags
		if shard.Behind() {
			s.behind++
		}
		s.shuffle.Resume(kafka.Partition{Topic: s.names.shuffle, Index: shard.number}, s.topics.shuffle.ID, shard.Offset(), shard.epoch, math.MaxInt64, s.tags)
	}
	for _, f := range l.feeds {
		s.feeds[f.partition] = f
		s.follow(f)
	}
	s.newSender = true
	s.newPlan = s.newPlan || l.newPlan
	s.rebalanced()
	return s.reconcile()
}

// giveUp commits the work on revoked partitions, and forgets them.
func (s *session) giveUp(r revocation) error {
	if r.lost {
		return errLost
	}
	if s.loading != nil {
		s.loading.stop()
		s.loading = nil
	}
	if err := s.commitNow(); err != nil {
		return err
	}
	for _, p := range r.gone {
		if !s.has(p) {
			continue
		}
		if p.Topic == s.names.shuffle {
			s.shuffle.Remove(p)
			s.removeShard(p.Index)
			delete(s.shardTags, p.Index)
		} else {
			s.sources.Remove(p)
			delete(s.feeds, p)
		}
	}
	s.behind = s.countBehind()
	close(r.done)
	s.rebalanced()
	return s.reconcile()
}

func (s *session) rebalanced() {
	s.log.Info("working", "partitions", len(s.feeds), "shards", len(s.shardTags))
	s.observeLevels()
}
