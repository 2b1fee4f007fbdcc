package kafka_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/txn"
)

func inBothProtocols(t *testing.T, test func(*jobRig, *kfake.Cluster)) {
	for name, opts := range map[string][]kfake.Opt{"first": {kfake.MaxVersions(kversion.V3_5_0())}, "second": nil} {
		t.Run(name, func(t *testing.T) { test(newFaultyJobRig(t, opts...)) })
	}
}

func describeRecord(key, value []byte, headers []kgo.RecordHeader) string {
	text := fmt.Sprintf("%t %q %t %q", key == nil, key, value == nil, value)
	for _, h := range headers {
		text += fmt.Sprintf(" %q %t %q", h.Key, h.Value == nil, h.Value)
	}
	return text
}

// produceVaried fills several batches of each partition, with fields of many lengths, and notes them in want.
func (r *jobRig) produceVaried(c *txn.Committer, random *rand.Rand, want map[int32][]string) {
	field := func() []byte {
		if random.IntN(8) == 0 {
			return nil
		}
		b, letters := make([]byte, random.IntN(1<<random.IntN(15))), 1+random.IntN(26)
		for i := range b {
			b[i] = 'a' + byte(random.IntN(letters))
		}
		return b
	}
	for range 1200 {
		var headers []kgo.RecordHeader
		for range random.IntN(3) {
			headers = append(headers, kgo.RecordHeader{Key: string(field()), Value: field()})
		}
		partition, key, value := random.Int32N(3), field(), field()
		c.Produce(r.out.Name, partition, key, value, headers)
		want[partition] = append(want[partition], describeRecord(key, value, headers))
	}
}

// expectRecords reads the output with franz-go's consumer, which shares no code with the producer.
func (r *jobRig) expectRecords(want map[int32][]string) {
	r.Helper()
	consumer, err := kgo.NewClient(append(r.client.Opts(), kgo.ConsumeTopics(r.out.Name), kgo.FetchIsolationLevel(kgo.ReadCommitted()))...)
	r.check(err)
	defer consumer.Close()
	got := map[int32][]string{}
	for partition := range want {
		for len(got[partition]) < len(want[partition]) {
			fetches := consumer.PollFetches(r.ctx)
			r.check(fetches.Err())
			for record := range fetches.RecordsAll() {
				got[record.Partition] = append(got[record.Partition], describeRecord(record.Key, record.Value, record.Headers))
			}
		}
		if !slices.Equal(got[partition], want[partition]) {
			r.Errorf("partition %d has other records than were produced", partition)
		}
	}
}

func TestRecordsArriveAsTheyWereProduced(t *testing.T) {
	r := newJobRig(t)
	_, owned, c := r.soleMember()
	random, want := rand.New(rand.NewPCG(1, 1)), map[int32][]string{}
	for range 2 {
		r.check(c.Begin())
		r.produceVaried(c, random, want)
		r.check(c.Commit(r.ctx, offsetsAt(1, owned...)))
	}
	r.expectRecords(want)
}

func TestBatchesKeepTheirOrderThroughFailures(t *testing.T) {
	inBothProtocols(t, func(r *jobRig, fake *kfake.Cluster) {
		_, owned, c := r.soleMember()
		random, want := rand.New(rand.NewPCG(2, 2)), map[int32][]string{}
		for _, setback := range []func(){
			func() {
				fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: r.out.Name, Partitions: []int32{1}, Err: kerr.NotEnoughReplicas, Count: 2})
			},
			fake.ShufflePartitionLeaders,
			func() {
				fake.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
					return nil, errors.New("the connection is cut"), true
				})
			},
		} {
			r.check(c.Begin())
			for range 2 {
				r.produceVaried(c, random, want)
				setback()
				_, err := c.Flush(r.ctx)
				r.check(err)
			}
			r.check(c.Commit(r.ctx, offsetsAt(1, owned...)))
		}
		r.expectRecords(want)
	})
}

func TestAReplacedProducerCannotWriteOrCommit(t *testing.T) {
	inBothProtocols(t, func(r *jobRig, _ *kfake.Cluster) {
		a, owned, replaced := r.soleMember()
		r.begin(replaced, "stale")
		c := a.committer()
		replaced.Produce(r.out.Name, 0, nil, []byte("staler"), nil)
		if replaced.Commit(r.ctx, offsetsAt(1, owned...)) == nil {
			r.Error("committed")
		}
		r.begin(c, "new")
		replaced.Abort(r.ctx)
		r.check(c.Commit(r.ctx, offsetsAt(2, owned...)))
		r.expectResults("new")
	})
}

func TestARecreatedTopicIsNotWrittenTo(t *testing.T) {
	r, _ := newFaultyJobRig(t)
	_, owned, c := r.soleMember()
	r.begin(c, "old")
	r.check(c.Commit(r.ctx, offsetsAt(1, owned...)))
	_, err := r.admin.DeleteTopic(r.ctx, r.out.Name)
	r.check(err)
	r.ensure("out", kafka.Results, 3)
	r.check(c.Begin())
	c.Produce(r.out.Name, 0, nil, []byte("lost"), nil)
	if err := c.Commit(r.ctx, offsetsAt(2, owned...)); !errors.Is(err, kafka.ErrTopicRecreated) {
		t.Errorf("got %v", err)
	}
}

func TestKeysReachAddedPartitionsOnceTheTopicIsLookedUp(t *testing.T) {
	r, _ := newFaultyJobRig(t)
	_, _, c := r.soleMember()
	_, err := r.admin.CreatePartitions(r.ctx, 2, r.out.Name)
	r.check(err)
	r.begin(c, "first")
	for i := range 100 {
		c.Produce(r.out.Name, -1, []byte(strconv.Itoa(i)), nil, nil)
	}
	if ends, err := c.Flush(r.ctx); len(ends) != 5 {
		t.Errorf("wrote to %v: %v", ends, err)
	}
}
