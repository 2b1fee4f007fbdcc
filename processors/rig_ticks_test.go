package processors_test

import (
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
)

// partitionTicks are those of one of a rig's partitions.
type partitionTicks struct {
	open, used int64
	progress   shuffle.Progress // last
}

func (r *rig) ticksOf(source *plan.Source, partition int32) *partitionTicks {
	place := [2]uint64{source.ID(), uint64(partition)}
	if r.ticks[place] == nil {
		r.ticks[place] = &partitionTicks{open: plan.FirstTick, progress: shuffle.Progress{Partitions: 2, Partition: partition}}
	}
	return r.ticks[place]
}

// promise moves a partition on to a tick, and returns its promises.
func (r *rig) promise(source *plan.Source, t *partitionTicks, next int64) []shuffle.Progress {
	t.open = max(t.open, next)
	return r.senders.Promises(nil, source, t.progress, t.open, t.used)
}

// tickAlong moves the partitions past the ticks that the shards have heard of. After a restart all promise again.
func (r *rig) tickAlong() {
	if !r.senders.HasTicks() {
		return
	}
	var used int64
	for _, s := range r.all {
		used = max(used, s.shard.UsedTick())
	}
	var promises []shuffle.Summary
	for _, source := range r.job.Sources {
		for partition := range int32(2) {
			if t := r.ticksOf(source, partition); t.open <= used || !r.promised {
				promises = append(promises, shuffle.Summarize(r.promise(source, t, used+1)...)...)
			}
		}
	}
	if r.promised = true; promises != nil {
		r.pack(r.sender, shuffle.News{NewSender: r.newSender, Progress: promises})
		r.newSender = false
	}
}
