package processors

import (
	"bytes"
	"encoding/binary"

	"github.com/weir/weir/internal/aggregate"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/internal/wire"
)

// groups is what all kinds of report do alike with their stored groups.
//
// A group's value is a byte of flags, for a session its start and end, and then its states.
type groups struct {
	*nodeState
	report *plan.Report
	header int // of a partial's key
	lazy   *emitter
	latest span // the window last worked out

	key, value, old []byte
	sent, arranged  [][]byte
	sets            buckets
}

// flagShown is set in a group's flags while its last update in the output is a row.
const flagShown = 1

func newGroups(t *nodeState) *groups {
	return &groups{nodeState: t, report: t.node.report, header: headerBytes(t.node.report), key: tablePrefix(nil, t.Table), sets: buckets{shard: t.shard}}
}

func (g *groups) emitter() *emitter {
	if g.lazy == nil {
		g.lazy = newEmitter(g)
	}
	return g.lazy
}

// next reads a partial, and splits its states into g.sent.
func (g *groups) next(r *wire.Reader) (p shuffle.Partial, ok bool) {
	if !r.More() || g.shard.err != nil {
		return p, false
	}
	if p = shuffle.ReadPartial(r); r.Err() != nil || len(p.Key) < g.header {
		g.shard.fail(wire.ErrMalformed)
		return p, false
	}
	g.sent = splitStates(g.sent, p.States)
	return p, true
}

// missed reports whether what began at begun may lack rows of a window with that start.
func missed(begun, start int64) bool { return begun != shuffle.Never && start <= begun }

// arrange puts the sent states in the order of the places, leaving out those that a window must not trust.
func (g *groups) arrange(start int64) [][]byte {
	g.arranged = g.arranged[:0]
	for i := range g.Places {
		place := &g.Places[i]
		state := stateAt(g.sent, place.sent)
		if missed(place.Begun, start) {
			state = nil
		}
		g.arranged = append(g.arranged, state)
	}
	return g.arranged
}

// load returns the value at g.key, valid until the next load.
func (g *groups) load() []byte {
	old := g.shard.get(g.key)
	if g.node.hasSets && old != nil { // which use the store in between
		g.old = append(g.old[:0], old...)
		return g.old
	}
	return old
}

// add merges states into the group with that key, which has nothing between its flags and its states.
func (g *groups) add(header, fields []byte, states [][]byte) {
	g.key = append(append(g.key[:tablePrefixBytes], header...), fields...)
	old := g.load()
	stored := wire.NewReader(old)
	g.value = g.appendMerged(append(g.value[:0], stored.Byte()), &stored, old != nil, states)
	g.store(old)
}

func (g *groups) store(old []byte) {
	if !bytes.Equal(g.value, old) {
		g.shard.store.Put(g.key, g.value)
		g.shard.touched++
	}
}

func (g *groups) appendMerged(dst []byte, stored *wire.Reader, found bool, states [][]byte) []byte {
	for i := range g.Places {
		place, have, sent := &g.Places[i], stored.Bytes(), stateAt(states, i)
		var at int
		dst, at = wire.BeginBytes(dst)
		switch {
		case found && len(have) == 0 || place.Aggregate == 0:
		case len(sent) == 0:
			if place.Sets != 0 {
				aggregate.FreeSet(have, g.setsOf(place))
			}
		case place.Sets != 0:
			dst = aggregate.AddToSet(dst, have, sent, g.setsOf(place))
		case !found:
			dst = append(dst, sent...)
		default:
			dst = g.node.functions[place.function].Merge(dst, have, sent)
		}
		dst = wire.EndBytes(dst, at)
	}
	return dst
}

// free deletes what a group's states keep outside its value.
func (g *groups) free(states []byte) {
	r := wire.NewReader(states)
	for i := 0; g.node.hasSets && i < len(g.Places); i++ {
		if state := r.Bytes(); g.Places[i].Sets != 0 {
			aggregate.FreeSet(state, g.setsOf(&g.Places[i]))
		}
	}
}

func (g *groups) setsOf(p *place) *buckets {
	g.sets.key = tablePrefix(g.sets.key[:0], p.Sets)
	return &g.sets
}

// buckets keeps the distinct values of large groups in a table.
type buckets struct {
	shard *Shard
	key   []byte
}

func (b *buckets) keyOf(set uint64, bucket uint32) []byte {
	b.key = binary.BigEndian.AppendUint32(appendOrdinal(b.key[:tablePrefixBytes], set), bucket)
	return b.key
}

func (b *buckets) NewSet() uint64 { return b.shard.nextSerial() }

func (b *buckets) Get(set uint64, bucket uint32) []byte { return b.shard.get(b.keyOf(set, bucket)) }

func (b *buckets) Put(set uint64, bucket uint32, values []byte) {
	if len(values) > 0 {
		b.shard.store.Put(b.keyOf(set, bucket), values)
		return
	}
	b.shard.store.Delete(b.keyOf(set, bucket))
	b.shard.budget -= groupOverhead / 2
}

// A stored group is told from its key and value by the operator that keeps it.
type groupReader interface {
	group(key, value []byte) group
	emitter() *emitter
}

// writeUpdates writes the running row of each group that has changed in this commit.
func (s *Shard) writeUpdates() {
	updating := map[uint32]groupReader{}
	for _, t := range s.catalog.Nodes {
		if r := t.node.report; r != nil && s.updates(r) && (r.Output != nil || r.LiveRanks || r.Passes) {
			updating[t.Table] = t.operator.(groupReader)
		}
	}
	if len(updating) == 0 {
		return
	}
	var number uint32 // groups come in runs of one table
	var reader groupReader
	s.store.Changed(func(key, value []byte) {
		if key[0] != tableKeys {
			return
		}
		if n := binary.BigEndian.Uint32(key[1:]); n != number {
			number, reader = n, updating[n]
		}
		if reader != nil {
			reader.emitter().addUpdate(reader.group(key[tablePrefixBytes:], value))
		}
	})
	for _, t := range s.catalog.Nodes {
		if reader := updating[t.Table]; reader != nil {
			reader.emitter().flush()
		}
	}
}

// splitStates lists the states in a group's value or in a partial.
func splitStates(dst [][]byte, states []byte) [][]byte {
	dst = dst[:0]
	for r := wire.NewReader(states); r.More(); {
		dst = append(dst, r.Bytes())
	}
	return dst
}

func stateAt(states [][]byte, i int) []byte {
	if i < 0 || i >= len(states) {
		return nil
	}
	return states[i]
}
