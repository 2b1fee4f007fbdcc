package archive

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

// run is a member of the archive's group until ctx ends.
func (a *archiver) run(ctx context.Context) {
	for ctx.Err() == nil {
		var err error
		if a.cluster == nil {
			if a.cluster, err = kafka.Connect(ctx, a.Conn, a.Logger); err == nil {
				defer a.cluster.Close()
				close(a.connected)
			}
		}
		if err == nil {
			err = a.join(ctx)
		}
		a.failed(ctx, err)
		_ = pause(ctx, retryPace)
	}
}

// join uses the group only to share out the partitions. Its balancer is eager, so each generation has a term of its own.
func (a *archiver) join(ctx context.Context) error {
	// The engine creates it.
	for {
		_, found, err := a.cluster.Topic(ctx, a.topic)
		if found {
			break
		}
		if err = errors.Join(err, pause(ctx, hurriedPace)); err != nil {
			return err
		}
	}
	if err := a.noteStart(ctx); err != nil {
		return err
	}
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), 9) // the last to address topics by name

	// A term is not waited for, since it may hang in a store. It is harmless, like one in a frozen instance.
	endTerm := func() {}
	revoked := func(context.Context, *kgo.Client, map[string][]int32) { endTerm() }
	client, err := kgo.NewClient(slices.Concat(a.Conn, []kgo.Opt{
		kgo.ConsumerGroup(a.group), kgo.ConsumeTopics(a.topic), kgo.Balancers(kgo.RoundRobinBalancer()), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(a.SessionTimeout), kgo.HeartbeatInterval(min(a.SessionTimeout/4, time.Second)), kgo.RebalanceTimeout(a.SessionTimeout),
		kgo.MaxVersions(versions), kgo.MetadataMinAge(hurriedPace), kgo.MetadataMaxAge(time.Minute), kgo.DisableClientMetrics(),
		kgo.OnPartitionsRevoked(revoked), kgo.OnPartitionsLost(revoked),
		kgo.OnPartitionsAssigned(func(_ context.Context, client *kgo.Client, assigned map[string][]int32) {
			endTerm()
			client.PauseFetchTopics(a.topic)
			t := &term{archiver: a, client: client}
			t.member, t.generation = client.GroupMetadata()
			for _, index := range assigned[a.topic] {
				t.cursors = append(t.cursors, &cursor{Partition: kafka.Partition{Topic: a.topic, Index: index}})
			}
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
			a.failed(ctx, fmt.Errorf("group %s: %w", a.group, refused))
		}
	}
	leaving, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	return client.LeaveGroupContext(leaving)
}

// commit speaks for the term's generation, whatever the client's is by now: Kafka checks membership, not ownership.
//
// It repeats the same intent until it has an answer. After giving up, the request might land behind a different one.
func (t *term) commit(ctx context.Context, i intent) error {
	partition := kmsg.NewOffsetCommitRequestTopicPartition()
	partition.Partition, partition.Offset, partition.Metadata = i.partition, i.From, new(string(i.encode()))
	for {
		request := kmsg.NewPtrOffsetCommitRequest()
		request.Group, request.MemberID, request.Generation = t.group, t.member, t.generation
		request.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: t.topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{partition}}}
		response, err := request.RequestWith(ctx, t.client)
		if err == nil && (len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1) {
			err = errors.New("the answer is for other partitions")
		}
		if err == nil {
			if err = kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode); err == nil {
				return nil
			}
		}
		if stopped := pause(ctx, retryPace); stopped != nil { // as in a rebalance, which is no failure
			return stopped
		}
		t.failed(ctx, fmt.Errorf("committing to group %s: %w", t.group, err))
	}
}
