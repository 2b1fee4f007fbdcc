package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/engine/edition"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
	"github.com/weir/weir/kafka/group"
	"github.com/weir/weir/kafka/txn"
	"github.com/weir/weir/processors"
)

// A session is an unbroken run of commits, and its coordinator. It holds everything that is not yet committed,
// so recovery from any fault is the same: close it, and load a new one from what Kafka has.
type session struct {
	*scope
	*pipeline
	sources  *sources
	history  *backfills
	watch    *backfillWatch
	inboxes  *inboxes
	writer   *writer
	standbys *standbys
	replays  *replays

	cancel     context.CancelFunc
	background sync.WaitGroup

	watcher    *watcher
	assignment *group.Assignment
	loading    *load

	inFlight  chan error // nil while no commit is
	lastSeal  time.Time
	newSender bool // the shards have yet to get its layout
	newPlan   bool // the ledger has yet to get this version of the job

	drained  chan uint64
	awaiting bool // the other instances' end of the drain

	usedTicks      chan int64
	askingForTicks bool
}

// A scope is what the parts of a session share.
type scope struct {
	*instance
	topics *topics
	globs  globWatch
	ctx    context.Context // outlives the service's, for the last commit
}

var errLost = errors.New("the group has given this instance's partitions to others, as it had not heard from it")

func (in *instance) newSession(ctx context.Context, t *topics) (_ *session, err error) {
	tuning := in.options.Tuning
	tuning.CommitBytes = in.commitBytes
	run := plan.Run{Shards: t.shards(), BatchBytes: tuning.BatchBytes, RowBytes: t.rowBytes(), AvroHeaders: t.avroHeaders}
	shared, program := &scope{instance: in, topics: t}, processors.NewEditedProgram(in.job, run, in.tables.Tables, in.edition)
	s := &session{scope: shared, pipeline: newPipeline(program, tuning, in.options.Observer.Meter()), drained: make(chan uint64, 1), usedTicks: make(chan int64, 1)}
	s.positioned = true
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.sources = &sources{scope: shared, pipeline: s.pipeline, partitions: map[kafka.Partition]*partition{}}
	s.history = &backfills{live: s.sources, session: s, readers: map[*edition.Backfill]*sources{}, chunks: make(chan historyChunk)}
	s.watch = newBackfillWatch(s)
	s.inboxes = &inboxes{scope: shared, pipeline: s.pipeline, tags: map[int32]uint64{}, sent: map[int32]int64{}, consumed: map[kafka.Partition]int64{}}
	s.standbys = newStandbys(shared)
	s.background.Go(s.standbys.run)
	s.writer = &writer{scope: shared, inboxes: s.inboxes}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if s.writer.committer, err = txn.NewCommitter(ctx, in.cluster, in.group, t.written(), transactionTimeout); err != nil {
		return nil, err
	}
	// A few fetches for each commit keep the delay low, and the batches large enough to be cheap.
	reading := fetch.Options{FetchBytes: in.options.fetchBytes(), Pace: min(s.commitInterval()/4, 100*time.Millisecond), MaxRecordBytes: maxSourceRecordBytes}
	if s.sources.reader, err = fetch.NewReader(in.cluster, reading); err != nil {
		return nil, err
	}
	s.history.reading = fetch.Options{FetchBytes: reading.FetchBytes, MaxRecordBytes: reading.MaxRecordBytes}
	reading.FetchBytes, reading.MaxRecordBytes = min(reading.FetchBytes, inboxBytes/2), 0
	if s.inboxes.reader, err = fetch.NewReader(in.cluster, reading); err != nil {
		return nil, err
	}
	s.sources.chunks = in.tables.gate(s.ctx, &s.background, s.sources.reader.Chunks(), func(sender *plan.Stage) bool { return sender.Source() != nil })
	s.inboxes.chunks = in.tables.gate(s.ctx, &s.background, s.inboxes.reader.Chunks(), func(sender *plan.Stage) bool { return sender.Operator() != nil })
	if s.replays, err = newReplays(ctx, s); err != nil {
		return nil, err
	}
	s.watcher = in.ownership.watch()
	s.background.Go(s.watch.run)
	s.background.Go(s.watchGlobs)
	return s, nil
}

func (s *session) close() {
	s.view.Store(nil)
	s.cancel()
	s.program.Halt()
	if s.loading != nil {
		s.loading.stop()
	}
	_ = s.awaitCommit() // the next session finds out from Kafka
	s.pool.Close()
	s.background.Wait()
	s.options.Observer.Measured(s.idleLevels())
	s.history.close()
	for _, reader := range []*fetch.Reader{s.sources.reader, s.inboxes.reader} {
		if reader != nil {
			reader.Close()
		}
	}
	if s.writer.committer != nil {
		s.writer.committer.Close()
	}
	if s.watcher != nil {
		close(s.watcher.closed)
	}
}

// run is the coordinator's loop. Each turn it starts what work it can, and then waits for one event.
func (s *session) run(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(haltTimeout, s.program.Halt)
		time.AfterFunc(stopTimeout, s.cancel)
	})()
	chores, trims, saves, alarm := time.NewTicker(time.Second), time.NewTicker(trimInterval), time.NewTicker(saveInterval), time.NewTimer(0)
	err := s.reconcile()
	for err == nil {
		s.runShards()
		replayed := s.replays.step()
		if err := cmp.Or(s.err(), s.commitIfDue(alarm)); err != nil {
			return err
		}
		s.checkDrained()
		if done, err := s.settled(); done || err != nil {
			return err
		}
		s.askForTicks()

		var sources, shuffled <-chan *fetch.Chunk
		if s.waiting.Load() < inboxBytes {
			shuffled = s.inboxes.chunks
		}
		var history chan historyChunk
		if s.hasRoomForHistory() {
			history = s.history.chunks
		}
		if s.hasRoom() && s.paused {
			s.resume()
		} else if s.hasRoom() {
			sources = s.sources.chunks
		}
		var loaded chan struct{}
		if s.loading != nil {
			loaded = s.loading.done
		}
		select {
		case c := <-sources:
			err = s.sources.take(c)
			s.history.steer(s.sources.partitions[c.Partition])
		case b := <-replayed:
			s.replays.take(b)
		case spans := <-s.replays.requests:
			s.replays.update(spans)
		case c := <-history:
			err = s.history.take(c)
		case s.history.finished = <-s.watch.finished:
		case <-s.watch.swept:
			s.noteSwept()
		case c := <-shuffled:
			err = s.inboxes.take(c)
		case <-s.wake:
		case <-alarm.C:
		case err = <-s.inFlight:
			s.inFlight = nil
		case <-chores.C:
			s.observeLevels()
			s.sources.noteStalls()
			for _, history := range s.history.readers {
				history.noteStalls()
			}
			s.sources.warnOfEmptyFields(telltaleRecords)
		case <-trims.C:
			s.background.Go(s.inboxes.trim)
			s.forgetDormant()
		case <-saves.C:
			s.background.Go(func() { _ = s.store.Flush() }) // a failure comes through store.Failed
		case <-s.watcher.assigned:
			err = s.reconcile()
		case <-loaded:
			err = s.activate()
		case r := <-s.watcher.revocations:
			err = s.giveUp(r)
		case used := <-s.usedTicks:
			s.askingForTicks = false
			s.sources.tickAlong(used)
		case id := <-s.drained:
			s.awaiting = false
			if d := s.sources.drain; d != nil && id == d.id {
				s.sources.warnOfEmptyFields(1)
				s.log.Info("drained")
				return s.finish()
			}
		case err = <-s.group.Failed():
		case err = <-s.tables.failed:
		case err = <-s.standbys.failed:
		case err = <-s.store.Failed():
			err = storeFailure(err)
		case <-ctx.Done():
			return s.stop(ctx)
		}
	}
	return err
}

// hasRoom reports whether tier 1 may go on. A backlog waits for shards that are behind, since what it
// sent would only be stored and read back.
func (s *session) hasRoom() bool {
	return s.waiting.Load() < inboxPauseSize && !s.full() && !s.intake.full() && (s.behind == 0 || s.sources.lag() <= backlogRecords)
}

// hasRoomForHistory has the backfills yield to the live cursors, unless one of those waits for them.
func (s *session) hasRoomForHistory() bool {
	if len(s.history.readers) == 0 || s.paused || !s.hasRoom() {
		return false
	}
	return s.behind == 0 && !s.isFullOfHistory() || s.history.holdsLive()
}

func (s *session) isFullOfHistory() bool {
	return !s.options.Drain && (s.bytes.Load() > int64(s.tuning.CommitBytes/historyShare) || s.intake.halfFull())
}

func (s *session) commitInterval() time.Duration {
	if s.program.HasTicks() {
		return s.options.CommitInterval / tickingCommits
	}
	return s.options.CommitInterval
}

// commitIfDue starts a commit, or sets the alarm for when there will have been time to gather more.
func (s *session) commitIfDue(alarm *time.Timer) error {
	if s.inFlight != nil {
		return nil
	}
	if s.behind > 0 || s.full() || s.isFullOfHistory() && s.history.lag() > 0 {
		return s.startCommit()
	}
	if wait := backlogInterval - time.Since(s.lastSeal); wait > 0 && s.intake.full() && s.inboxes.expectOwn() {
		alarm.Reset(wait) // another instance's open transaction may hide them
		return nil
	} else if s.intake.full() {
		return s.startCommit()
	}
	if !s.sources.any(func(p *partition) bool { return p.dirty }) && !slices.ContainsFunc(s.shards, func(s *shard) bool { return s != nil && s.used }) {
		return nil
	}
	interval, open := s.commitInterval(), time.Since(s.lastSeal)
	if s.sources.ended() {
		interval = min(interval, drainInterval)
	} else if open >= interval && (s.sources.lag() > backlogRecords || s.options.Drain && s.history.lag() > backlogRecords) { // the lag is a sum over all partitions
		interval = max(interval, backlogInterval)
	}
	if wait := interval - open; wait > 0 {
		alarm.Reset(wait)
		return nil
	}
	return s.startCommit()
}

// startCommit seals the work so far, and writes it in the background. No other commit may be in flight.
func (s *session) startCommit() error {
	s.pool.Wait()
	if err := cmp.Or(s.err(), lostBatch(s.options.Registry)); err != nil {
		return err
	}
	c := &commit{stamp: s.stamp(s.topics), newPlan: s.newPlan}
	var n news
	s.history.sealCursors()
	c.positions, n = s.sources.seal(c.stamp)
	n.progress = s.history.progress(n.progress)
	n.newSender = s.newSender
	reached, overflowed := s.intake.full(), s.full()
	var err error
	if c.sealed, err = s.seal(n); err != nil {
		return err
	}
	if s.sources.locality.noteLoads(c.shards); s.program.HasTicks() && !s.sources.locality.poor() {
		s.intake.adapt(reached, reached && overflowed || slices.ContainsFunc(c.shards, func(s sealedShard) bool { return s.Spilled }))
	} else {
		s.intake.lift()
	}
	s.sources.signRejects(c.folded)
	s.lastSeal = time.Now()
	s.sources.align()
	s.history.afterSeal()
	// Without an offset in it, the group could not fence the transaction.
	if len(c.positions)+len(c.shards) == 0 {
		return nil
	}
	s.newPlan, s.newSender = false, s.newSender && !c.sentLayout
	done := make(chan error, 1)
	s.inFlight = done
	go func() { done <- s.writer.write(c) }()
	s.signal() // the shards have room again
	return nil
}

func (s *session) awaitCommit() error {
	if s.inFlight == nil {
		return nil
	}
	err := <-s.inFlight
	s.inFlight = nil
	return err
}

// commitNow leaves no work uncommitted.
func (s *session) commitNow() error {
	if err := s.awaitCommit(); err != nil {
		return err
	}
	if err := s.startCommit(); err != nil {
		return err
	}
	return s.awaitCommit()
}

// writeWhatIsDue gives the shards a moment for the windows that have closed. Another revision of a node
// can tell which windows its topic has, but not how much of one.
func (s *session) writeWhatIsDue() error {
	for began := time.Now(); time.Since(began) < haltTimeout; {
		if err := s.commitNow(); err != nil || s.behind == 0 {
			return err
		}
	}
	return nil
}

// finish commits what has been done.
func (s *session) finish() error {
	if err := s.writeWhatIsDue(); err != nil {
		return err
	}
	if err := s.commitNow(); err != nil {
		return err
	}
	s.inboxes.trim()
	return nil
}
