package processors

import (
	"slices"

	"github.com/weir/weir/internal/engine/edition"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/progress"
)

// An operator that goes through history gives rows that some of its sinks have had before: from its old revision, or
// from itself before a rollback. Each shard notes how far every sink has been fed. It stops the operator exactly
// there, keeps the rows up to that point from the sink, and then lets both go on. A shadow is stopped in the same way,
// at its operator's frontier.

// A gate says that a sink has had the rows before some time from an operator with some seed. This is a stored format.
type gate struct {
	Sink  uint64 `json:"sink"` // 0 is every sink of the first release, which did not say
	Seed  uint64 `json:"seed"`
	Time  int64  `json:"time"`
	Ended bool   `json:"ended,omitempty"` // with the rows that only the end of the input gives
}

// delivery is how far an instance's rows have come. It is stored by every commit.
type delivery struct {
	given   int64 // all the rows before it
	endedAt int64 // the operator's Last at its last drain
}

// hasEnded reports whether the operator has had no rows since its last drain.
func (e *entry) hasEnded() bool { return e.drain != 0 && e.endedAt == e.progress.Last }

// noteHad notes how far the entry has fed its sinks.
func (e *entry) noteHad(c *catalog) {
	sinks := e.Feeds
	if !c.KnowsFeeds {
		sinks = []uint64{0}
	}
	for _, sink := range sinks {
		own := gate{sink, e.seed(), e.given, e.hasEnded() && e.until == shuffle.Forever}
		i := slices.IndexFunc(c.Had, func(g gate) bool { return g.Sink == sink && g.Seed == own.Seed })
		if i < 0 && e.given != shuffle.Never {
			c.Had = append(c.Had, own)
		} else if i >= 0 && c.Had[i].Time <= e.given {
			c.Had[i] = own
		}
	}
}

// setGates closes a gate for each sink that the instance is about to feed for the first time, if that is ahead of it.
func (in *instance) setGates(a *Audience) {
	p, stage := in.shard.program, in.op.env.Stage
	sinks := p.sinksOf[stage]
	if a != nil {
		sinks = a.sinks
	}
	gates, feeds := in.Gates, in.Feeds
	in.Gates, in.Feeds = nil, nil
	for _, sink := range sinks {
		g, found := in.gateOf(sink)
		if i := slices.IndexFunc(gates, func(g gate) bool { return g.Sink == sink }); i >= 0 {
			in.Gates = append(in.Gates, gates[i])
		} else if found && !slices.Contains(feeds, sink) && in.given < g.Time && in.context.Frontier <= g.Time && !p.Job.Restates(stage) {
			in.Gates = append(in.Gates, g)
		} else {
			in.Feeds = append(in.Feeds, sink)
		}
	}
}

func (in *instance) gateOf(sink uint64) (latest gate, found bool) {
	e := in.shard.program.Edition
	consider := func(g gate) {
		if g.Sink = sink; !found || g.Time > latest.Time {
			latest, found = g, true
		}
	}
	isOld := func() bool {
		return slices.ContainsFunc(e.Sinks(), func(s *edition.Sink) bool { return s.Born == 0 && s.Key() == sink })
	}
	for _, g := range in.shard.catalog.Had {
		if g.Seed == in.seed() && (g.Sink == sink || g.Sink == 0 && isOld()) {
			consider(g)
		}
	}
	for _, b := range e.Backfills {
		for _, edge := range b.Edges {
			if edge.Had != 0 && edge.From == in.op.env.Stage.ID && edge.To == sink {
				consider(gate{Time: edge.Had})
			}
		}
	}
	return latest, found
}

// limit returns the time past which the instance may not close yet, or shuffle.Forever.
func (in *instance) limit() int64 {
	limit := int64(shuffle.Forever)
	for _, g := range in.Gates {
		limit = min(limit, g.Time)
	}
	if in.op.real != nil {
		return min(limit, in.shard.instanceWith(in.op.real.id).context.Frontier)
	} else if in.restraint.frozen {
		return min(limit, in.context.Frontier)
	}
	return limit
}

// withinLimit holds event time back to the limit.
func (in *instance) withinLimit(now progress.Reading) progress.Reading {
	if in.restraint.own == nil {
		return now
	}
	limit := in.limit()
	now.Watermark, now.Floor, now.Running = min(now.Watermark, limit), min(now.Floor, limit), min(now.Running, limit)
	if in.op.real != nil || in.restraint.frozen {
		now.Idle, now.Running, now.Drain = false, shuffle.Never, 0
	} else if limit != shuffle.Forever && now.Until >= limit {
		now.Drain = 0
	}
	return now
}

// meetLimit closes up to the limit once no more rows before it are to be expected. What the instance stands in for had
// come that far, perhaps through a drain or a silence that history does not show.
func (in *instance) meetLimit() {
	limit, r := in.limit(), &in.restraint
	if r.frozen || limit == shuffle.Forever && in.op.real == nil {
		return
	}
	now, hasAll := in.withHistory(in.shard.clocks.Read(in.op.inputs)), r.awaits == nil
	drains := now.Drain != 0 && now.Drain != in.drain && now.Until >= limit
	isComplete := hasAll && (in.op.real != nil || !in.op.readsOperators() || drains)
	if max(now.Watermark, now.Running) < limit && !isComplete {
		return
	}
	in.CloseBefore(limit)
	if r.reached = limit; !hasAll {
		return
	}
	for i, g := range in.Gates {
		if g.Time == limit && g.Ended && in.Horizon() <= limit {
			in.End(shuffle.Forever)
			in.Gates[i].Ended, in.shard.catalog.changed = false, true
		}
	}
	if in.op.real == nil {
		return
	}
	if live := in.shard.instanceWith(in.op.real.id); limit == live.context.Frontier && live.hasEnded() && in.drain != live.drain {
		in.drain, in.until, in.endedAt = live.drain, live.until, in.context.Last
		in.End(live.until)
	}
}

func (o *prepared) readsOperators() bool {
	return slices.ContainsFunc(o.env.Stage.Senders(), func(sender *plan.Stage) bool { return sender.Source() == nil })
}

// openGates lets the sinks have the rows from the limit on, once all before it are given.
func (in *instance) openGates() bool {
	before := len(in.Gates)
	in.Gates = slices.DeleteFunc(in.Gates, func(g gate) bool {
		if g.Time <= in.restraint.reached {
			in.Feeds = append(in.Feeds, g.Sink)
		}
		return g.Time <= in.restraint.reached
	})
	return len(in.Gates) < before
}
