package kafka_test

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/group"
	"github.com/weir/weir/kafka/txn"
)

func withPlan(plan uint64) func(*group.Options) {
	return func(o *group.Options) { o.Plan = plan }
}

func (r *jobRig) drainingTo(first, second int64) func(*group.Options) {
	return func(o *group.Options) {
		o.DrainEnds = map[kafka.Partition]int64{{Topic: r.in.Name, Index: 0}: first, {Topic: r.in.Name, Index: 1}: second}
	}
}

func (r *jobRig) awaitFailure(i *instance) error {
	select {
	case err := <-i.Failed():
		return err
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
}

func TestMembersComeAndGo(t *testing.T) {
	r := newJobRig(t)
	a := r.join("a")
	a.awaitShare(4)
	b := r.join("b", func(o *group.Options) { o.Standbys = func() map[int32]bool { return map[int32]bool{1: true} } })
	got := b.awaitShare(2)
	if got.Partitions[0].Topic != r.in.Name || got.Partitions[1] != (kafka.Partition{Topic: r.shuffle.Name, Index: 1}) {
		t.Errorf("b has %v, want a source partition and the shard that it has warm", got.Partitions)
	}
	if !slices.Equal(got.Instances, []string{"a", "b"}) || !maps.Equal(got.Counts, map[string]int32{r.in.Name: 2, r.shuffle.Name: 2}) {
		t.Errorf("b was told %+v", got)
	}
	a.Leave(r.ctx)
	b.awaitShare(4)
	if _, losses := b.told(); losses > 0 {
		t.Error("b lost its partitions")
	}
}

func TestAddedPartitionsAreAssigned(t *testing.T) {
	r := newJobRig(t)
	a := r.join("a")
	a.awaitShare(4)
	_, err := r.admin.CreatePartitions(r.ctx, 3, r.in.Name)
	r.check(err)
	if got := a.awaitShare(7); got.Counts[r.in.Name] != 5 {
		t.Errorf("the counts are %v", got.Counts)
	}
}

func TestARestartTakesOverFromItsPredecessor(t *testing.T) {
	r := newJobRig(t)
	a := r.join("a")
	a.awaitShare(4)
	b := r.join("b")
	want := b.awaitShare(2).Partitions
	b.Close(r.ctx)
	if got := r.join("b").awaitShare(2).Partitions; !slices.Equal(got, want) {
		t.Errorf("it has %v, want %v", got, want)
	}
}

func TestARestartFinishesItsPredecessorsHandover(t *testing.T) {
	r := newJobRig(t)
	a := r.join("a")
	a.awaitShare(4)
	revoking, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	a.whenRevoked(func(_ []kafka.Partition, lost bool) {
		if !lost {
			close(revoking)
			<-release
		}
	})
	b := r.join("b")
	<-revoking
	b.awaitShare(0)
	r.join("a").awaitShare(2)
	b.awaitShare(2)
}

func TestARestartIgnoresAnAssignmentThatDoesNotFit(t *testing.T) {
	r := newJobRig(t)
	a := r.join("a")
	a.awaitShare(4)
	b := r.join("b")
	b.awaitShare(2)
	c := r.join("c")
	c.awaitShare(1)

	c.Close(r.ctx)
	c = r.join("c", withPlan(2))
	c.await("it is inactive", func(a group.Assignment) bool { return a.Inactive })
	b.awaitShare(2)
	if history, _ := c.told(); len(history[0].Partitions) > 0 {
		t.Errorf("the new plan worked on %v beside the old one", history[0].Partitions)
	}

	b.Close(r.ctx)
	b = r.join("b", withPlan(2), r.drainingTo(3, 4))
	b.awaitShare(2)
	if got := a.awaitShare(0); !got.Inactive {
		t.Error("the old plan is still active")
	}

	b.Close(r.ctx)
	b = r.join("b", withPlan(2))
	b.awaitShare(2)
	if history, _ := b.told(); history[0].Drain != nil {
		t.Error("it inherited a drain that nobody asks for")
	}
}

func TestADrainOutlastsTheMemberThatProposedIt(t *testing.T) {
	r := newJobRig(t)
	a := r.join("a", r.drainingTo(5, 1))
	a.awaitShare(4)
	b := r.join("b", r.drainingTo(2, 8))
	agreed := b.awaitShare(2).Drain
	if ends := slices.Sorted(maps.Values(agreed.Ends)); !slices.Equal(ends, []int64{5, 8}) {
		t.Fatalf("the drain ends at %v", agreed.Ends)
	}
	a.Leave(r.ctx)
	if after := b.awaitShare(4).Drain; after.ID != agreed.ID {
		t.Errorf("the drain changed to %v", after.Ends)
	}
}

func TestADuplicateInstanceIDStopsTheOlderMember(t *testing.T) {
	r := newJobRig(t)
	older := r.join("a")
	older.awaitShare(4)
	newer := r.join("a")
	expectFatal(t, r.awaitFailure(older), `"a"`, "WEIR_INSTANCE_ID")
	if _, losses := older.told(); losses != 1 {
		t.Errorf("it was told of %d losses", losses)
	}
	_, err := txn.NewCommitter(r.ctx, r.cluster, older.Member, nil, time.Minute)
	expectFatal(t, err)
	older.Leave(r.ctx)

	owned := newer.awaitShare(4).Partitions
	c := newer.committer()
	r.begin(c, "still a member")
	r.check(c.Commit(r.ctx, offsetsAt(1, owned...)))
}

func TestJoiningFailsForGoodWhenRefused(t *testing.T) {
	r, fake := newFaultyJobRig(t)
	hasty := r.join("a", func(o *group.Options) { o.SessionTimeout = time.Second })
	expectFatal(t, r.awaitFailure(hasty), "session timeout of 1s", "group.min.session.timeout.ms")

	fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.JoinGroup}, Err: kerr.GroupAuthorizationFailed, Count: -1})
	expectFatal(t, r.awaitFailure(r.join("b")), r.group, "grant")
}

// drainingMany takes as much room in the group as 5,000 partitions do for eight members.
func (r *jobRig) drainingMany(o *group.Options) {
	o.DrainEnds = map[kafka.Partition]int64{}
	for index := range int32(40_000) {
		o.DrainEnds[kafka.Partition{Topic: r.in.Name, Index: index}] = 1_000_000_000
	}
}

func TestALargeGroupThatWasStoredOutlivesAnUnknownError(t *testing.T) {
	r, fake := newFaultyJobRig(t)
	a := r.join("a", r.drainingMany)
	before := a.awaitShare(4)
	fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Err: kerr.UnknownServerError})
	a.awaitLoss()
	a.await("it has rejoined", func(now group.Assignment) bool { return now.Round != before.Round })
	_, err := a.TransactionalID()
	r.check(err)
}

func TestAGroupTooLargeForKafkaSaysSo(t *testing.T) {
	var r *jobRig
	if os.Getenv("WEIR_TEST_BROKERS") != "" {
		r = newJobRig(t)
	} else {
		var fake *kfake.Cluster
		r, fake = newFaultyJobRig(t)
		fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.SyncGroup}, Err: kerr.UnknownServerError, Count: -1})
	}
	expectFatal(t, r.awaitFailure(r.join("a", r.drainingMany)), r.group, "KiB", "fewer instances", "max.message.bytes")
}

func TestAGroupWithOverAMebibyteOfOffsetsIsDeleted(t *testing.T) {
	t.Run("at rest", func(t *testing.T) { deletesLargeGroup(newJobRig(t)) })
	t.Run("while a topic is deleted", func(t *testing.T) {
		r, fake := newFaultyJobRig(t)
		fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetDelete}, Topic: r.group + ".wide", Err: kerr.UnknownTopicOrPartition, Count: -1})
		deletesLargeGroup(r)
	})
}

func deletesLargeGroup(r *jobRig) {
	wide := r.ensure("wide", kafka.Input, 300)
	r.group += strings.Repeat("g", 4000) // each offset's key holds it
	for index := range wide.Partitions {
		var offsets kadm.Offsets
		offsets.AddOffset(wide.Name, index, 1, -1)
		r.eventually("the offset is stored", func() bool { return r.admin.CommitAllOffsets(r.ctx, r.group, offsets) == nil })
	}
	r.check(r.cluster.DeleteJob(r.ctx, r.group))
	r.expectOffsets(nil)
}
