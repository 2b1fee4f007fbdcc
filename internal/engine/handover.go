package engine

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/kafka"
)

// outlast returns a context that ends after ctx has, once the instance has handed its shards over or has given up on that.
func (in *instance) outlast(ctx context.Context) (context.Context, context.CancelFunc) {
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() {
		defer stop()
		in.stopping.Store(true)
		in.handOver(working)
	})
	return working, func() {
		forget()
		stop()
	}
}

// handOver runs beside the session, which goes on working.
func (in *instance) handOver(ctx context.Context) {
	member, a := in.joined.Load(), in.ownership.current()
	isShard := func(p kafka.Partition) bool { return p.Topic == in.names.shuffle }
	if in.options.HandOverTimeout <= 0 || member == nil || a == nil || a.Drain != nil || len(a.Instances) == 1 {
		return
	}
	began, hasShards := time.Now(), slices.ContainsFunc(a.Partitions, isShard)
	if hasShards { // without any, the others only hear that it has not died
		in.log.Info("handing over: working on until the other instances have restored the shards")
	}
	ctx, cancel := context.WithTimeout(ctx, in.options.HandOverTimeout)
	defer cancel()
	if err := member.HandOver(ctx); err != nil && hasShards {
		in.log.Warn("stopping before the shards were restored elsewhere, so their results pause until then; WEIR_STANDBYS or a longer WEIR_HANDOVER_TIMEOUT avoids that",
			"waited", time.Since(began).Round(time.Millisecond), "cause", err)
	}
}

// warmth tells the group which shards the instance follows, and which of those are warm.
func (in *instance) warmth() map[int32]bool {
	warm := map[int32]bool{}
	if view := in.View(); view != nil {
		for _, standby := range view.Standbys() {
			warm[standby.Shard] = standby.Warm
		}
	}
	return warm
}

// awaitsFirstShards reports whether all the shards that are meant for the instance are still being restored. A rolling
// update that went on meanwhile would stop the instances that work on them.
func (s *session) awaitsFirstShards() bool {
	return len(s.inboxes.tags) == 0 && len(s.assignment.Incoming) > 0
}
