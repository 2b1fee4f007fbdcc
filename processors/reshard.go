package processors

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/state"
)

// Level prepares all of a job's shards for Reshard, once they have consumed every message and are not behind.
// If it reports that it has changed any, they have to be sealed and brought to rest again, and leveled once more.
//
// Shards hear of idle partitions in different orders, so one may have closed more than another. A new shard
// gets keys of both, and has one frontier: what either has closed is closed on all first.
func Level(shards []*Shard) (changed bool) {
	if slices.ContainsFunc(shards, func(s *Shard) bool { return s.isBackfilling() || s.isRestrained() }) {
		return false // some operators must not close any further, and Reshard refuses them unless they are level anyway
	}
	for _, s := range shards {
		before := s.catalog.size()
		if s.catalog.Sender != nil {
			s.adoptLayout(s.catalog.Sender, s.catalog.Edition) // an edit that ran on only some shards has dropped what the others still have
		}
		if s.catalog.size() != before {
			s.changed, changed = true, true
		}
	}
	furthest, tick := map[uint64]operator.Progress{}, int64(0)
	for _, s := range shards {
		tick = max(tick, s.ticks.next)
		for _, e := range s.catalog.Entries {
			p, known := furthest[e.ID]
			if !known {
				p = *e.progress
			}
			p.Frontier, p.Floor = max(p.Frontier, e.progress.Frontier), max(p.Floor, e.progress.Floor)
			furthest[e.ID] = p
		}
	}
	for _, s := range shards {
		// It must not give rows for a tick that its own readers are about to close.
		if s.ticks.next < tick && slices.ContainsFunc(s.instances, (*instance).givesTicks) {
			s.ticks.next, s.changed, changed = tick, true, true
		}
		for _, in := range s.instances {
			own, goal := in.progress, furthest[in.ID]
			frontier, floor := own.Frontier, own.Floor
			own.Floor = goal.Floor
			if frontier < goal.Frontier {
				in.CloseBefore(goal.Frontier)
			}
			if own.Frontier != frontier || own.Floor != floor {
				s.changed, changed = true, true
			}
		}
	}
	return changed
}

// size counts the operators and their parts.
func (c *catalog) size() (n int) {
	for _, e := range c.Entries {
		n += 1 + len(e.Parts)
	}
	return n
}

// CheckMovable returns an error if the state of one of the job's operators cannot be resharded.
func (p *Program) CheckMovable() error {
	for _, o := range p.operators {
		if _, ok := o.Operator.(operator.Mover); !ok {
			return fmt.Errorf("the state of %s cannot be moved to other shards", o.env.Stage.Node)
		}
	}
	return nil
}

// ErrBackfilling says that the shards are at different points of a backfill, and may be of its hand-over.
var ErrBackfilling = errors.New("a backfill is under way: let the job run until that is over")

// A storedShard is one that Reshard reads or writes.
type storedShard struct {
	stored
	store *keyspace.Store
}

// Reshard spreads the state of some leveled shards over the program's. It gives put each key of the new shards,
// once, as a changelog has it. The new shards expect an empty shuffle. The program's edition must have no dropped operators.
func (p *Program) Reshard(snapshots []*state.Snapshot, put func(shard int32, key, value []byte) error) error {
	if err := p.CheckMovable(); err != nil {
		return err
	}
	var stores []*keyspace.Store
	olds := make([]*storedShard, len(snapshots))
	for i, snapshot := range snapshots {
		olds[i] = &storedShard{store: keyspace.View(snapshot)}
		if err := olds[i].load(olds[i].store); err != nil {
			return fmt.Errorf("shard %d: %w", i, err)
		}
		if olds[i].takeUp(p); p.Edition != nil && len(olds[i].catalog.Finished) < len(p.Edition.Backfills) {
			return ErrBackfilling
		}
		for _, e := range olds[i].catalog.Entries { // the first release stored no legacies
			if !e.dormant {
				olds[i].catalog.inherit(e, p.at(find(p.layout, e.ID)))
			}
		}
		stores = append(stores, olds[i].store)
	}
	merged, err := p.merge(olds)
	if err != nil || merged.catalog.Sender == nil {
		return err
	}

	var failed error // of put
	news := make([]*storedShard, p.Shards)
	for i := range news {
		var changelogKey []byte
		news[i] = &storedShard{merged.clone(), keyspace.Sink(func(key, value []byte) {
			if changelogKey = append(append(changelogKey[:0], state.FormatByte), key...); failed == nil {
				failed = put(int32(i), changelogKey, value)
				news[0].store.Fail(failed)
			}
		})}
		stores = append(stores, news[i].store)
	}
	for _, e := range merged.catalog.Entries {
		o := p.operators[find(p.layout, e.ID)]
		o.Operator.(operator.Mover).Move(&operator.Move{From: p.contexts(olds, o), To: p.contexts(news, o)})
	}
	var ticks shardTicks
	for _, old := range olds {
		own := storedTicks(old.store)
		ticks.next, ticks.used = max(ticks.next, own.stored), max(ticks.used, own.used)
	}
	for _, s := range news {
		if s.save(s.store); ticks.next != 0 {
			ticks.save(s.store)
		}
	}
	for _, store := range stores {
		err = cmp.Or(err, store.Err())
	}
	return err
}

func (p *Program) contexts(shards []*storedShard, o *prepared) (contexts []*operator.Context) {
	for _, s := range shards {
		e := s.catalog.entry(o.env.Stage.ID)
		locateParts(e, p.layout[o.place], s.catalog.sent(e.ID))
		c := operator.NewContext(o.env, &e.Entry, e.progress, s.store, nil)
		if _, parked := c.Parked(); parked {
			c.Fail(operator.ErrNotAtRest)
		}
		contexts = append(contexts, c)
	}
	return contexts
}

// merge returns the catalog and the progress that every new shard starts with.
func (p *Program) merge(olds []*storedShard) (*stored, error) {
	all := olds[0].clone()
	all.offset, all.catalog.Dropped, all.catalog.changed = 0, nil, true
	for _, old := range olds {
		if old.taken != (messagePosition{}) || len(old.catalog.Entries) != len(all.catalog.Entries) {
			return nil, operator.ErrNotAtRest
		}
		for _, e := range all.catalog.Entries {
			other := old.catalog.entry(e.ID)
			if other == nil || !e.isLevelWith(other) {
				return nil, operator.ErrNotAtRest
			}
			e.absorb(other)
		}
		all.catalog.absorbHad(old.catalog.Had)
	}
	// An operator's clock has a word from each old shard. Without it, its readers wait until every new one has spoken.
	for _, e := range all.catalog.Entries {
		delete(all.clocks, e.ID)
		for _, backfill := range p.operators[find(p.layout, e.ID)].sends {
			delete(all.clocks, backfill.ID(e.ID))
		}
	}
	for _, edge := range p.tickEdges {
		if edge.Sender.Operator() != nil {
			delete(all.clocks, edge.Clock)
		}
	}
	return &all, nil
}

func (e *entry) isLevelWith(other *entry) bool {
	return other.progress.Frontier == e.progress.Frontier && bytes.Equal(other.progress.Revisiting, e.progress.Revisiting) &&
		slices.Equal(other.Gates, e.Gates) && other.Mail == 0
}

// absorbHad goes by the shard that has fed a sink furthest, so that a rollback gives it no row twice.
func (c *catalog) absorbHad(had []gate) {
	for _, g := range had {
		if i := slices.IndexFunc(c.Had, func(own gate) bool { return own.Sink == g.Sink && own.Seed == g.Seed }); i < 0 {
			c.Had = append(c.Had, g)
		} else if own := &c.Had[i]; g.Time > own.Time {
			*own = g
		}
	}
}

// absorb makes an entry fit for the keys of another shard's too. Where they differ, it trusts no more than either does.
func (e *entry) absorb(other *entry) {
	if e.given = max(e.given, other.given); e.hasEnded() && other.hasEnded() {
		e.endedAt = max(e.endedAt, other.endedAt)
	} else {
		e.endedAt = shuffle.Forever
	}
	e.Begun, e.until, e.progress.Last = max(e.Begun, other.Begun), min(e.until, other.until), max(e.progress.Last, other.progress.Last)
	for i := range e.Parts {
		if j := slices.IndexFunc(other.Parts, func(part operator.Part) bool { return part.ID == e.Parts[i].ID }); j >= 0 {
			e.Parts[i].Begun = max(e.Parts[i].Begun, other.Parts[j].Begun)
		}
	}
	for _, schema := range other.Schemas {
		if !slices.ContainsFunc(e.Schemas, func(known shuffle.Schema) bool { return known.ID == schema.ID }) {
			e.Schemas = append(e.Schemas, schema)
		}
	}
}

// clone leaves the cursors out, since they speak of one shard's keys.
func (s *stored) clone() stored {
	c := *s
	c.clocks, c.catalog.Entries, c.catalog.Had = maps.Clone(s.clocks), nil, slices.Clone(s.catalog.Had)
	for _, e := range s.catalog.Entries {
		own, progress := *e, *e.progress
		own.Parts, own.Schemas, own.progress, progress.Cursor = slices.Clone(e.Parts), slices.Clone(e.Schemas), &progress, nil
		c.catalog.Entries = append(c.catalog.Entries, &own)
	}
	return c
}
