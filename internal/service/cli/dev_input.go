package cli

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/connect/feed"
	"github.com/weir/weir/internal/connect/input"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/service/demo"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
)

// devInput gives every version of a job the input so far.
//
// How a file becomes records depends on the job, so each version is fed the files anew. What clients have produced
// to the same topics is set aside meanwhile, and follows the files' drain as it did the first time.
// A pipe can be read only once: it is fed across versions, and each reads its topic from the start.
type devInput struct {
	target feed.Target
	piped  chan struct{} // nil without a pipe; closed at its end

	fedUntil map[kafka.Partition]kafka.Bounds
	setAside []*kgo.Record
}

func isStreamed(f input.File) bool { return f.Streamed }

func (in *devInput) feed(ctx context.Context, job *devJob) error {
	target := in.target
	target.Registry = job.registry
	err := feedFiles(ctx, target, job.files)
	if errors.Is(err, feed.ErrSkipped) {
		notef("%v", err)
		return nil
	}
	return err
}

func (in *devInput) feedPipe(ctx context.Context, job *devJob) error {
	if err := in.feed(ctx, job); err != nil {
		return err
	}
	close(in.piped)
	<-ctx.Done()
	return nil
}

func (in *devInput) feedDemo(ctx context.Context) error {
	if _, err := in.target.EnsureTopic(ctx, demo.Topic, nil); err != nil {
		return err
	}
	traffic := demo.NewTraffic(rand.New(rand.NewPCG(rand.Uint64(), 0)), time.Now())
	return traffic.Produce(ctx, in.target.Conn, in.target.Prefix+demo.Topic)
}

// feedAnew replaces the files' records.
func (in *devInput) feedAnew(ctx context.Context, job *devJob) error {
	if err := in.takeBack(ctx); err != nil {
		return err
	}
	var topics []string
	for _, f := range job.files {
		topics = append(topics, in.target.Prefix+f.Topic())
	}
	feedErr := in.feed(ctx, job)
	var err error
	in.fedUntil, err = in.target.Cluster.Bounds(ctx, topics...)
	return errors.Join(feedErr, err)
}

// takeBack empties the topics that were fed files, and sets aside what came after those.
func (in *devInput) takeBack(ctx context.Context) error {
	ends := map[kafka.Partition]int64{}
	for p, fed := range in.fedUntil {
		bounds, err := in.target.Cluster.Bounds(ctx, p.Topic)
		if err != nil {
			return err
		}
		if ends[p], err = in.target.Cluster.Stable(ctx, p); err != nil {
			return err
		}
		err = fetch.Replay(ctx, in.target.Cluster, p, max(fed.End, bounds[p].Start), ends[p], func(b *record.Batch) error {
			for i, value := range b.Values {
				r := &kgo.Record{Topic: p.Topic, Partition: p.Index, Key: bytes.Clone(b.Keys[i]), Value: bytes.Clone(value), Timestamp: time.UnixMilli(b.Timestamps[i])}
				for name, value := range b.Headers[i].All() {
					r.Headers = append(r.Headers, kgo.RecordHeader{Key: string(name), Value: bytes.Clone(value)})
				}
				in.setAside = append(in.setAside, r)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	in.fedUntil = nil
	return in.target.Cluster.Trim(ctx, ends)
}

// putBack produces what was set aside. A save must not cut that short.
func (in *devInput) putBack(ctx context.Context) error {
	if len(in.setAside) == 0 {
		return nil
	}
	client, err := kgo.NewClient(slices.Concat(in.target.Conn, []kgo.Opt{kgo.RecordPartitioner(kgo.ManualPartitioner())})...)
	if err != nil {
		return err
	}
	defer client.Close()
	records := in.setAside
	in.setAside = nil
	return client.ProduceSync(context.WithoutCancel(ctx), records...).FirstErr()
}
