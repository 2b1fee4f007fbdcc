package engine

import (
	"context"
	"os"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
)

// Reset forgets all that a job has done: its group, its changelog, its shuffle and its folder here.
// Sources, outputs and rejects stay. Other instances' folders are seen to be foreign at their next start.
func Reset(ctx context.Context, job *plan.Job, o Options) error {
	s := NewService(job, o)
	cluster, err := kafka.Connect(ctx, o.Conn, s.log)
	if err != nil {
		return err
	}
	defer cluster.Close()
	offsets, err := cluster.LastCommitted(ctx, s.names.group)
	if err != nil {
		return err
	}
	in := &instance{Service: s, cluster: cluster}
	if err := in.evictParked(ctx, positionsIn(offsets)); err != nil {
		return err
	}
	topics := []string{s.names.state, s.names.shuffle}
	if resharding, err := cluster.Exists(ctx, s.names.staging); err != nil {
		return err
	} else if resharding {
		topics = append(topics, s.names.staging)
	}
	if err := cluster.DeleteJob(ctx, s.names.group, topics...); err != nil {
		return err
	}
	return os.RemoveAll(s.stateDir())
}
