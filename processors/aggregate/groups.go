package aggregate

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/accumulate"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// groups is what all kinds of report do alike with their stored groups.
//
// A group's value is a byte of flags, for a session its start and end, and then a state for each
// operator.Part, behind its length. An empty or absent state is unknown: the aggregate missed some of the
// group's rows, and so is null for good. This is a stored format.
type groups struct {
	*operator.Context
	report    Operator
	functions []accumulate.Function // by the report's aggregates
	hasSets   bool
	header    int  // the bytes of a partial's key before its fields
	updates   bool // they are given, as they are not for files
	results   *results

	// read tells a stored group from its key and value.
	read func(key, value []byte) group

	key, value, old []byte
	sent, arranged  [][]byte
	sets            map[uint32]*buckets // by space
}

// A group is one row of the report in the making.
type group struct {
	window operator.Span
	fields []byte
	flags  []byte // one
	states []byte
	hidden bool // it has no row: it has expired, or lacks some of its input
}

// flagShown is set in a group's flags while its last update in the output is a row.
const flagShown = 1

// forever is the window of running totals.
var forever = operator.Span{Start: shuffle.Never, End: shuffle.Forever}

func newGroups(o Operator, c *operator.Context) *groups {
	g := &groups{Context: c, report: o, functions: o.functions(), hasSets: o.hasSets(), header: o.headerBytes(), updates: o.Updates && !c.Bounded, sets: map[uint32]*buckets{}}
	if g.givesUpdates() {
		c.State.Watch()
	}
	if g.updates {
		unknown := c.Version == 0
		if c.SetVersion(o.audience()); unknown && o.LiveRanks == nil || !g.givesUpdates() {
			c.Revisiting = nil
		}
	}
	return g
}

func (g *groups) givesUpdates() bool {
	return g.updates && (g.report.Output != nil || g.report.LiveRanks != nil || g.report.Passes)
}

// audience fingerprints where the updates go. After an edit of that, every group's row is given again,
// since a new topic or ranking would otherwise get only the groups that happen to change.
func (o Operator) audience() uint64 {
	parts := []string{plan.Canonical(o.Having)}
	if o.Output != nil {
		parts = append(parts, o.Output.Topic)
	}
	if ranks := o.LiveRanks; ranks != nil {
		parts = append(append(parts, fmt.Sprint(ranks.ID)), ranks.Origin.Describe()...)
	}
	return plan.Fingerprint(parts...)
}

func (g *groups) out() *results {
	if g.results == nil {
		g.results = newResults(g)
	}
	return g.results
}

// next reads a partial, and splits its states into g.sent.
func (g *groups) next(r *wire.Reader) (p shuffle.Partial, ok bool) {
	p = shuffle.ReadPartial(r)
	if r.Err() != nil || len(p.Key) < g.header {
		g.Fail(wire.ErrMalformed)
		return p, false
	}
	g.sent = splitStates(g.sent, p.States)
	return p, true
}

// missed reports whether what began at begun may lack rows of a window with that start.
func missed(begun, start int64) bool { return begun != shuffle.Never && start <= begun }

// arrange puts the sent states in the order of the parts, leaving out those that a window must not trust.
func (g *groups) arrange(start int64) [][]byte {
	g.arranged = g.arranged[:0]
	for i := range g.Parts {
		part := &g.Parts[i]
		state := stateAt(g.sent, part.Sent)
		if missed(part.Begun, start) {
			state = nil
		}
		g.arranged = append(g.arranged, state)
	}
	return g.arranged
}

// load returns the value at g.key, valid until the next load.
func (g *groups) load() []byte {
	old := g.State.Get(g.key)
	if g.hasSets && old != nil { // which use the store in between
		g.old = append(g.old[:0], old...)
		return g.old
	}
	return old
}

// add merges states into the group with that key, which has nothing between its flags and its states.
func (g *groups) add(header, fields []byte, states [][]byte) {
	g.key = append(append(g.key[:0], header...), fields...)
	old := g.load()
	stored := wire.NewReader(old)
	g.value = g.appendMerged(append(g.value[:0], stored.Byte()), &stored, old != nil, states)
	g.store(old)
}

func (g *groups) store(old []byte) {
	if !bytes.Equal(g.value, old) {
		g.State.Put(g.key, g.value)
	}
}

func (g *groups) appendMerged(dst []byte, stored *wire.Reader, found bool, states [][]byte) []byte {
	for i := range g.Parts {
		part, have, sent := &g.Parts[i], stored.Bytes(), stateAt(states, i)
		var at int
		dst, at = wire.BeginBytes(dst)
		switch {
		case found && len(have) == 0 || part.ID == 0:
		case len(sent) == 0:
			if g.isSet(part) {
				accumulate.FreeSet(have, g.setsOf(part))
			}
		case g.isSet(part):
			dst = accumulate.AddToSet(dst, have, sent, g.setsOf(part))
		case !found:
			dst = append(dst, sent...)
		default:
			dst = g.functions[part.Own].Merge(dst, have, sent)
		}
		dst = wire.EndBytes(dst, at)
	}
	return dst
}

func (g *groups) isSet(part *operator.Part) bool {
	return g.hasSets && part.ID != 0 && g.report.Aggregates[part.Own].Distinct
}

// free deletes what a group's states keep outside its value.
func (g *groups) free(states []byte) {
	r := wire.NewReader(states)
	for i := 0; g.hasSets && i < len(g.Parts); i++ {
		if state := r.Bytes(); g.isSet(&g.Parts[i]) {
			accumulate.FreeSet(state, g.setsOf(&g.Parts[i]))
		}
	}
}

func (g *groups) setsOf(part *operator.Part) *buckets {
	if g.sets[part.Space] == nil {
		g.sets[part.Space] = &buckets{space: g.SpaceOf(part)}
	}
	return g.sets[part.Space]
}

// buckets keeps the distinct values of large groups in a space of their own.
type buckets struct {
	space *keyspace.Space
	key   []byte
}

func (b *buckets) keyOf(set uint64, bucket uint32) []byte {
	b.key = binary.BigEndian.AppendUint32(keyspace.AppendOrdinal(b.key[:0], set), bucket)
	return b.key
}

func (b *buckets) NewSet() uint64 { return b.space.NextSerial() }

func (b *buckets) Get(set uint64, bucket uint32) []byte { return b.space.Get(b.keyOf(set, bucket)) }

func (b *buckets) Put(set uint64, bucket uint32, values []byte) {
	if len(values) > 0 {
		b.space.Put(b.keyOf(set, bucket), values)
	} else {
		b.space.Delete(b.keyOf(set, bucket))
	}
}

// republish marks groups as changed, while an edit has that pending.
func (g *groups) republish() {
	g.Revisit(func(key, value []byte) {
		g.value = append(g.value[:0], value...)
		g.State.Put(key, g.value)
	})
}

// Flush gives the running row of each group that has changed in this commit.
func (g *groups) Flush() {
	if g.givesUpdates() {
		g.State.Changed(func(key, value []byte) { g.out().addUpdate(g.read(key, value)) })
		g.results.flush()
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
