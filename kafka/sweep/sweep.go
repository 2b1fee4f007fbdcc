// Package sweep writes tombstones for the rows of a compacted topic that have not been written again since some offsets.
//
// The topic's writers go on meanwhile, and one of them may write a key just before its tombstone. So the tombstones go
// into a transaction, and the sweep then reads what has come before them, committed or not. If that has one of their keys,
// it aborts and looks again. A record that follows a tombstone wins anyway. A sweep is thus right whenever it runs, and however often.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
	"github.com/weir/weir/kafka/internal/conn"
)

const (
	// A partition whose stale keys take more memory is read several times, each for a share of its keys.
	defaultMemory = 32 << 20
	keyOverhead   = 64

	// batchKeys keeps a transaction short, since it holds up the topic's readers.
	batchKeys          = 20_000
	transactionTimeout = 30 * time.Second
)

// Options describe a sweep.
type Options struct {
	Group, Instance string // whose sweep it is
	Topic           string
	Ends            []int64 // by partition: a key is stale if its last record is before this

	// Spares says which records stay, however old they are. It may be nil.
	Spares func(record.Headers) bool
	// Ending returns what to write in place of a tombstone, or nil if the value stays. It may be nil.
	Ending  func(value []byte) []byte
	Headers []kgo.RecordHeader // of the tombstones
	Memory  int                // 0 is the default
}

type sweep struct {
	Options
	cluster  *kafka.Cluster
	producer *kgo.Client
	removed  int
}

// Run sweeps a topic, and returns how many rows it has removed.
func Run(ctx context.Context, cluster *kafka.Cluster, o Options) (removed int, err error) {
	if o.Memory == 0 {
		o.Memory = defaultMemory
	}
	s := &sweep{Options: o, cluster: cluster}
	s.producer, err = cluster.Conn.NewClient(kgo.TransactionalID(conn.TransactionalID(o.Group, o.Instance+"/sweep")),
		kgo.TransactionTimeout(transactionTimeout), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return 0, err
	}
	// Only closing the client ends the wait for records that have been sent.
	closeProducer := sync.OnceFunc(s.producer.Close)
	defer closeProducer()
	defer context.AfterFunc(ctx, closeProducer)()
	for index := range int32(len(o.Ends)) {
		for share, shares := uint64(0), uint64(1); share < shares && err == nil; share++ {
			err = s.sweep(ctx, &scan{partition: kafka.Partition{Topic: o.Topic, Index: index}, share: share, shares: shares, stale: map[string][]byte{}})
			if errors.Is(err, errTooMany) {
				share, shares, err = ^uint64(0), 2*shares, nil
			}
		}
	}
	return s.removed, conn.Wrap("removing stale rows from "+o.Topic, err)
}

// A scan finds the stale keys among a share of a partition's.
type scan struct {
	partition     kafka.Partition
	share, shares uint64
	next          int64
	stale         map[string][]byte // with the values that end them
	bytes         int
}

var errTooMany = errors.New("too many keys")

func (s *sweep) sweep(ctx context.Context, found *scan) error {
	for {
		if err := s.readOn(ctx, found); err != nil || len(found.stale) == 0 {
			return err
		}
		batch := map[string][]byte{}
		for key, ending := range found.stale {
			if batch[key] = ending; len(batch) == batchKeys {
				break
			}
		}
		if err := s.remove(ctx, found, batch); err != nil {
			return err
		}
	}
}

// readOn follows the committed records to the partition's end.
func (s *sweep) readOn(ctx context.Context, found *scan) error {
	all, err := s.cluster.Bounds(ctx, s.Topic)
	if err != nil {
		return err
	}
	bounds, end := all[found.partition], s.Ends[found.partition.Index]
	if bounds.Start >= end {
		clear(found.stale)
		return nil
	}
	from := max(found.next, bounds.Start)
	found.next = bounds.End
	return fetch.Replay(ctx, s.cluster, found.partition, from, bounds.End, func(b *record.Batch) error {
		for i, key := range b.Keys {
			isStale := key != nil && b.Values[i] != nil && b.Offsets[i] < end && (s.Spares == nil || !s.Spares(b.Headers[i]))
			var ending []byte
			if isStale && s.Ending != nil {
				ending = s.Ending(b.Values[i])
				isStale = ending != nil
			}
			if old, known := found.stale[string(key)]; known {
				delete(found.stale, string(key))
				found.bytes -= len(key) + len(old) + keyOverhead
			}
			if isStale && xxh3.Hash(key)%found.shares == found.share {
				found.stale[string(key)], found.bytes = ending, found.bytes+len(key)+len(ending)+keyOverhead
			}
		}
		if found.bytes > s.Memory && len(found.stale) > 1 {
			return errTooMany
		}
		return nil
	})
}

// remove commits tombstones for some keys, unless one of those has been written since the scan.
func (s *sweep) remove(ctx context.Context, found *scan, keys map[string][]byte) error {
	ctx, cancel := context.WithTimeout(ctx, transactionTimeout)
	defer cancel()
	if err := s.producer.BeginTransaction(); err != nil {
		return err
	}
	var tombstones []*kgo.Record
	for key, ending := range keys {
		tombstones = append(tombstones, &kgo.Record{Topic: s.Topic, Partition: found.partition.Index, Key: []byte(key), Value: ending, Headers: s.Headers})
	}
	overtaken, err := false, s.producer.ProduceSync(ctx, tombstones...).FirstErr()
	if err == nil {
		overtaken, err = s.isOvertaken(ctx, found, tombstones)
	}
	commits := err == nil && !overtaken
	if err = errors.Join(err, s.producer.EndTransaction(ctx, kgo.TransactionEndTry(commits))); err == nil && commits {
		s.removed += len(keys)
	}
	return err
}

// isOvertaken reports whether a record has come between the scan and its key's tombstone.
func (s *sweep) isOvertaken(ctx context.Context, found *scan, tombstones []*kgo.Record) (bool, error) {
	offsets, last := map[string]int64{}, int64(0)
	for _, t := range tombstones {
		offsets[string(t.Key)], last = t.Offset, max(last, t.Offset)
	}
	reader, err := s.cluster.Conn.NewClient(kgo.FetchIsolationLevel(kgo.ReadUncommitted()),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{s.Topic: {found.partition.Index: kgo.NewOffset().At(found.next)}}))
	if err != nil {
		return false, err
	}
	defer reader.Close()
	for {
		fetches := reader.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return false, fmt.Errorf("reading %s: %w", found.partition, err)
		}
		for r := range fetches.RecordsAll() {
			if r.Offset < offsets[string(r.Key)] && r.Value != nil {
				return true, nil
			} else if r.Offset >= last {
				return false, nil
			}
		}
	}
}
