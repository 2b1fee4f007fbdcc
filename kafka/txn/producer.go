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
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/internal/conn"
)

// A producer holds a transactional ID at one epoch. It never asks for another by itself, which would
// abort what it had written: a producer that Kafka refuses is replaced whole.
//
// It speaks both of Kafka's transaction protocols. In version 1, partitions and the group are added to a
// transaction by requests of their own. In version 2 (KIP-890), writing adds them, and each end brings
// a new epoch, which shuts out delayed requests.
type producer struct {
	conn       *conn.Conn
	client     *kgo.Client
	name       string
	version2   bool // transaction.version 2
	unanswered unanswered
	producerEpoch
	accumulator
}

type producerEpoch struct {
	id    int64
	epoch int16
}

// newProducer takes over a transactional ID, which settles any transaction of a predecessor's.
func newProducer(ctx context.Context, c *conn.Conn, name string, topics []kafka.Topic, timeout time.Duration) (*producer, error) {
	p := &producer{conn: c, name: name, accumulator: newAccumulator(topics)}
	doing := "taking over transactional ID " + name
	err := c.Retry(ctx, doing, func() (err error) {
		p.version2, err = hasVersion2(ctx, c)
		return err
	})
	if err != nil {
		return nil, err
	}
	if p.client, err = c.NewClient(transactionVersions(p.version2), kgo.WithHooks(&p.unanswered)); err != nil {
		return nil, err
	}
	req := kmsg.NewPtrInitProducerIDRequest()
	req.TransactionalID, req.TransactionTimeoutMillis = &name, int32(timeout.Milliseconds())
	err = c.Retry(ctx, doing, func() error {
		resp, err := req.RequestWith(ctx, p.client)
		if err != nil {
			return err
		}
		if err = kerr.ErrorForCode(resp.ErrorCode); errors.Is(err, kerr.InvalidTransactionTimeout) {
			return &kafka.Fatal{Problem: doing, Err: err, Remedy: fmt.Sprintf("raise the brokers' transaction.max.timeout.ms to %d", timeout.Milliseconds())}
		}
		p.producerEpoch = producerEpoch{resp.ProducerID, resp.ProducerEpoch}
		return err
	})
	if err != nil {
		p.client.Close()
		return nil, err
	}
	return p, nil
}

func hasVersion2(ctx context.Context, c *conn.Conn) (bool, error) {
	resp, err := c.AskVersions(ctx)
	if err != nil {
		return false, err
	}
	offered := kversion.FromApiVersionsResponse(resp)
	for key, least := range map[kmsg.Key]int16{kmsg.Produce: 12, kmsg.TxnOffsetCommit: 5, kmsg.EndTxn: 5} {
		if version, _ := offered.LookupMaxKeyVersion(key.Int16()); version < least {
			return false, nil
		}
	}
	for _, feature := range resp.FinalizedFeatures {
		if feature.Name == "transaction.version" && feature.MaxVersionLevel >= 2 {
			return true, nil
		}
	}
	return false, nil
}

// transactionVersions caps the requests, since their versions tell a broker which protocol is meant.
func transactionVersions(version2 bool) kgo.Opt {
	caps := map[kmsg.Key]int16{kmsg.Produce: 11, kmsg.AddPartitionsToTxn: 3, kmsg.TxnOffsetCommit: 4, kmsg.EndTxn: 4}
	if version2 {
		caps = map[kmsg.Key]int16{kmsg.Produce: 13, kmsg.TxnOffsetCommit: 5, kmsg.EndTxn: 5}
	}
	return conn.UpTo(caps)
}

// addPartitions must precede a partition's first records in each transaction.
func (p *producer) addPartitions(ctx context.Context, queues []*queue) error {
	var fresh []kafka.Partition
	for _, q := range queues {
		if !q.added {
			fresh, q.added = append(fresh, q.partition()), true
		}
	}
	if p.version2 || len(fresh) == 0 {
		return nil
	}
	return p.conn.Retry(ctx, "adding partitions to a transaction", func() error {
		req := kmsg.NewPtrAddPartitionsToTxnRequest()
		req.TransactionalID, req.ProducerID, req.ProducerEpoch = p.name, p.id, p.epoch
		for topic, indexes := range kafka.ByTopic(fresh) {
			req.Topics = append(req.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic, Partitions: indexes})
		}
		resp, err := req.RequestWith(ctx, p.client)
		if err != nil {
			return err
		}
		var skipped error // the answer for the others when one is refused
		for _, t := range resp.Topics {
			for _, partition := range t.Partitions {
				if err := kerr.ErrorForCode(partition.ErrorCode); errors.Is(err, kerr.OperationNotAttempted) {
					skipped = err
				} else if d := p.topics[t.Topic]; err != nil && d != nil {
					return d.noteError(err)
				}
			}
		}
		return cmp.Or(skipped, kerr.ErrorForCode(resp.ErrorCode))
	})
}

// addOffsets must precede the group's offsets in each transaction.
func (p *producer) addOffsets(ctx context.Context, group string) error {
	if p.version2 {
		return nil
	}
	req := kmsg.NewPtrAddOffsetsToTxnRequest()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch, req.Group = p.name, p.id, p.epoch, group
	return p.conn.Retry(ctx, "adding the group to a transaction", func() error {
		resp, err := req.RequestWith(ctx, p.client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
}

// end commits or aborts. Kafka answers a repeat of the request as it did the first.
func (p *producer) end(ctx context.Context, doing string, commit bool) error {
	req := kmsg.NewPtrEndTxnRequest()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch, req.Commit = p.name, p.id, p.epoch, commit
	next := p.producerEpoch
	err := p.conn.Retry(ctx, doing, func() error {
		resp, err := req.RequestWith(ctx, p.client)
		if err != nil {
			return err
		}
		if resp.ErrorCode == 0 && resp.Version >= 5 && resp.ProducerID >= 0 {
			next = producerEpoch{resp.ProducerID, resp.ProducerEpoch}
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
	if err != nil {
		return err
	}
	for _, d := range p.topics {
		for _, q := range d.queues {
			if q.added = false; next != p.producerEpoch {
				q.sequence = 0
			}
		}
	}
	p.producerEpoch = next
	return nil
}
