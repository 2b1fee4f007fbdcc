package join

import (
	"cmp"
	"slices"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/ordered"
)

// Move implements operator.Mover.
func (o *Operator) Move(m *operator.Move) {
	const blockSuffix = 1 + 8 // a side and a number
	kinds := operator.Kinds{
		filedKind: {}, asideKind: {}, liveKind: {}, expiredKind: {},
		filedBlockKind: {After: blockSuffix}, asideBlockKind: {After: blockSuffix}, liveBlockKind: {After: blockSuffix}, expiredBlockKind: {After: blockSuffix},
	}
	latestEnd := int64(shuffle.Never)
	m.Each(nil, nil, func(old *operator.Context, key, value []byte) {
		switch key[0] {
		case logKind, rightLogKind:
		case latestEndKind:
			latestEnd = max(latestEnd, keyspace.Time(value))
		default:
			m.Copy(kinds, old, key, value)
		}
	})
	for _, to := range m.To {
		if latestEnd != shuffle.Never {
			to.State.Put([]byte{latestEndKind}, keyspace.AppendTime(nil, latestEnd))
		}
	}
	if !o.spec.Logged() {
		ordered.MoveByKey(m)
		return
	}
	ordered.MoveQueues(m, func(_ *operator.Context, it exchange.Item, to *ordered.Moving) {
		key := it.Key
		switch isTimer := it.Phase() == exchange.TimerPhase; {
		case isTimer && slices.Contains(logTimers[:], it.Side):
			return
		case isTimer && it.Side == stragglerTimer:
			r := wire.NewReader(it.Row)
			straggler, _ := exchange.ReadItem(&r)
			key = straggler.Key
		}
		to.Push(m.ShardOf(key), it)
	})
	r := reachesOf(&o.spec)
	for lane := range r.lanes {
		r.moveLogs(m, lane)
	}
}

// moveLogs merges a lane's logs by time, and gives each new one its timer. They fit in memory together, as they do on one instance.
func (r *reaches) moveLogs(m *operator.Move, lane int) {
	rows, newestFiled := make([][]logRow, len(m.To)), int64(shuffle.Never)
	for _, old := range m.From {
		log := openLog(old, lane, r.lanes)
		newestFiled = max(newestFiled, log.newestFiled)
		for _, row := range log.rows {
			it, _ := row.item()
			shard := m.ShardOf(it.Key)
			rows[shard] = append(rows[shard], row)
		}
	}
	timers := ordered.NewMoving(m)
	for shard, to := range m.To {
		slices.SortStableFunc(rows[shard], func(a, b logRow) int { return cmp.Compare(a.time(), b.time()) })
		log := openLog(to, lane, r.lanes)
		log.newestFiled = newestFiled
		for _, row := range rows[shard] {
			it, paired := row.item()
			log.add(it, hashOf(it.Key), paired)
		}
		if log.save(); !log.empty() {
			due := max(r.due(lane, log.oldestTime()), to.Frontier)
			timers.Push(shard, exchange.Item{SortKey: exchange.AppendMoment(nil, due, exchange.TimerPhase), Side: logTimers[lane]})
		}
	}
	timers.Save()
}
