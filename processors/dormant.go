package processors

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/edition"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/processors/operator"
)

// An operator that an edit has dropped is dormant: the shard keeps its entry and its keys, for a rollback. The entries
// that were on their way to it go into its mail, since the sources count them as delivered. It takes those first when it wakes.
//
// Mail is a space of serial numbers. A value lists the aggregates of the sender's layout, and then has the entries. This is a stored format.

// takeUp makes the catalog fit the program, which may be another version of the job than the last that had the shard.
func (s *stored) takeUp(p *Program) {
	c, e := &s.catalog, p.Edition
	for _, entry := range slices.Clone(c.Entries) {
		if e != nil {
			entry.noteHad(c)
		}
		place := find(p.layout, entry.ID)
		if entry.dormant = place < 0 || p.at(place).born() != entry.Born; !entry.dormant {
			c.keepParts(entry, p.layout[place])
		} else if !p.isDormant(entry.ID, entry.Born) {
			c.drop(entry, s.clocks)
		} else {
			entry.Feeds, entry.Gates = nil, nil
		}
	}
	c.dropUnclaimed(p)
	if e != nil {
		s.forgetBackfills(p)
	}
}

// forgetBackfills drops what the catalog has about backfills and sinks that the edition no longer has.
func (s *stored) forgetBackfills(p *Program) {
	c, e := &s.catalog, p.Edition
	isGone := func(number int) bool {
		return !slices.ContainsFunc(e.Backfills, func(b *edition.Backfill) bool { return b.Number == number })
	}
	sinks, clocks := map[uint64]bool{0: true}, []uint64(nil)
	for _, sink := range e.Sinks() {
		sinks[sink.Key()] = true
	}
	for _, b := range e.Backfills {
		for _, edge := range b.Edges {
			if sinks[edge.To] = true; !slices.Contains(clocks, b.ID(edge.From)) {
				clocks = append(clocks, b.ID(edge.From))
			}
		}
	}
	for _, id := range c.Clocks {
		if !slices.Contains(clocks, id) {
			delete(s.clocks, id)
		}
	}
	c.Clocks, c.KnowsFeeds, c.Finished = clocks, true, slices.DeleteFunc(c.Finished, isGone)
	c.Had = slices.DeleteFunc(c.Had, func(g gate) bool { return !sinks[g.Sink] })
	c.Joined = slices.DeleteFunc(c.Joined, func(id uint64) bool { return find(p.layout, id) < 0 })
	for _, entry := range c.Entries {
		maps.DeleteFunc(entry.Phases, func(number int, _ phase) bool { return isGone(number) })
	}
}

// post keeps entries for a dormant operator.
func (s *Shard) post(e *entry, sent shuffle.NodeLayout, entries []byte) {
	if len(entries) == 0 {
		return
	}
	if e.Mail == 0 {
		e.Mail, s.catalog.changed = s.catalog.newSpace(), true
	}
	value := binary.AppendUvarint(nil, uint64(len(sent.Aggregates)))
	for _, id := range sent.Aggregates {
		value = binary.BigEndian.AppendUint64(value, id)
	}
	mail := s.store.Space(e.Mail)
	mail.Put(binary.BigEndian.AppendUint64(nil, mail.NextSerial()), append(value, entries...))
}

// takeMail gives the operators that have woken their mail, until the store is full.
func (s *Shard) takeMail() operator.Status {
	for _, in := range s.instances {
		for in.Mail != 0 {
			mail := s.store.Space(in.Mail)
			if key := mail.First(nil, nil); key == nil {
				in.Mail, s.catalog.changed = 0, true
			} else if rest := s.deliver(in, bytes.Clone(mail.Get(key))); rest != nil {
				mail.Put(key, rest)
				return operator.Again
			} else if mail.Delete(key); s.store.Full() {
				return operator.Again
			}
		}
	}
	return operator.Done
}

// deliver returns the mail's value with the entries that are left, or nil.
func (s *Shard) deliver(in *instance, value []byte) (rest []byte) {
	r := wire.NewReader(value)
	var sent shuffle.NodeLayout
	for n := r.Uvarint(); n > 0 && r.More(); n-- {
		sent.Aggregates = append(sent.Aggregates, r.Uint64())
	}
	head, own := len(value)-len(r.Rest()), s.program.layout[in.op.place]
	locateParts(in.entry, own, sent)
	defer locateParts(in.entry, own, s.catalog.sent(in.ID))
	if left, _ := s.give(in, r.Rest()); len(left) > 0 {
		return slices.Concat(value[:head], left)
	}
	return nil
}

// clockSkew is how much longer than edition.Grace a shard waits, in case the clock that allows a rollback is behind its own.
const clockSkew = time.Hour

// Forget drops the state for which it is too late to roll back, and reports whether there was any.
func (s *Shard) Forget(now time.Time) (forgot bool) {
	for _, e := range slices.Clone(s.catalog.Entries) {
		if e.dormant && now.Sub(s.program.Edition.Operator(e.ID).Dropped.Time) > edition.Grace+clockSkew {
			s.catalog.drop(e, s.clocks)
			forgot = true
		}
	}
	if forgot {
		s.catalog.dropUnclaimed(s.program)
		s.bind()
	}
	return forgot
}

// Touch has the next seal commit the shard's position, though nothing has changed.
func (s *Shard) Touch() { s.changed = true }
