package engine

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
	"github.com/weir/weir/kafka/group"
)

// sources reads the instance's source partitions into the pipeline, and says where they stand.
type sources struct {
	*scope
	pipeline   *pipeline
	reader     *fetch.Reader
	chunks     <-chan *fetch.Chunk
	partitions map[kafka.Partition]*partition
	tags       uint64

	round uint32 // of the group's assignment
	drain *drain // nil unless the group drains

	usedTick int64 // the greatest that the instance knows of
	longTick longTick
	locality locality
}

// A drain is the group's agreement to read to certain offsets, and then to close what is over.
type drain struct {
	*group.Drain
	id uint64 // in the shuffle
}

// A partition is a source partition that this instance reads.
type partition struct {
	kafka.Partition
	source   *plan.Source
	topic    kafka.Topic
	initial  int32  // see position.Initial
	siblings int32  // the source's partitions
	tag      uint64 // on the chunks that were fetched for it as it is now

	number      int32  // among those; see topicSet
	incarnation uint64 // of the source's topics
	firstTopics uint64 // see position.FirstTopics

	next, end int64       // offsets: of the next record to fetch, and of the partition's end
	epoch     fetch.Epoch // of the batch that led to next
	half      partial     // what an earlier owner has done of the next record
	relay     relay
	ticks     ticks

	backlogEnd int64 // its end when it was loaded, or when it last had a backlog

	sealed   int64 // the position's offset at the last seal
	sealedAt time.Time
	newest   int64         // at the last seal
	stride   time.Duration // the event time that its last commit covered

	paused, stalled bool // see align

	lastRead  time.Time
	silence   time.Duration // as last announced; 0 unless idle
	overtaken time.Time     // when the shards last had leave to close windows without it
	drain     *drain        // that it is read for
	until     int64         // that drain's end

	replayed  replayed
	replaying bool // some of its rejects are still to be replayed

	activity Activity
	dirty    bool             // it has news for the next commit
	progress shuffle.Progress // last

	chase
}

func (p *partition) ended() bool { return p.drain != nil && p.next >= p.until }

func (p *partition) lag() int64 { return max(min(p.end, p.until, p.stop)-p.next, 0) }

func (s *sources) lag() (records int64) {
	for _, p := range s.partitions {
		records += p.lag()
	}
	return records
}

// ended reports whether a drain has fetched all its input.
func (s *sources) ended() bool {
	return s.drain != nil && !s.any(func(p *partition) bool { return !p.ended() || len(p.cursors) > 0 || p.replaying })
}

func (s *sources) any(is func(*partition) bool) bool {
	for _, p := range s.partitions {
		if is(p) {
			return true
		}
	}
	return false
}

// assign takes up the group's round, drain and counts of partitions.
func (s *sources) assign(a *group.Assignment) {
	if a.Drain == nil {
		s.drain = nil
	} else if s.drain == nil || s.drain.ID != a.Drain.ID {
		// Another version of the job, or of a topic, has its own windows to close, even at the same ends.
		s.drain = &drain{a.Drain, a.Drain.ID + s.manifest.Plan + 2*uint64(s.edition.Number)}
		for _, set := range s.topics.sets {
			s.drain.id += set.incarnation()
		}
		s.drain.id |= 1
	}
	for _, p := range s.partitions {
		if p.drain != s.drain {
			s.follow(p)
		}
		if a.Round != s.round {
			p.dirty, p.siblings = true, max(p.siblings, s.topics.sets[p.source.Index].partitions(a.Counts))
		}
	}
	s.round = a.Round
}

func (s *sources) add(p *partition) {
	s.partitions[p.Partition] = p
	s.follow(p)
}

// remove forgets a partition, with the runs of it that have paused.
func (s *sources) remove(p *partition) {
	s.reader.Remove(p.Partition)
	delete(s.partitions, p.Partition)
	s.pipeline.runs = slices.DeleteFunc(s.pipeline.runs, func(r *run) bool { return r.relay == &p.relay })
}

// follow reads a partition on from where it is, up to the drain's end if there is one.
func (s *sources) follow(p *partition) {
	if p.silence != 0 || p.ended() {
		p.overtaken = time.Now()
	}
	p.drain, p.until = s.drain, math.MaxInt64
	if s.drain != nil {
		p.until = s.drain.Ends[p.Partition]
		if p.next > p.end {
			p.until = p.next + 1 // the log has shrunk, and a fetch finds out how
		}
	}
	s.tags++
	p.tag, p.lastRead, p.silence, p.dirty, p.paused = s.tags, time.Now(), 0, true, false
	s.reader.Remove(p.Partition)
	if !p.ended() && p.next < p.stop {
		s.reader.Resume(p.Partition, p.topic.ID, p.next, p.epoch, min(p.until, p.stop), p.tag)
	}
}

// take hands a chunk to a worker.
func (s *sources) take(c *fetch.Chunk) error {
	p := s.partitions[c.Partition]
	if p == nil || p.tag != c.Tag {
		return nil
	}
	if c.Err != nil {
		return s.failed(p, c.Err)
	}
	if p.backfill == nil {
		s.waiver.noteRead(p.Partition)
	}
	if p.end = c.End; p.hasBacklog() {
		p.backlogEnd = p.end
	}
	if p.hasBacklog() && min(p.end, p.until)-c.Next <= backlogRecords {
		defer s.align()
	}
	if c.Empty() {
		if c.Next >= c.End && p.backfill == nil {
			s.noteSilence(p, c.Asked.Sub(p.lastRead))
		}
		return nil
	}
	heavy, known := s.stepwise[cursorID{p.Partition, p.audience.Backfill()}]
	r := &run{
		feed: s.feedOf(p), relay: &p.relay, ticks: &cmp.Or(p.live, p).ticks, audience: p.audience,
		stepwise: p.half.begun() || known && c.Next > heavy && p.next < heavy+stepwiseRecords, at: cut{offset: p.next}, skip: p.half,
		read: func(b *buffers, first bool, limit int) (bool, error) {
			if first {
				b.unpacker.Start(c)
			}
			_, err := b.unpacker.Next(&b.records, limit)
			return b.unpacker.More(), err
		},
	}
	if p.silence != 0 {
		p.overtaken = time.Now()
	}
	p.next, p.epoch, p.half, p.lastRead, p.silence, p.dirty = c.Next, c.Epoch, partial{}, time.Now(), 0, true
	s.pipeline.pool.Submit(s.pipeline.start(r))
	return nil
}

func (s *sources) feedOf(p *partition) plan.Feed {
	return plan.Feed{Source: p.source, Format: p.source.Format, Origin: p.Topic, Topic: p.Topic[len(s.options.Prefix):], Registry: s.options.Registry, Siblings: p.siblings > 1}
}

// noteSilence takes proof that a partition was read to its end and has had nothing new for that
// long. Only a fetch can give it, so a partition that is paused or cut off never counts as idle.
// The shards are told when it becomes idle, and after that only when it lets a window close.
func (s *sources) noteSilence(p *partition, silence time.Duration) {
	if p.source.Idle == 0 || silence < p.source.Idle {
		return
	}
	if p.silence != 0 {
		if next, ok := s.pipeline.program.NextClose(p.source, p.newest, p.silence); !ok || silence < next {
			return
		}
	}
	p.silence, p.dirty = silence, true
}

// telltaleRecords without a value in a field are worth a warning.
const telltaleRecords = 1000

// warnOfEmptyFields judges each source once, when it has read at least that many records.
func (s *sources) warnOfEmptyFields(least int64) {
	for _, source := range s.job.Sources {
		names, records := s.pipeline.program.EmptyFields(source)
		if !s.judged[source] && s.pipeline.program.LacksElements(source) {
			s.judged[source] = true
			s.log.Warn("no rows so far, since the array was missing, null or empty in every record; check the path in each", "source", source.Name, "each", source.Format.Each)
		}
		if records < least || s.judged[source] {
			continue
		}
		s.judged[source] = true
		if names != nil {
			s.log.Warn("fields were null or missing in every record so far; check their names and letter case", "source", source.Name, "fields", names, "records", records)
		}
	}
}
