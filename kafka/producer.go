package kafka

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
)

// A producer holds a transactional ID at one epoch. It never asks for another by itself, which would
// abort what it had written: a producer that Kafka refuses is replaced whole.
//
// It speaks both of Kafka's transaction protocols. In the first, partitions and the group are added to a
// transaction by requests of their own. In the second (KIP-890), writing adds them, and each end brings
// a new epoch, which shuts out delayed requests.
type producer struct {
	cluster    *Cluster
	client     *kgo.Client
	name       string
	second     bool // protocol
	unanswered unanswered
	producerEpoch
	outbox
}

type producerEpoch struct {
	id    int64
	epoch int16
}

// newProducer takes over a transactional ID, which settles any transaction of a predecessor's.
func (c *Cluster) newProducer(ctx context.Context, name string, topics []Topic, timeout time.Duration) (*producer, error) {
	p := &producer{cluster: c, name: name, outbox: newOutbox(topics)}
	doing := "taking over transactional ID " + name
	err := c.persist(ctx, doing, func() (err error) {
		p.second, err = c.hasSecondProtocol(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	if p.client, err = c.newClient(transactionVersions(p.second), kgo.WithHooks(&p.unanswered)); err != nil {
		return nil, err
	}
	req := kmsg.NewPtrInitProducerIDRequest()
	req.TransactionalID, req.TransactionTimeoutMillis = &name, int32(timeout.Milliseconds())
	err = c.persist(ctx, doing, func() error {
		resp, err := req.RequestWith(ctx, p.client)
		if err != nil {
			return err
		}
		if err = kerr.ErrorForCode(resp.ErrorCode); errors.Is(err, kerr.InvalidTransactionTimeout) {
			return &Fatal{Problem: doing, Err: err, Remedy: fmt.Sprintf("raise the brokers' transaction.max.timeout.ms to %d", timeout.Milliseconds())}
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

func (c *Cluster) hasSecondProtocol(ctx context.Context) (bool, error) {
	resp, err := c.askVersions(ctx)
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
func transactionVersions(second bool) kgo.Opt {
	caps := map[kmsg.Key]int16{kmsg.Produce: 11, kmsg.AddPartitionsToTxn: 3, kmsg.TxnOffsetCommit: 4, kmsg.EndTxn: 4}
	if second {
		caps = map[kmsg.Key]int16{kmsg.Produce: 13, kmsg.TxnOffsetCommit: 5, kmsg.EndTxn: 5}
	}
	versions := kversion.Stable()
	for key, version := range caps {
		versions.SetMaxKeyVersion(key.Int16(), version)
	}
	return kgo.MaxVersions(versions)
}

// enlistPartitions must precede a partition's first records in each transaction.
func (p *producer) enlistPartitions(ctx context.Context, lanes []*lane) error {
	var fresh []Partition
	for _, l := range lanes {
		if !l.enlisted {
			fresh, l.enlisted = append(fresh, l.partition()), true
		}
	}
	if p.second || len(fresh) == 0 {
		return nil
	}
	return p.cluster.persist(ctx, "adding partitions to a transaction", func() error {
		req := kmsg.NewPtrAddPartitionsToTxnRequest()
		req.TransactionalID, req.ProducerID, req.ProducerEpoch = p.name, p.id, p.epoch
		for topic, indexes := range byTopic(fresh) {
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
					return d.trouble(err)
				}
			}
		}
		return cmp.Or(skipped, kerr.ErrorForCode(resp.ErrorCode))
	})
}

// enlistGroup must precede the group's offsets in each transaction.
func (p *producer) enlistGroup(ctx context.Context, group string) error {
	if p.second {
		return nil
	}
	req := kmsg.NewPtrAddOffsetsToTxnRequest()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch, req.Group = p.name, p.id, p.epoch, group
	return p.cluster.persist(ctx, "adding the group to a transaction", func() error {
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
	err := p.cluster.persist(ctx, doing, func() error {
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
		for _, l := range d.lanes {
			if l.enlisted = false; next != p.producerEpoch {
				l.sequence = 0
			}
		}
	}
	p.producerEpoch = next
	return nil
}
