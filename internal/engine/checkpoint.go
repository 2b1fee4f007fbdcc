package engine

import (
	"context"

	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/kafka"
)

// Activity is the part of a source partition's position that only tells people why a window is open.
// Moments are Unix milliseconds by the clock of the instance that read it, and 0 if unknown.
type Activity struct {
	Heard int64 `json:"heard,omitempty"` // its silence counts from here: its last record, or its last change of hands
	Moved int64 `json:"moved,omitempty"` // when its greatest event time last grew
	Idle  bool  `json:"idle,omitempty"`
	Ended int64 `json:"ended,omitempty"` // its greatest event time at the last drain
	Until int64 `json:"until,omitempty"` // the event time that that drain could close up to; 0 if it was final
}

// noteActivity is called before the partition takes on its new greatest event time.
func (p *partition) noteActivity(newest int64, ended bool) {
	p.activity.Heard, p.activity.Idle = p.lastRead.UnixMilli(), p.silence != 0
	if newest > p.newest {
		p.activity.Moved = p.activity.Heard
	}
	if ended {
		p.activity.Ended, p.activity.Until = newest, p.drainUntil()%shuffle.Forever
	}
}

// A Checkpoint is what the job last committed about a source partition or a shard.
type Checkpoint struct {
	Offset int64
	Newest int64 // a source partition's greatest event time, or shuffle.Never
	Activity
}

// Checkpoints reads them from the group's offsets, so they cover every instance.
func Checkpoints(ctx context.Context, cluster *kafka.Cluster, group string) (map[kafka.Partition]Checkpoint, error) {
	offsets, err := cluster.LastCommitted(ctx, group)
	checkpoints := map[kafka.Partition]Checkpoint{}
	for partition, p := range positionsIn(offsets) {
		checkpoints[partition] = Checkpoint{p.Offset, p.Newest, p.Activity}
	}
	return checkpoints, err
}
