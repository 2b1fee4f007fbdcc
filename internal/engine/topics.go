package engine

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
)

// names are what a job is called in Kafka.
type names struct {
	group                   string
	outputs                 []string // by index
	shuffle, state, rejects string
	staging                 string // exists only during a reshard
	replays                 string // exists once rejects have been asked to be replayed
}

func namesOf(job *plan.Job, prefix string) names {
	group := prefix + job.Name
	n := names{group: group, shuffle: group + plan.ShuffleSuffix, state: group + plan.StateSuffix, rejects: group + plan.RejectsSuffix}
	n.staging, n.replays = group+plan.StagingSuffix, group+plan.ReplaySuffix
	for _, o := range job.Outputs {
		n.outputs = append(n.outputs, prefix+o.Topic)
	}
	return n
}

func (n names) inbox(shard int32) kafka.Partition {
	return kafka.Partition{Topic: n.shuffle, Index: shard}
}

func (n names) changelog(shard int32) kafka.Partition {
	return kafka.Partition{Topic: n.state, Index: shard}
}

// topics are a job's topics as the cluster has them.
type topics struct {
	sets                    []topicSet    // by source
	outputs                 []kafka.Topic // by index
	shuffle, state, rejects kafka.Topic
	avroHeaders             map[int][]byte // by output
}

func (t *topics) shards() int { return int(t.shuffle.Partitions) }

func (t *topics) written() []kafka.Topic {
	return append(slices.DeleteFunc(slices.Clone(t.outputs), func(o kafka.Topic) bool { return o.Name == "" }), t.shuffle, t.state, t.rejects)
}

// batchOverhead is room in a Kafka batch for everything but one record's key, value and own headers.
const batchOverhead = 128

func (t *topics) rowBytes() []int {
	limits := make([]int, len(t.outputs))
	for i, topic := range t.outputs {
		limits[i] = topic.MaxMessageBytes - batchOverhead
	}
	return limits
}

// incarnation tells a topic from an earlier one of its name.
func incarnation(t kafka.Topic) uint64 { return xxh3.Hash(t.ID[:]) }

// prepareTopics creates the topics that the job writes, and waits for those that it reads.
func (in *instance) prepareTopics(ctx context.Context) (*topics, error) {
	in.setUnready("asking the brokers for the job's topics")
	t, wanted := new(topics), int32(in.options.Shards)
	err := in.cluster.CheckExactlyOnce()
	if err != nil {
		return nil, err
	}
	if err := in.refuseHalfResharded(ctx); err != nil {
		return nil, err
	}
	if t.state, err = in.cluster.EnsureTopic(ctx, in.names.state, kafka.Changelog, cmp.Or(wanted, defaultShards)); err != nil {
		return nil, err
	}
	if err := in.cluster.CheckReadable(ctx, t.state); err != nil {
		return nil, err
	}
	shards := t.state.Partitions
	if wanted != 0 && wanted != shards {
		return nil, refuse("WEIR_SHARDS is %d, but the job has %d shards, the partitions of %s: unset WEIR_SHARDS, or stop the job and run `weir reshard --shards %d`",
			wanted, shards, t.state.Name, wanted)
	}
	if t.shuffle, err = in.cluster.EnsureTopic(ctx, in.names.shuffle, kafka.Shuffle, shards); err != nil {
		return nil, err
	}
	if t.shuffle.Partitions != shards {
		return nil, failure("%s has %d partitions and %s has %d, but each needs one for every shard: start afresh with `weir reset`",
			t.shuffle.Name, t.shuffle.Partitions, t.state.Name, shards)
	}
	if t.rejects, err = in.cluster.EnsureTopic(ctx, in.names.rejects, kafka.Rejects, shards); err != nil {
		return nil, err
	}
	t.outputs = make([]kafka.Topic, len(in.job.Outputs))
	for i, out := range in.job.Outputs {
		if !out.HasTopic() {
			t.outputs[i].MaxMessageBytes = math.MaxInt32
			continue
		}
		if t.outputs[i], err = in.cluster.EnsureOutput(ctx, in.names.outputs[i], out.Updates, out.Window, shards); err != nil {
			return nil, err
		}
	}
	if t.avroHeaders, err = in.registerOutputs(); err != nil {
		return nil, err
	}
	if t.sets, err = in.findSourceTopics(ctx); err != nil {
		return nil, err
	}
	return t, in.recordWaiver(ctx, t)
}
