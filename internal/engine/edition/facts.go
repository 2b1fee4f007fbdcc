package edition

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
)

// Facts are what the cluster says at the moment of an edit. With the zero value, all history is taken to be there.
type Facts struct {
	Now        time.Time
	Topics     map[*plan.Source][]string
	Partitions map[string][]Partition // of those topics, and of all that the job has ever read
	New        map[*plan.Source]bool  // it has never read any topic of these

	Finished  []int // the backfills that every shard is through with
	Swept     bool  // the last edition's sweeps are done
	Watermark int64 // that every shard has heard from every source, or shuffle.Never

	Log Log
}

// A Log answers questions about topics.
type Log interface {
	// OffsetsAt returns for each partition an offset before which all records were written earlier than t.
	OffsetsAt(topic string, t int64) []int64
	// Ends returns those of an output's partitions.
	Ends(out *plan.Output) []int64
	// Earliest returns when the first record from a place on was written, or the zero time.
	Earliest(from Place) time.Time
}

// A Partition is one that the job reads or has read.
type Partition struct {
	Start, End  int64 // of its log
	Incarnation uint64
	Compacted   bool

	First   int64 // where the job began to read it; negative if that is not known
	Live    Cursor
	Edition int            // that committed Live
	Cursors map[int]Cursor // of the backfills that had not caught up by then
}

// placeOf makes a place of a cursor for each partition of some sources.
func (f *Facts) placeOf(sources []*plan.Source, cursor func(s *plan.Source, topic string, index int32, p Partition) Cursor) Place {
	place := Place{}
	for _, source := range sources {
		for _, topic := range f.Topics[source] {
			for i, p := range f.Partitions[topic] {
				c := cursor(source, topic, int32(i), p)
				c.Topic, c.Live = p.Incarnation, p.Live.Offset
				place[topic] = append(place[topic], c)
			}
		}
	}
	return place
}

// beginning is where a new node begins to read some sources.
func (f *Facts) beginning(sources ...*plan.Source) Place {
	return f.placeOf(sources, func(s *plan.Source, _ string, _ int32, p Partition) Cursor {
		if s.StartLatest || s.Since.IsSet() {
			return Cursor{Offset: max(p.First, p.Start)}
		}
		return Cursor{Offset: p.Start}
	})
}

func (f *Facts) end(sources ...*plan.Source) Place {
	return f.placeOf(sources, func(_ *plan.Source, _ string, _ int32, p Partition) Cursor { return Cursor{Offset: p.End} })
}

// skipTo moves a place past the records that cannot have an event time of t or later.
func (f *Facts) skipTo(from Place, t int64, sources []*plan.Source) Place {
	offsets := map[string][]int64{}
	return f.placeOf(sources, func(s *plan.Source, topic string, i int32, _ Partition) Cursor {
		if i == 0 {
			offsets[topic] = f.Log.OffsetsAt(topic, plan.Shift(t, -s.MaxAhead))
		}
		c, _ := from.At(topic, i)
		if int(i) < len(offsets[topic]) && offsets[topic][i] > max(c.Offset, f.Partitions[topic][i].Start) {
			return Cursor{Offset: offsets[topic][i]}
		}
		return c
	})
}

// held moves a place to the first records that are still there.
func (f *Facts) held(from Place, sources []*plan.Source) Place {
	return f.placeOf(sources, func(_ *plan.Source, topic string, i int32, p Partition) Cursor {
		if c, _ := from.At(topic, i); c.Offset >= p.Start && c.Topic == p.Incarnation {
			return c
		}
		return Cursor{Offset: p.Start}
	})
}

// missing says what the topics have lost from a place on, or returns "". Compaction counts only if all records matter.
func (f *Facts) missing(from Place, compaction bool) string {
	var losses []string
	for _, topic := range slices.Sorted(maps.Keys(from)) {
		deleted, example, why := int64(0), "", ""
		for i, p := range f.Partitions[topic] {
			switch c, found := from.At(topic, int32(i)); {
			case !found:
			case c.Topic != p.Incarnation:
				why = "was deleted and created again"
			case c.Offset < 0:
				why = "was first read from an offset that is no longer known"
			case c.Offset < p.Start:
				deleted, example = deleted+p.Start-c.Offset, fmt.Sprintf("offsets %d to %d of partition %d", c.Offset, p.Start-1, i)
			case compaction && p.Compacted:
				why = "is compacted, so it may no longer have every record"
			}
		}
		if deleted > 0 {
			losses = append(losses, fmt.Sprintf("retention has taken %s of %s, such as %s", records(deleted), topic, example))
		} else if why != "" {
			losses = append(losses, "topic "+topic+" "+why)
		}
	}
	return strings.Join(losses, ", and ")
}

// cursorOf returns a backfill's cursor in a partition, unless it has caught up there.
func (e *Edition) cursorOf(b *Backfill, topic string, index int32, p Partition) (c Cursor, behind bool) {
	if p.Edition >= b.Edition {
		c, behind = p.Cursors[b.Number]
		return c, behind
	}
	return e.Places[b.From].At(topic, index)
}

// Cursor returns where a backfill stands in a partition whose position an edition has committed with some cursors.
// It is false once the backfill has caught up there, and for a partition that is younger than the backfill.
func (e *Edition) Cursor(b *Backfill, topic string, index int32, committedBy int, cursors map[int]Cursor) (c Cursor, behind bool) {
	return e.cursorOf(b, topic, index, Partition{Edition: committedBy, Cursors: cursors})
}

// Times returns the cursor's greatest event time and its last.
func (c Cursor) Times() (newest, last int64) {
	newest = shuffle.Never
	if c.Newest != nil {
		newest = *c.Newest
	}
	return newest, newest - c.Back
}

// intern stores a place, and returns its fingerprint.
func (e *Edition) intern(p Place) uint64 {
	text, _ := json.Marshal(p) // it has only numbers and JSON
	id := plan.Fingerprint(string(text))
	e.Places[id] = p
	return id
}
