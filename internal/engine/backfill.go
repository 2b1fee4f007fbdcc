package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/edition"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
	"github.com/weir/weir/processors"
)

// This file is the sources' side of a backfill, which docs/architecture.md explains.
//
// A backfill has a cursor of its own in each partition, read like the live one and stored in the same position.
// It chases the live cursor in rounds, each up to where that stood when the round began. For the last and shortest
// round the live cursor waits. The two are then at one offset, and the live one takes over the backfill's sinks.

const (
	// A round is the last if it has this few records, or if the one before took this little time.
	lastRoundRecords = 4 * defaultBatchRows
	lastRoundTime    = 50 * time.Millisecond

	noStop = math.MaxInt64
)

// A chase is a partition's part in the backfills.
type chase struct {
	stop     int64 // the offset at which its reading waits, or noStop
	audience *processors.Audience

	// Of a live cursor:
	first   int64        // see position.First
	cursors []*partition // of the backfills that have yet to catch up
	joined  int64        // its greatest event time when the last of those did

	// Of a backfill's:
	backfill  *edition.Backfill
	live      *partition
	began     time.Time // its round
	lastRound bool
	stored    edition.Cursor // at the last seal
}

// A historyChunk was fetched for a backfill.
type historyChunk struct {
	*fetch.Chunk
	from *sources
}

// backfills reads the history that the instance's partitions owe.
type backfills struct {
	live     *sources
	session  *session
	reading  fetch.Options
	readers  map[*edition.Backfill]*sources
	chunks   chan historyChunk
	finished []int // on all shards, as far as is known
}

// loadCursors gives a partition the cursors that its position has, or that are new since.
func (s *scope) loadCursors(p *partition, at position) error {
	p.stop, p.first, p.joined = noStop, at.firstOffset(p.source), at.Newest
	for _, b := range s.edition.Backfills {
		stored, behind := s.edition.Cursor(b, p.Topic, p.Index, at.Edition, at.Cursors)
		if !behind || !b.Sends(p.source.ID()) || stored.Topic != incarnation(p.topic) {
			continue
		}
		newest, last := stored.Times()
		c := &partition{
			Partition: p.Partition, source: p.source, topic: p.topic, next: stored.Offset, sealed: stored.Offset, end: p.end,
			newest: newest, relay: newRelay(eventTimes{newest, last, newest}), chase: chase{stop: stored.Offset, backfill: b, live: p, stored: stored},
		}
		if stored.Partial != nil {
			if err := json.Unmarshal(stored.Partial, &c.half); err != nil {
				return failure("a backfill's position in %s cannot be read: %w", p.Partition, err)
			}
		}
		p.cursors = append(p.cursors, c)
	}
	return nil
}

func cursorAt(at position) edition.Cursor {
	c := edition.Cursor{Offset: at.Offset, Topic: at.Topic, Back: at.Back}
	if at.Newest != shuffle.Never {
		c.Newest = &at.Newest
	}
	if at.Partial != nil {
		c.Partial, _ = json.Marshal(at.Partial) // it has only numbers, bytes and names
	}
	return c
}

// add starts the cursors of a partition that the live sources have been given.
func (b *backfills) add(p *partition) error {
	for _, c := range p.cursors {
		reader, err := b.readerOf(c.backfill)
		if err != nil {
			return err
		}
		c.audience = b.live.pipeline.program.History(p.source, c.backfill)
		reader.add(c)
	}
	b.withhold(p)
	b.steer(p)
	return nil
}

func (b *backfills) withhold(p *partition) {
	var behind []*edition.Backfill
	for _, c := range p.cursors {
		behind = append(behind, c.backfill)
	}
	p.audience = b.live.pipeline.program.Live(p.source, behind)
}

func (b *backfills) readerOf(backfill *edition.Backfill) (*sources, error) {
	if s := b.readers[backfill]; s != nil {
		return s, nil
	}
	reader, err := fetch.NewReader(b.live.cluster, b.reading)
	if err != nil {
		return nil, err
	}
	s := &sources{scope: b.live.scope, pipeline: b.live.pipeline, reader: reader, partitions: map[kafka.Partition]*partition{}}
	s.chunks = s.tables.gate(s.ctx, &b.session.background, reader.Chunks(), func(sender *plan.Stage) bool { return sender.Source() != nil })
	b.readers[backfill] = s
	b.session.background.Go(func() {
		for {
			select {
			case c := <-s.chunks:
				select {
				case b.chunks <- historyChunk{c, s}:
				case <-s.ctx.Done():
				}
			case <-s.ctx.Done():
				return
			}
		}
	})
	return s, nil
}

func (b *backfills) remove(p *partition) {
	for _, c := range p.cursors {
		b.readers[c.backfill].remove(c)
	}
}

func (b *backfills) close() {
	for _, s := range b.readers {
		s.reader.Close()
	}
}

// lag returns the records that the backfills have yet to read here.
func (b *backfills) lag() (records int64) {
	for _, s := range b.readers {
		for _, c := range s.partitions {
			records += max(c.live.next-c.next, 0)
		}
	}
	return records
}

// holdsLive reports whether a live cursor waits for a last round.
func (b *backfills) holdsLive() bool {
	for _, s := range b.readers {
		if s.any(func(c *partition) bool { return c.lastRound }) {
			return true
		}
	}
	return false
}

// take hands a chunk of history to a worker.
func (b *backfills) take(chunk historyChunk) error {
	c := chunk.from.partitions[chunk.Partition]
	if c == nil || c.tag != chunk.Tag {
		return nil
	}
	var err error
	if chunk.Err != nil {
		err = chunk.from.failedInHistory(c, chunk.Err)
	} else {
		err = chunk.from.take(chunk.Chunk)
	}
	c.live.dirty = true
	b.steer(c.live)
	return err
}

// steer decides how far each of a partition's cursors may read, and ends those that have caught up.
func (b *backfills) steer(p *partition) {
	if p == nil || len(p.cursors) == 0 && p.stop == noStop {
		return
	}
	stop := int64(noStop)
	for _, c := range slices.Clone(p.cursors) {
		switch {
		case c.next > p.next && (!c.backfill.Ahead || !p.ended()):
			stop = min(stop, c.next)
		case c.next >= p.next && (p.half.begun() || c.half.begun()): // they cannot meet within a record
		case c.next >= p.next:
			if !b.join(p, c) {
				stop = min(stop, p.next)
			}
		default:
			if c.next >= c.stop {
				c.lastRound = !c.began.IsZero() && (p.next-c.next <= lastRoundRecords || time.Since(c.began) < lastRoundTime)
				c.stop, c.began = p.next, time.Now()
				b.readers[c.backfill].follow(c)
			}
			if c.lastRound {
				stop = min(stop, c.stop)
			}
		}
	}
	if stop != p.stop {
		p.stop = stop
		b.live.follow(p)
	}
}

// join has the live cursor feed a backfill's sinks from here on. That has to wait while either has a run that is
// paused, since the position would then fall back behind this offset.
func (b *backfills) join(p, c *partition) bool {
	b.live.pipeline.pool.Wait()
	if p.relay.Value().paused != nil || c.relay.Value().paused != nil {
		return false
	}
	p.learnFrom(c)
	p.ticks.inHistory = p.ticks.inHistory || c.next > c.sealed
	delete(b.readers[c.backfill].partitions, c.Partition) // its finished runs are still to be committed
	b.readers[c.backfill].reader.Remove(c.Partition)
	p.cursors = slices.DeleteFunc(p.cursors, func(other *partition) bool { return other == c })
	p.joined, p.dirty = p.relay.Value().newest, true
	b.withhold(p)
	return true
}

// learnFrom gives a live cursor the event time of earlier records that it has never read, as of a source that is new.
func (p *partition) learnFrom(c *partition) {
	own, history := p.relay.Value(), c.relay.Value()
	if own.paused == nil && c.next <= p.next && history.newest > own.newest {
		p.relay = newRelay(history.eventTimes)
	}
}

// sealCursors comes before the live cursors' seal. The workers must be idle.
func (b *backfills) sealCursors() {
	for _, s := range b.readers {
		for _, c := range s.partitions {
			if c.dirty {
				c.live.ticks.inHistory = c.live.ticks.inHistory || c.next > c.sealed
				c.stored, c.live.dirty = cursorAt(s.sealPartition(c, 0)), true
				c.live.learnFrom(c)
			}
		}
	}
}

func (p *partition) storedCursors() (cursors map[int]edition.Cursor) {
	for _, c := range p.cursors {
		if cursors == nil {
			cursors = map[int]edition.Cursor{}
		}
		cursors[c.backfill.Number] = c.stored
	}
	return cursors
}

// progress appends what the partitions announce on the backfills' clocks. It comes after their seal.
func (b *backfills) progress(dst []shuffle.Progress) []shuffle.Progress {
	for _, backfill := range b.live.edition.Backfills {
		if backfill.From == 0 || slices.Contains(b.finished, backfill.Number) {
			continue
		}
		for _, p := range b.live.partitions {
			if !backfill.Sends(p.source.ID()) {
				continue
			}
			own := shuffle.Progress{
				Source: backfill.ID(p.source.ID()), Incarnation: p.incarnation, Partitions: p.siblings, Partition: p.number,
				Newest: shuffle.Never, Watermark: shuffle.Forever,
			}
			if i := slices.IndexFunc(p.cursors, func(c *partition) bool { return c.backfill == backfill }); i >= 0 {
				own.Watermark = b.live.pipeline.program.Watermark(p.source, p.cursors[i].newest)
			} else if backfill.Ahead {
				own.Newest = p.joined
			}
			dst = append(dst, own)
		}
	}
	return dst
}

// afterSeal lets the cursors go on that waited for a commit.
func (b *backfills) afterSeal() {
	for _, s := range b.readers {
		s.align()
	}
	for _, p := range b.live.partitions {
		b.steer(p)
	}
}

// failedInHistory handles the error that ended a backfill's reading. Retention may overtake it. A new node then has
// what the topic still holds, but state that is to be made whole must not have a gap.
func (s *sources) failedInHistory(c *partition, err error) error {
	outside, ok := errors.AsType[*fetch.OutOfRange](err)
	if !ok || outside.Wanted > outside.End {
		return fmt.Errorf("reading %s for a backfill: %w", c.Topic, err)
	}
	lost := fmt.Sprintf("%d records (offsets %d to %d of partition %d of %s) were deleted before the backfill of %s had read them, probably by retention",
		outside.Start-outside.Wanted, outside.Wanted, outside.Start-1, c.Index, c.Topic, plan.List(c.backfill.Nodes, func(node string) string { return node }, ""))
	switch {
	case c.backfill.Replaces():
		return s.lossUnlessMoved(c, failure("%s. Undo the edit, give the node a new `revision` to rebuild it from what is left, or `start: latest` to go on without history", lost))
	case c.backfill.Resumes && !s.waiver.coversDeletion(c):
		return s.lossUnlessMoved(c, failure("%s. To go on without them, %s", lost, s.skipLostAdvice()))
	}
	s.log.Warn("skipping history that is gone", "what", lost)
	c.next, c.epoch, c.half, c.stop, c.dirty = outside.Start, 0, partial{}, max(c.stop, outside.Start), true
	s.follow(c)
	return nil
}

// lossUnlessMoved is lossUnlessFenced for a backfill's cursor.
func (s *sources) lossUnlessMoved(c *partition, loss error) error {
	offsets, err := s.cluster.LastCommitted(s.ctx, s.names.group)
	if err != nil {
		return err
	}
	at := positionsIn(offsets)[c.Partition]
	if now, behind := s.edition.Cursor(c.backfill, c.Topic, c.Index, at.Edition, at.Cursors); !behind || now.Offset > c.next {
		return errLost
	}
	return loss
}
