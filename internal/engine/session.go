package engine

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/processors"
)

// A session is an unbroken run of commits. It holds everything that is not yet committed, so
// recovery from any fault is the same: close it, and load a new one from what Kafka has.
type session struct {
	*instance
	*pipeline
	topics  *topics
	program *processors.Program

	// ctx outlives the service's, for the last commit.
	ctx        context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup

	watcher    *watcher
	assignment *kafka.Assignment
	loading    *load
	feeds      map[kafka.Partition]*feed
	shardTags  map[int32]uint64
	tags       uint64
	drain      uint64 // the group's, or 0
	drained    chan uint64
	awaiting   bool // the other instances' end of the drain

	sources, shuffle *kafka.Reader
	messages         record.Batch
	unpacker         kafka.Unpacker

	committer *kafka.Committer
	inFlight  chan error // nil while no commit is
	lastSeal  time.Time
	newSender bool
	newPlan   bool
	trimmer   trimmer
}

var errLost = errors.New("the group has given this instance's partitions to others, as it had not heard from it")

func (in *instance) newSession(ctx context.Context, t *topics) (_ *session, err error) {
	program := processors.NewProgram(in.job, plan.Run{Shards: t.shards(), RowBytes: t.rowBytes(), AvroHeaders: t.avroHeaders}, in.tables)
	tuning := in.options.Tuning
	tuning.CommitBytes = in.commitBytes
	s := &session{
		instance: in, pipeline: newPipeline(program, t.shards(), tuning, in.options.Observer.Meter()), topics: t, program: program,
		feeds: map[kafka.Partition]*feed{}, shardTags: map[int32]uint64{}, drained: make(chan uint64, 1),
	}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if s.committer, err = in.group.NewCommitter(ctx, t.written(), transactionTimeout); err != nil {
		return nil, err
	}
	// A few fetches for each commit keep the delay low, and the batches large enough to be cheap.
	reading := kafka.ReaderOptions{FetchBytes: in.options.fetchBytes(), Pace: min(in.options.CommitInterval/4, 100*time.Millisecond)}
	reading.MaxRecordBytes = maxSourceRecordBytes
	if s.sources, err = in.cluster.NewReader(reading); err != nil {
		return nil, err
	}
	reading.FetchBytes, reading.MaxRecordBytes = min(reading.FetchBytes, inboxBytes/2), 0
	if s.shuffle, err = in.cluster.NewReader(reading); err != nil {
		return nil, err
	}
	s.watcher = in.ownership.watch()
	return s, nil
}

func (s *session) close() {
	s.view.Store(nil)
	s.cancel()
	if s.loading != nil {
		s.loading.stop()
	}
	_ = s.awaitCommit() // the next session finds out from Kafka
	s.pool.Close()
	s.background.Wait()
	s.options.Observer.Measured(s.idleLevels())
	for _, reader := range []*kafka.Reader{s.sources, s.shuffle} {
		if reader != nil {
			reader.Close()
		}
	}
	if s.committer != nil {
		s.committer.Close()
	}
	if s.watcher != nil {
		close(s.watcher.closed)
	}
}

// run is the coordinator.
func (s *session) run(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopTimeout, s.cancel) })()
	chores, saves, alarm := time.NewTicker(time.Second), time.NewTicker(saveInterval), time.NewTimer(0)
	err := s.reconcile()
	for err == nil {
		s.runShards()
		if err := s.err(); err != nil {
			return err
		}
		if wait, wanted := s.untilSeal(); wanted && s.inFlight == nil {
			if wait <= 0 {
				if err := s.startCommit(); err != nil {
					return err
				}
			} else {
				alarm.Reset(wait)
			}
		}
		s.checkDrained()

		var sources, shuffled <-chan *kafka.Chunk
		if s.waiting < inboxBytes {
			shuffled = s.shuffle.Chunks()
		}
		// A backlog waits for shards that are behind, since what it sent would only be stored and read back.
		if s.waiting < inboxPauseSize && !s.full() && (s.behind == 0 || s.lag() <= backlogRecords) {
			sources = s.sources.Chunks()
		}
		var loaded chan struct{}
		if s.loading != nil {
			loaded = s.loading.done
		}
		select {
		case c := <-sources:
			err = s.takeSource(c)
		case c := <-shuffled:
			err = s.takeShuffle(c)
		case <-s.wake:
		case <-alarm.C:
		case err = <-s.inFlight:
			s.inFlight = nil
		case <-chores.C:
			s.observeLevels()
			s.noteStalls()
			s.trimSometimes()
			s.warnOfEmptyFields(telltaleRecords)
		case <-saves.C:
			s.background.Go(func() { _ = s.store.Flush() }) // a failure comes through store.Failed
		case <-s.watcher.assigned:
			err = s.reconcile()
		case <-loaded:
			err = s.activate()
		case r := <-s.watcher.revocations:
			err = s.giveUp(r)
		case drain := <-s.drained:
			if s.awaiting = false; drain != 0 && drain == s.drain {
				s.warnOfEmptyFields(1)
				s.log.Info("drained")
				return s.finish()
			}
		case err = <-s.group.Failed():
		case err = <-s.tableFailed:
		case err = <-s.store.Failed():
			err = storeFailure(err)
		case <-ctx.Done():
			return s.stop(ctx)
		}
	}
	return err
}

// finish commits what has been done.
func (s *session) finish() error {
	if err := s.commitNow(); err != nil {
		return err
	}
	s.trim()
	return nil
}

// untilSeal says whether there is anything to commit, and how long it should wait for more.
func (s *session) untilSeal() (wait time.Duration, wanted bool) {
	if s.behind > 0 || s.full() {
		return 0, true
	}
	ended := s.drain != 0
	for _, f := range s.feeds {
		wanted, ended = wanted || f.dirty, ended && f.ended()
	}
	for _, shard := range s.shards {
		wanted = wanted || shard != nil && shard.used
	}
	interval := s.options.CommitInterval
	if ended {
		interval = min(interval, drainInterval)
	} else if s.lag() > backlogRecords {
		interval = max(interval, backlogInterval)
	}
	return interval - time.Since(s.lastSeal), wanted
}

func (s *session) lag() (records int64) {
	for _, f := range s.feeds {
		records += f.lag()
	}
	return records
}

func (s *session) takeShuffle(c *kafka.Chunk) error {
	if s.shardTags[c.Partition.Index] != c.Tag {
		return nil
	}
	if c.Err != nil {
		return s.shuffleFailed(c.Partition, c.Err)
	}
	if c.Empty() {
		return nil
	}
	s.shards[c.Partition.Index].epoch = c.Epoch
	for s.unpacker.Start(c); ; {
		if filled, err := s.unpacker.Next(&s.messages, s.tuning.BatchRows); err != nil || !filled {
			return err
		}
		for i, value := range s.messages.Values {
			s.deliver(s.shards[c.Partition.Index], message{bytes.Clone(value), s.messages.Offsets[i]})
		}
	}
}
