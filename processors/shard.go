package processors

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/weir/weir/internal/data/prefetch"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/state"
)

// A Shard is tier 2 for one share of the keys. One goroutine uses it at a time.
type Shard struct {
	program *Program
	number  int32
	store   *keyspace.Store
	memory  int // for each operator that caches
	stored

	instances []*instance // beside the catalog's entries
	bySender  []*instance // by their place in the sender's layout; nil for those of another version of the job
	dropping  []byte      // the next key to delete in the first dropped space

	ticks shardTicks

	// The open commit.
	changed bool
	results *record.Results
	spans   []byte // of the message being read
}

// cacheShare is how many times larger the cache of a shard's store is than what its operators may cache.
const cacheShare = 4

// OpenShard takes up a shard where its stored state left off.
func (p *Program) OpenShard(store *state.Shard, number int32) (*Shard, error) {
	s := &Shard{program: p, number: number, store: keyspace.Open(store), results: new(record.Results)}
	s.memory = int(store.CacheBytes()/cacheShare) / max(p.cachers, 1)
	if err := s.load(s.store); err != nil {
		return nil, err
	}
	s.ticks = storedTicks(s.store)
	s.takeUp(p)
	s.bind()
	for _, in := range s.instances {
		in.publishLateBefore()
	}
	return s, s.store.Err()
}

// Offset is that of the next message, or of the one that is half taken.
func (s *Shard) Offset() int64 { return s.offset }

// Consume takes the next message. It yields once the open commit has grown by about room bytes, and
// must then be given the same message again.
func (s *Shard) Consume(message []byte, offset int64, room int) (operator.Status, error) {
	s.offset, s.changed, s.spans = offset, true, nil
	if s.store.Allow(room); s.takeMail() == operator.Again {
		return operator.Again, s.store.Err()
	}
	section, edition := 0, uint64(0)
	err := shuffle.Sections(message, func(kind shuffle.Kind, body []byte) error {
		if kind == shuffle.KindPartials || kind == shuffle.KindShared {
			return s.take(&section, kind, body)
		}
		section++
		if section < s.taken.section && kind != shuffle.KindSpans {
			return nil
		}
		switch kind {
		case shuffle.KindEdition:
			edition, _ = binary.Uvarint(body)
			return nil
		case shuffle.KindLayout:
			return s.adopt(body, int(edition))
		case shuffle.KindSpans:
			s.spans = body
			return nil
		case shuffle.KindLatest:
			return s.reach(body)
		}
		return s.advance(kind, body)
	})
	if err == errYield {
		return operator.Again, s.store.Err()
	}
	s.store.Fail(err)
	s.offset, s.taken = offset+1, messagePosition{}
	return operator.Done, s.store.Err()
}

var (
	errYield    = errors.New("the rest of the message has to wait for a commit")
	errNoLayout = errors.New("a message names an operator that its sender's layout lacks")
)

// addressee returns neither an instance nor a dormant entry for an operator of another version of the job.
func (s *Shard) addressee(place uint64) (in *instance, dormant *entry) {
	if place >= uint64(len(s.bySender)) {
		s.store.Fail(errNoLayout)
		return nil, nil
	}
	if in = s.bySender[place]; in != nil {
		return in, nil
	}
	return nil, s.catalog.entry(s.catalog.Sender[place].ID)
}

// take gives a section's entries to its operators. For each of those it counts as a section of its own.
func (s *Shard) take(section *int, kind shuffle.Kind, body []byte) error {
	places, all, err := shuffle.ReadPartials(kind, body)
	for _, place := range places {
		entries := all
		if *section++; *section < s.taken.section || err != nil {
			continue
		} else if *section == s.taken.section {
			entries = body[min(s.taken.bytes, len(body)):]
		}
		if in, dormant := s.addressee(place); dormant != nil {
			s.post(dormant, s.catalog.Sender[place], entries)
		} else if in == nil {
			continue
		} else if rest, full := s.give(in, entries); full {
			s.taken = messagePosition{*section, len(body) - len(rest)}
			return errYield
		}
	}
	return err
}

// give has an instance take entries until the store is full, and returns those that it has not finished.
func (s *Shard) give(in *instance, encoded []byte) (rest []byte, full bool) {
	entries := wire.NewReader(encoded)
	prefetcher, prefetches := in.Instance.(operator.Prefetcher)
	for ahead, lead := entries, 0; entries.More(); lead-- {
		for ; prefetches && lead < prefetch.Distance && ahead.More(); lead++ {
			prefetcher.PrefetchEntry(shuffle.ReadPartial(&ahead).Key)
		}
		rest = entries.Rest()
		if in.Take(&entries) == operator.Done {
			rest = entries.Rest()
		}
		if s.store.Full() {
			return rest, true
		}
	}
	s.store.Fail(entries.Err())
	return nil, false
}

func (s *Shard) reach(body []byte) error {
	latest, err := shuffle.ReadLatest(body)
	for _, l := range latest {
		if in, dormant := s.addressee(uint64(l.Node)); in != nil {
			in.progress.Last = max(in.progress.Last, l.End)
		} else if dormant != nil {
			dormant.progress.Last = max(dormant.progress.Last, l.End)
		}
	}
	return err
}

func (s *Shard) advance(kind shuffle.Kind, body []byte) error {
	if err := s.clocks.Hear(kind, body); err != nil {
		return err
	}
	if drain := s.clocks.Sources(s.program.Job.Sources...).Drain; drain != 0 {
		s.drain = drain
	}
	for _, in := range s.instances {
		in.advance()
	}
	return nil
}

// Bytes is roughly the memory that the shard's uncommitted work will take, its updates included.
func (s *Shard) Bytes() int { return s.store.Used() }

// Behind reports whether the shard has work left that needs no message: closed windows to write,
// rows whose time has come, or dropped keys to delete.
func (s *Shard) Behind() bool {
	return len(s.catalog.Dropped) > 0 || slices.ContainsFunc(s.instances, (*instance).behind)
}

// Drained returns the last drain whose rows are all written.
func (s *Shard) Drained() uint64 {
	if s.Behind() || s.isBackfilling() || slices.ContainsFunc(s.instances, func(in *instance) bool { return in.drain != s.drain }) {
		return 0
	}
	return s.drain
}

// Sealed is a shard's part of a commit.
type Sealed struct {
	Results *record.Results
	Changes *state.Changes // nil if the shard had nothing to do
	Moved   bool           // Shard.Progress has changed
	// Spilled says that some changes whose tick is complete have been left for later commits.
	Spilled bool
}

// Seal ends a commit. The operators give what is due, up to about budget bytes among them, and then their
// updates. Rows that other stages read go through the worker.
func (s *Shard) Seal(w *Worker, budget int) (Sealed, error) {
	if !s.changed && !s.Behind() {
		return Sealed{}, nil
	}
	sharers := min(len(s.catalog.Dropped), 1)
	for _, in := range s.instances {
		if in.behind() {
			sharers++
		}
	}
	share, room := max(budget/max(sharers, 1), 1), 0
	if limit := s.program.BatchBytes; limit > 0 {
		room = max(share, limit/8)
	}
	s.beginTick()
	for _, in := range s.instances {
		in.use(w)
		if in.op.timing.Ticks {
			in.takeLocal(w)
		}
		w.outputs[in.place].Attach(in.context, room)
		s.store.Allow(share)
		in.work()
	}
	s.store.Allow(share)
	s.deleteDropped()
	out := Sealed{Results: s.results}
	for _, in := range s.instances {
		in.use(w)
		in.Flush()
		in.deliver()
		w.graph.Results = nil
	}
	w.Serve(nil)
	s.stepBackfills()
	for _, in := range s.instances {
		out.Moved = in.announce() || out.Moved
		out.Moved = in.announceHistory() || out.Moved
	}
	s.endTick()
	for _, in := range s.instances {
		out.Moved = in.announceTicks() || out.Moved
		out.Spilled = out.Spilled || in.op.timing.Ticks && in.behind()
	}
	s.save(s.store)
	if err := s.store.Err(); err != nil {
		return Sealed{}, err
	}
	s.results, s.changed = new(record.Results), false
	out.Changes = s.store.Freeze()
	return out, nil
}

// Progress appends what the operators that others wait for have last announced.
func (s *Shard) Progress(dst []shuffle.Progress) []shuffle.Progress {
	for _, in := range s.instances {
		if in.announced.Source != 0 {
			dst = append(dst, in.announced)
		}
		dst = append(append(dst, in.promised...), in.restraint.told...)
	}
	return dst
}

// deleteDropped deletes the keys of what the job no longer has, until the store is full.
func (s *Shard) deleteDropped() {
	for c := &s.catalog; len(c.Dropped) > 0 && !s.store.Full(); {
		s.dropping = s.store.Space(c.Dropped[0]).Consume(s.dropping, nil, nil)
		if s.dropping == nil {
			c.Dropped, c.changed = c.Dropped[1:], true
		}
	}
}
