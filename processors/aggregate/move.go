package aggregate

import (
	"slices"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/ordered"
)

// Move implements operator.Mover.
func (o Operator) Move(m *operator.Move) {
	all := map[*operator.Context]*groups{}
	for _, c := range slices.Concat(m.From, m.To) {
		all[c] = &groups{Context: c, report: o, functions: o.functions(), spills: o.spills(), buckets: map[uint32]*keyspace.Buckets{}}
	}
	header, span := 0, 0 // the bytes before a key's fields, and between a value's flags and its states
	switch {
	case o.Gap() != 0:
		span = spanBytes
	case o.Window.Hops() && !o.Updates:
		header = o.headerBytes()
	case o.Window.Fixed():
		header = keyspace.TimeBytes
	}
	var moved []byte
	m.Each(nil, nil, func(old *operator.Context, key, value []byte) {
		to := m.Owner(key[header:])
		if header == keyspace.TimeBytes && missed(to.Begun, keyspace.Time(key)) {
			return // another shard has missed rows of that window, so no more will be taken
		}
		flags, _ := cutFlags(value)
		statesAt := len(flags) + span
		moved = all[to].appendMoved(append(moved[:0], value[:statesAt]...), all[old], value[statesAt:])
		to.State.Put(key, moved)
	})
	m.CopyOwn()
	ordered.MoveQueues(m, func(old *operator.Context, it exchange.Item, to *ordered.Moving) {
		if it.Phase() != exchange.TimerPhase {
			moved = all[m.Owner(it.Key)].appendMoved(append(moved[:0], it.Row[:spanBytes]...), all[old], it.Row[spanBytes:])
			it.Row = moved
		}
		to.Push(m.ShardOf(it.Key), it)
	})
}

// appendMoved appends an old shard's states in the order of this one's parts, and copies the buckets that they name.
func (g *groups) appendMoved(dst []byte, old *groups, states []byte) []byte {
	old.sent = splitStates(old.sent, states)
	for i := range g.Parts {
		part := &g.Parts[i]
		place := slices.IndexFunc(old.Parts, func(p operator.Part) bool { return p.ID == part.ID })
		state := stateAt(old.sent, place)
		var at int
		dst, at = wire.BeginBytes(dst)
		switch spiller := g.spiller(part); {
		case part.ID == 0 || len(state) == 0:
		case spiller != nil:
			dst = spiller.Copy(dst, state, old.bucketsOf(&old.Parts[place]), g.bucketsOf(part))
		default:
			dst = append(dst, state...)
		}
		dst = wire.EndBytes(dst, at)
	}
	return dst
}
