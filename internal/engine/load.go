package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/dispatch"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/state"
)

// A load makes newly assigned partitions ready, beside the work on those that the instance has already.
type load struct {
	partitions []kafka.Partition
	cancel     context.CancelFunc
	done       chan struct{}

	// Once done:
	feeds   []*feed
	shards  []*shard
	newPlan bool
	err     error
}

func (s *session) startLoad(partitions []kafka.Partition) *load {
	ctx, cancel := context.WithCancel(s.ctx)
	l := &load{partitions: partitions, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(l.done)
		defer cancel()
		l.err = s.load(ctx, l)
	}()
	return l
}

func (l *load) stop() {
	l.cancel()
	<-l.done
}

func (s *session) load(ctx context.Context, l *load) error {
	past, err := s.readHistory(ctx, s.topics, l.partitions)
	if err != nil {
		return err
	}
	l.newPlan = past.newPlan
	bounds, err := s.cluster.Bounds(ctx, append(slices.Clone(s.names.sources), s.names.state)...)
	if err != nil {
		return err
	}
	var numbers []int32
	for _, p := range l.partitions {
		if p.Topic == s.names.shuffle {
			numbers = append(numbers, p.Index)
			continue
		}
		f, err := s.loadFeed(p, past, bounds)
		if err != nil {
			return err
		}
		l.feeds = append(l.feeds, f)
	}
	defer s.announceRestores(numbers, bounds)()
	l.shards = make([]*shard, len(numbers))
	restoring, ctx := errgroup.WithContext(ctx)
	restoring.SetLimit(min(s.options.Workers, maxRestores))
	for i, number := range numbers {
		restoring.Go(func() (err error) {
			l.shards[i], err = s.loadShard(ctx, number, past, bounds)
			return err
		})
	}
	return restoring.Wait()
}

func (s *session) loadFeed(p kafka.Partition, past history, bounds map[kafka.Partition]kafka.Bounds) (*feed, error) {
	index := slices.Index(s.names.sources, p.Topic)
	source, topic := s.job.Sources[index], s.topics.sources[index]
	b, ok := bounds[p]
	if !ok {
		s.group.Rebalance() // the topic may have been recreated with fewer
		return nil, fmt.Errorf("the brokers do not list partition %d of %s", p.Index, p.Topic)
	}
	siblings := int32(0)
	for other := range bounds {
		if other.Topic == p.Topic {
			siblings++
		}
	}
	at, found := past.positions[p]
	if found && at.Topic != incarnation(topic) {
		if !s.waiver.coversTopic(topic) {
			return nil, failure("topic %s was deleted and recreated, so whatever had not been read from the old one is lost. To read the new one from its start and keep the job's state, %s. %s",
				p.Topic, s.skipLostAdvice(), startAfresh)
		}
		s.log.Warn("reading a recreated topic from its start", "topic", p.Topic, "partition", p.Index)
		at = position{Offset: b.Start, Newest: shuffle.Never}
	}
	if !found {
		at = position{Offset: b.Start, Newest: shuffle.Never, Initial: siblings}
		for sibling, other := range past.positions {
			if sibling.Topic == p.Topic {
				at.Initial = other.Initial
			}
		}
		if source.StartLatest && p.Index < at.Initial {
			at.Offset = b.End
		}
	}
	return &feed{
		partition: p, source: source, topic: topic, initial: at.Initial, siblings: siblings,
		next: at.Offset, epoch: at.Epoch, sealed: at.Offset, end: b.End, newest: at.Newest, times: dispatch.NewRelay(eventTimes{at.Newest, at.Newest - at.Back}), activity: at.Activity,
	}, nil
}

func (s *session) loadShard(ctx context.Context, number int32, past history, bounds map[kafka.Partition]kafka.Bounds) (*shard, error) {
	changelog := kafka.Partition{Topic: s.names.state, Index: number}
	span := bounds[changelog]
	inbox := kafka.Partition{Topic: s.names.shuffle, Index: number}
	at, known := past.positions[inbox]
	if known {
		if at.Changelog > span.End {
			return nil, failure("partition %d of %s has lost records: it ends at offset %d, but %d was committed. %s", number, s.names.state, span.End, at.Changelog, startAfresh)
		}
		span.End = at.Changelog
	}
	if err := s.restore(ctx, changelog, span); err != nil {
		return nil, fmt.Errorf("restoring shard %d: %w", number, err)
	}
	shard, err := openShard(s.program, s.store, number, s.options.cacheBytes(s.topics.shards()))
	if err != nil {
		return nil, &Failure{fmt.Errorf("opening shard %d: %w", number, err)}
	}
	if known && shard.Offset() != at.Offset {
		return nil, s.lossUnlessFenced(ctx, inbox, at,
			failure("partition %d of %s has lost records: it has the state up to offset %d of the shuffle, but %d was committed. %s",
				number, s.names.state, shard.Offset(), at.Offset, startAfresh))
	}
	shard.epoch = at.Epoch
	return shard, nil
}

// restore brings a shard's store to the end of the span. What is on disk is a prefix of the
// changelog, so only the rest is read, unless it is foreign or too old.
func (s *session) restore(ctx context.Context, changelog kafka.Partition, span kafka.Bounds) error {
	defer s.options.Observer.Restoring(changelog.Index, 0)
	began, topic := time.Now(), s.topics.state
	mark, found, err := s.store.Mark(changelog.Index)
	if err != nil {
		return &Failure{err}
	}
	if found && mark.Topic == topic.ID && mark.Offset == span.End {
		return nil
	}
	// Compaction removes tombstones after a while, and a store that missed one would keep its key for ever.
	if !found || mark.Topic != topic.ID || mark.Offset > span.End || began.Sub(mark.Time) > topic.DeleteRetention/2 {
		if found {
			s.log.Info("the state on disk is too old or from another changelog; rebuilding it", "shard", changelog.Index)
			if err := s.store.Drop(changelog.Index); err != nil {
				return &Failure{err}
			}
		}
		mark = state.Mark{Topic: topic.ID, Time: began}
	}
	if span.End == 0 {
		return nil
	}

	restorer, records := s.store.Restore(changelog.Index), 0
	defer restorer.Close()
	err = s.cluster.Replay(ctx, changelog, max(mark.Offset, span.Start), span.End, func(b *record.Batch) error {
		for i, key := range b.Keys {
			if err := restorer.Add(key, b.Values[i]); err != nil {
				return &Failure{err}
			}
			mark.Offset = b.Offsets[i] + 1
		}
		records += len(b.Keys)
		s.options.Observer.Restored(int64(len(b.Keys)))
		s.options.Observer.Restoring(changelog.Index, span.End-mark.Offset)
		if restorer.Bytes() < s.options.CommitBytes/maxRestores {
			return faultPoint("restoring")
		}
		return storeFailure(restorer.Commit(mark))
	})
	if err != nil {
		return err
	}
	if err := restorer.Commit(state.Mark{Topic: topic.ID, Offset: span.End, Time: began}); err != nil {
		return &Failure{err}
	}
	if records > 0 {
		s.log.Info("restored", "shard", changelog.Index, "records", records, "took", time.Since(began).Round(time.Millisecond))
	}
	return nil
}
