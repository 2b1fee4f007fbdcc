package engine

import (
	"time"

	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
)

// A reject of a late partial quotes the offsets that its commit read. With more than fewSpans of them,
// only those are sent whose partitions may be behind a closed window. That is so for recentlyOvertaken after
// a partition wakes: by then the instance's own shards know what is closed, and its workers reject by that.
const (
	fewSpans          = 16
	recentlyOvertaken = 10 * time.Second
)

// keptRejections of a half-done record fit the metadata of a group's offset.
const keptRejections = 16

// seal returns the positions of the partitions that have news, and that news. The workers must be idle.
func (s *sources) seal(stamp stamp) (positions map[kafka.Partition]position, n news) {
	positions = map[kafka.Partition]position{}
	moved, hasShards := map[*plan.Source]bool{}, s.pipeline.hasShards()
	var doubtful []shuffle.Span
	nextTick := s.nextTick()
	for _, p := range s.partitions {
		if !p.dirty && time.Since(p.sealedAt) <= positionInterval {
			continue
		}
		from, before, ticksBefore := p.sealed, p.progress, p.ticks
		at := s.sealPartition(p, nextTick)
		at.stamp = stamp
		positions[p.Partition], moved[p.source] = at, moved[p.source] || p.progress != before || p.ticks != ticksBefore
		if at.Offset == from && at.Partial == nil {
			continue
		}
		span := shuffle.Span{Source: p.progress.Source, Partition: p.Index, First: from, Last: max(at.Offset-1, from)}
		if p.source.HasManyTopics() {
			span.Topic = p.Topic
		}
		n.spans = append(n.spans, span)
		if !hasShards || time.Since(p.overtaken) < recentlyOvertaken {
			doubtful = append(doubtful, span)
		}
	}
	if len(n.spans) > fewSpans {
		n.spans = doubtful
	}
	for _, p := range s.partitions {
		if moved[p.source] {
			n.progress = s.pipeline.program.Promises(append(n.progress, p.progress), p.source, p.progress, p.ticks.promise(), p.ticks.used)
		}
	}
	if s.longTick != (longTick{}) {
		s.tickAlong(0) // a commit has to end it, even if nothing more is read
	}
	return positions, n
}

// sealPartition sets a partition's progress, and returns its position.
func (s *sources) sealPartition(p *partition, nextTick int64) position {
	b := p.relay.Value()
	at, done := cut{p.next, b.eventTimes, p.half}, b.paused == nil
	epoch := p.epoch
	if !done {
		at, epoch = b.paused.cut(s.pipeline.program.Plan), 0 // that of a later batch says nothing about this offset
		if b.paused.stepwise {
			s.stepwise[cursorID{p.Partition, p.audience.Backfill()}] = at.offset
		}
	}
	if s.hasTicks(p) {
		s.sealTicks(p, at, nextTick)
	}
	ended := done && p.ended() && !p.replaying
	p.noteActivity(at.times.newest, ended)
	if p.newest != shuffle.Never && at.offset > p.sealed {
		p.stride = time.Unix(0, at.times.newest).Sub(time.Unix(0, p.newest))
	}
	p.newest, p.sealed, p.sealedAt, p.dirty = at.times.newest, at.offset, time.Now(), !done
	p.progress = shuffle.Progress{
		Source: p.source.ID(), Incarnation: p.incarnation, Partitions: p.siblings, Partition: p.number, Round: uint64(s.round),
		Newest: p.newest, Watermark: s.pipeline.program.Watermark(p.source, p.newest),
	}
	if done {
		p.progress.Silence = p.silence
	}
	if ended {
		p.progress.Drain, p.progress.Until = p.drain.id, p.drainUntil()
	}
	out := position{
		Offset: at.offset, Epoch: epoch, Topic: incarnation(p.topic), Newest: p.newest, Back: p.newest - at.times.last,
		First: p.first, Cursors: p.storedCursors(), Initial: p.initial, FirstTopics: p.firstTopics, Parked: s.parked, Activity: p.activity, Replayed: p.replayed,
	}
	if s.hasTicks(p) {
		out.Tick, out.UsedTick = p.ticks.promise(), p.ticks.used
	}
	if at.begun() {
		at.Rejected = at.Rejected[max(len(at.Rejected)-keptRejections, 0):]
		out.Partial = &at.partial
	}
	return out
}

// drainUntil is the event time up to which the partition's drain may close: what the clock said at its
// start, less the time by which the source's records may be late.
func (p *partition) drainUntil() int64 {
	if p.drain.Until == shuffle.Forever {
		return shuffle.Forever
	}
	return plan.Shift(p.drain.Until, -p.source.Lateness)
}
