package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// java prepares a peer's process, and builds its Maven project the first time.
func (t *trial) java(ctx context.Context, project string, args []string) (*exec.Cmd, error) {
	dir := filepath.Join(t.root, "bench", project)
	if !slices.Contains(t.built, project) {
		log.Print("building ", dir)
		if _, err := outputOf(exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "--file", dir, "compile")); err != nil {
			return nil, err
		}
		t.built = append(t.built, project)
	}
	libraries, err := os.ReadFile(filepath.Join(dir, "target", "classpath"))
	if err != nil {
		return nil, err
	}
	return exec.CommandContext(ctx, t.Java, slices.Concat(strings.Fields(t.JVM), []string{
		"-XX:-UseDynamicNumberOfCompilerThreads", // they stay, so their time can be taken off
		"-Djava.io.tmpdir=" + t.dir, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", filepath.Join(dir, "target", "classes") + ":" + string(libraries), "bench.Main",
	}, args, t.Set)...), nil
}

// warmUpTime is how long a peer works before it is timed, unless it has read half of the input sooner.
const warmUpTime = 15 * time.Second

// measureWarm counts a peer from the commit that ends its warm-up until it has finished. What it had done ahead
// of that commit is free.
func (t *trial) measureWarm(ctx context.Context, cmd *exec.Cmd, inputs []string, finished func() (bool, error)) (usage, error) {
	p, err := t.start(cmd)
	if err != nil {
		return usage{}, err
	}
	defer p.kill()
	await := func(done func() (bool, error)) (at usage, err error) {
		err = poll(ctx, 50*time.Millisecond, func() (bool, error) {
			if err := p.alive(); err != nil {
				return false, err
			}
			return done()
		})
		if err != nil {
			return usage{}, p.failure(err)
		}
		at.Wall, at.BrokerCPU = time.Since(p.started).Seconds(), t.brokerCPU()
		at.CPU, err = cpuSeconds(cmd.Process.Pid)
		return at, err
	}
	all, warmUp := int64(t.records()), int64(0)
	var working time.Time
	warm, err := await(func() (bool, error) {
		offsets, err := t.admin.FetchOffsets(ctx, t.id)
		committed := sumCommitted(offsets, inputs)
		if err != nil || committed == warmUp {
			return false, err
		}
		if warmUp == 0 {
			working = time.Now()
		}
		warmUp = committed
		return warmUp >= all/2 || time.Since(working) >= warmUpTime, nil
	})
	if err != nil {
		return usage{}, err
	}
	end, err := await(finished)
	if err != nil {
		return usage{}, err
	}
	if warmUp > all*5/6 {
		return usage{}, fmt.Errorf("the warm-up took %d of %d records, which leaves too few to time: raise --scale", warmUp, all)
	}
	p.kill()
	return usage{
		Records: all - warmUp, CPU: end.CPU - warm.CPU, Wall: end.Wall - warm.Wall,
		BrokerCPU: end.BrokerCPU - warm.BrokerCPU, PeakRSS: p.peak,
	}, nil
}

func sumCommitted(offsets kadm.OffsetResponses, topics []string) (sum int64) {
	for _, topic := range topics {
		for _, o := range offsets[topic] {
			sum += max(0, o.At)
		}
	}
	return sum
}

func runStreams(ctx context.Context, t *trial) (usage, error) {
	inputs, err := t.prepareTopics(ctx)
	if err != nil {
		return usage{}, err
	}
	args := []string{
		"bootstrap.servers=" + t.Brokers, "application.id=" + t.id, "state.dir=" + t.stateDir(),
		"input=" + strings.Join(inputs, ","), "format=" + t.data.format,
		"processing.guarantee=exactly_once_v2", "commit.interval.ms=1000", "producer.transaction.timeout.ms=120000",
		"store=memory", // with half a million keys, RocksDB took twice the CPU
		"cached=false", // the join's store, whose cache cost more than it saved
		"num.stream.threads=1", "statestore.cache.max.bytes=536870912",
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
	cmd, err := t.java(ctx, "streams", args)
	if err != nil {
		return usage{}, err
	}
	used, err := t.measureWarm(ctx, cmd, inputs, func() (bool, error) { return t.streamsCaughtUp(ctx, inputs) })
	if err != nil {
		return usage{}, err
	}
	return t.checkTopics(ctx, used, true)
}

// streamsCaughtUp says whether the input and the repartition topic are committed to their ends.
func (t *trial) streamsCaughtUp(ctx context.Context, inputs []string) (bool, error) {
	offsets, err := t.admin.FetchOffsets(ctx, t.id)
	if err != nil || sumCommitted(offsets, inputs) < int64(t.records()) {
		return false, err
	}
	topics, err := t.topics(ctx, t.id)
	topics = slices.DeleteFunc(topics, func(name string) bool { return !strings.HasSuffix(name, "-repartition") })
	if err != nil || len(topics) == 0 {
		return true, err
	}
	ends, err := t.admin.ListEndOffsets(ctx, topics...)
	caughtUp := true
	ends.Each(func(end kadm.ListedOffset) {
		const marker = 1 // the last transaction's
		caughtUp = caughtUp && offsets[end.Topic][end.Partition].At+marker >= end.Offset
	})
	return caughtUp, errors.Join(err, ends.Error())
}
