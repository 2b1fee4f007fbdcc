package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
)

func runStreams(ctx context.Context, t *trial) (usage, error) {
	inputs, err := t.prepareTopics(ctx)
	if err != nil {
		return usage{}, err
	}
	cmd, err := t.streams(ctx, inputs)
	if err != nil {
		return usage{}, err
	}
	done := func() (int64, error) { return t.streamsDone(ctx, inputs) }
	used, err := t.measureWarm(ctx, cmd, done, func() (bool, error) {
		records, err := done()
		return records == int64(t.records()), err
	})
	if err != nil {
		return usage{}, err
	}
	return t.checkTopics(ctx, used, true)
}

func (t *trial) streams(ctx context.Context, inputs []string) (*exec.Cmd, error) {
	args := []string{
		"bootstrap.servers=" + t.Brokers, "application.id=" + t.id, "state.dir=" + t.stateDir(),
		"input=" + strings.Join(inputs, ","), "format=" + t.data.format, fmt.Sprint("updates=", t.live),
		"processing.guarantee=exactly_once_v2", "commit.interval.ms=1000", "producer.transaction.timeout.ms=120000",
		"store=memory", // with half a million keys, RocksDB took twice the CPU
		"cached=false", // the join's store, whose cache cost more than it saved
		"num.stream.threads=1", "statestore.cache.max.bytes=536870912",
		"repartition.purge.interval.ms=86400000", // so that the topic's size is what was written to it
		"producer.compression.type=lz4", "producer.batch.size=262144", "producer.linger.ms=100",
		"consumer.max.poll.records=10000", "buffered.records.per.partition=20000", "consumer.receive.buffer.bytes=-1",
		"enable.metrics.push=false",
	}
	for i, o := range t.outputs {
		var names []string
		for _, c := range o.columns {
			names = append(names, c.name)
		}
		args = append(args, fmt.Sprintf("output=%s;%s;%s;%d;%s;%d;%d;%d",
			t.outputTopics()[i], o.where, join(o.by, ","), o.window.Milliseconds(), strings.Join(names, ","),
			o.every.Milliseconds(), o.top, o.within.Milliseconds()))
	}
	return t.java(ctx, "streams", args)
}

// streamsDone returns the committed input, less the share that still waits in repartition topics.
func (t *trial) streamsDone(ctx context.Context, inputs []string) (records int64, _ error) {
	offsets, err := t.admin.FetchOffsets(ctx, t.id)
	for _, topic := range inputs {
		for _, o := range offsets[topic] {
			records += max(0, o.At)
		}
	}
	if err != nil || records == 0 {
		return 0, err
	}
	topics, err := t.topics(ctx, t.id)
	topics = slices.DeleteFunc(topics, func(name string) bool { return !strings.HasSuffix(name, "-repartition") })
	if err != nil || len(topics) == 0 {
		return records, err
	}
	ends, err := t.admin.ListCommittedOffsets(ctx, topics...)
	var waiting int64
	ends.Each(func(end kadm.ListedOffset) {
		const marker = 1 // the last transaction's
		waiting += max(end.Offset-marker-offsets[end.Topic][end.Partition].At, 0)
	})
	if waiting > 0 {
		records -= 1 + records*waiting/sumOffsets(ends)
	}
	return records, errors.Join(err, ends.Error())
}
