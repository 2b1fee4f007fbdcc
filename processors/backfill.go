package processors

import (
	"slices"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine/edition"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/progress"
)

// This file is a shard's side of a backfill, which docs/architecture.md explains.
//
// A backfill has a clock for each of its senders. A partition or shard announces on it the watermark of the history
// that it has given, and Forever once the live sender has taken over. A sink goes by the earlier of that and the live clock.

// A phase is how far an instance is with one backfill. This is a stored format.
type phase int

const (
	replaying  phase = iota + 1 // some of its history is still to come
	publishing                  // it writes what that has made due
	restating                   // it has got its shadow's state, and writes its running rows again
	caughtUp
)

// backfilling is what an entry stores of its backfills.
type backfilling struct {
	Phases map[int]phase `json:"phases,omitempty"` // by backfill
	Feeds  []uint64      `json:"feeds,omitempty"`  // the sinks that have had all the rows it has given
	Gates  []gate        `json:"gates,omitempty"`
	Held   bool          `json:"held,omitempty"` // it owes its updates
}

// backfills is what a catalog stores of them.
type backfills struct {
	Had      []gate   `json:"had,omitempty"`
	Joined   []uint64 `json:"joined,omitempty"`   // the shadows that have handed over
	Finished []int    `json:"finished,omitempty"` // the backfills that the shard is through with
	Clocks   []uint64 `json:"clocks,omitempty"`   // of the edition's backfills
}

// restraint is what the backfills mean for an instance, as of its last binding.
type restraint struct {
	audience *Audience
	own      *record.Results // nil unless its results have to be sorted out or marked
	awaits   []uint64        // the clocks of the history that is still to come
	frozen   bool            // until its shadow replaces its state
	settled  bool            // nothing holds it back any more
	reached  int64           // the limit up to which it was last closed, or shuffle.Never

	told []shuffle.Progress // on the backfills' clocks
}

// restrain works out the instance's restraint.
func (in *instance) restrain() {
	o, c, r := in.op, &in.shard.catalog, &in.restraint
	if r.own != nil { // it may have rejected entries since the last seal
		r.audience.pass(in.shard.results, r.own, in.isHistory)
	}
	*r = restraint{reached: shuffle.Never, told: r.told, settled: true}
	if in.shard.program.Edition == nil {
		return
	}
	var withheld []*edition.Backfill
	for _, twin := range o.twins {
		if !slices.Contains(c.Joined, twin.id) {
			withheld, r.frozen = append(withheld, twin.backfill), r.frozen || twin.shadow.Waits
			r.settled = r.settled && !twin.shadow.Replaces()
		}
	}
	for _, b := range o.waits {
		for _, edge := range b.Edges {
			switch {
			case edge.To != o.key:
			case edge.Refills:
				r.settled = r.settled && in.Phases[b.Number] == caughtUp
			case in.Phases[b.Number] <= replaying:
				r.awaits = append(r.awaits, b.ID(edge.From))
			}
		}
	}
	marks := r.awaits != nil || in.isIn(publishing) || in.isIn(restating)
	r.settled = r.settled && !marks

	in.setGates(in.shard.program.audience(o.env.Stage, o.backfill, withheld, nil))
	var had []uint64
	for _, g := range in.Gates {
		had = append(had, g.Sink)
	}
	if r.audience = in.shard.program.audience(o.env.Stage, o.backfill, withheld, had); marks || r.audience != nil {
		r.own = new(record.Results)
	}
	wasHeld := in.Held
	in.Held = r.awaits != nil || r.frozen || had != nil || o.real != nil
	in.context.Holds, in.context.Rebuilt, in.context.Gated = in.Held, marks, had != nil || o.real != nil
	if wasHeld && !in.Held {
		in.republish()
	}
}

func (in *instance) isIn(wanted phase) bool {
	for _, p := range in.Phases {
		if p == wanted {
			return true
		}
	}
	return false
}

func (in *instance) republish() {
	if r, ok := in.Instance.(operator.Republisher); ok {
		r.Republish()
	}
}

// isHistory reports whether the instance's rows, or with nil its rejects, are written by a backfill.
func (in *instance) isHistory(rows *record.Rows) bool {
	if in.restraint.awaits != nil || in.isIn(publishing) {
		return in.op.stored == nil || !in.op.stored.Latest
	}
	return in.op.real != nil || in.isIn(restating) && rows != nil && !rows.Final && in.shard.program.Job.Outputs[rows.Output].Updates
}

// withHistory holds the senders' event time back to where their backfills are. Those are never idle, and end no drain.
func (in *instance) withHistory(now progress.Reading) progress.Reading {
	for _, id := range in.restraint.awaits {
		history := in.shard.clocks.Backfill(id)
		now.Watermark, now.Floor = min(now.Watermark, history.Watermark), min(now.Floor, history.Floor)
		now.Idle, now.Running, now.Drain = false, shuffle.Never, 0
	}
	return now
}

// stepBackfills moves the instances on as far as they can go. It is called once they have given their rows.
func (s *Shard) stepBackfills() {
	if s.program.Edition == nil || s.taken != (messagePosition{}) {
		return
	}
	for s.isRestrained() {
		for _, in := range s.instances {
			in.advance()
		}
		if !slices.ContainsFunc(s.instances, (*instance).step) {
			break
		}
		s.bind()
	}
	for _, b := range s.program.Edition.Backfills {
		if !slices.Contains(s.catalog.Finished, b.Number) && s.isThroughWith(b) {
			s.catalog.Finished, s.catalog.changed = append(s.catalog.Finished, b.Number), true
		}
	}
}

func (s *Shard) isRestrained() bool {
	return slices.ContainsFunc(s.instances, func(in *instance) bool { return !in.restraint.settled || in.restraint.audience != nil })
}

func (s *Shard) isThroughWith(b *edition.Backfill) bool {
	for source := range b.Topics {
		if s.clocks.Backfill(b.ID(source)).Watermark != shuffle.Forever {
			return false
		}
	}
	for _, shadow := range b.Shadows {
		if !slices.Contains(s.catalog.Joined, b.ID(shadow.Of)) {
			return false
		}
	}
	return !slices.ContainsFunc(s.program.operators, func(o *prepared) bool {
		e, waits := s.catalog.entry(o.id), slices.Contains(o.waits, b)
		if !waits && !slices.Contains(o.sends, b) && b.Shadow(o.id) == nil {
			return false
		}
		if e == nil {
			return true
		}
		phase, begun := e.Phases[b.Number]
		return (waits || begun) && phase != caughtUp || b.From == 0 && !waits && !s.instanceWith(o.id).restraint.settled
	})
}

// Finished returns the backfills that the shard is through with.
func (s *Shard) Finished() []int { return slices.Clone(s.catalog.Finished) }

func (s *Shard) isBackfilling() bool {
	return s.program.Edition != nil && len(s.catalog.Finished) < len(s.program.Edition.Backfills)
}

// step takes one step that is due, and reports whether there was any.
func (in *instance) step() bool {
	for _, b := range in.op.waits {
		if in.Phases[b.Number] == replaying && in.hasHistory(b) {
			in.Phases[b.Number] = publishing
			in.beginAfter()
			return true
		}
	}
	if in.behind() {
		return false
	}
	if in.openGates() {
		return true
	}
	if in.op.real != nil {
		return in.handOver()
	}
	if changing, ok := in.Instance.(interface{ CaughtUp() bool }); ok && !changing.CaughtUp() {
		return false
	}
	for number, phase := range in.Phases {
		if phase == publishing || phase == restating {
			in.Phases[number] = caughtUp
			return true
		}
	}
	return false
}

func (in *instance) hasHistory(b *edition.Backfill) bool {
	return !slices.ContainsFunc(b.Edges, func(edge edition.Edge) bool {
		return edge.To == in.op.key && in.shard.clocks.Backfill(b.ID(edge.From)).Watermark != shuffle.Forever
	})
}

// beginAfter has a report that started with the latest records skip the windows of those that it passed over.
func (in *instance) beginAfter() {
	p, o := in.shard.program, in.op
	if o.real != nil || !o.stored.Latest || p.Job.ReportOf(o.env.Stage) == nil {
		return
	}
	reach := p.Job.Reach(func(source *plan.Source) int64 {
		newest := int64(shuffle.Never)
		for _, b := range p.Edition.Backfills {
			if b.Ahead && b.Edition == o.stored.Born {
				newest = max(newest, in.shard.clocks.Backfill(b.ID(source.ID())).Newest)
			}
		}
		return newest
	})
	in.Begun = max(in.Begun, o.env.Stage.InputReach(reach))
}

// handOver ends a shadow that has had all the input of its operator, and stands where that does.
// The operator feeds the shadow's sinks from here on, perhaps with the shadow's state.
func (in *instance) handOver() bool {
	s, live := in.shard, in.shard.instanceWith(in.op.real.id)
	ready := live.restraint.settled
	if in.op.shadow.Replaces() {
		ready = live.restraint.awaits == nil
	}
	if !ready || live.behind() || in.restraint.awaits != nil || in.limit() != live.context.Frontier || in.restraint.reached != live.context.Frontier {
		return false
	}
	c := &s.catalog
	c.Joined = append(c.Joined, in.ID)
	in.noteHad(c)
	if in.op.shadow.Replaces() {
		in.progress.Floor = max(in.progress.Floor, live.progress.Floor)
		live.Entry, in.Entry = in.Entry, live.Entry
		live.ID, in.ID, live.progress = in.ID, live.ID, in.progress
		live.Held, live.reopens = true, true
		live.setPhase(in.op.backfill, restating)
	} else if !live.Held {
		live.republish()
	}
	c.drop(in.entry, s.clocks)
	return true
}

func (e *entry) setPhase(b *edition.Backfill, p phase) {
	if e.Phases == nil {
		e.Phases = map[int]phase{}
	}
	e.Phases[b.Number] = p
}

func (s *Shard) instanceWith(id uint64) *instance {
	if i := slices.IndexFunc(s.instances, func(in *instance) bool { return in.ID == id }); i >= 0 {
		return s.instances[i]
	}
	return nil
}

// announceHistory works out what the backfills' sinks may rely on, and reports whether that is news.
func (in *instance) announceHistory() (moved bool) {
	var told []shuffle.Progress
	for _, b := range in.op.sends {
		giver := in
		if b.From != 0 {
			giver = in.shard.instanceWith(b.ID(in.ID))
		}
		p := shuffle.Progress{Partitions: int32(in.context.Shards), Partition: in.shard.number, OfOperator: true, Newest: shuffle.Never}
		switch {
		case slices.Contains(in.shard.catalog.Joined, b.ID(in.ID)), giver == in && in.restraint.settled:
			p.Watermark = shuffle.Forever
		case giver == nil:
			continue
		default:
			own := giver.standing()
			p.Watermark = min(own.Watermark, shuffle.Forever-1)
			p.SetFloor(own.Floor())
		}
		p.Source = b.ID(in.ID)
		told = append(told, p)
	}
	moved, in.restraint.told = !slices.Equal(told, in.restraint.told), told
	return moved
}

// Watermark returns the least that the shard has heard from any source.
func (s *Shard) Watermark() int64 {
	least := int64(shuffle.Forever)
	for _, source := range s.program.Job.Sources {
		least = min(least, s.clocks.Sources(source).Watermark)
	}
	return least
}

// awaitsHistory reports whether the operator's entry, which may be nil, lacks rows that a backfill will give it.
func (o *prepared) awaitsHistory(e *entry) bool {
	return slices.ContainsFunc(o.waits, func(b *edition.Backfill) bool {
		feeds := func(edge edition.Edge) bool { return edge.To == o.key && !edge.Refills }
		return !b.Ahead && slices.ContainsFunc(b.Edges, feeds) && (e == nil || e.Phases[b.Number] <= replaying)
	})
}
