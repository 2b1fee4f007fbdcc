package engine

import (
	"math"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine/dispatch"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/group"
)

// An Observer is told what a Service does, from several goroutines. Counts are of committed work.
type Observer interface {
	Read(source string, records, skipped int64)
	Wrote(node string, rows int64)
	Rejected(node string, reason record.Reason, records int64)
	Committed(took time.Duration)
	Aborted()
	Rebalanced()
	Restored(records int64)
	// Restoring says how many offsets of a shard's changelog are left to replay: 0 once that is done or given up.
	Restoring(shard int32, left int64)
	// Measured is called every second, and when partitions come or go.
	Measured(Levels)
	// Meter is what the workers record their load in.
	Meter() *dispatch.Meter
}

// Levels are what an instance holds at one moment.
type Levels struct {
	Sources                 []SourceLevels
	Shards, AssignedShards  int
	Inactive                bool // another version of the job is at work
	Standbys                []Standby
	Backfills               []Backfill // of the whole job
	InboxBytes              int
	DiskBytes, UnsavedBytes int64
}

// SourceLevels describe the instance's share of a source.
type SourceLevels struct {
	Name                       string
	Partitions, Assigned, Idle int
	Lag                        int64
	Watermark                  time.Time // the slowest active partition's, and zero if that has none
}

func (s *session) observeLevels() {
	levels := s.idleLevels()
	levels.Backfills, _ = s.Backfills()
	levels.AssignedShards, levels.InboxBytes = len(s.inboxes.tags), int(s.waiting.Load())
	levels.Inactive, levels.Standbys = s.assignment != nil && s.assignment.Inactive, s.standbys.list()
	for i, source := range s.job.Sources {
		own, slowest := &levels.Sources[i], int64(math.MaxInt64)
		for _, p := range s.sources.partitions {
			if p.source != source {
				continue
			}
			own.Assigned++
			own.Lag += p.lag()
			if p.silence == 0 {
				slowest = min(slowest, s.program.Watermark(source, p.newest))
			} else {
				own.Idle++
			}
		}
		if slowest != math.MaxInt64 && slowest != shuffle.Never {
			own.Watermark = time.Unix(0, slowest)
		}
	}
	s.options.Observer.Measured(levels)
}

// idleLevels are those of an instance that works on nothing, as between sessions.
func (s *session) idleLevels() Levels {
	levels := Levels{Shards: s.topics.shards(), Sources: make([]SourceLevels, len(s.job.Sources))}
	levels.DiskBytes, levels.UnsavedBytes = s.store.Size()
	var counts map[string]int32
	if s.assignment != nil {
		counts = s.assignment.Counts
	}
	for i, set := range s.topics.sets {
		levels.Sources[i] = SourceLevels{Name: s.job.Sources[i].Name, Partitions: int(set.partitions(counts))}
	}
	return levels
}

// announceRestores estimates the replay of all the shards, since most wait their turn. Call done when the load ends.
func (s *scope) announceRestores(shards []int32, bounds map[kafka.Partition]kafka.Bounds) (done func()) {
	onDisk := s.onDisk()
	for _, shard := range shards {
		span := bounds[s.names.changelog(shard)]
		s.options.Observer.Restoring(shard, max(span.End-max(span.Start, onDisk[shard]), 0))
	}
	return func() {
		for _, shard := range shards {
			s.options.Observer.Restoring(shard, 0)
		}
	}
}

func (in *instance) assigned(a group.Assignment) {
	in.options.Observer.Rebalanced()
	in.ownership.assign(a)
}

type unobserved struct{}

func (unobserved) Read(string, int64, int64)             {}
func (unobserved) Wrote(string, int64)                   {}
func (unobserved) Rejected(string, record.Reason, int64) {}
func (unobserved) Committed(time.Duration)               {}
func (unobserved) Aborted()                              {}
func (unobserved) Rebalanced()                           {}
func (unobserved) Restored(int64)                        {}
func (unobserved) Restoring(int32, int64)                {}
func (unobserved) Measured(Levels)                       {}
func (unobserved) Meter() *dispatch.Meter                { return new(dispatch.Meter) }
