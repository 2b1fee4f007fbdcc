package kafka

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
)

const (
	sweepEvery = 5 * time.Minute
	// A partition of an ordinary topic that is larger than this keeps only what arrived in the last sweeps.
	embeddedPartitionBytes = 4 << 20
	embeddedSweepsKept     = 3
	embeddedTombstoneLife  = 10 * time.Minute
)

// Embedded is a Kafka broker inside this process, for development and tests. It keeps everything in memory.
//
// It does its own housekeeping, because kfake's would lose data: kfake compacts across open transactions,
// and expires records by their timestamps, which in a replayed file are years old.
type Embedded struct {
	broker *kfake.Cluster
	stop   chan struct{}
	swept  sync.WaitGroup
	close  sync.Once

	mu     sync.Mutex
	topics map[string]struct{} // every topic that a client may have created

	ends []map[Partition]int64 // the high watermarks at the last sweeps, oldest first
}

// StartEmbedded starts a broker on a loopback port; 0 picks a free one.
func StartEmbedded(port int) (*Embedded, error) {
	broker, err := kfake.NewCluster(
		kfake.Ports(port),
		kfake.AllowAutoTopicCreation(),
		kfake.DefaultNumPartitions(1),
		kfake.GroupMinSessionTimeout(100*time.Millisecond),
		kfake.BrokerConfigs(map[string]string{
			"log.retention.ms":       "-1",
			"log.segment.bytes":      strconv.Itoa(embeddedPartitionBytes), // memory is freed by the segment
			"log.cleaner.backoff.ms": strconv.FormatInt((100 * 365 * 24 * time.Hour).Milliseconds(), 10),
		}),
	)
	if err != nil {
		return nil, fmt.Errorf("starting the embedded broker on port %d: %w", port, err)
	}
	e := &Embedded{broker: broker, stop: make(chan struct{}), topics: map[string]struct{}{}}
	broker.ControlKey(kmsg.Metadata.Int16(), e.noteTopics)
	broker.ControlKey(kmsg.CreateTopics.Int16(), e.noteTopics)
	e.swept.Go(e.keepHouse)
	return e, nil
}

// Addr returns the broker's host and port.
func (e *Embedded) Addr() string { return e.broker.ListenAddrs()[0] }

// Close stops the broker and drops its records.
func (e *Embedded) Close() {
	e.close.Do(func() {
		close(e.stop)
		e.swept.Wait()
		e.broker.Close()
	})
}

// noteTopics sees requests before the broker does. kfake has no way to list its topics.
func (e *Embedded) noteTopics(req kmsg.Request) (kmsg.Response, error, bool) { //nolint:revive,staticcheck // kfake's signature
	e.mu.Lock()
	defer e.mu.Unlock()
	switch req := req.(type) {
	case *kmsg.MetadataRequest:
		for _, t := range req.Topics {
			if t.Topic != nil && req.AllowAutoTopicCreation {
				e.topics[*t.Topic] = struct{}{}
			}
		}
	case *kmsg.CreateTopicsRequest:
		// Compaction keeps all of a producer's commit markers for as long as one of its tombstones.
		brief := kmsg.CreateTopicsRequestTopicConfig{
			Name:  "delete.retention.ms",
			Value: new(strconv.FormatInt(embeddedTombstoneLife.Milliseconds(), 10)),
		}
		for i, t := range req.Topics {
			e.topics[t.Topic] = struct{}{}
			if !slices.ContainsFunc(t.Configs, func(c kmsg.CreateTopicsRequestTopicConfig) bool { return c.Name == brief.Name }) {
				req.Topics[i].Configs = append(t.Configs, brief)
			}
		}
	}
	return nil, nil, false
}

func (e *Embedded) knownTopics() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Keys(e.topics))
}

func (e *Embedded) keepHouse() {
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	for {
		select {
		case <-e.stop:
			return
		case <-ticker.C:
			e.trim()
			select {
			case <-e.stop:
				return
			case <-e.compactWhenSettled():
			}
		}
	}
}

// trim drops old records from large partitions of the topics that have no retention or compaction of their own.
func (e *Embedded) trim() {
	ends := map[Partition]int64{}
	for _, name := range e.knownTopics() {
		info := e.broker.TopicInfo(name)
		if info == nil || info.Configs["retention.ms"] != nil || isCompacted(info) {
			continue
		}
		for _, held := range e.broker.PartitionInfos(name) {
			p := Partition{name, held.Partition}
			ends[p] = held.LastStableOffset
			if len(e.ends) == embeddedSweepsKept && held.NumBytes > embeddedPartitionBytes {
				_ = e.broker.DeleteRecords(name, p.Index, e.ends[0][p]) // fails only if a client has trimmed or deleted it
			}
		}
	}
	e.ends = append(e.ends[max(0, len(e.ends)-embeddedSweepsKept+1):], ends)
}

func isCompacted(topic *kfake.TopicInfo) bool {
	policy := topic.Configs["cleanup.policy"]
	return policy != nil && strings.Contains(*policy, "compact")
}

// compactWhenSettled compacts before the first request that finds no transaction open on a compacted topic.
// The broker serves nothing else while a control function runs, so none can open meanwhile.
func (e *Embedded) compactWhenSettled() <-chan struct{} {
	done := make(chan struct{})
	e.broker.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		if e.settled() {
			e.broker.DropControl()
			e.broker.Compact()
			close(done)
		}
		return nil, nil, false
	})
	return done
}

func (e *Embedded) settled() bool {
	for _, name := range e.knownTopics() {
		if info := e.broker.TopicInfo(name); info == nil || !isCompacted(info) {
			continue
		}
		for _, held := range e.broker.PartitionInfos(name) {
			if held.LastStableOffset < held.HighWatermark {
				return false
			}
		}
	}
	return true
}
