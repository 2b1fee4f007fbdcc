package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weir/weir/kafka"
)

// run is a member of the route's group until ctx ends.
func (r *relay) run(ctx context.Context) {
	for ctx.Err() == nil {
		var err error
		if r.Cluster == nil {
			if r.Cluster, err = kafka.Connect(ctx, r.Conn, r.Logger); err == nil {
				defer r.Cluster.Close()
				close(r.connected)
			}
		}
		if err == nil {
			err = r.join(ctx)
		}
		r.failed(ctx, err)
		_ = pause(ctx, time.Second)
	}
}

// join uses the group only to share out the partitions. Its balancer is eager, so each generation has a term of its own.
func (r *relay) join(ctx context.Context) error {
	// The engine creates it.
	for {
		_, found, err := r.Cluster.Locate(ctx, r.Topic)
		if found {
			break
		}
		if err = errors.Join(err, pause(ctx, hurriedPace)); err != nil {
			return err
		}
	}
	if err := r.noteStart(ctx); err != nil {
		return err
	}
	if r.Sharing == EveryInstance {
		(&Term{relay: r}).work(ctx)
		return ctx.Err()
	}
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), 9) // the last to address topics by name

	// A term is not waited for, since it may hang in its destination. It is harmless, like one in a frozen instance.
	endTerm := func() {}
	revoked := func(context.Context, *kgo.Client, map[string][]int32) { endTerm() }
	client, err := kgo.NewClient(slices.Concat(r.Conn, []kgo.Opt{
		kgo.ConsumerGroup(r.Group), kgo.ConsumeTopics(r.Topic), kgo.Balancers(kgo.RoundRobinBalancer()), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(r.SessionTimeout), kgo.HeartbeatInterval(min(r.SessionTimeout/4, time.Second)), kgo.RebalanceTimeout(r.SessionTimeout),
		kgo.MaxVersions(versions), kgo.MetadataMinAge(hurriedPace), kgo.MetadataMaxAge(time.Minute), kgo.DisableClientMetrics(),
		kgo.OnPartitionsRevoked(revoked), kgo.OnPartitionsLost(revoked),
		kgo.OnPartitionsAssigned(func(_ context.Context, client *kgo.Client, assigned map[string][]int32) {
			endTerm()
			client.PauseFetchTopics(r.Topic)
			t := &Term{relay: r, client: client, assigned: slices.Sorted(slices.Values(assigned[r.Topic]))}
			t.member, t.generation = client.GroupMetadata()
			r.term.Store(t)
			var lasting context.Context
			lasting, endTerm = context.WithCancel(ctx)
			go t.work(lasting)
		}),
	})...)
	if err != nil {
		return err
	}
	defer client.Close()
	for ctx.Err() == nil {
		if refused, ok := errors.AsType[*kgo.ErrGroupSession](client.PollFetches(ctx).Err()); ok {
			r.failed(ctx, fmt.Errorf("group %s: %w", r.Group, refused))
		}
	}
	leaving, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	return client.LeaveGroupContext(leaving)
}

// Commit gives the group the cursors' Offsets. It speaks for the term's generation, whatever the client's is by now:
// Kafka checks membership, not ownership. So its success also proves that nobody has taken over.
// Thousands of offsets take several requests, and a failure may leave only some of them stored.
func (t *Term) Commit(ctx context.Context, cursors ...*Cursor) error {
	offsets := map[kafka.Partition]kafka.Offset{}
	for _, c := range cursors {
		offsets[kafka.Partition{Topic: t.Route.Topic, Index: c.Index}] = c.Offset
	}
	for part := range kafka.SplitCommit(t.Group, offsets) {
		topic := kmsg.OffsetCommitRequestTopic{Topic: t.Route.Topic}
		for _, p := range part {
			partition := kmsg.NewOffsetCommitRequestTopicPartition()
			partition.Partition, partition.Offset, partition.Metadata = p.Index, offsets[p].At, new(offsets[p].Metadata)
			topic.Partitions = append(topic.Partitions, partition)
		}
		if err := t.commitUntilAnswered(ctx, topic); err != nil {
			return err
		}
	}
	return nil
}

// commitUntilAnswered repeats the same request. After giving up, the request might land behind a different one.
func (t *Term) commitUntilAnswered(ctx context.Context, topic kmsg.OffsetCommitRequestTopic) error {
	for t.client != nil {
		err := t.tryCommit(ctx, topic)
		if err == nil || errors.Is(err, kerr.UnknownTopicOrPartition) { // the topic is gone, and the work with it
			return err
		}
		if stopped := pause(ctx, time.Second); stopped != nil { // as in a rebalance, which is no failure
			return stopped
		}
		t.failed(ctx, fmt.Errorf("committing to group %s: %w", t.Group, err))
	}
	return nil
}

func (t *Term) tryCommit(ctx context.Context, topic kmsg.OffsetCommitRequestTopic) error {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.MemberID, request.Generation = t.Group, t.member, t.generation
	request.Topics = []kmsg.OffsetCommitRequestTopic{topic}
	response, err := request.RequestWith(ctx, t.client)
	if err != nil {
		return err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != len(topic.Partitions) {
		return errors.New("the answer is for other partitions")
	}
	for _, answer := range response.Topics[0].Partitions {
		if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
			return err
		}
	}
	return nil
}

// Produce returns once Kafka has the records.
func (t *Term) Produce(ctx context.Context, records ...*kgo.Record) error {
	return t.client.ProduceSync(ctx, records...).FirstErr()
}
