package fetch_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/kafka/fetch"
)

// stored returns a partition's batches as its leader sends them.
func (r *readRig) stored(fake *kfake.Cluster, partition int32) []byte {
	request, p := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.PartitionMaxBytes = partition, 1<<20
	request.Topics = []kmsg.FetchRequestTopic{{Topic: r.topic, TopicID: r.topicID, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	reply, err := request.RequestWith(r.ctx, r.writer.Broker(int(fake.LeaderFor(r.topic, partition))))
	r.check(err)
	return reply.Topics[0].Partitions[0].RecordBatches
}

// answerFetches lets a test fill in each partition of the replies, whose logs all end at the given offset.
func answerFetches(fake *kfake.Cluster, end int64, fill func(*kmsg.FetchRequest, int, *kmsg.FetchResponseTopicPartition)) {
	fake.ControlKey(kmsg.Fetch.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		request := r.(*kmsg.FetchRequest)
		topic := kmsg.FetchResponseTopic{TopicID: request.Topics[0].TopicID}
		for i, asked := range request.Topics[0].Partitions {
			p := kmsg.NewFetchResponseTopicPartition()
			if p.Partition, p.HighWatermark, p.LastStableOffset = asked.Partition, end, end; asked.FetchOffset < end {
				fill(request, i, &p)
			}
			topic.Partitions = append(topic.Partitions, p)
		}
		reply := request.ResponseKind().(*kmsg.FetchResponse)
		reply.Topics = []kmsg.FetchResponseTopic{topic}
		return reply, nil, true
	})
}

// A read from tiered storage takes time, and uses up the reply's promise of one whole batch (KAFKA-19795).
func TestASlowPartitionStarvesNoOther(t *testing.T) {
	r, fake := newFaultyReadRig(t, 2, kfake.NumBrokers(1))
	r.write(r.writer, 0, "remote")
	r.write(r.writer, 1, "local")
	logs, localRead := [][]byte{r.stored(fake, 0), r.stored(fake, 1)}, false
	answerFetches(fake, 1, func(request *kmsg.FetchRequest, place int, p *kmsg.FetchResponseTopicPartition) {
		if p.Partition == 1 && place == 0 || p.Partition == 0 && localRead && request.MaxWaitMillis >= 600 {
			p.RecordBatches, localRead = logs[p.Partition], true
		}
	})
	r.read(fetch.Options{FetchBytes: 1}, 0, 1)
	r.expect(1, "local")
	r.expect(0, "remote")
}

func TestDamageOnTheWayIsFetchedAgain(t *testing.T) {
	r, fake := newFaultyReadRig(t, 1, kfake.NumBrokers(1))
	r.write(r.writer, 0, "a")
	wellFormed, fetches := r.stored(fake, 0), 0
	answerFetches(fake, 1, func(_ *kmsg.FetchRequest, _ int, p *kmsg.FetchResponseTopicPartition) {
		p.RecordBatches = slices.Clone(wellFormed)
		if fetches++; fetches <= 2 {
			p.RecordBatches[len(wellFormed)-2]++
		}
	})
	r.read(fetch.Options{}, 0)
	r.expect(0, "a")
}

func TestReaderGoesToThePreferredReplica(t *testing.T) {
	r, fake := newFaultyReadRig(t, 1, kfake.NumBrokers(2))
	r.write(r.writer, 0, "a")
	log, follower := r.stored(fake, 0), 1-fake.LeaderFor(r.topic, 0)
	answerFetches(fake, 1, func(_ *kmsg.FetchRequest, _ int, p *kmsg.FetchResponseTopicPartition) {
		if fake.CurrentNode() == follower {
			p.RecordBatches = log
		} else {
			p.PreferredReadReplica = follower
		}
	})
	r.read(fetch.Options{}, 0)
	r.expect(0, "a")
}

func TestReaderNoticesATruncatedLog(t *testing.T) {
	r, fake := newFaultyReadRig(t, 1, kfake.NumBrokers(2))
	r.write(r.writer, 0, numerals(0, 10)...)
	r.read(fetch.Options{}, 0)
	r.expect(0, numerals(0, 10)...)
	last, _ := r.receive()

	// The new leader has only the first six records, and others in place of the rest.
	fake.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		reply := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		reply.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: r.topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 6}}}}
		return reply, nil, true
	})
	r.check(fake.MoveTopicPartition(r.topic, 0, 1-fake.LeaderFor(r.topic, 0)))
	r.write(r.writer, 0, numerals(10, 20)...)
	for _, when := range []string{"while reading", "at a start"} {
		if got, ok := errors.AsType[*fetch.Truncated](r.awaitError()); !ok || *got != (fetch.Truncated{Wanted: 10, End: 6}) {
			t.Errorf("%s: got %v", when, got)
		}
		r.reader.Resume(r.partition(0), r.topicID, last.Next, last.Epoch, endless, 0)
	}
	r.same("the log", r.values[0], numerals(0, 10))
}
