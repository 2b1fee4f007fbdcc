package watch

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/service/sift"
	"github.com/weir/weir/kafka"
)

// A topic is walked backwards in segments, which double in size while they take few bytes.
const (
	firstSegment = 64 // offsets
	smallSegment = 512
	maxSegment   = 32768
	segmentBytes = 4 << 20
	maxSegments  = 4096 // that are remembered of a partition

	// Shards write their windows in order, but not in step. One is taken to be at most this many milliseconds behind another.
	shardLag = 60_000
	walkTime = 20 * time.Second
)

// Times here are Unix milliseconds, and these stand for no bound.
const never, forever = math.MinInt64, math.MaxInt64

// A segment sums up some offsets, so that later walks can pass over them.
type segment struct {
	from, until               int64
	earliest, latest          int64 // of the rows' times
	firstWritten, lastWritten int64
}

func (s segment) join(next segment) segment {
	return segment{s.from, next.until, min(s.earliest, next.earliest), max(s.latest, next.latest), min(s.firstWritten, next.firstWritten), max(s.lastWritten, next.lastWritten)}
}

// An index has the segments of a node's topic that have been read, by partition and in order.
type index struct {
	mu         sync.Mutex
	connection *connection // through which they were read. The topic may be another after a pause.
	segments   map[int32][]segment
}

func (x *index) load(s *snapshot, p kafka.Partition) []segment {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.connection != s.connection {
		x.connection, x.segments = s.connection, map[int32][]segment{}
	}
	e := s.offsetRange(p)
	return slices.DeleteFunc(slices.Clone(x.segments[p.Index]), func(g segment) bool { return g.until > e.stable || g.until <= e.start })
}

func (x *index) store(partition int32, segments []segment) {
	slices.SortFunc(segments, func(a, b segment) int { return cmp.Compare(a.from, b.from) })
	var joined []segment
	for _, g := range segments {
		if last := len(joined) - 1; last >= 0 && joined[last].until == g.from && g.until-joined[last].from <= smallSegment {
			joined[last] = joined[last].join(g)
		} else {
			joined = append(joined, g)
		}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.segments[partition] = joined[max(len(joined)-maxSegments, 0):]
}

// A Reach says how much of a topic was searched.
type Reach struct {
	Partial  bool  `json:"partial,omitempty"`  // it may hold more rows in the range
	Searched int64 `json:"searched,omitempty"` // offsets
	Since    int64 `json:"since,omitempty"`    // if it is partial, the rows after this time were all searched, as far as that is known
	Trimmed  bool  `json:"trimmed,omitempty"`  // Kafka has deleted rows that may have been in the range
}

// A walk visits the rows of a node's topic in a range of time, each partition's newest first. A row's time is
// the start of its window if windows are fixed, and else its record's timestamp.
type walk struct {
	*reading
	snapshot *snapshot
	decoder  *decoder
	from, to int64 // visit may raise from
	depth    int64 // the offsets that may be read, in all
	visit    func(at int64, row sift.Row)
	Reach

	held     []heldRow
	arena    vec.Arena
	bytes    int
	repeated map[uint64]bool // the keys of final rows, which a job that was reset writes again
}

type heldRow struct {
	sift.Row
	at, offset int64
	key        uint64
}

func (w *walk) run(ctx context.Context) error {
	topic, deadline := w.decoder.node.Writes, time.Now().Add(walkTime)
	ends, err := w.ends(ctx, topic)
	for i := 0; err == nil && i < len(ends); i++ {
		// A partition may take what those before it have left, since one of them may have all the rows.
		limit := max((w.depth-w.Searched)/int64(len(ends)-i), firstSegment)
		err = w.partition(ctx, kafka.Partition{Topic: topic, Index: int32(i)}, ends[i], limit, time.Now().Add(time.Until(deadline)/time.Duration(len(ends)-i)))
	}
	return err
}

func (w *walk) partition(ctx context.Context, p kafka.Partition, until, limit int64, deadline time.Time) error {
	index, start := w.decoder.node.index, w.snapshot.offsetRange(p).start
	known := index.load(w.snapshot, p)
	all := slices.Clone(known)
	defer func() { index.store(p.Index, all) }()
	w.repeated = map[uint64]bool{}
	size, tooOldSince, whole := int64(firstSegment), int64(never), int64(forever)
	for until > start {
		for len(known) > 0 && known[len(known)-1].from >= until {
			known = known[:len(known)-1]
		}
		g, isKnown := segment{from: max(until-size, start), until: until}, false
		if last := len(known) - 1; last >= 0 && known[last].until >= until {
			g, isKnown = known[last], true
		} else if last >= 0 {
			g.from = max(g.from, known[last].until)
		}
		if !isKnown || g.latest >= w.from && g.earliest < w.to && g.latest != never {
			if limit <= 0 || time.Now().After(deadline) {
				if w.Partial = true; whole != forever {
					w.Since = max(w.Since, whole)
				}
				return nil
			}
			read, bytes, err := w.segment(ctx, span{p, max(g.from, start), g.until})
			if err != nil {
				return err
			}
			if limit, w.Searched = limit-(g.until-g.from), w.Searched+g.until-g.from; !isKnown {
				g, all = read, append(all, read)
			}
			if size = min(2*size, maxSegment, max(limit, firstSegment)); bytes > segmentBytes {
				size = max(size/4, firstSegment)
			}
		}
		if until = g.from; g.latest != never {
			whole = g.earliest
		}
		if g.latest >= w.from || g.lastWritten == never {
			tooOldSince = never
		} else if tooOldSince = max(tooOldSince, g.lastWritten); tooOldSince-g.firstWritten > shardLag {
			return nil
		}
	}
	w.Trimmed = w.Trimmed || start > 0 && whole >= w.from
	return nil
}

// segment reads a span, and visits its rows in the range.
func (w *walk) segment(ctx context.Context, s span) (g segment, bytes int, _ error) {
	g = segment{s.from, s.until, forever, never, forever, never}
	err := w.read(ctx, []span{s}, func(_ kafka.Partition, b *record.Batch) {
		for i, written := range b.Timestamps[:len(b.Values)] {
			g.firstWritten, g.lastWritten, bytes = min(g.firstWritten, written), max(g.lastWritten, written), bytes+len(b.Values[i])
			row, at, ok := w.decoder.decode(b, i)
			if !ok {
				continue
			}
			if g.earliest, g.latest = min(g.earliest, at), max(g.latest, at); at >= w.from && at < w.to && w.visit != nil {
				row.JSON = vec.AsBytes(w.arena.Keep(row.JSON))
				w.held, w.bytes = append(w.held, heldRow{row, at, b.Offsets[i], xxh3.Hash(b.Keys[i])}), w.bytes+len(row.JSON)
			}
		}
		if w.bytes > 2*segmentBytes {
			w.release(s.Index)
		}
	})
	began := time.Now()
	w.release(s.Index)
	w.work += time.Since(began)
	return g, bytes, err
}

// release visits the held rows. Their positions put the newest first.
func (w *walk) release(partition int32) {
	var position []byte
	for _, h := range slices.Backward(w.held) {
		if h.at < w.from || w.repeated[h.key] {
			continue
		}
		if w.decoder.node.hasFinalKeys() {
			w.repeated[h.key] = true
		}
		position = binary.BigEndian.AppendUint64(position[:0], ^vec.IntWord(h.at))
		h.Key = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(position, uint32(partition)), ^uint64(h.offset))
		position = h.Key
		w.visit(h.at, h.Row)
	}
	w.held, w.bytes = w.held[:0], 0
	w.arena.Reset()
}

// ends returns the offsets from which to walk back. In a long topic they pass over what was written long after the range.
func (w *walk) ends(ctx context.Context, topic string) (ends []int64, err error) {
	var longest span
	for i, e := range w.snapshot.topics[topic] {
		if ends = append(ends, e.stable); !e.known {
			return nil, fmt.Errorf("partition %d has no leader", i)
		} else if e.stable-e.start > longest.until-longest.from {
			longest = span{kafka.Partition{Topic: topic, Index: int32(i)}, e.start, e.stable}
		}
	}
	written := w.to
	if w.to == forever || (longest.until-longest.from)*int64(len(ends)) <= w.depth {
		return ends, nil
	} else if w.decoder.node.Step != 0 {
		if written, err = w.whenWritten(ctx, longest); err != nil || written == forever {
			return ends, err
		}
	}
	listed, err := w.snapshot.connection.admin.ListOffsetsAfterMilli(ctx, written+shardLag, topic)
	for i := range ends {
		if o, found := listed.Lookup(topic, int32(i)); found && o.Err == nil && o.Offset >= 0 {
			ends[i] = min(ends[i], o.Offset)
		}
	}
	return ends, err
}

// whenWritten bisects a partition for the time at which a window beyond the range was first written.
func (w *walk) whenWritten(ctx context.Context, s span) (int64, error) {
	probe, written := *w, int64(forever)
	for probe.visit = nil; s.until-s.from > smallSegment; {
		middle := (s.from + s.until) / 2
		g, _, err := probe.segment(ctx, span{s.Partition, middle, middle + firstSegment})
		if err != nil {
			return 0, err
		}
		if g.latest >= w.to {
			s.until, written = middle, g.lastWritten
		} else {
			s.from = middle
		}
	}
	return written, nil
}
