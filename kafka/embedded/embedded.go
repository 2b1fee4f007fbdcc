// Package embedded is a Kafka broker inside the process, for development and tests.
package embedded

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/kafka"
)

const (
	sweepEvery = 5 * time.Minute
	// A partition of an ordinary topic that is larger than this keeps only what arrived in the last sweeps.
	partitionBytes = 4 << 20
	sweepsKept     = 3
	tombstoneLife  = 10 * time.Minute
)

// A Broker keeps everything in memory.
//
// It does its own housekeeping, because kfake's would lose data: kfake compacts across open transactions,
// and expires records by their timestamps, which in a replayed file are years old.
type Broker struct {
	fake  *kfake.Cluster
	stop  chan struct{}
	swept sync.WaitGroup
	close sync.Once

	mu     sync.Mutex
	topics map[string]struct{} // every topic that a client may have created

	ends []map[kafka.Partition]int64 // the high watermarks at the last sweeps, oldest first
}

// Start starts a broker on a loopback port; 0 picks a free one.
func Start(port int) (*Broker, error) {
	fake, err := NewCluster(
		kfake.Ports(port),
		kfake.AllowAutoTopicCreation(),
		kfake.DefaultNumPartitions(1),
		kfake.GroupMinSessionTimeout(100*time.Millisecond),
		kfake.BrokerConfigs(map[string]string{
			"log.retention.ms":       "-1",
			"log.segment.bytes":      strconv.Itoa(partitionBytes), // memory is freed by the segment
			"log.cleaner.backoff.ms": strconv.FormatInt((100 * 365 * 24 * time.Hour).Milliseconds(), 10),
		}),
	)
	if err != nil {
		return nil, fmt.Errorf("starting the embedded broker on port %d: %w", port, err)
	}
	b := &Broker{fake: fake, stop: make(chan struct{}), topics: map[string]struct{}{}}
	fake.ControlKey(kmsg.Metadata.Int16(), b.noteTopics)
	fake.ControlKey(kmsg.CreateTopics.Int16(), b.noteTopics)
	b.swept.Go(b.sweep)
	return b, nil
}

// Addr returns the broker's host and port.
func (b *Broker) Addr() string { return b.fake.ListenAddrs()[0] }

// Close stops the broker and drops its records.
func (b *Broker) Close() {
	b.close.Do(func() {
		close(b.stop)
		b.swept.Wait()
		b.fake.Close()
	})
}

// noteTopics sees requests before the broker does. kfake has no way to list its topics.
func (b *Broker) noteTopics(req kmsg.Request) (kmsg.Response, error, bool) { //nolint:revive,staticcheck // kfake's signature
	b.mu.Lock()
	defer b.mu.Unlock()
	switch req := req.(type) {
	case *kmsg.MetadataRequest:
		for _, t := range req.Topics {
			if t.Topic != nil && req.AllowAutoTopicCreation {
				b.topics[*t.Topic] = struct{}{}
			}
		}
	case *kmsg.CreateTopicsRequest:
		// Compaction keeps all of a producer's commit markers for as long as one of its tombstones.
		brief := kmsg.CreateTopicsRequestTopicConfig{
			Name:  "delete.retention.ms",
			Value: new(strconv.FormatInt(tombstoneLife.Milliseconds(), 10)),
		}
		for i, t := range req.Topics {
			b.topics[t.Topic] = struct{}{}
			if !slices.ContainsFunc(t.Configs, func(c kmsg.CreateTopicsRequestTopicConfig) bool { return c.Name == brief.Name }) {
				req.Topics[i].Configs = append(t.Configs, brief)
			}
		}
	}
	return nil, nil, false
}

func (b *Broker) knownTopics() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.topics))
}

func (b *Broker) sweep() {
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	for {
		select {
		case <-b.stop:
			return
		case <-ticker.C:
			b.trim()
			select {
			case <-b.stop:
				return
			case <-b.compactWhenSettled():
			}
		}
	}
}

// trim drops old records from large partitions of the topics that have no retention or compaction of their own.
func (b *Broker) trim() {
	ends := map[kafka.Partition]int64{}
	for _, name := range b.knownTopics() {
		info := b.fake.TopicInfo(name)
		if info == nil || info.Configs["retention.ms"] != nil || isCompacted(info) {
			continue
		}
		for _, held := range b.fake.PartitionInfos(name) {
			p := kafka.Partition{Topic: name, Index: held.Partition}
			ends[p] = held.LastStableOffset
			if len(b.ends) == sweepsKept && held.NumBytes > partitionBytes {
				_ = b.fake.DeleteRecords(name, p.Index, b.ends[0][p]) // fails only if a client has trimmed or deleted it
			}
		}
	}
	b.ends = append(b.ends[max(0, len(b.ends)-sweepsKept+1):], ends)
}

func isCompacted(topic *kfake.TopicInfo) bool {
	policy := topic.Configs["cleanup.policy"]
	return policy != nil && strings.Contains(*policy, "compact")
}

// compactWhenSettled compacts before the first request that finds no transaction open on a compacted topic.
// The broker serves nothing else while a control function runs, so none can open meanwhile.
func (b *Broker) compactWhenSettled() <-chan struct{} {
	done := make(chan struct{})
	b.fake.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		if b.settled() {
			b.fake.DropControl()
			b.fake.Compact()
			close(done)
		}
		return nil, nil, false
	})
	return done
}

func (b *Broker) settled() bool {
	for _, name := range b.knownTopics() {
		if info := b.fake.TopicInfo(name); info == nil || !isCompacted(info) {
			continue
		}
		for _, held := range b.fake.PartitionInfos(name) {
			if held.LastStableOffset < held.HighWatermark {
				return false
			}
		}
	}
	return true
}
