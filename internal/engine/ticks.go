package engine

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
)

// This file is the sources' side of the protocol of ticks, which docs/architecture.md explains.

const (
	// newPartitionTicks is how far a new partition starts ahead of all that are known.
	newPartitionTicks = int64(time.Hour / time.Millisecond)
	// tickingCommits is how many times more often a job with ticks commits, unless it has a backlog. A change takes
	// a commit for each of its shuffles.
	tickingCommits = 3

	// A long tick lasts for this many records, or this many commits that read some.
	longTickRecords, longTickCommits = 1_000_000, 32
	// Ticks are long if fewer records than this are read for each key that is loaded from disk.
	recordsPerLoad = 32
)

// ticks are those of one partition. They change only while the workers are idle.
type ticks struct {
	open int64 // of the records that are being read
	used int64 // the greatest that a record has had, or 0

	inHistory bool // a backfill has given records the open tick

	// A record that is half done keeps its tick.
	halfOffset, halfTick int64
}

func (t *ticks) of(offset int64) int64 {
	if t.halfTick != 0 && offset == t.halfOffset {
		return t.halfTick
	}
	return t.open
}

// promise is the least tick that the partition may still use.
func (t *ticks) promise() int64 { return t.of(t.halfOffset) }

// seal moves on to the next tick. The partition then stands at a cut, and has read something since the last seal if it moved.
// last is the tick of the record before the cut.
func (t *ticks) seal(at cut, moved bool, last, next int64) {
	if moved || at.begun() || t.inHistory {
		t.used, t.inHistory = last, false
	}
	if t.halfOffset, t.halfTick = at.offset, t.of(at.offset); !at.begun() {
		t.halfTick = 0
	}
	t.open = max(t.open, next)
}

// loadTicks goes on from a position. One that isNew is of a partition that the shards may have been going on without.
func loadTicks(at position, isNew, timed bool, past history) ticks {
	t := ticks{open: max(at.Tick, at.UsedTick), used: at.UsedTick}
	if at.Partial != nil {
		t.halfOffset, t.halfTick = at.Offset, at.Tick
	}
	if at.Tick == 0 {
		t.open = tickOfClock(timed)
	}
	for _, other := range past.positions {
		if isNew && other.Tick != 0 {
			t.open = max(t.open, max(other.Tick, time.Now().UnixMilli())+newPartitionTicks)
		}
	}
	return t
}

// tickOfClock is the least that a new tick may be. Ticks that follow event time must not be ahead of a backlog's.
func tickOfClock(timed bool) int64 {
	if timed {
		return plan.FirstTick
	}
	return time.Now().UnixMilli()
}

func (s *sources) hasTicks(p *partition) bool {
	return s.pipeline.program.TickEdgesFrom(p.source.Stage) != nil
}

// tickAlong learns of a tick that has been used, and has the partitions that are not past it move in the next commit.
func (s *sources) tickAlong(used int64) {
	s.usedTick = max(s.usedTick, used)
	for _, p := range s.partitions {
		if s.hasTicks(p) && p.ticks.open <= s.usedTick && !s.isCatchingUp(p, p.sealed) {
			p.dirty = true
		}
	}
}

// A longTick is what has been read in a tick that goes on past its commit.
type longTick struct{ records, commits int64 }

// locality compares the keys that the shards have lately loaded from disk with the records that were read.
type locality struct{ records, loads int64 }

func (l *locality) noteRecords(records int64) {
	if l.records += records; l.records > 2*longTickRecords {
		l.records, l.loads = l.records/2, l.loads/2
	}
}

func (l *locality) noteLoads(shards []sealedShard) {
	for _, s := range shards {
		l.loads += int64(s.Changes.Loads)
	}
}

func (l *locality) poor() bool { return l.loads*recordsPerLoad > l.records }

// prolongsTick decides at a seal whether the open tick goes on. Operators take a tick's keys in order, so a large one
// reads each block of state once, where small ones would come back to it many times. But its changes have to be
// stored while they wait, so it pays only under a backlog whose keys are not in the caches.
func (s *sources) prolongsTick() bool {
	var read int64
	for _, p := range s.partitions {
		if s.hasTicks(p) {
			read += p.next - p.sealed
		}
	}
	s.locality.noteRecords(read)
	t := longTick{s.longTick.records + read, s.longTick.commits + min(read, 1)}
	stalled := read == 0 && s.pipeline.behind == 0 && s.pipeline.waiting.Load() == 0
	if s.longTick = t; t.records == 0 || t.records >= longTickRecords || t.commits >= longTickCommits || stalled ||
		s.lag() <= backlogRecords || !s.locality.poor() || s.pipeline.program.HasTimedTicks() {
		s.longTick = longTick{}
	}
	return s.longTick != longTick{}
}

// nextTick returns the tick that partitions go on with after this seal, or 0 if they keep theirs. The workers must be idle.
func (s *sources) nextTick() int64 {
	if !s.pipeline.program.HasTicks() {
		return 0
	}
	used := s.pipeline.usedTick()
	for _, p := range s.partitions {
		if s.hasTicks(p) && p.dirty && (p.next > p.sealed || p.half.begun() || p.ticks.inHistory) {
			used = max(used, p.source.TickAt(p.ticks.open, p.relay.Value().newest))
		}
	}
	if s.tickAlong(used); s.prolongsTick() {
		return 0
	}
	return max(s.usedTick+1, tickOfClock(s.pipeline.program.HasTimedTicks()))
}

// usedTick returns the greatest tick that the shards know to have been used. The workers must be idle.
func (p *pipeline) usedTick() (used int64) {
	for _, s := range p.shards {
		if s != nil {
			used = max(used, s.UsedTick())
		}
	}
	return used
}

func (p *pipeline) hasShards() bool {
	return slices.ContainsFunc(p.shards, func(s *shard) bool { return s != nil })
}

// askForTicks lets an instance without shards learn which ticks have been used, from the shards' offsets.
func (s *session) askForTicks() {
	if s.askingForTicks || !s.program.HasTicks() || len(s.sources.partitions) == 0 || s.hasShards() {
		return
	}
	s.askingForTicks = true
	s.background.Go(func() {
		var used int64
		select {
		case <-time.After(s.commitInterval()):
			offsets, _ := s.cluster.LastCommitted(s.ctx, s.names.group) // it is asked again, and a lasting fault ends the commits too
			for _, at := range positionsIn(offsets) {
				used = max(used, at.UsedTick)
			}
		case <-s.ctx.Done():
		}
		s.usedTicks <- used
	})
}

// promiseTicks has a local run's sources move past all the ticks that have been used, and reports whether they had to.
// All their runs must have finished.
func (r *Local) promiseTicks() (moved bool) {
	if !r.program.HasTicks() || r.drain == 0 && (r.program.Bounded || r.inBacklog && r.program.HasTimedTicks()) {
		return false
	}
	if r.readSinceTick {
		r.ticks.used = r.ticks.open
	}
	if r.program.Bounded && r.program.HasTimedTicks() { // so the views write only their last rows
		r.ticks.used = plan.LastTick
	}
	next := max(r.ticks.open, r.ticks.used+1, r.usedTick()+1)
	if r.program.Bounded {
		next = shuffle.Forever
	}
	promise := [2]int64{next, int64(r.drain)}
	if r.readSinceTick = false; promise == r.promised {
		return false
	}
	r.ticks.open, r.promised = next, promise
	for _, source := range r.job.Sources {
		r.news.progress = r.program.Promises(r.news.progress, source, shuffle.Progress{Partitions: 1, Drain: r.drain}, next, r.ticks.used)
	}
	return true
}

// checkTruncation fails if the decoded batch empties a table, but cannot say which rows came before that.
func checkTruncation(w *worker, feed plan.Feed) error {
	if offset, found := w.Truncation(); found && feed.Siblings {
		return failure("source %s: the record at offset %d of %s truncates the table, but the source has several partitions, so it is not known which rows came before it. "+
			"Have the connector take a new snapshot into a new topic, and point the source at that. A topic with one partition can be truncated",
			feed.Source.Name, offset, feed.Origin)
	}
	return nil
}

// withTwins gives the inputs of tables to the sources of their changes too.
func (in Inputs) withTwins(job *plan.Job) Inputs {
	for _, t := range job.Tables {
		for _, file := range in.Files {
			if file.Source == t.Source && t.Changes != nil {
				file.Source = t.Changes
				in.Files = append(slices.Clip(in.Files), file)
			}
		}
		for _, topic := range in.Topics {
			if topic.Source == t.Source && t.Changes != nil {
				topic.Source, topic.Progress = t.Changes, nil
				in.Topics = append(slices.Clip(in.Topics), topic)
			}
		}
	}
	return in
}
