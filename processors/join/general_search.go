package join

import (
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/operator"
)

// batchBytes of candidate pairs are tested and given between two chances to yield.
const batchBytes = 256 << 10

// A search is a row's way through the other side's rows. Nothing else is handled while it has yielded, so
// those stay as it left them.
type search struct {
	row     exchange.Item
	end     int64
	settled bool // it is late or has been marked, so it is not to be held
	position
}

// The places of a search's position, in the order in which it visits them.
const (
	checkingExpired = iota // for a partner that was given alone
	pairingExpired
	pairingLive
	finished
)

func (g *general) beginSearch(it exchange.Item, end int64, straggler bool) search {
	s := search{row: it, end: end}
	switch {
	case g.Cursor != nil:
		s.position, g.Cursor = readPosition(g.Cursor), nil
	case end == shuffle.Never:
		s.place = finished
	case !straggler:
		s.place = pairingLive
	case !g.spec.givesAlone(1 - it.Side):
		s.place = pairingExpired
	}
	return s
}

func (g *general) search(s *search) operator.Status {
	for s.place < finished && !s.settled {
		rows := &g.live
		if s.place != pairingLive {
			rows = &g.expired
			rows.load(s.row.Key)
		}
		more := g.step(s, rows)
		for more && !g.Full() {
			more = g.step(s, rows)
		}
		rows.save()
		if more {
			g.Cursor = s.encode()
			return operator.Again
		}
		s.place, s.bookmark = s.place+1, bookmark{}
	}
	return operator.Done
}

// step takes the next batch of candidates, which are all in one block.
func (g *general) step(s *search, rows *chains) (more bool) {
	side := 1 - s.row.Side
	chain := &rows.sides[side]
	s.block = max(s.block, chain.first)
	if chain.empty() || s.block > chain.tail.number {
		return false
	}
	b := rows.linked(side, s.block)
	unread, passed := g.gather(s, b, b.number > chain.unsorted)
	if g.meet(s) {
		b.filter(func(h heldRow) bool { return h.encoded[0]&isRemoved == 0 })
		rows.write(side, b)
	}
	if s.offset = uint64(len(b.rows) - unread); unread == 0 {
		s.bookmark = bookmark{block: b.next}
	}
	return !passed && !s.settled && s.block <= chain.tail.number && !g.Failed()
}

// gather lists the candidates: the rows that are within reach. It returns the bytes of the block that it has not
// come to, and whether it has passed the last row of the chain that can be within reach.
func (g *general) gather(s *search, b block, sorted bool) (unread int, passed bool) {
	r, time := wire.NewReader(b.rows[min(s.offset, uint64(len(b.rows))):]), s.row.Time()
	g.candidates = g.candidates[:0]
	g.Charge(len(r.Rest()) / 16)
	for bytes := 0; r.More() && bytes < batchBytes && !passed; {
		switch h := readHeld(&r); {
		case h.time > s.end:
			passed = sorted
		case h.end >= time && (s.place != checkingExpired || h.flags&wasGivenAlone != 0):
			g.candidates, bytes = append(g.candidates, h), bytes+len(h.fields)+len(s.row.Row)
		}
	}
	g.Fail(r.Err())
	return len(r.Rest()), passed
}

// meet acts on the candidates that are partners, and reports whether it has changed their flags.
func (g *general) meet(s *search) (changed bool) {
	if g.condition != nil && len(g.candidates) > 0 {
		g.condition.test(s.row, g.candidates)
	}
	for i, h := range g.candidates {
		if g.condition != nil && !g.condition.holds(i) {
			if s.place != checkingExpired {
				g.condition.rejectIfFailed(i)
			}
			continue
		}
		switch {
		case s.place == checkingExpired:
			g.RejectLate(s.row)
			s.settled = true
			return false
		case g.spec.Wanted == Pairs:
			g.give.pair(s.row, h.sortKey, h.fields, true)
			s.paired = true
			if g.owed(1-s.row.Side, h) {
				h.encoded[0], changed = h.flags|hasPartner, true
			}
		case s.row.Side == left:
			g.markTrue(s.row, h.time)
			s.settled = true
			return false
		default:
			g.markTrue(h.item(left), s.row.Time())
			h.encoded[0], changed = isRemoved, true
		}
	}
	return changed
}

func (g *general) markTrue(it exchange.Item, partnerTime int64) {
	if g.spec.Wanted != OnlyUnmatched {
		g.give.single(it, max(it.Time(), partnerTime), true)
	}
}
