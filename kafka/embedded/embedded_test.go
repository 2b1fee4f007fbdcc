package embedded

import (
	"log/slog"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/kafka"
)

func mustWork(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startWith(t *testing.T, topics map[string]kafka.Role, producer ...kgo.Opt) (*Broker, *kgo.Client) {
	t.Parallel()
	b, err := Start(0)
	mustWork(t, err)
	t.Cleanup(b.Close)
	cluster, err := kafka.Connect(t.Context(), []kgo.Opt{kgo.SeedBrokers(b.Addr())}, slog.New(slog.DiscardHandler))
	mustWork(t, err)
	t.Cleanup(cluster.Close)
	for name, role := range topics {
		_, err := cluster.EnsureTopic(t.Context(), name, role, 1)
		mustWork(t, err)
	}
	client, err := cluster.Conn.NewClient(producer...)
	mustWork(t, err)
	t.Cleanup(client.Close)
	return b, client
}

func TestEmbeddedBrokerForgetsOnlyOldRecordsOfLargeTopics(t *testing.T) {
	b, client := startWith(t, map[string]kafka.Role{"large": kafka.Results, "small": kafka.Input, "shuffle": kafka.Shuffle},
		kgo.AllowAutoTopicCreation(), kgo.ProducerBatchCompression(kgo.NoCompression()))
	for range sweepsKept + 2 {
		for topic, size := range map[string]int{"large": 900_000, "automatic": 900_000, "shuffle": 900_000, "small": 1} {
			for range 2 {
				mustWork(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: make([]byte, size), Timestamp: time.Unix(1, 0)}).FirstErr())
			}
		}
		b.trim()
		b.fake.ApplyRetention()
	}
	for topic, want := range map[string]int64{"large": 4, "automatic": 4, "shuffle": 0, "small": 0} {
		if got := b.fake.PartitionInfo(topic, 0).LogStartOffset; got != want {
			t.Errorf("%s starts at %d, want %d", topic, got, want)
		}
	}
}

func TestEmbeddedBrokerCompactsBetweenTransactions(t *testing.T) {
	b, client := startWith(t, map[string]kafka.Role{"state": kafka.Changelog}, kgo.TransactionalID("writer"))
	write := func(values ...string) {
		mustWork(t, client.BeginTransaction())
		for _, value := range values {
			mustWork(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "state", Key: []byte("key"), Value: []byte(value)}).FirstErr())
		}
	}
	write("replaced", "committed")
	mustWork(t, client.EndTransaction(t.Context(), kgo.TryCommit))
	write("aborted", "aborted")
	done := b.compactWhenSettled()
	mustWork(t, client.EndTransaction(t.Context(), kgo.TryAbort))
	mustWork(t, client.Ping(t.Context()))
	<-done
	if start := b.fake.PartitionInfo("state", 0).LogStartOffset; start != 1 {
		t.Errorf("the log starts at %d, want the committed value at 1", start)
	}
}
