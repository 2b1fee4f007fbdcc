package engine

import (
	"errors"
	"math"
	"time"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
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

	next, end       int64       // offsets: of the next record, and of the partition's end
	epoch           kafka.Epoch // of the batch that led to next
	sealed          int64       // next, at the last seal
	sealedAt        time.Time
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
		if f.next > f.end {
			f.until = f.next + 1 // the log has shrunk, and a fetch finds out how
		}
	}
	s.tags++
	f.tag, f.lastRead, f.silence, f.dirty, f.paused = s.tags, time.Now(), 0, true, false
	s.sources.Remove(f.partition)
	if !f.ended() {
		s.sources.Resume(f.partition, f.topic.ID, f.next, f.epoch, f.until, f.tag)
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
	s.waiver.noteRead(f.partition)
	if f.end = c.End; f.hasBacklog() && min(f.end, f.until)-c.Next <= backlogRecords {
		defer s.align()
	}
	if c.Next > f.next {
		f.next, f.epoch, f.lastRead, f.silence, f.dirty = c.Next, c.Epoch, time.Now(), 0, true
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
		_, err := w.unpacker.Next(&w.records, s.tuning.BatchRows)
		return w.unpacker.More(), err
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

// rejectUnreadable reports whether err is about a batch that cannot be read, and if so returns its reject.
func rejectUnreadable(err error, from plan.Feed, partition int32) (_ record.Reject, ok bool) {
	u, ok := errors.AsType[*kafka.Unreadable](err)
	if !ok {
		return record.Reject{}, false
	}
	reject := record.Reject{
		Reason: record.Decode, Error: err.Error(), Node: from.Source.Name, Records: u.Records,
		Origin: from.Origin, Partition: partition, Offset: u.First, Value: append([]byte{}, u.Bytes...),
	}
	if u.TooLarge {
		reject.Reason = record.TooLarge
	}
	return reject, true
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
	c.positions[f.partition] = position{stamp: c.stamp, Offset: f.next, Epoch: f.epoch, Topic: progress.Incarnation, Newest: f.newest, Back: newest - last, Initial: f.initial, Parked: s.parked, Activity: f.activity}
	f.sealed, f.sealedAt, f.dirty = f.next, time.Now(), false
}
