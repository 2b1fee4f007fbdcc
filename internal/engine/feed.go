package engine

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/kafka"
)

// A feed is a source partition that this instance reads.
type feed struct {
	partition kafka.Partition
	source    *plan.Source
	topic     kafka.Topic
	initial   int32  // see position.Initial
	siblings  int32  // the topic's partitions
	tag       uint64 // on the chunks that were fetched for it as it is now

	next, end       int64 // offsets: of the next record, and of the partition's end
	sealed          int64 // next, at the last seal
	times           newestTimes
	newest          int64         // at the last seal
	stride          time.Duration // the event time that its last commit covered
	paused, stalled bool          // see align

	lastRead time.Time
	silence  time.Duration // as last announced; 0 unless idle
	drain    uint64        // that it is read for
	until    int64         // that drain's end

	activity Activity

	dirty bool             // it has news for the next commit
	sent  shuffle.Progress // last
}

func (f *feed) ended() bool { return f.drain != 0 && f.next >= f.until }

func (f *feed) lag() int64 { return max(min(f.end, f.until)-f.next, 0) }

// follow reads a feed on from where it is, up to the drain's end if there is one.
func (s *session) follow(f *feed) {
	f.drain, f.until = s.drain, math.MaxInt64
	if s.drain != 0 {
		f.until = s.assignment.Drain.Ends[f.partition]
	}
	s.tags++
	f.tag, f.lastRead, f.silence, f.dirty, f.paused = s.tags, time.Now(), 0, true, false
	s.sources.Remove(f.partition)
	if !f.ended() {
		s.sources.Add(f.partition, f.topic.ID, f.next, f.until, f.tag)
	}
}

func (s *session) takeSource(c *kafka.Chunk) error {
	f := s.feeds[c.Partition]
	if f == nil || f.tag != c.Tag {
		return nil
	}
	if c.Err != nil {
		return s.sourceFailed(f, c.Err)
	}
	if f.end = c.End; f.hasBacklog() && min(f.end, f.until)-c.Next <= backlogRecords {
		defer s.align()
	}
	if c.Next > f.next {
		f.next, f.lastRead, f.silence, f.dirty = c.Next, time.Now(), 0, true
	} else if c.Next >= c.End {
		s.noteSilence(f, c.Asked.Sub(f.lastRead))
	}
	if c.Empty() {
		return nil
	}
	s.fold(plan.Feed{Source: f.source, Format: f.source.Format, Origin: c.Partition.Topic}, &f.times, func(w *worker, first bool) (bool, error) {
		if first {
			w.unpacker.Start(c)
		}
		if filled, err := w.unpacker.Next(&w.records, s.tuning.BatchRows); err != nil || !filled {
			w.records.Reset()
			return false, err
		}
		return w.unpacker.More(), nil
	}, func() {})
	return nil
}

// noteSilence takes proof that a partition was read to its end and has had nothing new for that
// long. Only a fetch can give it, so a partition that is paused or cut off never counts as idle.
// The shards are told when it becomes idle, and after that only when it lets a window close.
func (s *session) noteSilence(f *feed, silence time.Duration) {
	if f.source.Idle == 0 || silence < f.source.Idle {
		return
	}
	if f.silence != 0 {
		if next, ok := s.program.NextClose(f.source, f.newest, f.silence); !ok || silence < next {
			return
		}
	}
	f.silence, f.dirty = silence, true
}

func (s *session) sourceFailed(f *feed, err error) error {
	gap, ok := errors.AsType[*kafka.OutOfRange](err)
	if !ok {
		return fmt.Errorf("reading %s: %w", f.partition.Topic, err)
	}
	what, resume := fmt.Sprintf("%d records (offsets %d to %d) were deleted before they were read, probably by retention", gap.Start-gap.Wanted, gap.Wanted, gap.Start-1), gap.Start
	if gap.Wanted > gap.End {
		what, resume = fmt.Sprintf("it was read up to offset %d but now ends at %d, so the brokers have lost %d records", gap.Wanted, gap.End, gap.Wanted-gap.End), gap.End
	}
	if !s.options.SkipLost {
		return s.unlessOvertaken(s.ctx, f.partition, position{Offset: gap.Wanted},
			failure("partition %d of %s: %s. To go on without them, run with --skip-lost", f.partition.Index, f.partition.Topic, what))
	}
	s.log.Warn("skipping lost input", "topic", f.partition.Topic, "partition", f.partition.Index, "what", what)
	f.next, f.sealed = resume, min(f.sealed, resume)
	s.follow(f)
	return nil
}

// sealFeed adds what a feed has to say to a commit. The workers must be idle.
func (s *session) sealFeed(f *feed, c *commit, news *shuffle.News) {
	newest, last := f.times.Value().newest, f.times.Value().last
	f.noteActivity(newest)
	if f.newest != shuffle.Never && f.next > f.sealed {
		f.stride = time.Unix(0, newest).Sub(time.Unix(0, f.newest))
	}
	f.newest = newest
	progress := shuffle.Progress{
		Source: f.source.ID(), Incarnation: incarnation(f.topic),
		Partitions: f.siblings, Partition: f.partition.Index, Round: uint64(s.assignment.Round),
		Newest: f.newest, Watermark: s.program.Watermark(f.source, f.newest), Silence: f.silence,
	}
	if f.ended() {
		progress.Drain = f.drain
	}
	if progress != f.sent {
		f.sent, news.Progress = progress, append(news.Progress, progress)
	}
	if f.next > f.sealed {
		news.Spans = append(news.Spans, shuffle.Span{Source: progress.Source, Partition: f.partition.Index, First: f.sealed, Last: f.next - 1})
	}
	c.positions[f.partition] = position{stamp: c.stamp, Offset: f.next, Topic: progress.Incarnation, Newest: f.newest, Back: newest - last, Initial: f.initial, Parked: s.parked, Activity: f.activity}
	f.sealed, f.dirty = f.next, false
}
