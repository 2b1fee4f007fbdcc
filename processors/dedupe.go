package processors

import "github.com/weir/weir/internal/plan"

// dedupe has a key in its table for as long as its rows are dropped.
type dedupe struct {
	*sequencer
	*plan.Dedupe
}

// The kinds of key in a keyed stage's table. This is a stored format.
const (
	headKind   = 'h' // a key's own state
	blockKind  = 'b'
	timerKind  = 't'
	recentKind = 'r' // a join's log
)

func (d dedupe) row(it item) {
	if key := d.keyOf(headKind, it.key); d.shard.get(key) == nil {
		d.shard.store.Put(key, []byte{1})
		d.queue.setTimer(plan.Shift(it.time(), d.Within-1), 0, it.key)
		d.pass(it)
	}
}

func (d dedupe) timer(it item) { d.shard.store.Delete(d.keyOf(headKind, it.key)) }
