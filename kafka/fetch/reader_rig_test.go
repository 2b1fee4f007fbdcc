package fetch_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/testkit/kafkatest"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
)

const endless = math.MaxInt64

// A readRig is one topic, and the means to write and read it.
type readRig struct {
	*testing.T
	ctx     context.Context
	brokers []string
	cluster *kafka.Cluster
	writer  *kgo.Client
	admin   *kadm.Client
	topic   string
	topicID [16]byte

	reader *fetch.Reader
	values map[int32][]string // all that was received
	next   map[int32]int64
	atEnd  map[int32]bool // whether the last chunk was empty
}

func newReadRig(t *testing.T, partitions int32, settings map[string]*string) *readRig {
	t.Parallel()
	return newReadRigOn(t, kafkatest.Brokers(t), partitions, settings)
}

// newFaultyReadRig always uses embedded brokers, whose faults the test controls.
func newFaultyReadRig(t *testing.T, partitions int32, opts ...kfake.Opt) (*readRig, *kfake.Cluster) {
	fake := kafkatest.StartFake(t, opts...)
	return newReadRigOn(t, fake.ListenAddrs(), partitions, nil), fake
}

func newReadRigOn(t *testing.T, brokers []string, partitions int32, settings map[string]*string) *readRig {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	r := &readRig{
		T: t, ctx: ctx, brokers: brokers, topic: kafkatest.Prefix(t) + "read",
		values: map[int32][]string{}, next: map[int32]int64{}, atEnd: map[int32]bool{},
	}
	var err error
	r.cluster, err = kafka.Connect(ctx, []kgo.Opt{kgo.SeedBrokers(brokers...)}, slog.New(slog.DiscardHandler))
	r.check(err)
	t.Cleanup(r.cluster.Close)
	r.writer = r.client()
	r.admin = kadm.NewClient(r.writer)
	r.topicID = r.createTopic(partitions, settings)
	return r
}

func (r *readRig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *readRig) createTopic(partitions int32, settings map[string]*string) [16]byte {
	created, err := r.admin.CreateTopic(r.ctx, partitions, -1, settings, r.topic)
	r.check(err)
	for { // brokers learn of it after the controller has answered
		topic, _, err := r.cluster.Topic(r.ctx, r.topic)
		r.check(err)
		if topic.ID == created.ID {
			return created.ID
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (r *readRig) client(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(r.brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(20 * time.Millisecond), kgo.UnknownTopicRetries(-1),
	}, opts...)...)
	r.check(err)
	r.Cleanup(client.Close)
	return client
}

// transaction opens one, on a client of its own.
func (r *readRig) transaction() *kgo.Client {
	client := r.client(kgo.TransactionalID(rand.Text()), kgo.TransactionTimeout(2*time.Minute))
	r.check(client.BeginTransaction())
	return client
}

func (r *readRig) partition(index int32) kafka.Partition {
	return kafka.Partition{Topic: r.topic, Index: index}
}

// write produces values, each its own key, and gives the offset after the last.
func (r *readRig) write(client *kgo.Client, partition int32, values ...string) int64 {
	r.Helper()
	var records []*kgo.Record
	for _, v := range values {
		records = append(records, &kgo.Record{Topic: r.topic, Partition: partition, Key: []byte(v), Value: []byte(v)})
	}
	r.check(client.ProduceSync(r.ctx, records...).FirstErr())
	return records[len(records)-1].Offset + 1
}

// numerals gives the numbers in [from, to) as text.
func numerals(from, to int) (values []string) {
	for i := from; i < to; i++ {
		values = append(values, strconv.Itoa(i))
	}
	return values
}

// read starts the reader, and adds the partitions from their start.
func (r *readRig) read(o fetch.Options, partitions ...int32) {
	var err error
	r.reader, err = fetch.NewReader(r.cluster, o)
	r.check(err)
	r.Cleanup(r.reader.Close)
	for _, p := range partitions {
		r.reader.Add(r.partition(p), r.topicID, 0, endless, 0)
	}
}

// receive takes the next chunk and notes what it holds.
func (r *readRig) receive() (chunk *fetch.Chunk, last record.Batch) {
	r.Helper()
	select {
	case chunk = <-r.reader.Chunks():
	case <-r.ctx.Done():
		r.Fatalf("no chunk came; read up to %v", r.next)
	}
	p := chunk.Partition.Index
	r.next[p], r.atEnd[p] = chunk.Next, chunk.Empty() && chunk.Err == nil
	if r.atEnd[p] && chunk.Next < chunk.End {
		r.Fatalf("an empty chunk at %d, before the end at %d", chunk.Next, chunk.End)
	}
	var u fetch.Unpacker
	for u.Start(chunk); u.More(); {
		_, err := u.Next(&last, 1000)
		r.check(err)
		r.values[p] = appendValues(r.values[p], &last)
	}
	return chunk, last
}

func appendValues(values []string, batch *record.Batch) []string {
	for _, v := range batch.Values {
		values = append(values, string(v))
	}
	return values
}

func (r *readRig) receiveUntil(done func() bool) {
	r.Helper()
	for !done() {
		chunk, _ := r.receive()
		r.check(chunk.Err)
	}
}

// expect reads a partition to its end, and compares all that it has given.
func (r *readRig) expect(partition int32, want ...string) {
	r.Helper()
	r.receiveUntil(func() bool { return len(r.values[partition]) >= len(want) && r.atEnd[partition] })
	r.same(fmt.Sprint("partition ", partition), r.values[partition], want)
}

func (r *readRig) same(what string, got, want []string) {
	r.Helper()
	if !slices.Equal(got, want) {
		r.Errorf("%s gave %d values, want %d:\n%.20q\n%.20q", what, len(got), len(want), got[:min(len(got), 50)], want[:min(len(want), 50)])
	}
}

func (r *readRig) awaitError() error {
	r.Helper()
	for {
		if chunk, _ := r.receive(); chunk.Err != nil {
			return chunk.Err
		}
	}
}

func (r *readRig) replay(partition int32, from, to int64) (values []string, err error) {
	err = fetch.Replay(r.ctx, r.cluster, r.partition(partition), from, to, func(batch *record.Batch) error {
		values = appendValues(values, batch)
		return nil
	})
	return values, err
}
