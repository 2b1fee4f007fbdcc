package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Committer writes a member's transactions, one at a time and from one goroutine at a time.
//
// After any error the outcome may be unknown, and the committer refuses further work: Abort it, Close it,
// and make a new one, which settles the transaction either way. Only then read back what was committed.
type Committer struct {
	group   *Group
	client  *kgo.Client
	offsets *kgo.Client // see NewCommitter
	id      string
	broken  error

	// The open transaction.
	open     bool
	began    moment
	now      time.Time
	producer producerEpoch // of its records; zero until one is acknowledged
	outbox   outbox
}

// NewCommitter takes over the instance's transactional ID, which settles any transaction of a predecessor's.
// It may write to the given topics. Kafka aborts a transaction that is open for longer than the timeout.
func (g *Group) NewCommitter(ctx context.Context, topics []Topic, timeout time.Duration) (*Committer, error) {
	if failed := g.failure.Load(); failed != nil {
		return nil, *failed // the ID may be a successor's by now
	}
	id := transactionalID(g.options.Name, g.options.Instance)
	client, err := g.cluster.newClient(
		kgo.TransactionalID(id),
		kgo.TransactionTimeout(timeout),
		kgo.ConcurrentTransactionsBackoff(2*time.Millisecond),
		kgo.MetadataMinAge(10*time.Millisecond),               // a produce that is retried waits for metadata first
		kgo.ProducerBatchCompression(kgo.SnappyCompression()), // its encoder is in assembly, and lz4's is not
		kgo.ProducerBatchMaxBytesFn(batchLimits(topics)),
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(partitionerFor)),
		kgo.MaxBufferedRecords(math.MaxInt32),
		// Sending only at Flush makes most commits one request to each broker.
		kgo.ManualFlushing(),
		kgo.ProducerLinger(0),
	)
	if err != nil {
		return nil, err
	}
	// Version 4 is right under both of Kafka's transaction protocols. Capping the producer's own client
	// would keep it from the newer one, which protects against delayed requests.
	offsets, err := g.cluster.newClient(upTo(kmsg.TxnOffsetCommit, 4))
	if err != nil {
		client.Close()
		return nil, err
	}
	c := &Committer{group: g, client: client, offsets: offsets, id: id}
	c.outbox.init()
	doing := "taking over transactional ID " + id
	err = g.cluster.persist(ctx, doing, func() error {
		_, _, err := client.ProducerID(ctx)
		if errors.Is(err, kerr.InvalidTransactionTimeout) {
			return &Fatal{Problem: doing, Err: err, Remedy: fmt.Sprintf("raise the brokers' transaction.max.timeout.ms to %d", timeout.Milliseconds())}
		}
		return err
	})
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func batchLimits(topics []Topic) func(string) int32 {
	const usual, least, most = 1_000_012, 512, 64 << 20 // a request may have 100 MiB
	limits := map[string]int{}
	for _, t := range topics {
		limits[t.Name] = t.MaxMessageBytes
	}
	return func(topic string) int32 { return int32(min(max(cmp.Or(limits[topic], usual), least), most)) }
}

// Close releases the committer. A transaction that is still open stays so until it is settled or times out.
func (c *Committer) Close() {
	c.client.Close()
	c.offsets.Close()
}

// Begin opens a transaction. It can commit only for partitions that the member owns from now until then.
func (c *Committer) Begin() error {
	if c.broken != nil {
		return c.broken
	}
	if err := c.client.BeginTransaction(); err != nil {
		return c.fail(failure("beginning a transaction", err))
	}
	c.open, c.began, c.now, c.producer = true, c.group.tenure.moment(), time.Now(), producerEpoch{}
	return nil
}

// Produce adds a record to the transaction. Partition -1 chooses by key, as Java's producer does.
// The bytes and headers must stay as they are until Flush has returned, which also reports any failure.
func (c *Committer) Produce(topic string, partition int32, key, value []byte, headers []kgo.RecordHeader) {
	r := c.outbox.next()
	r.Topic, r.Partition, r.Key, r.Value, r.Headers, r.Timestamp = topic, partition, key, value, headers, c.now
	c.client.Produce(context.Background(), r, c.outbox.promise)
}

// Flush sends what was produced since the last Flush, and waits until the brokers have all of it.
// It returns the offset after the last of those records in each partition.
func (c *Committer) Flush(ctx context.Context) (map[Partition]int64, error) {
	stopped := c.client.Flush(ctx)
	if stopped != nil {
		c.client.UnsafeAbortBufferedRecords() // safe, as this producer will not write again; frees the caller's bytes
	}
	defer c.outbox.reset()
	if err := cmp.Or(c.broken, failure("writing a transaction's records", stopped), c.outbox.wait()); err != nil {
		return nil, c.fail(err)
	}
	ends := map[Partition]int64{}
	for r := range c.outbox.lastOfRuns() {
		ends[Partition{r.Topic, r.Partition}] = r.Offset + 1
		if err := c.sameProducer(r.ProducerID, r.ProducerEpoch); err != nil {
			return nil, c.fail(err)
		}
	}
	return ends, nil
}

type producerEpoch struct {
	id    int64
	epoch int16
	known bool
}

// sameProducer guards against franz-go renewing the producer ID, which aborts what was written before.
func (c *Committer) sameProducer(id int64, epoch int16) error {
	current := producerEpoch{id, epoch, true}
	if c.producer.known && c.producer != current {
		return errors.New("the producer's epoch changed within a transaction")
	}
	c.producer = current
	return nil
}

// Commit flushes, and commits the records together with the offsets. It needs at least one of each: only offsets make
// the group fence a transaction, and franz-go ends none that has no records. It waits out a rebalance through
// which the member keeps the offsets' partitions; if the member does not, the error is ErrFenced.
func (c *Committer) Commit(ctx context.Context, offsets map[Partition]Offset) error {
	if _, err := c.Flush(ctx); err != nil {
		return err
	}
	if !c.open || !c.producer.known || len(offsets) == 0 {
		return c.fail(errors.New("a commit needs an open transaction, at least one record and at least one offset"))
	}
	id, epoch, err := c.client.ProducerID(ctx)
	if err != nil {
		return c.fail(failure("committing a transaction", err))
	}
	if err := c.sameProducer(id, epoch); err != nil {
		return c.fail(err)
	}
	if err := c.enlistGroup(ctx); err != nil {
		return c.fail(err)
	}
	if err := c.commitOffsets(ctx, offsets); err != nil {
		return c.fail(err)
	}
	if err := c.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return c.fail(failure("committing a transaction", err))
	}
	c.open = false
	return nil
}

// Abort tries to end the transaction, so that readers need not wait for it to time out.
// It cannot undo a Commit that failed with its outcome unknown.
func (c *Committer) Abort(ctx context.Context) {
	err := c.client.AbortBufferedRecords(ctx)
	if err != nil {
		c.client.UnsafeAbortBufferedRecords()
	} else {
		err = c.client.EndTransaction(ctx, kgo.TryAbort)
	}
	c.outbox.reset()
	c.open = false
	if err != nil {
		c.group.cluster.log.Debug("left a transaction to be settled later", "error", c.fail(failure("aborting a transaction", err)))
	}
}

func (c *Committer) fail(err error) error {
	c.broken = cmp.Or(c.broken, err)
	return err
}

func (c *Committer) enlistGroup(ctx context.Context) error {
	req := kmsg.NewPtrAddOffsetsToTxnRequest()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch = c.id, c.producer.id, c.producer.epoch
	req.Group = c.group.options.Name
	return c.group.cluster.persist(ctx, "adding the group to a transaction", func() error {
		resp, err := req.RequestWith(ctx, c.client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
}

func (c *Committer) commitOffsets(ctx context.Context, offsets map[Partition]Offset) error {
	g := c.group
	return g.cluster.persist(ctx, "committing the group's offsets", func() error {
		for {
			as, err := g.tenure.vouch(c.began, offsets)
			if err != nil {
				return err
			}
			switch err := c.sendOffsets(ctx, as, offsets); {
			case errors.Is(err, kerr.IllegalGeneration), errors.Is(err, kerr.RebalanceInProgress):
				if err := g.tenure.awaitSuccessor(ctx, as); err != nil {
					return err
				}
			case errors.Is(err, kerr.UnknownMemberID), errors.Is(err, kerr.FencedInstanceID):
				return errLeftBehind
			default:
				return err
			}
		}
	})
}

func (c *Committer) sendOffsets(ctx context.Context, as membership, offsets map[Partition]Offset) error {
	req := kmsg.NewPtrTxnOffsetCommitRequest()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch = c.id, c.producer.id, c.producer.epoch
	req.Group, req.InstanceID = c.group.options.Name, &c.group.options.Instance
	req.MemberID, req.Generation = as.member, as.generation
	for topic, indexes := range byTopic(slices.Collect(maps.Keys(offsets))) {
		t := kmsg.TxnOffsetCommitRequestTopic{Topic: topic}
		for _, index := range indexes {
			offset := offsets[Partition{topic, index}]
			t.Partitions = append(t.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{
				Partition: index, Offset: offset.At, LeaderEpoch: -1, Metadata: &offset.Metadata,
			})
		}
		req.Topics = append(req.Topics, t)
	}
	resp, err := req.RequestWith(ctx, c.offsets)
	if err != nil {
		return err
	}
	// Kafka would commit the transaction even if it has refused every offset.
	accepted := 0
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return failure("committing the offset of "+Partition{t.Topic, p.Partition}.String(), err)
			}
			accepted++
		}
	}
	if accepted != len(offsets) {
		return fmt.Errorf("the coordinator answered for %d of %d partitions", accepted, len(offsets))
	}
	return nil
}
