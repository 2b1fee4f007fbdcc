package ingest

import (
	"context"
	"iter"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
)

const (
	batchOverhead = 128 // a batch's header and the framing of one record

	// linger gathers the records of concurrent requests, since a produce request costs more than many of them.
	linger = 2 * time.Millisecond
)

// An inlet produces to one source's topic.
type inlet struct {
	*plan.Source
	topic string
	taken prometheus.Counter

	client   *kgo.Client
	maxValue int

	turns    atomic.Uint32
	turnedAt atomic.Int64 // Unix nanoseconds
}

func (in *inlet) connect(o Options, topic kafka.Topic) (err error) {
	batchBytes := min(topic.MaxMessageBytes, maxBodyBytes+batchOverhead)
	in.maxValue = batchBytes - batchOverhead
	in.client, err = kgo.NewClient(slices.Concat(o.Conn, []kgo.Opt{
		kgo.DefaultProduceTopic(in.topic),
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(func(string) func(*kgo.Record, int) int {
			return func(r *kgo.Record, partitions int) int { return int(r.Partition) % partitions }
		})),
		kgo.ProducerBatchCompression(kgo.Lz4Compression()),
		kgo.ProducerBatchMaxBytes(int32(batchBytes)),
		kgo.ProducerLinger(linger),
		kgo.MaxBufferedRecords(mostQueueBytes / recordOverhead), // the gateway's queue is the bound
		kgo.RecordDeliveryTimeout(o.AckTimeout),
		kgo.AllowIdempotentProduceCancellation(), // or the timeout would not apply to a broker that died mid-request
		kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.DisableClientMetrics(),
	})...)
	return err
}

// turn picks a partition. Calls that come together share one, and so one batch. Staying with it any longer
// would let the others fall silent, and hold the windows open.
func (in *inlet) turn() int32 {
	now, last := time.Now().UnixNano(), in.turnedAt.Load()
	if time.Duration(now-last).Abs() >= 2*linger && in.turnedAt.CompareAndSwap(last, now) {
		in.turns.Add(1)
	}
	return int32(in.turns.Load() & math.MaxInt32)
}

// produce sends records to one partition in their order, and waits for Kafka. It returns how many of
// the first ones were acknowledged.
func (in *inlet) produce(values iter.Seq[[]byte], count int) (acknowledged int, err error) {
	turn := in.turn()
	window := make([]kgo.Record, 0, min(count, windowRecords))
	for value := range values {
		window = append(window, kgo.Record{Partition: turn, Value: value})
		if len(window) < windowRecords && acknowledged+len(window) < count {
			continue
		}
		done, err := in.send(window)
		in.taken.Add(float64(done))
		if acknowledged += done; err != nil {
			return acknowledged, err
		}
		window = window[:0]
	}
	return acknowledged, nil
}

func (in *inlet) send(window []kgo.Record) (acknowledged int, err error) {
	// The client calls its promises one at a time, and a partition's in order.
	settled, pending := make(chan struct{}), len(window)
	promise := func(_ *kgo.Record, failure error) {
		if err == nil {
			if err = failure; err == nil {
				acknowledged++
			}
		}
		if pending--; pending == 0 {
			close(settled)
		}
	}
	for i := range window {
		in.client.Produce(context.Background(), &window[i], promise)
	}
	<-settled
	return acknowledged, err
}
