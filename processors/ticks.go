package processors

import (
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/progress"
)

// This file is a shard's side of the protocol of ticks, which docs/architecture.md explains.
//
// A promise travels as a shuffle.Progress of its own clock. Its Watermark is the least tick that the sender may
// still use, and its Newest the greatest tick that it knows to have been used.

// A TickEdge leads from a source or an operator to an operator that takes its rows as changes.
type TickEdge struct {
	Sender, Reader *plan.Stage
	Clock          uint64
	local          bool // the changes stay on their shard, and need no promise through the shuffle
}

func tickEdgesOf(job *plan.Job) (edges []TickEdge) {
	for _, reader := range job.Stages {
		if !reader.TakesChanges() {
			continue
		}
		for _, exchange := range reader.Origin.(operator.Changing).Base().From {
			for _, sender := range exchange.Stage.OwnSenders() {
				if edge := (TickEdge{sender, reader, plan.TickClock(sender, reader), exchange.Local}); !slices.Contains(edges, edge) {
					edges = append(edges, edge)
				}
			}
		}
	}
	return edges
}

// HasTicks reports whether any of the job's operators takes changes.
func (p *Program) HasTicks() bool { return p.tickEdges != nil }

// HasTimedTicks reports whether the ticks of any source follow event time.
func (p *Program) HasTimedTicks() bool {
	return slices.ContainsFunc(p.Job.Sources, func(s *plan.Source) bool { return s.TickStep != 0 })
}

// TickEdgesFrom returns the edges that start at a source or an operator.
func (p *Program) TickEdgesFrom(sender *plan.Stage) []TickEdge { return p.edgesFrom[sender] }

func (p *Program) connectTicks() {
	p.tickEdges, p.edgesFrom = tickEdgesOf(p.Job), map[*plan.Stage][]TickEdge{}
	for _, edge := range p.tickEdges {
		p.edgesFrom[edge.Sender] = append(p.edgesFrom[edge.Sender], edge)
		reader := p.operators[find(p.layout, edge.Reader.ID)]
		reader.tickInputs = append(reader.tickInputs, edge)
	}
}

// Promises appends a source partition's promises. at is its progress in event time, tick the least that it may
// still use, and used the greatest that it has used, or 0.
func (p *Program) Promises(dst []shuffle.Progress, source *plan.Source, at shuffle.Progress, tick, used int64) []shuffle.Progress {
	for _, edge := range p.edgesFrom[source.Stage] {
		dst = append(dst, shuffle.Progress{
			Source: edge.Clock, Incarnation: at.Incarnation, Partitions: at.Partitions, Partition: at.Partition,
			Watermark: tick, Newest: used, Drain: at.Drain,
		})
	}
	return dst
}

// shardTicks are the ticks of the rows that a shard's operators give by event time.
type shardTicks struct {
	next, used int64
	stored     int64 // next, as the store has it
	given      bool  // rows have got next in the open commit
}

// ticksKey is one of the shard's own keys. This is a stored format.
var ticksKey = []byte{'t'}

func storedTicks(store *keyspace.Store) shardTicks {
	r := wire.NewReader(store.Get(ticksKey))
	stored, used := r.Varint(), r.Varint()
	return shardTicks{next: max(stored, plan.FirstTick), used: used, stored: stored}
}

func (t *shardTicks) save(store *keyspace.Store) {
	store.Put(ticksKey, binary.AppendVarint(binary.AppendVarint(nil, t.next), t.used))
	t.stored = t.next
}

// UsedTick returns the greatest tick that the shard knows to have been used, or 0. Sources have to move past it.
func (s *Shard) UsedTick() (used int64) {
	for _, in := range s.instances {
		if in.op.timing.Ticks {
			used = max(used, in.usedTick())
		}
	}
	return used
}

// beginTick gives the commit's rows the tick of the latest records, which are what made them due.
func (s *Shard) beginTick() {
	if s.program.HasTicks() && !s.program.Bounded {
		s.ticks.next = max(s.ticks.next, s.UsedTick())
	} else if s.program.HasTimedTicks() { // they are due only at the end of the input
		s.ticks.next = plan.LastTick
	}
}

func (s *Shard) endTick() {
	t := &s.ticks
	if t.given {
		t.used, t.given = t.next, false
	}
	if s.program.Bounded || !slices.ContainsFunc(s.instances, (*instance).givesTicks) {
		return
	}
	if t.next = max(t.next, t.used+1, s.UsedTick()+1); t.next != t.stored {
		t.save(s.store)
	}
}

// connectInstances tells the instances that take changes who is here to read them, and how far their inputs are.
func (s *Shard) connectInstances() {
	for _, in := range s.instances {
		if replayer, ok := in.Instance.(operator.Replayer); ok {
			var readers []uint64
			for _, edge := range s.program.edgesFrom[in.op.env.Stage] {
				if s.instanceOf(edge.Reader) != nil && !slices.Contains(readers, edge.Reader.ID) {
					readers = append(readers, edge.Reader.ID)
				}
			}
			replayer.SetReaders(readers)
		}
		if in.op.timing.Ticks {
			in.ticks = in.readTicks()
		}
	}
}

func (s *Shard) instanceOf(stage *plan.Stage) *instance {
	if i := slices.IndexFunc(s.instances, func(in *instance) bool { return in.op.env.Stage == stage }); i >= 0 {
		return s.instances[i]
	}
	return nil
}

// Tick implements operator.Host.
func (in *instance) Tick() int64 {
	in.shard.ticks.given = true
	return in.shard.ticks.next
}

func (in *instance) givesTicks() bool {
	return !in.op.timing.Ticks && in.shard.program.edgesFrom[in.op.env.Stage] != nil
}

func (in *instance) usedTick() int64 { return max(in.ticks.Newest, max(in.Horizon(), 1)-1) }

// readTicks takes the least of the senders' promises.
func (in *instance) readTicks() (all progress.Reading) {
	for i, edge := range in.op.tickInputs {
		own := progress.Reading{Watermark: shuffle.Never}
		if !edge.local {
			own = in.shard.clocks.Ticks(edge.Clock)
		} else if sender := in.shard.instanceOf(edge.Sender); sender != nil {
			own = sender.promise(edge.Reader)
		}
		if i == 0 {
			all = own
		}
		if all.Watermark, all.Newest = min(all.Watermark, own.Watermark), max(all.Newest, own.Newest); all.Drain != own.Drain {
			all.Drain = 0
		}
	}
	if in.restraint.awaits != nil { // a backfill has yet to give it changes, and its input is no cut without them
		all.Watermark, all.Drain = shuffle.Never, 0
	}
	return all
}

func (in *instance) advanceTicks() {
	in.ticks = in.readTicks()
	in.CloseBefore(in.ticks.Watermark)
	if in.ticks.Drain != 0 && in.Horizon() <= in.context.Frontier {
		in.drain = in.ticks.Drain
	}
}

// takeLocal hands an instance the changes that others on its shard have just given.
func (in *instance) takeLocal(w *Worker) {
	entries := wire.NewReader(w.senders[in.place].(operator.ChangeSender).TakeLocal())
	for entries.More() {
		in.Take(&entries)
	}
	in.advanceTicks()
}

// promise returns what a reader may rely on, once it has all that the instance has given.
func (in *instance) promise(reader *plan.Stage) progress.Reading {
	pending, behind := in.pending()
	s, p := in.shard, progress.Reading{Watermark: min(pending, in.context.Frontier)}
	if !behind {
		p.Drain = in.drain
	}
	replayer, replays := in.Instance.(operator.Replayer)
	switch {
	case replays && replayer.Withholds(reader.ID):
		return progress.Reading{Watermark: shuffle.Never}
	case in.op.timing.Ticks:
		p.Newest = in.usedTick()
	case s.program.Bounded && p.Drain != 0:
		p.Watermark, p.Newest = shuffle.Forever, s.ticks.used
	default:
		p.Watermark, p.Newest = s.ticks.next, s.ticks.used
	}
	return p
}

// announceTicks works out the promises that go through the shuffle, and reports whether they are news.
func (in *instance) announceTicks() (moved bool) {
	s := in.shard
	var promises []shuffle.Progress
	for _, edge := range s.program.edgesFrom[in.op.env.Stage] {
		if !edge.local && in.op.real == nil {
			p := in.promise(edge.Reader)
			promises = append(promises, shuffle.Progress{
				Source: edge.Clock, Partitions: int32(s.program.Shards), Partition: s.number, Watermark: p.Watermark, Newest: p.Newest, Drain: p.Drain,
			})
		}
	}
	moved, in.promised = !slices.Equal(promises, in.promised), promises
	return moved
}
