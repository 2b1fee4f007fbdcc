package processors

import (
	"errors"
	"math"

	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/state"
)

// A Shard is tier 2 for one share of the groups. One goroutine uses it at a time.
type Shard struct {
	program *Program
	store   *state.Shard

	catalog        catalog
	catalogChanged bool
	bySender       []*groupTable
	clocks         map[uint64]*clock // by source
	offset         int64             // of the next message
	drain          uint64            // the last one that closed the windows

	dropping []byte // the next key to delete in the first dropped table
	changed  bool
	results  *record.Results
	spans    []byte // of the message being read
	merging
}

// OpenShard takes up a shard where its stored state left off.
func (p *Program) OpenShard(store *state.Shard) (*Shard, error) {
	s := &Shard{program: p, store: store, clocks: map[uint64]*clock{}, results: new(record.Results)}
	if err := s.load(); err != nil {
		return nil, err
	}
	s.catalog.keepOnly(p.layout)
	s.catalogChanged = true
	s.bySender = s.catalog.bind(p)
	s.publishClosed()
	return s, nil
}

// Offset is that of the next message.
func (s *Shard) Offset() int64 { return s.offset }

// Consume takes the next message.
func (s *Shard) Consume(message []byte, offset int64) error {
	s.offset, s.changed = offset+1, true
	return shuffle.Sections(message, func(kind shuffle.Kind, body []byte) error {
		switch kind {
		case shuffle.KindLayout:
			return s.adopt(body)
		case shuffle.KindSpans:
			s.spans = body
			return nil
		case shuffle.KindPartials:
			return s.merge(body)
		case shuffle.KindLatest:
			return s.reach(body)
		default:
			return s.advance(body)
		}
	})
}

var errNoLayout = errors.New("a message names a report that its sender's layout lacks")

// sentTable returns nil for a report of another version of the job.
func (s *Shard) sentTable(index uint64) (*groupTable, error) {
	if index >= uint64(len(s.bySender)) {
		return nil, errNoLayout
	}
	return s.bySender[index], nil
}

func (s *Shard) adopt(body []byte) error {
	layout, err := shuffle.ReadLayout(body)
	if err != nil {
		return err
	}
	s.catalog.adopt(layout, s.program, func(r *report) int64 { return s.clocks[r.source].read().newest })
	s.bySender = s.catalog.bind(s.program)
	s.catalogChanged = true
	return nil
}

func (s *Shard) reach(body []byte) error {
	latest, err := shuffle.ReadLatest(body)
	for _, l := range latest {
		t, err := s.sentTable(uint64(l.Report))
		if err != nil {
			return err
		}
		if t != nil {
			t.last = max(t.last, l.WindowEnd)
		}
	}
	return err
}

func (s *Shard) hear(body []byte) error {
	progress, err := shuffle.ReadProgress(body)
	for _, p := range progress {
		if s.clocks[p.Source] == nil {
			s.clocks[p.Source] = new(clock)
		}
		s.clocks[p.Source].hear(p)
	}
	return err
}

// advance closes windows. That takes effect at once, for the next message already, though
// writing their rows may take many commits.
func (s *Shard) advance(body []byte) error {
	if err := s.hear(body); err != nil {
		return err
	}
	readings := map[uint64]reading{}
	var drain uint64
	for i, source := range s.program.job.Sources {
		id := source.ID()
		readings[id] = s.clocks[id].read()
		if i == 0 {
			drain = readings[id].drain
		} else if drain != readings[id].drain {
			drain = 0
		}
	}
	ended := drain != 0 && drain != s.drain
	if ended {
		s.drain = drain
	}
	for _, t := range s.catalog.Tables {
		now := readings[t.report.source]
		switch {
		case ended && s.program.run.Bounded:
			t.closeBefore(math.MaxInt64)
		case t.report.windowed():
			t.closeBefore(t.windowStart(now.watermark))
			t.closeBefore(min(t.windowStart(now.running), t.last))
			if ended {
				t.closeBefore(t.last)
			}
		}
	}
	s.publishClosed()
	return nil
}

func (t *groupTable) windowStart(at int64) int64 {
	if at <= t.open {
		return t.open
	}
	start, _ := t.report.Window.Around(at)
	return start
}

func (t *groupTable) closeBefore(open int64) {
	if open <= t.open {
		return
	}
	if t.cursor == nil {
		t.cursor = appendWindowKey(nil, t.open)
		if !t.report.windowed() {
			t.cursor = []byte{}
		}
	}
	t.open = open
}

func (s *Shard) publishClosed() {
	for _, t := range s.catalog.Tables {
		for closed := t.report.closed.Load(); closed < t.open; closed = t.report.closed.Load() {
			t.report.closed.CompareAndSwap(closed, t.open)
		}
	}
}

// Bytes is roughly the memory that the shard's uncommitted work will take, its updates included.
func (s *Shard) Bytes() int {
	return s.results.Bytes + s.store.ChangedBytes() + s.touched*groupOverhead
}

// groupOverhead is what a changed group costs in a commit besides its state: two Kafka records and a row.
const groupOverhead = 512

// Behind reports whether the shard has work left that needs no message: closed windows to write,
// or dropped groups to delete.
func (s *Shard) Behind() bool {
	for _, t := range s.catalog.Tables {
		if t.cursor != nil {
			return true
		}
	}
	return len(s.catalog.Dropped) > 0
}

// Drained returns the last drain whose rows are all written.
func (s *Shard) Drained() uint64 {
	if s.Behind() {
		return 0
	}
	return s.drain
}

// Seal ends a commit. It writes closed windows, up to about budget bytes, and the updates.
// The changes are nil if the shard had nothing to do.
func (s *Shard) Seal(budget int) (*record.Results, *state.Changes, error) {
	if !s.changed && !s.Behind() {
		return nil, nil, nil
	}
	if err := errors.Join(s.writeClosed(&budget), s.deleteDropped(&budget)); err != nil {
		return nil, nil, err
	}
	s.writeUpdates()
	if err := s.save(); err != nil {
		return nil, nil, err
	}
	results := s.results
	s.results, s.changed, s.touched = new(record.Results), false, 0
	return results, s.store.Freeze(), nil
}

// splitStates lists the states in a group's value or in a partial.
func splitStates(dst [][]byte, states []byte) [][]byte {
	dst = dst[:0]
	for r := wire.NewReader(states); r.More(); {
		dst = append(dst, r.Bytes())
	}
	return dst
}

func stateAt(states [][]byte, i int) []byte {
	if i < 0 || i >= len(states) {
		return nil
	}
	return states[i]
}
