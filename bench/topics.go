package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func newConsumer(brokers string, options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(brokers, ",")...), kgo.FetchIsolationLevel(kgo.ReadCommitted()))...)
}

// newProducer is set like Java's by default: 64 KiB of these records make a batch of about 16 KiB.
func (r *rig) newProducer(topic string, overrides ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(strings.Split(r.Brokers, ",")...),
		kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.Lz4Compression()),
		kgo.ProducerBatchMaxBytes(64 << 10),
		kgo.ProducerLinger(5 * time.Millisecond),
		kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.MaxBufferedRecords(50_000),
	}, overrides...)...)
}

func (r *rig) createTopics(ctx context.Context, topics ...string) error {
	return r.createTopicsOf(ctx, partitions, topics...)
}

func (r *rig) createTopicsOf(ctx context.Context, partitions int, topics ...string) error {
	created, err := r.admin.CreateTopics(ctx, int32(partitions), -1, map[string]*string{"retention.ms": new("-1")}, topics...)
	if err := errors.Join(err, created.Error()); err != nil {
		return fmt.Errorf("creating topics: %w", err)
	}
	// The broker makes the partitions after it has answered, and no engine should be charged for that.
	return poll(ctx, 50*time.Millisecond, func() (bool, error) {
		ends, err := r.admin.ListEndOffsets(ctx, topics...)
		return err == nil && ends.Error() == nil, nil
	})
}

func (r *rig) load(ctx context.Context, topic string, t table) error {
	log.Print("loading ", topic)
	if err := r.createTopics(ctx, topic); err != nil {
		return err
	}
	return r.produce(ctx, topic, t)
}

func (r *rig) produce(ctx context.Context, topic string, t table) error {
	// Batches are full however fast this machine is.
	producer, err := r.newProducer(topic, append([]kgo.Opt{kgo.ProducerLinger(time.Second)}, t.options...)...)
	if err != nil {
		return err
	}
	defer producer.Close()
	produced := kgo.AbortingFirstErrPromise(producer)
	for record := range t.records {
		if ctx.Err() != nil {
			break
		}
		producer.Produce(ctx, record, produced.Promise())
	}
	if err := producer.Flush(ctx); err != nil {
		return err
	}
	return errors.Join(produced.Err(), ctx.Err())
}

// topics lists the topics with a prefix.
func (r *rig) topics(ctx context.Context, prefix string) ([]string, error) {
	all, err := r.admin.ListTopics(ctx)
	return slices.DeleteFunc(all.Names(), func(name string) bool { return !strings.HasPrefix(name, prefix) }), err
}

func (r *rig) deleteTopics(ctx context.Context, prefix string) error {
	topics, err := r.topics(ctx, prefix)
	if err != nil || len(topics) == 0 {
		return err
	}
	deleted, err := r.admin.DeleteTopics(ctx, topics...)
	return errors.Join(err, deleted.Error())
}

// storedBytes is the size of the topics with a prefix.
func (r *rig) storedBytes(ctx context.Context, prefix string) (size int64, err error) {
	brokers, err := r.admin.DescribeAllLogDirs(ctx, nil)
	for _, dirs := range brokers {
		dirs.EachPartition(func(p kadm.DescribedLogDirPartition) {
			if strings.HasPrefix(p.Topic, prefix) {
				size += p.Size
			}
		})
	}
	return size, err
}

func sumOffsets(offsets kadm.ListedOffsets) (sum int64) {
	offsets.Each(func(o kadm.ListedOffset) { sum += max(0, o.Offset) })
	return sum
}

// readCommitted passes each committed record that the topics now hold to visit.
func (r *rig) readCommitted(ctx context.Context, topics []string, visit func(*kgo.Record), options ...kgo.Opt) error {
	return r.readAll(ctx, topics, func(record *kgo.Record) {
		if !record.Attrs.IsControl() {
			visit(record)
		}
	}, options...)
}

// readAll is readCommitted with the transactions' markers.
func (r *rig) readAll(ctx context.Context, topics []string, visit func(*kgo.Record), options ...kgo.Opt) error {
	return r.readFetches(ctx, topics, func(fetches kgo.Fetches) { fetches.EachRecord(visit) }, options...)
}

func (r *rig) readFetches(ctx context.Context, topics []string, visit func(kgo.Fetches), options ...kgo.Opt) error {
	ends, err := r.admin.ListEndOffsets(ctx, topics...)
	if err := errors.Join(err, ends.Error()); err != nil {
		return fmt.Errorf("listing the output's offsets: %w", err)
	}
	// A partition that transactions wrote ends with a marker, so control records show that it is read.
	client, err := newConsumer(r.Brokers, append(options, kgo.ConsumeTopics(topics...), kgo.KeepControlRecords(), kgo.FetchMaxWait(100*time.Millisecond))...)
	if err != nil {
		return err
	}
	defer client.Close()
	unread := 0
	ends.Each(func(end kadm.ListedOffset) { unread += int(min(1, end.Offset)) })
	for unread > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading the output: %w", err)
		}
		visit(fetches)
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			if last := ends[p.Topic][p.Partition].Offset - 1; len(p.Records) > 0 && p.Records[0].Offset <= last && p.Records[len(p.Records)-1].Offset >= last {
				unread--
			}
		})
	}
	return nil
}
