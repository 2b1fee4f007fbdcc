// Package txn writes a group member's records and offsets in Kafka transactions.
package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/group"
	"github.com/weir/weir/kafka/internal/conn"
)

// A Committer writes a member's transactions, one at a time and from one goroutine at a time.
//
// After any error the outcome may be unknown, and the committer refuses further work: Abort it, Close it,
// and make a new one, which settles the transaction either way. Only then read back what was committed.
type Committer struct {
	member   *group.Member
	producer *producer
	broken   error

	// The open transaction.
	open    bool
	fence   group.Fence
	now     time.Time
	written bool // Kafka may know of it
}

// NewCommitter takes over the instance's transactional ID, which settles any transaction of a predecessor's.
// It may write to the given topics. Kafka aborts a transaction that is open for longer than the timeout.
func NewCommitter(ctx context.Context, c *kafka.Cluster, member *group.Member, topics []kafka.Topic, timeout time.Duration) (*Committer, error) {
	id, err := member.TransactionalID()
	if err != nil {
		return nil, err
	}
	producer, err := newProducer(ctx, c.Conn, id, topics, timeout)
	if err != nil {
		return nil, err
	}
	return &Committer{member: member, producer: producer}, nil
}

// Close releases the committer. A transaction that is still open stays so until it is settled or times out.
func (c *Committer) Close() { c.producer.client.Close() }

// Begin opens a transaction. It can commit only for partitions that the member owns from now until then.
func (c *Committer) Begin() error {
	if c.broken != nil {
		return c.broken
	}
	if c.open {
		return c.fail(errors.New("a transaction is already open"))
	}
	if !c.producer.version2 && c.producer.unanswered.Load() != 0 {
		return c.fail(errUnanswered)
	}
	c.open, c.fence, c.now, c.written = true, c.member.Fence(), time.Now(), false
	return nil
}

// Produce copies a record into the transaction. Partition -1 chooses by key, as Java's producer does.
// Flush reports any failure.
func (c *Committer) Produce(topic string, partition int32, key, value []byte, headers []kgo.RecordHeader) {
	c.producer.add(topic, partition, key, value, headers, unstamped)
}

// ProduceAt is Produce with a timestamp in Unix milliseconds. A negative one stands for the present.
func (c *Committer) ProduceAt(topic string, partition int32, key, value []byte, headers []kgo.RecordHeader, timestamp int64) {
	c.producer.add(topic, partition, key, value, headers, max(timestamp, unstamped))
}

// Flush sends what was produced since the last Flush, and waits until the brokers have all of it.
// It returns the offset after the last of those records in each partition.
func (c *Committer) Flush(ctx context.Context) (map[kafka.Partition]int64, error) {
	queues, failed := c.producer.take()
	if err := cmp.Or(c.broken, failed); err != nil {
		return nil, c.fail(err)
	}
	if !c.open {
		return nil, c.fail(errors.New("no transaction is open"))
	}
	c.written = c.written || len(queues) > 0
	if err := c.producer.send(ctx, queues, c.now); err != nil {
		return nil, c.fail(err)
	}
	ends := make(map[kafka.Partition]int64, len(queues))
	for _, q := range queues {
		ends[q.partition()] = q.end
		c.producer.refused, q.refused = append(c.producer.refused, q.refused...), nil
	}
	return ends, nil
}

// TakeRefused returns the records that have been flushed and that their topics refused. The caller then answers
// for them: Commit fails if there is a refusal that was not taken.
func (c *Committer) TakeRefused() (refused []Refusal) {
	refused, c.producer.refused = c.producer.refused, nil
	return refused
}

// Commit flushes, and commits the records together with the offsets. It needs at least one of each, and only offsets
// make the group fence a transaction. It waits out a rebalance through which the member keeps the offsets' partitions;
// if the member does not, the error is group.ErrFenced.
func (c *Committer) Commit(ctx context.Context, offsets map[kafka.Partition]kafka.Offset) error {
	if _, err := c.Flush(ctx); err != nil {
		return err
	}
	if refused := c.TakeRefused(); len(refused) > 0 {
		return c.fail(refused[0].Fatal())
	}
	if !c.written || len(offsets) == 0 {
		return c.fail(errors.New("a commit needs at least one record and at least one offset"))
	}
	if err := c.producer.addOffsets(ctx, c.fence.Group); err != nil {
		return c.fail(err)
	}
	err := c.producer.conn.Retry(ctx, "committing the group's offsets", func() error {
		return c.fence.Commit(ctx, offsets, func(as group.Identity) error {
			for part := range kafka.SplitCommit(c.fence.Group, offsets) {
				if err := c.sendOffsets(ctx, as, part, offsets); err != nil {
					return err
				}
			}
			return nil
		})
	})
	if err != nil {
		return c.fail(err)
	}
	if err := c.producer.end(ctx, "committing a transaction", true); err != nil {
		return c.fail(err)
	}
	c.open = false
	return nil
}

// Abort tries to end the transaction, so that readers need not wait for it to time out.
// It cannot undo a Commit that failed with its outcome unknown.
func (c *Committer) Abort(ctx context.Context) {
	unsent, _ := c.producer.take()
	for _, q := range unsent {
		q.batches = nil
	}
	if c.open && c.written {
		if err := c.producer.end(ctx, "aborting a transaction", false); err != nil {
			c.producer.conn.Log.Debug("left a transaction to be settled later", "error", c.fail(err))
		}
	}
	c.open, c.producer.refused = false, nil
}

func (c *Committer) fail(err error) error {
	c.broken = cmp.Or(c.broken, err)
	return err
}

func (c *Committer) sendOffsets(ctx context.Context, as group.Identity, part []kafka.Partition, offsets map[kafka.Partition]kafka.Offset) error {
	req := kmsg.NewPtrTxnOffsetCommitRequest()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch = c.producer.name, c.producer.id, c.producer.epoch
	req.Group, req.InstanceID = c.fence.Group, &c.fence.Instance
	req.MemberID, req.Generation = as.MemberID, as.Generation
	for topic, indexes := range kafka.ByTopic(part) {
		t := kmsg.TxnOffsetCommitRequestTopic{Topic: topic}
		for _, index := range indexes {
			offset := offsets[kafka.Partition{Topic: topic, Index: index}]
			t.Partitions = append(t.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{
				Partition: index, Offset: offset.At, LeaderEpoch: -1, Metadata: &offset.Metadata,
			})
		}
		req.Topics = append(req.Topics, t)
	}
	resp, err := req.RequestWith(ctx, c.producer.client)
	if err != nil {
		return err
	}
	// Kafka would commit the transaction even if it has refused every offset.
	accepted := 0
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return conn.Wrap("committing the offset of "+kafka.Partition{Topic: t.Topic, Index: p.Partition}.String(), err)
			}
			accepted++
		}
	}
	if accepted != len(part) {
		return fmt.Errorf("the coordinator answered for %d of %d partitions", accepted, len(part))
	}
	return nil
}
