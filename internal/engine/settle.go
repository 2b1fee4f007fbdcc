package engine

import (
	"slices"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/processors"
)

// A service that is settling reads no source. Its shards take the messages that are left in the shuffle, and all
// that follows from those, in ordinary commits. It ends once they are at rest and level, as a reshard needs them.

// wanted returns the assigned partitions that the session works on.
func (s *session) wanted(assigned []kafka.Partition) []kafka.Partition {
	return slices.DeleteFunc(slices.Clone(assigned), func(p kafka.Partition) bool { return s.settling && p.Topic != s.names.shuffle })
}

// settled reports whether a settling session is done.
func (s *session) settled() (bool, error) {
	isBusy := func(s *shard) bool { return s == nil || s.used }
	if !s.settling || s.inFlight != nil || s.behind > 0 || s.waiting.Load() > 0 || slices.ContainsFunc(s.shards, isBusy) {
		return false, nil
	}
	bounds, err := s.cluster.Bounds(s.ctx, s.names.shuffle)
	if err != nil || slices.ContainsFunc(s.shards, func(own *shard) bool { return own.fetched < bounds[s.names.inbox(own.number)].End }) {
		return false, err
	}
	var all []*processors.Shard
	for _, shard := range s.shards {
		all = append(all, shard.Shard)
	}
	if !processors.Level(all) {
		return true, nil
	}
	return false, s.startCommit()
}
