package engine

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/txn"
	"github.com/weir/weir/processors"
)

// A load makes newly assigned partitions ready, beside the work on those that the instance has already.
type load struct {
	partitions   []kafka.Partition
	program      *processors.Program
	committer    *txn.Committer // for a new edition; it is idle unless knowsEdition
	knowsEdition bool
	cancel       context.CancelFunc
	done         chan struct{}

	// Once done:
	sources []*partition
	shards  []*shard
	newPlan bool
	err     error
}

// startLoad leaves the store alone until unfollowed says that none of the shards is a standby any more.
func (s *session) startLoad(partitions []kafka.Partition, unfollowed <-chan struct{}) *load {
	ctx, cancel := context.WithCancel(s.ctx)
	l := &load{partitions: partitions, program: s.program, cancel: cancel, done: make(chan struct{})}
	l.committer, l.knowsEdition = s.writer.committer, len(s.sources.partitions)+len(s.inboxes.tags) > 0
	go func() {
		defer close(l.done)
		defer cancel()
		select {
		case <-unfollowed:
			l.err = s.load(ctx, l)
		case <-ctx.Done():
			l.err = ctx.Err()
		}
	}()
	return l
}

func (l *load) stop() {
	l.cancel()
	<-l.done
}

func (s *scope) load(ctx context.Context, l *load) error {
	if err := s.refuseHalfResharded(ctx); err != nil {
		return err
	}
	past, err := s.readHistory(ctx, l)
	if err != nil {
		return err
	}
	l.newPlan = past.newPlan
	bounds, err := s.cluster.Bounds(ctx, append(s.topics.sourceNames(), s.names.state)...)
	if err != nil {
		return err
	}
	var numbers []int32
	starts := &starts{instance: s.instance, topics: s.topics, bounds: bounds, past: past}
	for _, p := range l.partitions {
		if p.Topic == s.names.shuffle {
			numbers = append(numbers, p.Index)
			continue
		}
		f, err := s.loadPartition(ctx, l.program, p, starts)
		if err != nil {
			return err
		}
		l.sources = append(l.sources, f)
	}
	defer s.announceRestores(numbers, bounds)()
	l.shards = make([]*shard, len(numbers))
	restoring, ctx := errgroup.WithContext(ctx)
	restoring.SetLimit(min(s.options.Workers, maxRestores))
	for i, number := range numbers {
		restoring.Go(func() (err error) {
			l.shards[i], err = s.loadShard(ctx, l.program, number, past, bounds)
			return err
		})
	}
	return restoring.Wait()
}

func (s *scope) loadPartition(ctx context.Context, program *processors.Program, p kafka.Partition, starts *starts) (_ *partition, err error) {
	past, bounds := starts.past, starts.bounds
	index := s.topics.readerOf(p.Topic)
	source, set := s.job.Sources[index], s.topics.sets[index]
	topic := set[set.place(p.Topic)]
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
	isNew := found && at.Topic != incarnation(topic)
	if isNew {
		if !s.waiver.coversTopic(topic) {
			return nil, failure("topic %s was deleted and recreated, so whatever had not been read from the old one is lost. To read the new one from its start and keep the job's state, %s. %s",
				p.Topic, s.skipLostAdvice(), startAfresh)
		}
		s.log.Warn("reading a recreated topic from its start", "topic", p.Topic, "partition", p.Index)
		at = position{stamp: at.stamp, Offset: b.Start, Newest: shuffle.Never, First: unknownOffset, Replayed: at.Replayed}
	}
	if !found {
		if at, err = starts.position(ctx, p); err != nil {
			return nil, err
		}
	}
	loaded := &partition{
		Partition: p, source: source, topic: topic, initial: at.Initial, siblings: set.partitions(map[string]int32{p.Topic: siblings}), activity: at.Activity,
		number: set.number(p), incarnation: set.incarnation(), firstTopics: at.FirstTopics,
		next: at.Offset, epoch: at.Epoch, sealed: at.Offset, end: b.End, backlogEnd: b.End, newest: at.Newest,
		relay: newRelay(eventTimes{at.Newest, at.Newest - at.Back, at.Newest}),
	}
	loaded.replayed = at.Replayed.of(s.topics.rejects)
	loaded.replayed.Run = cmp.Or(at.Replayed.Run, rand.Uint64()>>16+1)
	loaded.ticks = loadTicks(at, isNew || !found && p.Index >= at.Initial, program.HasTimedTicks(), past)
	if at.Partial != nil {
		loaded.half = *at.Partial
	}
	if at.Idle || at.Ended != 0 || !found && p.Index >= at.Initial {
		loaded.overtaken = time.Now()
	}
	return loaded, s.loadCursors(loaded, at)
}

func (s *scope) loadShard(ctx context.Context, program *processors.Program, number int32, past history, bounds map[kafka.Partition]kafka.Bounds) (*shard, error) {
	changelog := s.names.changelog(number)
	span := bounds[changelog]
	inbox := s.names.inbox(number)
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
	shard, err := openShard(program, s.store, number, s.options.cacheBytes(s.topics.shards()))
	if err != nil {
		return nil, &Failure{fmt.Errorf("opening shard %d: %w", number, err)}
	}
	if known && shard.Offset() != at.Offset {
		return nil, s.lossUnlessFenced(ctx, inbox, at,
			failure("partition %d of %s has lost records: it has the state up to offset %d of the shuffle, but %d was committed. %s",
				number, s.names.state, shard.Offset(), at.Offset, startAfresh))
	}
	shard.epoch, shard.unswept = at.Epoch, number == 0 && len(s.edition.Sweeps) > 0 && (!at.Swept || !s.isCurrent(at))
	return shard, nil
}
