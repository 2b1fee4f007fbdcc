package fetch_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/testkit/kafkatest"
	"github.com/weir/weir/kafka/fetch"
)

func TestReplayRunsConcurrently(t *testing.T) {
	r := newReadRig(t, 8, nil)
	for p := range int32(8) {
		r.write(r.writer, p, numerals(0, 5000)...)
	}
	var replays sync.WaitGroup
	for p := range 8 {
		replays.Go(func() {
			from, to := p*100, p*700 // nothing at all for the first
			got, err := r.replay(int32(p), int64(from), int64(to))
			r.same(fmt.Sprintf("partition %d (%v)", p, err), got, numerals(from, to))
		})
	}
	replays.Wait()
}

func TestReplayWaitsOutAnOpenTransaction(t *testing.T) {
	r := newReadRig(t, 1, nil)
	r.write(r.writer, 0, "before")
	open := r.transaction()
	r.write(open, 0, "aborted")
	end := r.write(r.writer, 0, "after")
	var got []string
	r.check(fetch.Replay(r.ctx, r.cluster, r.partition(0), 0, end, func(batch *record.Batch) error {
		if got = appendValues(got, batch); len(got) == 1 {
			return open.EndTransaction(r.ctx, kgo.TryAbort)
		}
		return nil
	}))
	r.same("the replay", got, []string{"before", "after"})

	got, err := r.replay(0, end, end+1)
	r.check(err)
	r.same("the marker", got, nil)
}

func TestReplayCrossesCompactedGaps(t *testing.T) {
	t.Parallel()
	fake, err := kfake.NewCluster()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(fake.Close)
	r := newReadRigOn(t, fake.ListenAddrs(), 1, map[string]*string{"cleanup.policy": new("compact")})
	for _, v := range []string{"a", "b", "b", "b", "c"} {
		r.write(r.writer, 0, v)
	}
	fake.Compact()
	for to, want := range map[int64][]string{3: {"a"}, 5: {"a", "b", "c"}} {
		got, err := r.replay(0, 0, to)
		r.check(err)
		r.same(fmt.Sprint("up to ", to), got, want)
	}
}

// withholdRecords answers the next fetches with no records, although the partition's end lies ahead.
func withholdRecords(fake *kfake.Cluster, fetches int, end int64) {
	fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		if fetches--; fetches == 0 {
			fake.DropControl()
		}
		reply := request.ResponseKind().(*kmsg.FetchResponse)
		reply.Topics = []kmsg.FetchResponseTopic{{
			TopicID:    request.(*kmsg.FetchRequest).Topics[0].TopicID,
			Partitions: []kmsg.FetchResponseTopicPartition{{HighWatermark: end, LastStableOffset: end}},
		}}
		return reply, nil, true
	})
}

func TestEmptyRepliesMoveNothing(t *testing.T) {
	for _, policy := range []string{"delete", "compact"} {
		t.Run(policy, func(t *testing.T) {
			fake := kafkatest.StartFake(t, kfake.NumBrokers(1))
			r := newReadRigOn(t, fake.ListenAddrs(), 1, map[string]*string{"cleanup.policy": &policy})
			end := r.write(r.writer, 0, "a", "b")
			withholdRecords(fake, 8, end)
			got, err := r.replay(0, 0, end)
			r.check(err)
			r.same("the replay", got, []string{"a", "b"})

			withholdRecords(fake, 8, end)
			r.read(fetch.Options{}, 0)
			r.expect(0, "a", "b")
		})
	}
}

func TestReplayStopsEarly(t *testing.T) {
	r, fake := newFaultyReadRig(t, 1)
	end := r.write(r.writer, 0, "a", "b")
	full := errors.New("the disk is full")
	if err := fetch.Replay(r.ctx, r.cluster, r.partition(0), 0, end, func(*record.Batch) error { return full }); !errors.Is(err, full) {
		t.Errorf("a failed visit gave %v", err)
	}

	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	if err := fetch.Replay(ctx, r.cluster, r.partition(0), 0, end+1, func(*record.Batch) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelling gave %v", err)
	}

	r.check(fake.DeleteRecords(r.topic, 0, 1))
	_, err := r.replay(0, 0, end)
	if _, ok := errors.AsType[*fetch.OutOfRange](err); !ok {
		t.Errorf("deleted records gave %v", err)
	}
}
