package kafka_test

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/group"
	"github.com/weir/weir/kafka/txn"
)

func (r *jobRig) soleMember() (*instance, []kafka.Partition, *txn.Committer) {
	r.Helper()
	a := r.join("a")
	return a, a.awaitShare(4).Partitions, a.committer()
}

func (r *jobRig) expectOffsets(want map[kafka.Partition]kafka.Offset, of ...kafka.Partition) {
	r.Helper()
	got, err := r.cluster.Committed(r.ctx, r.group, of...)
	r.check(err)
	if !maps.Equal(got, want) {
		r.Errorf("the group's offsets are %v, want %v", got, want)
	}
}

func (r *jobRig) expectFenced(err error) {
	r.Helper()
	if !errors.Is(err, group.ErrFenced) {
		r.Fatalf("got %v, want the commit fenced", err)
	}
}

func TestCommitWritesRecordsAndOffsetsTogether(t *testing.T) {
	commitsAndAborts(newJobRig(t))
}

func TestCommitUnderTheFirstTransactionProtocol(t *testing.T) {
	r, _ := newFaultyJobRig(t, kfake.MaxVersions(kversion.V3_5_0()))
	commitsAndAborts(r)
}

func commitsAndAborts(r *jobRig) {
	r.expectOffsets(nil)
	_, owned, c := r.soleMember()
	r.begin(c, "one")
	r.check(c.Commit(r.ctx, offsetsAt(1, owned...)))
	r.begin(c, "aborted")
	c.Produce(r.out.Name, 0, nil, []byte("unsent"), nil)
	c.Abort(r.ctx)
	r.begin(c, "two")
	c.Produce(r.out.Name, 0, nil, []byte("three"), nil)
	r.check(c.Commit(r.ctx, offsetsAt(2, owned...)))
	r.expectResults("one two three")
	r.expectOffsets(offsetsAt(2, owned...))
	r.expectOffsets(offsetsAt(2, owned[0]), owned[0])
}

func TestFlushPlacesRecordsAndReportsTheirEnds(t *testing.T) {
	r := newJobRig(t)
	_, owned, c := r.soleMember()
	r.check(c.Begin())
	want := map[kafka.Partition]int64{}
	java := kgo.StickyKeyPartitioner(nil).ForTopic("")
	for i := range 60_000 {
		key := []byte(strconv.Itoa(i / 3))
		c.Produce(r.out.Name, -1, key, key, nil)
		want[kafka.Partition{Topic: r.out.Name, Index: int32(java.Partition(&kgo.Record{Key: key}, 3))}]++
	}
	c.Produce(r.shuffle.Name, 1, []byte("key"), nil, nil)
	want[kafka.Partition{Topic: r.shuffle.Name, Index: 1}]++
	ends, err := c.Flush(r.ctx)
	r.check(err)
	if !maps.Equal(ends, want) {
		t.Errorf("the ends are %v, want %v", ends, want)
	}

	for range 300 {
		c.Produce(r.out.Name, -1, nil, make([]byte, 1024), nil)
	}
	if ends, err = c.Flush(r.ctx); len(ends) != 3 {
		t.Errorf("records without a key went to %v: %v", ends, err)
	}
	r.check(c.Commit(r.ctx, offsetsAt(1, owned...)))
}

func TestResultsMayBeSixteenMebibytes(t *testing.T) {
	r := newJobRig(t)
	_, owned, c := r.soleMember()
	noise := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // never fails
	r.begin(c, string(noise))
	r.check(c.Commit(r.ctx, offsetsAt(1, owned...)))
	if got := r.results(0); len(got) != 1 || got[0] != string(noise) {
		t.Errorf("read %d other results", len(got))
	}
}

func TestAFailedRecordFailsItsTransaction(t *testing.T) {
	r := newJobRig(t)
	a, owned, _ := r.soleMember()
	for name, spoil := range map[string]func(*txn.Committer){
		"too large": func(c *txn.Committer) {
			c.Produce(r.shuffle.Name, 0, nil, make([]byte, r.shuffle.MaxMessageBytes), nil)
		},
		"no partition": func(c *txn.Committer) { c.Produce(r.shuffle.Name, 9, nil, nil, nil) },
		"no topic":     func(c *txn.Committer) { c.Produce("", 0, nil, nil, nil) },
	} {
		c := a.committer()
		r.begin(c, name)
		spoil(c)
		for range 2 {
			if c.Commit(r.ctx, offsetsAt(1, owned...)) == nil {
				t.Errorf("%s: committed", name)
			}
		}
		c.Abort(r.ctx)
		if c.Begin() == nil {
			t.Errorf("%s: the committer went on", name)
		}
	}
	r.expectResults("")
	r.expectOffsets(nil, owned...)
}

func TestACommitNeedsARecordAndAnOwnedOffset(t *testing.T) {
	r := newJobRig(t)
	a, owned, c := r.soleMember()
	r.check(c.Begin())
	if c.Commit(r.ctx, offsetsAt(1, owned...)) == nil {
		t.Error("committed without a record")
	}
	c = a.committer()
	r.begin(c, "unfenced")
	if c.Commit(r.ctx, nil) == nil {
		t.Error("committed without an offset")
	}
	c = a.committer()
	r.begin(c, "foreign")
	r.expectFenced(c.Commit(r.ctx, offsetsAt(1, kafka.Partition{Topic: r.out.Name})))
	c.Abort(r.ctx)
	r.expectResults("")
}

func TestWorkOfALostMembershipNeverCommits(t *testing.T) {
	r := newJobRig(t)
	a, owned, c := r.soleMember()
	r.begin(c, "noticed by the broker")
	release := make(chan struct{})
	a.whenRevoked(func([]kafka.Partition, bool) { <-release })
	r.evict("a")
	r.expectFenced(c.Commit(r.ctx, offsetsAt(1, owned...)))

	a.awaitLoss()
	c = a.committer()
	r.begin(c, "begun before the new membership")
	if groups, _ := r.admin.DescribeGroups(r.ctx, r.group); len(groups[r.group].Members) > 0 {
		t.Error("the member joined again before its work was dropped")
	}
	close(release)
	a.awaitShare(4)
	r.expectFenced(c.Commit(r.ctx, offsetsAt(2, owned...)))

	c = a.committer()
	r.begin(c, "new")
	r.check(c.Commit(r.ctx, offsetsAt(3, owned...)))
	r.expectResults("new")
}

func TestAMemberEvictedDuringAHandoverLosesTheRest(t *testing.T) {
	r := newJobRig(t)
	a, _, c := r.soleMember()
	r.begin(c, "stale")
	a.whenRevoked(func(_ []kafka.Partition, lost bool) {
		if !lost {
			r.evict("a") // the next join meets an unknown member ID, before any heartbeat does
		}
	})
	r.join("b")
	a.awaitLoss()
	r.expectFenced(c.Commit(r.ctx, offsetsAt(1, a.awaitShare(2).Partitions...)))
}

func TestAMemberThatSatOutARebalanceLosesItsPartitions(t *testing.T) {
	r, fake := newFaultyJobRig(t)
	a, owned, c := r.soleMember()
	r.begin(c, "stale")
	fake.ControlKey(kmsg.JoinGroup.Int16(), func(kreq kmsg.Request) (kmsg.Response, error, bool) {
		resp := kreq.ResponseKind().(*kmsg.JoinGroupResponse)
		resp.MemberID, resp.Generation, resp.Protocol = kreq.(*kmsg.JoinGroupRequest).MemberID, 100, new("weir")
		return resp, nil, true
	})
	fake.Fault(
		kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Err: kerr.RebalanceInProgress},
		kfake.Fault{Keys: []kmsg.Key{kmsg.SyncGroup}, Err: kerr.RebalanceInProgress},
	)
	a.awaitLoss()
	a.awaitShare(4)
	r.expectFenced(c.Commit(r.ctx, offsetsAt(1, owned...)))
}

func TestRevokedWorkCanStillCommit(t *testing.T) {
	r := newJobRig(t)
	a, owned, c := r.soleMember()
	r.begin(c, "handed over")
	committed := make(chan error, 1)
	a.whenRevoked(func([]kafka.Partition, bool) { committed <- c.Commit(r.ctx, offsetsAt(7, owned...)) })
	taken := r.join("b").awaitShare(2).Partitions
	r.check(<-committed)
	r.expectOffsets(offsetsAt(7, taken...), taken...)
}

func TestCommitsGoOnThroughRebalances(t *testing.T) {
	r := newJobRig(t)
	a := r.join("a")
	a.awaitShare(4)
	r.join("b").awaitShare(2)
	owned, c := a.awaitShare(2).Partitions, a.committer()
	var want []string
	for round := range 3 {
		visitor := r.join("visitor", withPlan(2), func(o *group.Options) { o.Instance += strconv.Itoa(round) })
		for history, _ := visitor.told(); len(history) == 0; history, _ = visitor.told() {
			want = append(want, strconv.Itoa(len(want)))
			r.begin(c, want[len(want)-1])
			r.check(c.Commit(r.ctx, offsetsAt(int64(len(want)), owned...)))
		}
		visitor.Leave(r.ctx)
	}
	r.expectResults(strings.Join(want, " "))
}

func TestCommitWaitsForTheNextGeneration(t *testing.T) {
	r, fake := newFaultyJobRig(t)
	_, owned, c := r.soleMember()
	r.begin(c, "patient")
	syncing := make(chan struct{})
	attempts := fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.TxnOffsetCommit}, Observe: true, Count: -1})
	attempted := make(chan struct{})
	fake.ControlKey(kmsg.SyncGroup.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		fake.DropControl()
		close(syncing)
		fake.SleepControl(func() { <-attempted })
		return nil, nil, false
	})
	fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Err: kerr.RebalanceInProgress})
	<-syncing
	committed := make(chan error, 1)
	go func() { committed <- c.Commit(r.ctx, offsetsAt(1, owned...)) }()
	r.eventually("the old generation is tried", func() bool { return attempts.Hits() > 0 || len(committed) > 0 })
	close(attempted)
	r.check(<-committed)
	r.expectResults("patient")
}

func TestCommitRetriesPassingTrouble(t *testing.T) {
	r, fake := newFaultyJobRig(t)
	_, owned, c := r.soleMember()
	fake.Fault(
		kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.ConcurrentTransactions, Count: 2},
		kfake.Fault{Keys: []kmsg.Key{kmsg.AddOffsetsToTxn}, Err: kerr.ConcurrentTransactions, Count: 2},
		kfake.Fault{Keys: []kmsg.Key{kmsg.TxnOffsetCommit}, Err: kerr.CoordinatorLoadInProgress, Count: 2},
		kfake.Fault{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.RequestTimedOut},
	)
	r.begin(c, "one")
	r.check(c.Commit(r.ctx, offsetsAt(1, owned...)))
	fake.RehashCoordinators()
	fake.ShufflePartitionLeaders()
	r.begin(c, "two")
	r.check(c.Commit(r.ctx, offsetsAt(2, owned...)))
	r.expectResults("one two")
}

func TestUnderTheFirstProtocolAnUnansweredRequestEndsItsEpoch(t *testing.T) {
	for _, key := range []kmsg.Key{kmsg.TxnOffsetCommit, kmsg.EndTxn} {
		t.Run(key.Name(), func(t *testing.T) {
			r, fake := newFaultyJobRig(t, kfake.MaxVersions(kversion.V3_5_0()))
			a, owned, c := r.soleMember()
			fake.ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) { return nil, errors.New("cut"), true })
			r.begin(c, "retried")
			r.check(c.Commit(r.ctx, offsetsAt(1, owned...)))
			if c.Begin() == nil {
				t.Fatal("a transaction began that the first request could still reach")
			}
			c.Close()

			c = a.committer()
			r.begin(c, "next")
			r.check(c.Commit(r.ctx, offsetsAt(2, owned...)))
			r.expectResults("retried next")
		})
	}
}

// largeOffsets are more than Kafka's coordinator stores of one request.
func (r *jobRig) largeOffsets() (*txn.Committer, map[kafka.Partition]kafka.Offset) {
	r.Helper()
	const partitions = 300
	r.in = r.ensure("wide", kafka.Input, partitions)
	a, offsets := r.join("a"), map[kafka.Partition]kafka.Offset{}
	for _, p := range a.awaitShare(partitions + 2).Partitions {
		offsets[p] = kafka.Offset{At: 1, Metadata: p.String() + strings.Repeat(".", 3800)}
	}
	return a.committer(), offsets
}

func TestOffsetsOfOverAMebibyteAreCommitted(t *testing.T) {
	r := newJobRig(t)
	c, offsets := r.largeOffsets()
	r.begin(c, "wide")
	r.check(c.Commit(r.ctx, offsets))
	r.expectResults("wide")
	r.expectOffsets(offsets)
}

func TestOffsetsInSeveralRequestsAreCommittedAllOrNone(t *testing.T) {
	r, fake := newFaultyJobRig(t)
	c, offsets := r.largeOffsets()
	requests := fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.TxnOffsetCommit}, Observe: true, Count: -1})
	fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.TxnOffsetCommit}, Topic: r.in.Name, Partitions: []int32{299}, Err: kerr.TopicAuthorizationFailed})
	r.begin(c, "refused")
	expectFatal(t, c.Commit(r.ctx, offsets), r.in.Name)
	c.Abort(r.ctx)
	if requests.Hits() != 2 {
		t.Errorf("the offsets took %d requests, want 2", requests.Hits())
	}
	r.expectResults("")
	r.expectOffsets(nil)
}

func TestOneRefusedOffsetFailsTheCommit(t *testing.T) {
	r, fake := newFaultyJobRig(t)
	_, owned, c := r.soleMember()
	fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.TxnOffsetCommit}, Topic: r.shuffle.Name, Partitions: []int32{1}, Err: kerr.TopicAuthorizationFailed})
	r.begin(c, "refused")
	expectFatal(t, c.Commit(r.ctx, offsetsAt(1, owned...)), r.shuffle.Name)
	c.Abort(r.ctx)
	r.expectResults("")
}

func TestNothingHangsOnASilentBroker(t *testing.T) {
	for _, key := range []kmsg.Key{kmsg.AddPartitionsToTxn, kmsg.Produce, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn} {
		t.Run(key.Name(), func(t *testing.T) {
			r, fake := newFaultyJobRig(t, kfake.MaxVersions(kversion.V3_5_0())) // which uses all of them
			a, owned, c := r.soleMember()
			ctx, cancel := context.WithCancel(r.ctx)
			fake.ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
				cancel()
				return nil, nil, true
			})
			r.check(c.Begin())
			c.Produce(r.out.Name, 0, nil, []byte("unanswered"), nil)
			if err := c.Commit(ctx, offsetsAt(1, owned...)); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
			c.Abort(ctx)
			c.Close()

			c = a.committer()
			r.begin(c, "next")
			r.check(c.Commit(r.ctx, offsetsAt(2, owned...)))
			r.expectResults("next")
		})
	}
}

func TestFenceAbsentAbortsOnlyWhatTheAbsentLeftOpen(t *testing.T) {
	r := newJobRig(t)
	_, owned, c := r.soleMember()
	r.begin(c, "present")
	gone := r.join("gone", withPlan(2), func(o *group.Options) { o.Started = time.Time{} })
	r.begin(gone.committer(), "absent")
	r.check(r.cluster.FenceAbsent(r.ctx, r.group[:len(r.group)-1], nil))
	r.check(r.cluster.FenceAbsent(r.ctx, r.group, []string{"a"}))
	r.check(c.Commit(r.ctx, offsetsAt(1, owned...)))
	r.expectResults("present")
}

func TestCommittedWaitsOutPendingOffsets(t *testing.T) {
	r := newJobRig(t)
	p := kafka.Partition{Topic: r.in.Name}
	id := r.group + "/dying"
	pending, err := kgo.NewClient(slices.Concat(r.client.Opts(), []kgo.Opt{kgo.TransactionalID(id), kgo.MaxVersions(kversion.V3_5_0())})...)
	r.check(err)
	defer pending.Close()
	producer, epoch, err := pending.ProducerID(r.ctx)
	r.check(err)
	_, err = pending.Request(r.ctx, &kmsg.AddOffsetsToTxnRequest{TransactionalID: id, ProducerID: producer, ProducerEpoch: epoch, Group: r.group})
	r.check(err)
	_, err = r.admin.CommitOffsets(r.ctx, r.group, kadm.OffsetsList{{Topic: r.shuffle.Name, At: 1, LeaderEpoch: -1}}.Offsets())
	r.check(err)
	resp, err := (&kmsg.TxnOffsetCommitRequest{
		TransactionalID: id, ProducerID: producer, ProducerEpoch: epoch, Group: r.group, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: p.Topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 5, LeaderEpoch: -1}}}},
	}).RequestWith(r.ctx, pending)
	r.check(err)
	r.check(kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode))

	brief, cancel := context.WithTimeout(r.ctx, 300*time.Millisecond)
	defer cancel()
	if got, err := r.cluster.Committed(brief, r.group, p); err == nil {
		t.Errorf("read %v beside an open transaction", got)
	}
	_, err = pending.Request(r.ctx, &kmsg.EndTxnRequest{TransactionalID: id, ProducerID: producer, ProducerEpoch: epoch, Commit: true})
	r.check(err)
	r.expectOffsets(map[kafka.Partition]kafka.Offset{p: {At: 5}}, p)
}
