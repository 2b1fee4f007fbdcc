package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine/edition"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
)

// gatherFacts also returns the positions at which the partitions begin that have none.
func (in *instance) gatherFacts(ctx context.Context, l ledger, t *topics, log *topicLog) (*edition.Facts, map[kafka.Partition]position, error) {
	f := &edition.Facts{Now: time.Now(), Topics: map[*plan.Source][]string{}, Partitions: map[string][]edition.Partition{}, New: map[*plan.Source]bool{}, Log: log}
	bounds, err := in.cluster.Bounds(ctx, t.sourceNames()...)
	if err != nil {
		return nil, nil, err
	}
	log.bounds = bounds
	put := func(p kafka.Partition, at position, own edition.Partition) {
		for int(p.Index) >= len(f.Partitions[p.Topic]) {
			f.Partitions[p.Topic] = append(f.Partitions[p.Topic], edition.Partition{})
		}
		own.Live, own.Edition, own.Cursors = cursorAt(at), at.Edition, at.Cursors
		f.Partitions[p.Topic][p.Index] = own
	}
	for p, at := range l.positions {
		if t.readerOf(p.Topic) < 0 {
			put(p, at, edition.Partition{Incarnation: at.Topic})
		}
	}
	begun, starts := map[kafka.Partition]position{}, &starts{instance: in, topics: t, bounds: bounds, past: history{positions: l.positions}}
	for i, source := range in.job.Sources {
		f.New[source] = l.job != nil && l.isNew(source, t)
		for _, topic := range t.sets[i] {
			f.Topics[source] = append(f.Topics[source], topic.Name)
			for p := (kafka.Partition{Topic: topic.Name}); ; p.Index++ {
				b, exists := bounds[p]
				if !exists {
					break
				}
				at, found := l.positions[p]
				if !found {
					if at, err = starts.position(ctx, p); err != nil {
						return nil, nil, err
					}
					if at.Topic = incarnation(topic); f.New[source] {
						at.Offset = b.End
					}
					begun[p] = at
				}
				own := edition.Partition{Start: b.Start, End: b.End, Incarnation: incarnation(topic), Compacted: topic.Compacted, First: at.firstOffset(source)}
				if at.Topic != own.Incarnation {
					own.First = unknownOffset
				} else if !found && len(l.positions) == 0 && l.job != nil && !source.StartLatest && !source.Since.IsSet() {
					own.First = 0 // a preview without a ledger
				}
				put(p, at, own)
			}
		}
	}
	offsets, err := in.cluster.LastCommitted(ctx, in.names.group)
	positions := positionsIn(offsets)
	f.Finished, f.Watermark = in.finishedIn(positions, l.shards()), shuffle.Forever
	for number := range int32(max(l.shards(), 1)) {
		f.Watermark = min(f.Watermark, cmp.Or(positions[in.names.inbox(number)].Watermark, shuffle.Never))
	}
	first := positions[in.names.inbox(0)]
	f.Swept = first.Swept && first.Edition == l.edition()
	return f, begun, err
}

// isNew reports whether the ledger's job has never read a source.
func (l ledger) isNew(source *plan.Source, t *topics) bool {
	if l.job.Graph != nil {
		if _, known := l.job.Graph.Fields[source.ID()]; known {
			return false
		}
	}
	for p := range l.positions {
		if t.readerOf(p.Topic) == source.Index {
			return false
		}
	}
	return true
}

// finishedIn returns the backfills that every shard has committed the end of.
func (s *Service) finishedIn(positions map[kafka.Partition]position, shards int) []int {
	finished := slices.Clone(positions[s.names.inbox(0)].Finished)
	for number := range int32(shards) {
		own := positions[s.names.inbox(number)].Finished
		finished = slices.DeleteFunc(finished, func(backfill int) bool { return !slices.Contains(own, backfill) })
	}
	return finished
}

// starts finds where partitions begin that have no position yet.
type starts struct {
	*instance
	topics *topics
	bounds map[kafka.Partition]kafka.Bounds
	past   history
	since  map[string][]int64 // by topic, for a source that starts at a time
}

func (s *starts) position(ctx context.Context, p kafka.Partition) (at position, err error) {
	source, b := s.job.Sources[s.topics.readerOf(p.Topic)], s.bounds[p]
	at = position{stamp: stamp{Version: ledgerVersion}, Offset: b.Start, Newest: shuffle.Never}
	isNew, firstTopics := s.isNewTopic(s.topics, source, s.past)
	for other := range s.bounds {
		if other.Topic == p.Topic && !isNew {
			at.Initial++
		}
	}
	for sibling, other := range s.past.positions {
		if sibling.Topic == p.Topic {
			at.Initial = other.Initial
		}
	}
	switch {
	case p.Index >= at.Initial:
	case source.StartLatest:
		at.Offset = b.End
	case source.Since.IsSet():
		if s.since[p.Topic] == nil {
			offsets, err := s.cluster.OffsetsAt(ctx, p.Topic, time.Unix(0, source.Since.Resolve(s.started)))
			if err != nil {
				return at, err
			}
			if s.since == nil {
				s.since = map[string][]int64{}
			}
			s.since[p.Topic] = offsets
		}
		if offsets := s.since[p.Topic]; int(p.Index) < len(offsets) {
			at.Offset = min(max(offsets[p.Index], b.Start), b.End)
		}
	}
	at.First, at.FirstTopics = at.Offset, firstTopics
	return at, nil
}

// A topicLog is an edition.Log. Its first failure sticks.
type topicLog struct {
	*instance
	ctx        context.Context
	bounds     map[kafka.Partition]kafka.Bounds
	readsTimes bool
	err        error
}

// earliestTimestamp is the first that cannot be one in seconds.
var earliestTimestamp = time.UnixMilli(1e11)

// OffsetsAt skips nothing in a partition that begins with records whose timestamps say nothing.
func (l *topicLog) OffsetsAt(topic string, t int64) []int64 {
	if time.Unix(0, t).Before(earliestTimestamp) {
		return nil
	}
	offsets, err := l.cluster.OffsetsAt(l.ctx, topic, time.Unix(0, t))
	dated, datedErr := l.cluster.OffsetsAt(l.ctx, topic, earliestTimestamp)
	l.err = cmp.Or(l.err, err, datedErr)
	for i := range offsets {
		b := l.bounds[kafka.Partition{Topic: topic, Index: int32(i)}]
		if offsets[i] = min(offsets[i], b.End); i >= len(dated) || dated[i] > b.Start+1 { // it may begin with a transaction's marker
			offsets[i] = 0
		}
	}
	return offsets
}

func (l *topicLog) Ends(out *plan.Output) (ends []int64) {
	topic := l.names.outputs[out.Index]
	if _, found, err := l.cluster.Locate(l.ctx, topic); !found {
		l.err = cmp.Or(l.err, err)
		return nil
	}
	ends, err := l.cluster.Ends(l.ctx, topic)
	l.err = cmp.Or(l.err, err)
	return ends
}

func (l *topicLog) Earliest(from edition.Place) (earliest time.Time) {
	for topic, cursors := range from {
		for i, c := range cursors {
			p := kafka.Partition{Topic: topic, Index: int32(i)}
			if b := l.bounds[p]; l.readsTimes && c.Offset >= b.Start && c.Offset < b.End {
				l.err = cmp.Or(l.err, fetch.Replay(l.ctx, l.cluster, p, c.Offset, min(c.Offset+2, b.End), func(b *record.Batch) error {
					if t := time.UnixMilli(b.Timestamps[0]); t.After(earliestTimestamp) && (earliest.IsZero() || t.Before(earliest)) {
						earliest = t
					}
					return nil
				}))
			}
		}
	}
	return earliest
}
