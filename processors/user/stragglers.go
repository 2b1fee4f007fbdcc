package user

import (
	"bytes"
	"sort"

	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// A straggler joins its key's session or starts one, unless it belongs to one that has been written. To tell, the
// end of a written session is kept in Aux while a straggler could come before it. Other windows have no stragglers:
// their rows stay in the queue until the window closes.

func (g *groups) writtenEnd(key []byte) int64 {
	return keyspace.Time(g.Aux.Get(g.Aux.Key(operator.OwnKind, key)))
}

func (g *groups) noteWritten(key []byte, end int64) {
	if end > g.LateBefore() {
		g.Aux.Put(g.Aux.Key(operator.OwnKind, key), keyspace.AppendTime(nil, end))
		g.SetTimer(g.window.Due(end), writtenTimer, key)
	}
}

func (g *groups) forgetWritten(timer exchange.Item) {
	if g.window.Due(g.writtenEnd(timer.Key)) <= timer.Time() {
		g.Aux.Delete(g.Aux.Key(operator.OwnKind, timer.Key))
	}
}

// Straggler puts a row in its place in the log, behind those of its time.
func (g *groups) Straggler(it exchange.Item) operator.Status {
	t, log := it.Time(), &g.log
	if t < g.writtenEnd(it.Key) {
		g.RejectLate(it)
		return operator.Done
	}
	if !g.load(it.Key) || t >= log.newest {
		return g.Row(it)
	}
	insert := func(rows []byte) []byte {
		later := rowsFrom(rows, t+1)
		return append(g.appendRow(bytes.Clone(rows[:len(rows)-len(later)]), it), later...)
	}
	number := log.first + uint64(sort.Search(int(log.next-log.first), func(i int) bool {
		return len(rowsFrom(g.State.Get(g.blockKey(it.Key, log.first+uint64(i))), t+1)) > 0
	}))
	if number == log.next {
		log.tail = insert(log.tail)
	} else {
		block := insert(g.State.Get(g.blockKey(it.Key, number)))
		g.State.Put(g.blockKey(it.Key, number), block)
	}
	log.oldest = min(log.oldest, t)
	g.save(it.Key)
	return operator.Done
}
