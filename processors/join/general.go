package join

import (
	"time"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/ordered"
)

// A general join holds each row with its end, which is the latest event time of a partner. Two rows pair if
// neither is later than the other's end, and the condition is true.
//
// A row is live until its end has passed. After that only a straggler can reach it, so it is kept apart, and only
// while one may come. A straggler pairs as it would have in time, unless a partner of it has been given alone.
type general struct {
	*ordered.Sequencer
	spec  *Spec
	give  writer
	grace time.Duration

	live, expired chains
	ends          *ends
	condition     *condition // nil without one
	candidates    []heldRow

	// latestEnd is the latest of the rows that wait without a bound, and so how far a drain has to close.
	latestEnd, storedLatestEnd int64
}

func openGeneral(o *Operator, c *operator.Context) *general {
	g := &general{spec: &o.spec, grace: o.spec.grace(), latestEnd: shuffle.Never}
	g.Sequencer = ordered.NewSequencer(&o.Keyed, c, g)
	g.give, g.ends = newWriter(o, &g.Receiver), newEnds(&o.spec, &g.Receiver)
	g.live = chains{context: c, queue: g.Queue, headKind: liveKind, blockKind: liveBlockKind}
	g.expired = chains{context: c, queue: g.Queue, headKind: expiredKind, blockKind: expiredBlockKind}
	if o.spec.Condition != nil {
		g.condition = newCondition(o.spec.Condition, &g.Receiver, g.give.mark)
	}
	if stored := c.State.Get([]byte{latestEndKind}); stored != nil {
		g.latestEnd = keyspace.Time(stored)
	}
	g.storedLatestEnd = g.latestEnd
	return g
}

func (g *general) Take(entries *wire.Reader) operator.Status {
	it, ok := g.Admit(entries, len(g.spec.Reach))
	if !ok {
		return operator.Done
	}
	if g.spec.waitsWithoutBound(it.Side) {
		end, _ := g.ends.of(it) // a failure is rejected in the row's turn
		g.latestEnd = max(g.latestEnd, end)
	}
	g.Enqueue(it)
	return operator.Done
}

func (g *general) Horizon() int64 {
	if g.Last == shuffle.Never {
		return g.Last
	}
	return plan.Shift(g.Last, g.spec.longestWait())
}

func (g *general) End(until int64) {
	if g.latestEnd != shuffle.Never {
		g.CloseBefore(min(until, g.latestEnd+1))
	}
}

func (g *general) Flush() {
	if g.latestEnd != g.storedLatestEnd {
		g.State.Put([]byte{latestEndKind}, keyspace.AppendTime(nil, g.latestEnd))
		g.storedLatestEnd = g.latestEnd
	}
	g.Sequencer.Flush()
}

func (g *general) Row(it exchange.Item) operator.Status { return g.arrive(it, false) }

func (g *general) Straggler(it exchange.Item) operator.Status { return g.arrive(it, true) }

// arrive looks for a row's partners, and then holds the row for those that are to come.
func (g *general) arrive(it exchange.Item, straggler bool) operator.Status {
	end, err := g.ends.of(it)
	if err != nil {
		g.RejectItem(it, err)
		return operator.Done
	}
	g.live.load(it.Key)
	s := g.beginSearch(it, end, straggler)
	if g.search(&s) == operator.Again {
		return operator.Again
	}
	h := heldRow{time: it.Time(), end: end, sortKey: it.SortKey, fields: it.Row}
	if s.paired {
		h.flags = hasPartner
	}
	switch {
	case s.settled:
	case end >= h.time:
		g.live.add(it.Side, h, g.expiry(it.Side, h), !straggler)
	default:
		// While this row had yielded, a straggler may have been queued that LateBefore has since passed.
		g.expire(it.Key, it.Side, h, min(g.LateBefore(), g.Next()))
	}
	return operator.Done
}

// owed reports whether a row is given alone unless a partner is still to come.
func (g *general) owed(side int, h heldRow) bool {
	return h.flags&hasPartner == 0 && g.spec.givesAlone(side)
}

// expiry is when a live row needs a timer. One that is not owed waits a little, so that many leave at once.
func (g *general) expiry(side int, h heldRow) int64 {
	if g.owed(side, h) {
		return h.end
	}
	// Searches pass over it meanwhile, so the wait is a quarter of the time in which it was within their reach.
	reached := min(plan.Shift(h.time, -min(g.spec.Reach[1-side], 0)), h.end)
	return plan.Shift(h.end, 1+h.end/4-reached/4)
}

// removal is when an expired row needs a timer. By then no straggler can reach it.
func (g *general) removal(h heldRow) int64 { return plan.Shift(plan.Shift(h.end, g.grace), g.grace/4) }

// expire ends a row's life. No row earlier than lateBefore will be handled any more.
func (g *general) expire(key []byte, side int, h heldRow, lateBefore int64) {
	if g.owed(side, h) {
		h.flags |= wasGivenAlone
		g.give.single(h.item(side), max(h.end, h.time), false)
	}
	if h.end >= lateBefore {
		g.expired.load(key)
		g.expired.add(side, h, g.removal(h), false)
	}
}

func (g *general) Timer(timer exchange.Item) {
	now := timer.Time()
	if timer.Side == expiredKind {
		g.expired.sweep(timer, func(_ int, h heldRow) (int64, bool) { return g.removal(h), h.end > now || h.end >= g.LateBefore() })
		return
	}
	g.live.sweep(timer, func(side int, h heldRow) (int64, bool) {
		if h.end <= now {
			g.expire(timer.Key, side, h, g.LateBefore())
		}
		return g.expiry(side, h), h.end > now
	})
}
