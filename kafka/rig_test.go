package kafka_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/testkit/kafkatest"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
	"github.com/weir/weir/kafka/group"
	"github.com/weir/weir/kafka/txn"
)

// A jobRig is a job's group and topics on a cluster.
type jobRig struct {
	*testing.T
	ctx              context.Context
	cluster          *kafka.Cluster
	client           *kgo.Client
	admin            *kadm.Client
	group            string
	in, shuffle, out kafka.Topic
}

func newJobRig(t *testing.T) *jobRig {
	t.Parallel()
	return newJobRigOn(t, kafkatest.Brokers(t))
}

func newFaultyJobRig(t *testing.T, opts ...kfake.Opt) (*jobRig, *kfake.Cluster) {
	fake := kafkatest.StartFake(t, opts...)
	return newJobRigOn(t, fake.ListenAddrs()), fake
}

func newJobRigOn(t *testing.T, brokers []string) *jobRig {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	r := &jobRig{T: t, ctx: ctx, group: kafkatest.Prefix(t) + "job"}
	var err error
	r.cluster, err = kafka.Connect(ctx, []kgo.Opt{kgo.SeedBrokers(brokers...)}, slog.New(slog.DiscardHandler))
	r.check(err)
	t.Cleanup(r.cluster.Close)
	r.client, err = kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)))
	r.check(err)
	t.Cleanup(r.client.Close)
	r.admin = kadm.NewClient(r.client)
	r.in, r.shuffle, r.out = r.ensure("in", kafka.Input, 2), r.ensure("shuffle", kafka.Shuffle, 2), r.ensure("out", kafka.Results, 3)
	return r
}

func (r *jobRig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *jobRig) ensure(name string, role kafka.Role, partitions int32) kafka.Topic {
	r.Helper()
	topic, err := r.cluster.EnsureTopic(r.ctx, r.group+"."+name, role, partitions)
	r.check(err)
	r.Cleanup(func() { _, _ = r.admin.DeleteTopic(r.ctx, topic.Name) }) // the test may have deleted it
	return topic
}

func (r *jobRig) eventually(what string, holds func() bool) {
	r.Helper()
	for !holds() {
		select {
		case <-r.ctx.Done():
			r.Fatalf("gave up waiting until %s", what)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// results returns the committed values of one partition of the output.
func (r *jobRig) results(index int32) (values []string) {
	r.Helper()
	p := kafka.Partition{Topic: r.out.Name, Index: index}
	bounds, err := r.cluster.Bounds(r.ctx, p.Topic)
	r.check(err)
	r.check(fetch.Replay(r.ctx, r.cluster, p, 0, bounds[p].End, func(b *record.Batch) error {
		for _, v := range b.Values {
			values = append(values, string(v))
		}
		return nil
	}))
	return values
}

func (r *jobRig) expectResults(want string) {
	r.Helper()
	if got := strings.Join(r.results(0), " "); got != want {
		r.Errorf("the committed results are %q, want %q", got, want)
	}
}

// evict removes a member as the coordinator does when its session times out.
func (r *jobRig) evict(instance string) {
	r.Helper()
	req := kmsg.NewPtrLeaveGroupRequest()
	req.Group, req.Members = r.group, []kmsg.LeaveGroupRequestMember{{InstanceID: &instance}}
	_, err := req.RequestWith(r.ctx, r.client)
	r.check(err)
}

func expectFatal(t *testing.T, err error, words ...string) {
	t.Helper()
	if _, ok := errors.AsType[*kafka.Fatal](err); !ok || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got %v, want a fatal error of one line", err)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not mention %q", err, word)
		}
	}
}

// An instance is a member that notes what it is told.
type instance struct {
	*group.Member
	rig *jobRig

	mu       sync.Mutex
	history  []group.Assignment
	losses   int
	onRevoke func(gone []kafka.Partition, lost bool)
}

func (r *jobRig) join(name string, changes ...func(*group.Options)) *instance {
	r.Helper()
	i := &instance{rig: r}
	o := group.Options{
		Name: r.group, Instance: name, Sources: []string{r.in.Name}, Shuffle: r.shuffle.Name, Plan: 1, Started: time.Now(),
		SessionTimeout: 5 * time.Minute, // longer than a test, so that none passes by waiting for it
		Revoke:         i.revoke,
		Standbys:       func() map[int32]bool { return map[int32]bool{0: true, 1: true} },
		Assign: func(a group.Assignment) {
			i.mu.Lock()
			defer i.mu.Unlock()
			i.history = append(i.history, a)
		},
	}
	for _, change := range changes {
		change(&o)
	}
	var err error
	i.Member, err = group.Join(r.cluster, o)
	r.check(err)
	r.Cleanup(func() { i.Close(r.ctx) })
	return i
}

func (i *instance) revoke(gone []kafka.Partition, lost bool) {
	i.mu.Lock()
	hook := i.onRevoke
	if lost {
		i.losses++
		i.history = append(i.history, group.Assignment{})
	}
	i.mu.Unlock()
	if hook != nil {
		hook(gone, lost)
	}
}

func (i *instance) whenRevoked(hook func(gone []kafka.Partition, lost bool)) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.onRevoke = hook
}

func (i *instance) told() (history []group.Assignment, losses int) {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.history, i.losses
}

func (i *instance) await(what string, holds func(group.Assignment) bool) (last group.Assignment) {
	i.rig.Helper()
	i.rig.eventually(what, func() bool {
		history, _ := i.told()
		if len(history) == 0 {
			return false
		}
		last = history[len(history)-1]
		return holds(last)
	})
	return last
}

func (i *instance) awaitShare(partitions int) group.Assignment {
	i.rig.Helper()
	return i.await("the member has its share", func(a group.Assignment) bool { return len(a.Partitions) == partitions })
}

func (i *instance) awaitLoss() {
	i.rig.Helper()
	i.rig.eventually("the member notices its loss", func() bool { _, losses := i.told(); return losses > 0 })
}

func (i *instance) committer() *txn.Committer {
	i.rig.Helper()
	c, err := txn.NewCommitter(i.rig.ctx, i.rig.cluster, i.Member, []kafka.Topic{i.rig.out, i.rig.shuffle}, 5*time.Minute)
	i.rig.check(err)
	i.rig.Cleanup(c.Close)
	return c
}

// begin opens a transaction with one result in it.
func (r *jobRig) begin(c *txn.Committer, value string) {
	r.Helper()
	r.check(c.Begin())
	c.Produce(r.out.Name, 0, nil, []byte(value), nil)
	_, err := c.Flush(r.ctx)
	r.check(err)
}

func offsetsAt(at int64, partitions ...kafka.Partition) map[kafka.Partition]kafka.Offset {
	offsets := map[kafka.Partition]kafka.Offset{}
	for _, p := range partitions {
		offsets[p] = kafka.Offset{At: at, Metadata: "of " + p.String()}
	}
	return offsets
}
