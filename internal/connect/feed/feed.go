// Package feed produces files to the topics of their sources.
package feed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/connect/input"
	"github.com/weir/weir/internal/format/registry"
	"github.com/weir/weir/kafka"
)

const (
	maxPartitions = 64 // of a topic that is created for files

	// Partitions are fed side by side, so that a running job does not take one for idle while it waits for its turn.
	maxLanes = maxPartitions

	bufferedBytes   = 32 << 20 // a topic's unacknowledged records
	maxBatchBytes   = 32 << 20
	deliveryTimeout = time.Minute
)

// A Target is the cluster that is fed.
type Target struct {
	Cluster  *kafka.Cluster
	Conn     []kgo.Opt
	Prefix   string
	Registry *registry.Client // needed for sources in Avro or Protobuf without a schema file
}

// A Result says where a file went.
type Result struct {
	Topic     string
	Partition int32
	Records   int64 // acknowledged
}

// ErrSkipped is wrapped by the error of a feed that left out oversized records, and produced all others.
var ErrSkipped = errors.New("too large for the topic")

// EnsureTopic returns a source topic, named without the prefix. It creates a missing one with a partition for each of its files.
func (t Target) EnsureTopic(ctx context.Context, name string, files []input.File) (kafka.Topic, error) {
	var partitions int32
	for _, f := range files {
		if f.Topic() == name {
			partitions++
		}
	}
	return t.Cluster.EnsureTopic(ctx, t.Prefix+name, kafka.Input, min(max(partitions, 1), maxPartitions))
}

// Files produces each file to one partition, in its order, and waits for the acknowledgements.
// A topic's files take its partitions in turn. There is a result for every file, even with an error.
func (t Target) Files(ctx context.Context, files []input.File) ([]Result, error) {
	results := make([]Result, len(files))
	producers := map[string]*producer{}
	var lanes [][]*transfer // the transfers of each partition
	var transfers []*transfer
	for i, f := range files {
		p := producers[f.Topic()]
		if p == nil {
			var err error
			if p, err = t.newProducer(ctx, f.Topic(), files); err != nil {
				return results, err
			}
			defer p.client.Close()
			producers[f.Topic()] = p
		}
		next := &transfer{file: f, registry: t.Registry, producer: p, partition: p.files % p.topic.Partitions}
		p.files++
		results[i] = Result{Topic: p.topic.Name, Partition: next.partition}
		transfers = append(transfers, next)
		lane := slices.IndexFunc(lanes, func(l []*transfer) bool { return l[0].producer == p && l[0].partition == next.partition })
		if lane < 0 {
			lane, lanes = len(lanes), append(lanes, nil)
		}
		lanes[lane] = append(lanes[lane], next)
	}

	err := runLanes(ctx, lanes)
	var skipped []error
	for i, tr := range transfers {
		results[i].Records = tr.acknowledged.Load()
		skipped = append(skipped, tr.skippedError())
	}
	if err != nil {
		return results, err
	}
	return results, errors.Join(skipped...)
}

func runLanes(ctx context.Context, lanes [][]*transfer) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxLanes)
	for _, lane := range lanes {
		group.Go(func() error {
			for _, tr := range lane {
				if err := tr.run(ctx); err != nil {
					return fmt.Errorf("%s: %w", tr.file.Name(), err)
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// A producer writes one topic, whose limit on a batch's size it keeps to.
type producer struct {
	client   *kgo.Client
	topic    kafka.Topic
	maxValue int
	files    int32
}

// batchOverhead covers a batch's header and the framing of one record.
const batchOverhead = 128

func (t Target) newProducer(ctx context.Context, name string, files []input.File) (*producer, error) {
	topic, err := t.EnsureTopic(ctx, name, files)
	if err != nil {
		return nil, err
	}
	batchBytes := min(topic.MaxMessageBytes, maxBatchBytes)
	client, err := kgo.NewClient(slices.Concat(t.Conn, []kgo.Opt{
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.Lz4Compression()),
		kgo.ProducerBatchMaxBytes(int32(batchBytes)),
		kgo.MaxBufferedBytes(bufferedBytes),
		kgo.RecordDeliveryTimeout(deliveryTimeout),
		kgo.AllowIdempotentProduceCancellation(), // or the timeout would not apply to a broker that died mid-request
		kgo.MetadataMinAge(100 * time.Millisecond),
	})...)
	if err != nil {
		return nil, err
	}
	return &producer{client: client, topic: topic, maxValue: batchBytes - batchOverhead}, nil
}
