package processors

import (
	"bytes"
	"errors"
	"slices"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/state"
)

// A Shard is tier 2 for one share of the keys. One goroutine uses it at a time.
type Shard struct {
	program *Program
	store   *state.Shard
	view    *state.Snapshot // instead of the store, for a query
	number  int32
	err     error // the first; nothing may be committed after it

	catalog        catalog
	catalogChanged bool
	bySender       []*nodeState
	clocks         map[uint64]*clock // by sender
	offset         int64             // of the next message
	drain          uint64            // the last one that every source has ended for
	serial         uint64            // the last number given to a block or a set

	// The open commit.
	changed bool
	results *record.Results
	touched int    // keys put
	held    int    // bytes in the queues' memory
	spans   []byte // of the message being read

	// While it is being sealed.
	folder *Folder
	budget int

	dropping []byte // the next key to delete in the first dropped table
}

// OpenShard takes up a shard where its stored state left off.
func (p *Program) OpenShard(store *state.Shard, number int32) (*Shard, error) {
	s := &Shard{program: p, store: store, number: number, clocks: map[uint64]*clock{}, results: new(record.Results)}
	if err := s.load(); err != nil {
		return nil, err
	}
	s.keepOnly(p.layout)
	s.bind()
	for _, t := range s.catalog.Nodes {
		t.publishClosed()
	}
	return s, s.err
}

// Offset is that of the next message.
func (s *Shard) Offset() int64 { return s.offset }

func (s *Shard) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// get returns nil for a key that is absent. The value is valid until the store's next use.
func (s *Shard) get(key []byte) []byte {
	if s.view != nil {
		value, err := s.view.Get(key)
		s.fail(err)
		return value
	}
	value, _, err := s.store.Get(key)
	s.fail(err)
	return value
}

func (s *Shard) scan(from, to []byte, visit func(key, value []byte) bool) {
	if s.view != nil {
		s.fail(s.view.Scan(from, to, visit))
	} else {
		s.fail(s.store.Scan(from, to, visit))
	}
}

// consume visits and deletes the keys in a range. If the budget runs out, it returns the next one.
func (s *Shard) consume(from, to []byte, visit func(key, value []byte)) (next []byte) {
	s.scan(from, to, func(key, value []byte) bool {
		if s.budget <= 0 {
			next = bytes.Clone(key)
			return false
		}
		s.budget -= 3*len(key) + 2*len(value) + groupOverhead
		visit(key, value)
		s.store.Delete(key)
		return true
	})
	return next
}

func ignore(_, _ []byte) {}

func (s *Shard) nextSerial() uint64 {
	s.serial++
	return s.serial
}

// Consume takes the next message.
func (s *Shard) Consume(message []byte, offset int64) error {
	s.offset, s.changed = offset+1, true
	s.fail(shuffle.Sections(message, func(kind shuffle.Kind, body []byte) error {
		switch kind {
		case shuffle.KindLayout:
			layout, err := shuffle.ReadLayout(body)
			if err == nil {
				s.adopt(layout)
			}
			return err
		case shuffle.KindSpans:
			s.spans = body
			return nil
		case shuffle.KindPartials:
			r := wire.NewReader(body)
			if t := s.addressee(r.Uvarint()); t != nil {
				t.operator.take(&r)
			}
			return r.Err()
		case shuffle.KindLatest:
			return s.reach(body)
		default:
			return s.advance(body)
		}
	}))
	return s.err
}

var errNoLayout = errors.New("a message names a node that its sender's layout lacks")

// addressee returns nil for a node of another version of the job.
func (s *Shard) addressee(index uint64) *nodeState {
	if index >= uint64(len(s.bySender)) {
		s.fail(errNoLayout)
		return nil
	}
	return s.bySender[index]
}

func (s *Shard) reach(body []byte) error {
	latest, err := shuffle.ReadLatest(body)
	for _, l := range latest {
		if t := s.addressee(uint64(l.Node)); t != nil {
			t.last = max(t.last, l.End)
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

func (s *Shard) advance(body []byte) error {
	if err := s.hear(body); err != nil {
		return err
	}
	var sources []*plan.Stage
	for _, source := range s.program.job.Sources {
		sources = append(sources, source.Stage)
	}
	if drain := s.read(sources).drain; drain != 0 {
		s.drain = drain
	}
	for _, t := range s.catalog.Nodes {
		t.advance()
		t.publishClosed()
	}
	return nil
}

// Bytes is roughly the memory that the shard's uncommitted work will take, its updates included.
func (s *Shard) Bytes() int {
	return s.results.Bytes + s.store.ChangedBytes() + s.touched*groupOverhead + s.held
}

// groupOverhead is what a changed group costs in a commit besides its state: two Kafka records and a row.
const groupOverhead = 512

// Behind reports whether the shard has work left that needs no message: closed windows to write,
// rows whose time has come, or dropped keys to delete.
func (s *Shard) Behind() bool {
	return len(s.catalog.Dropped) > 0 || slices.ContainsFunc(s.catalog.Nodes, (*nodeState).behind)
}

// Drained returns the last drain whose rows are all written.
func (s *Shard) Drained() uint64 {
	if s.Behind() || slices.ContainsFunc(s.catalog.Nodes, func(t *nodeState) bool { return t.drain != s.drain }) {
		return 0
	}
	return s.drain
}

// Sealed is a shard's part of a commit.
type Sealed struct {
	Results  *record.Results
	Changes  *state.Changes     // nil if the shard had nothing to do
	Progress []shuffle.Progress // for every shard, behind what the Folder then flushes
}

// Seal ends a commit. It writes what is closed, up to about budget bytes, and the updates. Rows that
// other nodes read go through the Folder.
func (s *Shard) Seal(folder *Folder, budget int) (Sealed, error) {
	if !s.changed && !s.Behind() {
		return Sealed{}, nil
	}
	out := Sealed{Results: s.results}
	s.folder, folder.results = folder, s.results
	sharers := min(len(s.catalog.Dropped), 1)
	for _, t := range s.catalog.Nodes {
		if t.behind() {
			sharers++
		}
	}
	share := max(budget/max(sharers, 1), 1)
	for _, t := range s.catalog.Nodes {
		s.budget = share
		t.operator.work()
	}
	s.budget = share
	s.deleteDropped()
	s.writeUpdates()
	for _, t := range s.catalog.Nodes {
		if t.publishClosed(); !t.node.sends {
			continue
		}
		if p := t.announce(); p != t.sent {
			t.sent, out.Progress = p, append(out.Progress, p)
		}
	}
	if s.save(); s.err != nil {
		return Sealed{}, s.err
	}
	s.folder, folder.results = nil, nil
	s.results, s.changed, s.touched, s.held = new(record.Results), false, 0, 0
	out.Changes = s.store.Freeze()
	return out, nil
}

// deleteDropped deletes the keys of what the job no longer has, while the budget lasts.
func (s *Shard) deleteDropped() {
	for len(s.catalog.Dropped) > 0 && s.budget > 0 {
		number, from := s.catalog.Dropped[0], s.dropping
		if from == nil {
			from = tablePrefix(nil, number)
		}
		if s.dropping = s.consume(from, tablePrefix(nil, number+1), ignore); s.dropping == nil {
			s.catalog.Dropped, s.catalogChanged = s.catalog.Dropped[1:], true
		}
	}
}
