package engine

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/kafka/fetch"
	"github.com/weir/weir/state"
)

// A Standby is an instance's copy of a shard that another instance works on. It is a restore that does not end.
type Standby struct {
	Shard int32
	Lag   int64 // offsets of the changelog that it has yet to read
	Warm  bool  // it keeps up with the changelog, so taking the shard over needs no long restore
}

// standbys follows the changelogs of the shards that the group has told the instance to, in a goroutine of its own.
//
// A standby needs no fencing, since it writes nothing to Kafka, and it reads only committed records. So its store is a
// prefix of the changelog, as an owner's is, and taking the shard over is an ordinary load that has little left to restore.
// Whether a standby is warm decides only when and where a shard moves, and never what the shard's state is.
type standbys struct {
	*scope
	wake   chan struct{}
	failed chan error

	mu      sync.Mutex
	wanted  []int32
	settled []chan struct{} // to close once no other shard is followed
	status  map[int32]Standby

	// The rest belongs to the goroutine.
	reader  *fetch.Reader // nil until it is needed
	cursors map[int32]*changelogCursor
	lastTag uint64
	buffers buffers
}

// A changelogCursor applies one shard's changelog.
type changelogCursor struct {
	restorer *state.Restorer
	tag      uint64
	mark     state.Mark // its Time is when the changelog ended at a place that has been read
	marked   time.Time  // the Time of the last mark that was stored
	warm     bool

	// goal is the next such place, and goalTime its time.
	goal     int64
	goalTime time.Time
}

func newStandbys(s *scope) *standbys {
	return &standbys{scope: s, wake: make(chan struct{}, 1), failed: make(chan error, 1), status: map[int32]Standby{}, cursors: map[int32]*changelogCursor{}}
}

// follow sets the shards, and does not wait. The result is closed once the store of every other shard is left alone.
func (s *standbys) follow(shards []int32) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	settled := make(chan struct{})
	s.wanted, s.settled = shards, append(s.settled, settled)
	maps.DeleteFunc(s.status, func(shard int32, _ Standby) bool { return !slices.Contains(shards, shard) })
	for _, shard := range shards {
		if _, known := s.status[shard]; !known {
			s.status[shard] = Standby{Shard: shard}
		}
	}
	select {
	case s.wake <- struct{}{}:
	default:
	}
	return settled
}

// list is safe to call from any goroutine.
func (s *standbys) list() []Standby {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.status), func(a, b Standby) int { return int(a.Shard - b.Shard) })
}

func (s *standbys) run() {
	var err error
	for err == nil {
		var chunks <-chan *fetch.Chunk
		if s.reader != nil {
			chunks = s.reader.Chunks()
		}
		select {
		case <-s.wake:
			err = s.adjust()
		case c := <-chunks:
			err = s.take(c)
		case <-s.ctx.Done():
			err = s.ctx.Err()
		}
	}
	if s.reader != nil {
		s.reader.Close()
	}
	s.failed <- fmt.Errorf("keeping a standby: %w", err)
}

func (s *standbys) adjust() error {
	s.mu.Lock()
	wanted, settled := s.wanted, s.settled
	s.settled = nil
	s.mu.Unlock()
	for shard := range s.cursors {
		if !slices.Contains(wanted, shard) {
			s.reader.Remove(s.names.changelog(shard))
			delete(s.cursors, shard)
		}
	}
	for _, waiter := range settled {
		close(waiter)
	}
	return s.start(slices.DeleteFunc(slices.Clone(wanted), func(shard int32) bool { return s.cursors[shard] != nil }))
}

// start follows shards from where their stores end.
func (s *standbys) start(shards []int32) (err error) {
	if len(shards) == 0 {
		return nil
	}
	if s.reader == nil {
		if s.reader, err = fetch.NewReader(s.cluster, fetch.Options{FetchBytes: s.options.fetchBytes(), Pace: standbyPace}); err != nil {
			return err
		}
	}
	asked := time.Now()
	bounds, err := s.cluster.Bounds(s.ctx, s.names.state)
	if err != nil {
		return err
	}
	for _, shard := range shards {
		changelog := s.names.changelog(shard)
		span := bounds[changelog]
		mark, err := s.usableMark(shard, span)
		if err != nil {
			return err
		}
		s.lastTag++
		from := max(mark.Offset, span.Start)
		s.cursors[shard] = &changelogCursor{restorer: s.store.Restore(shard), tag: s.lastTag, mark: mark, marked: mark.Time, goal: span.End, goalTime: asked}
		s.reader.Add(changelog, s.topics.state.ID, from, math.MaxInt64, s.lastTag)
		s.report(Standby{Shard: shard, Lag: span.End - from})
	}
	return nil
}

func (s *standbys) take(c *fetch.Chunk) error {
	shard := c.Partition.Index
	f := s.cursors[shard]
	if f == nil || f.tag != c.Tag {
		return nil
	}
	// Compaction may have removed tombstones that the copy has not seen, as when the process was frozen for long.
	tooOld := time.Since(f.mark.Time) > max(s.topics.state.DeleteRetention/4*3, time.Minute)
	if tooOld || is[*fetch.Truncated](c.Err) || is[*fetch.OutOfRange](c.Err) {
		s.log.Warn("a standby no longer fits the changelog; rebuilding it", "shard", shard)
		if err := s.store.Drop(shard); err != nil {
			return &Failure{err}
		}
		return s.start([]int32{shard})
	}
	if c.Err != nil {
		return c.Err
	}
	if err := s.read(f, c); err != nil {
		return err
	}
	if err := faultPoint("restoring"); err != nil {
		return err
	}
	reached := c.Next >= f.goal
	if reached {
		f.mark.Time, f.goal, f.goalTime = f.goalTime, c.End, c.Asked
	}
	if f.restorer.Bytes() > 0 || f.mark.Offset > 0 && f.mark.Time.Sub(f.marked) > time.Minute {
		if err := f.restorer.CommitGently(f.mark); err != nil {
			return &Failure{err}
		}
		f.marked = f.mark.Time
	}
	behind, wasWarm := time.Since(f.mark.Time), f.warm
	f.warm = reached && behind < warmWithin || f.warm && behind < coldAfter
	s.report(Standby{shard, max(c.End-c.Next, 0), f.warm})
	if f.warm && !wasWarm {
		s.log.Debug("a standby is warm", "shard", shard)
		s.group.Warmed()
	}
	return nil
}

// read adds a chunk's records to the restorer.
//
// The mark passes only the shard's own records. The ledger's and the transactions' markers may lie beyond the
// offset that the shard's owner commits as its changelog's end, and a store that goes further than that is rebuilt.
func (s *standbys) read(f *changelogCursor, c *fetch.Chunk) error {
	b := &s.buffers
	for b.unpacker.Start(c); ; {
		if filled, err := b.unpacker.Next(&b.records, defaultBatchRows); err != nil || !filled {
			return err
		}
		for i, key := range b.records.Keys {
			if err := f.restorer.Add(key, b.records.Values[i]); err != nil {
				return &Failure{err}
			}
			if !isLedgerKey(key) {
				f.mark.Offset = b.records.Offsets[i] + 1
			}
		}
	}
}

func (s *standbys) report(now Standby) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, wanted := s.status[now.Shard]; wanted {
		s.status[now.Shard] = now
	}
}
