package engine

import (
	"context"

	"github.com/weir/weir/kafka"
)

// Activity is the part of a source partition's position that only tells people why a window is open.
// Moments are Unix milliseconds by the clock of the instance that read it, and 0 if unknown.
type Activity struct {
	Heard int64 `json:"heard,omitempty"` // its silence counts from here: its last record, or its last change of hands
	Moved int64 `json:"moved,omitempty"` // when its greatest event time last grew
	Idle  bool  `json:"idle,omitempty"`
	Ended int64 `json:"ended,omitempty"` // its greatest event time at the last drain
}

// noteActivity is called before the feed takes on its new greatest event time.
func (f *feed) noteActivity(newest int64) {
	f.activity.Heard, f.activity.Idle = f.lastRead.UnixMilli(), f.silence != 0
	if newest > f.newest {
		f.activity.Moved = f.activity.Heard
	}
	if f.ended() {
		f.activity.Ended = newest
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
