package engine

import (
	"cmp"
	"context"
	"os"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/sweep"
)

// Reset forgets all that a job has done: its group, its changelog, its shuffle and its folder here. Other instances'
// folders are seen to be foreign at their next start. The rows of its compacted topics get tombstones, since the next
// run would not know them. Sources, other outputs and rejects stay.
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
	if err := cluster.SettleJob(ctx, s.names.group); err != nil {
		return err
	}
	if err := in.emptyUpdates(ctx); err != nil {
		return err
	}
	topics := []string{s.names.state, s.names.shuffle}
	for _, optional := range []string{s.names.staging, s.names.replays} {
		if found, err := cluster.Exists(ctx, optional); err != nil {
			return err
		} else if found {
			topics = append(topics, optional)
		}
	}
	if err := cluster.DeleteJob(ctx, s.names.group, topics...); err != nil {
		return err
	}
	return os.RemoveAll(s.stateDir())
}

// emptyUpdates leaves the topics of a job alone that has never run, since their rows are another's.
func (in *instance) emptyUpdates(ctx context.Context) error {
	hasRun := false
	for _, name := range []string{in.names.state, in.names.shuffle} {
		found, err := in.cluster.Exists(ctx, name)
		if hasRun = hasRun || found; err != nil {
			return err
		}
	}
	log := &topicLog{instance: in, ctx: ctx}
	for _, out := range in.job.Outputs {
		if !hasRun || !out.Updates || !out.HasTopic() {
			continue
		}
		o := sweep.Options{Group: in.names.group, Instance: "reset", Topic: in.names.outputs[out.Index], Ends: log.Ends(out), Headers: backfillHeaders}
		if _, err := sweep.Run(ctx, in.cluster, o); err != nil || log.err != nil {
			return cmp.Or(log.err, err)
		}
	}
	return nil
}
