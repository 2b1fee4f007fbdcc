package join

import (
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// A straggler pairs as it would have if it had come in time, unless a partner of it has been given alone.
// Then it is late. To tell, an outer join sets its expired rows aside while a straggler could reach them.
// Without idle partitions or drains no straggler can come, and nothing here runs.

// givenAlone stands for the phase in the sort key of a row that is set aside. This is a stored format.
const givenAlone = 0xFF

// nearStragglers reports whether a row of that time could have a straggler for a partner.
func (j *logged) nearStragglers(t int64) bool {
	return j.newestStraggler != shuffle.Never && j.reach(j.newestStraggler) >= t
}

func (j *logged) Straggler(it exchange.Item) operator.Status {
	wasGivenAlone := func(sortKey []byte) bool { return sortKey[keyspace.TimeBytes] == givenAlone }
	if j.Cursor == nil && j.outer[1-it.Side] && j.findStored(&j.aside, it, wasGivenAlone) {
		j.RejectLate(it)
		return operator.Done
	}
	paired, status := j.pairAll(it, hashOf(it.Key), true)
	if status == operator.Again {
		return status
	}
	j.newestStraggler = max(j.newestStraggler, it.Time())
	j.setAside(it, false)
	if j.outer[it.Side] && !paired {
		j.Push(exchange.Item{SortKey: exchange.AppendMoment(nil, j.reach(it.Time()), exchange.TimerPhase), Side: stragglerTimer, Row: it.Append(nil)})
	}
	return operator.Done
}

// findStored reports whether a row has a partner among some stored rows. wanted, unless it is nil, has to accept its sort key.
func (j *logged) findStored(rows *rowsByKey, it exchange.Item, wanted func(sortKey []byte) bool) (found bool) {
	rows.load(it.Key)
	rows.visit(it.Key, 1-it.Side, new(bookmark), func(sortKey, _ []byte) bool {
		found = j.within(it, keyspace.Time(sortKey)) && (wanted == nil || wanted(sortKey))
		return !found
	})
	return found
}

func (j *logged) expireStraggler(timer exchange.Item) {
	r := wire.NewReader(timer.Row)
	it, _ := exchange.ReadItem(&r)
	inLog := j.log(1-it.Side).search(it, hashOf(it.Key), func(other exchange.Item) bool { return j.within(it, other.Time()) })
	if !inLog && !j.findStored(&j.filed, it, nil) && !j.findStored(&j.aside, it, nil) {
		j.settle(it, true)
	}
}

// asideUntil is when the last partner of a row has expired too. By then no straggler can reach it.
func (j *logged) asideUntil(t int64) int64 { return j.reach(j.reach(t)) }

func (j *logged) setAside(it exchange.Item, alone bool) {
	if alone {
		it.SortKey, it.Row = exchange.AppendMoment(nil, it.Time(), givenAlone), nil
	}
	j.aside.load(it.Key)
	if j.aside.empty(bothSides) {
		j.SetTimer(j.asideUntil(it.Time()), asideTimer, it.Key)
	}
	j.aside.add(it)
}

func (j *logged) sweepAside(timer exchange.Item) {
	if oldest, remains := j.aside.sweep(timer.Key, bothSides, func(t int64) bool { return j.asideUntil(t) <= timer.Time() }); remains {
		j.SetTimer(max(j.asideUntil(oldest), timer.Time()), asideTimer, timer.Key)
	}
}
