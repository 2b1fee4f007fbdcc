package engine

import (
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
	s.assignment = a
	s.sources.assign(a)
	unfollowed := s.standbys.follow(a.Standbys)
	s.publishView()
	s.watch.lookAgain()
	if before == nil || !slices.Equal(before.Instances, a.Instances) {
		s.background.Go(func() { s.fenceAbsent(a.Instances) })
	}
	if a.Inactive && (before == nil || !before.Inactive) {
		s.log.Info("inactive: another version of the job does the work")
	}
	if s.loading != nil {
		return nil
	}
	missing := slices.DeleteFunc(s.wanted(a.Partitions), s.has)
	if len(missing) > 0 {
		s.setUnready("loading partitions")
		s.loading = s.startLoad(missing, unfollowed)
		return nil
	}
	if s.awaitsFirstShards() {
		s.setUnready("restoring the shards that it is to take over")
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
		return s.inboxes.tags[p.Index] != 0
	}
	return s.sources.partitions[p] != nil
}

// activate puts a finished load to work. Its partitions are still this instance's, because a
// revocation stops the load before the group can give them to another.
func (s *session) activate() error {
	l := s.loading
	s.loading = nil
	if l.err != nil {
		return l.err
	}
	for _, shard := range l.shards {
		s.inboxes.add(shard)
		if shard.Behind() {
			s.behind++
		}
	}
	for _, p := range l.sources {
		s.sources.add(p)
		if err := s.history.add(p); err != nil {
			return err
		}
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
	if len(r.gone) == len(s.sources.partitions)+len(s.inboxes.tags) { // another version of the job may be next
		if err := s.writeWhatIsDue(); err != nil {
			return err
		}
	}
	if err := s.commitNow(); err != nil {
		return err
	}
	for _, p := range r.gone {
		if !s.has(p) {
			continue
		}
		if p.Topic == s.names.shuffle {
			s.inboxes.remove(p.Index)
		} else {
			s.history.remove(s.sources.partitions[p])
			s.sources.remove(s.sources.partitions[p])
		}
	}
	s.behind = s.countBehind()
	close(r.done)
	s.rebalanced()
	return s.reconcile()
}

func (s *session) rebalanced() {
	clear(s.announced) // others may have spoken for its shards and partitions meanwhile
	s.replays.update(s.replays.spans)
	s.log.Info("working", "partitions", len(s.sources.partitions), "shards", len(s.inboxes.tags))
	s.observeLevels()
}
