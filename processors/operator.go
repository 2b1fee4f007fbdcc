package processors

import (
	"math"
	"time"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/internal/wire"
)

// An operator is what a node does on a shard. A failure goes to Shard.fail.
//
// Closing takes effect at once, for the next message already. The work that it causes is done when
// commits are sealed, and may take many of them.
type operator interface {
	// take adds the entries of a section of partials.
	take(entries *wire.Reader)
	// closeBefore moves open on, as far towards t as it can.
	closeBefore(t int64)
	// horizon is how far it has to close for all that it holds to be written.
	horizon() int64
	// end closes what is open when the input ends.
	end()
	// pending returns a time that no row still to be written for what is closed is earlier than, if there is any.
	pending() (t int64, behind bool)
	// work writes what is closed, while the shard's budget lasts, and leaves nothing but in the store.
	work()
}

func (t *nodeState) newOperator() operator {
	if k := t.node.keyed; k != nil {
		if rank, ok := k.Operator.(*plan.Rank); ok {
			return newRanking(t, rank)
		}
		return newSequencer(t)
	}
	g, r := newGroups(t), t.node.report
	switch {
	case r.Gap() != 0:
		return newSessions(g)
	case r.Window.Hops() && !t.shard.updates(r):
		return newPanes(g)
	}
	return wholeWindows{g}
}

func (s *Shard) updates(r *plan.Report) bool { return r.Updates && !s.program.run.Bounded }

func (t *nodeState) behind() bool {
	_, behind := t.operator.pending()
	return behind
}

// now returns the event time of the node's senders.
//
// In a drain their watermarks pass the end of the input before they say that it has ended. An alert would
// take the windows in between for empty, so until then it goes no further than its sources have.
func (t *nodeState) now() reading {
	now := t.shard.readSenders(t.node)
	if t.node.watched != nil && (now.drain == 0 || now.drain == t.drain) {
		input := t.shard.read(t.node.watched)
		now.watermark = min(now.watermark, max(input.newest, input.running))
	}
	return now
}

// advance follows the node's senders.
func (t *nodeState) advance() {
	now := t.now()
	t.operator.closeBefore(now.watermark)
	t.operator.closeBefore(min(now.running, t.operator.horizon()))
	if now.drain != 0 && now.drain != t.drain {
		t.drain = now.drain
		t.operator.end()
	}
}

func (t *nodeState) publishClosed() {
	for closed := t.node.closed.Load(); closed < t.open && t.open != math.MaxInt64; closed = t.node.closed.Load() {
		t.node.closed.CompareAndSwap(closed, t.open)
	}
}

// announce returns what the nodes below may rely on.
func (t *nodeState) announce() shuffle.Progress {
	s := t.shard
	p := shuffle.Progress{Source: t.ID, Partitions: int32(s.program.run.Shards), Partition: s.number, Newest: shuffle.Never}
	pending, behind := t.operator.pending()
	if behind {
		p.Watermark = min(pending, t.open)
		return p
	}
	now := t.now()
	p.Watermark, p.Drain = max(t.open, now.watermark), t.drain
	if now.idle && t.open >= t.operator.horizon() {
		p.Silence = 1
		if now.running > p.Watermark {
			p.Silence += time.Duration(now.running - p.Watermark)
		}
	}
	return p
}
