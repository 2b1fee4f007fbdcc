// Package kafka looks up, creates and deletes a cluster's topics, and reads their offsets.
//
// The packages below it do the rest: fetch reads records, group shares partitions among instances, txn writes
// transactions, and embedded is a broker for development and tests.
package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/kafka/internal/conn"
)

// A Partition is one partition of a topic.
type Partition struct {
	Topic string
	Index int32
}

// String names the partition as Kafka's own tools do.
func (p Partition) String() string { return fmt.Sprintf("%s-%d", p.Topic, p.Index) }

// Compare orders partitions by topic, and then by index.
func (p Partition) Compare(other Partition) int {
	return cmp.Or(cmp.Compare(p.Topic, other.Topic), cmp.Compare(p.Index, other.Index))
}

// A Cluster is a connection to Kafka. Its methods may be called concurrently.
type Cluster struct {
	Conn  *conn.Conn // for the packages below this one
	admin *kadm.Client
}

// A Fatal is an error that retrying cannot mend.
type Fatal = conn.Fatal

// ErrTopicRecreated says that the topic which was being read or written is gone, whether or not another has taken its name.
var ErrTopicRecreated = errors.New("the topic was deleted or recreated")

// Connect returns once a broker has answered. It waits for brokers that cannot be reached,
// and returns a *Fatal if they refuse the credentials.
func Connect(ctx context.Context, options []kgo.Opt, log *slog.Logger) (*Cluster, error) {
	opened, err := conn.Open(ctx, options, log)
	if err != nil {
		return nil, err
	}
	return &Cluster{Conn: opened, admin: kadm.NewClient(opened.Client)}, nil
}

// Close ends the connection. Readers, groups and committers are closed separately.
func (c *Cluster) Close() { c.Conn.Client.Close() }

// CheckExactlyOnce refuses brokers that cannot fence a transaction by its member of the group (KIP-447, Kafka 2.5).
// franz-go would leave those fields out of its requests without a word, and a rebalance could then count records twice.
func (c *Cluster) CheckExactlyOnce() error {
	const remedy = "use Kafka 2.8 or later"
	if !c.Conn.Offers(kmsg.TxnOffsetCommit, 3) || !c.Conn.Offers(kmsg.OffsetFetch, 7) {
		return &Fatal{Problem: "the brokers are too old, or lack the transactions that exactly-once results need", Remedy: remedy}
	}
	if !c.Conn.Offers(kmsg.Metadata, 10) {
		c.Conn.Log.Warn("the brokers give topics no IDs, so Weir cannot tell that one was deleted and created again; " + remedy)
	}
	return nil
}

// CheckReadable returns a *Fatal if the brokers would refuse to let a topic be read. It is for a changelog,
// where that would otherwise show only on the day that state has to be restored.
func (c *Cluster) CheckReadable(ctx context.Context, topic Topic) error {
	req := kmsg.NewPtrFetchRequest()
	req.MaxBytes = 1
	req.Topics = []kmsg.FetchRequestTopic{{Topic: topic.Name, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{kmsg.NewFetchRequestTopicPartition()}}}
	resp, err := req.RequestWith(ctx, c.Conn.Client) // any broker will do: rights are checked before leadership
	if err != nil || len(resp.Topics) == 0 || len(resp.Topics[0].Partitions) == 0 {
		return nil // other trouble shows, with its cause, where the topic is used
	}
	if code := resp.Topics[0].Partitions[0].ErrorCode; code == kerr.TopicAuthorizationFailed.Code {
		return conn.Wrap("reading topic "+topic.Name, kerr.ErrorForCode(code))
	}
	return nil
}
