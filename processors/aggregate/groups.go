package aggregate

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/accumulate"
	"github.com/weir/weir/internal/lang/expr"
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
	spills    bool
	header    int  // the bytes of a partial's key before its fields
	updates   bool // they are given, as they are not for files
	notes     bool // its groups need them
	results   *results

	// read tells a stored group from its key and value.
	read func(key, value []byte) group

	key, value, old []byte
	sent, arranged  [][]byte
	buckets         map[uint32]*keyspace.Buckets // by space
	gathered        []byte
}

// A group is one row of the report in the making.
type group struct {
	window operator.Span
	fields []byte
	flags  []byte // one, and the notes of a running total that has them
	states []byte
	hidden bool // it has no row: it has expired, or lacks some of its input
}

// flagShown is set in a group's flags while its last update in the output is a row.
const flagShown = 1

// forever is the window of running totals.
var forever = operator.Span{Start: shuffle.Never, End: shuffle.Forever}

func newGroups(o Operator, c *operator.Context) *groups {
	g := &groups{Context: c, report: o, functions: o.functions(), spills: o.spills(), header: o.headerBytes(), updates: o.Updates && !c.Bounded, buckets: map[uint32]*keyspace.Buckets{}}
	if g.givesUpdates() {
		g.notes = o.needsNotes()
		c.State.Watch()
	}
	unknown := c.Version == 0
	if c.SetVersion(o.audience(c.Env)); unknown && o.LiveRanks == nil || !g.givesUpdates() {
		c.Revisiting = nil
	}
	return g
}

func (g *groups) givesUpdates() bool {
	return g.updates && (g.report.Output != nil || g.report.LiveRanks != nil || g.report.Passes)
}

// audience fingerprints the updates' columns and where they go. After an edit of that, every group's row is given
// again, since a new column, topic or ranking would otherwise get only the groups that happen to change.
func (o Operator) audience(env *operator.Env) uint64 {
	parts := []string{plan.Canonical(o.Having), fmt.Sprint(o.Updates)}
	if ranks := o.LiveRanks; ranks != nil {
		parts = append(append(parts, fmt.Sprint(ranks.ID)), ranks.Origin.Describe()...)
	}
	for _, column := range o.Columns {
		parts = append(parts, column.Name, column.Expr.Canonical())
	}
	for _, stream := range env.Job.Streams {
		if stream.Name == o.Name {
			parts = append(append(parts, plan.Input{Stage: stream.Input.Stage, Stream: stream}.Lineage()...), plan.List(stream.Fields, func(f expr.Field) string { return f.Canonical }, ""))
		}
	}
	for _, out := range env.Job.Outputs {
		if out.Node == o.Name || slices.Contains(env.Job.SendersOf(out), o.Stage) {
			parts = append(append(parts, out.Topic, fmt.Sprint(env.Published[out.Index])), out.Fields...)
		}
	}
	return plan.Fingerprint(parts...)
}

// Republish implements operator.Republisher.
func (g *groups) Republish() {
	if g.givesUpdates() {
		g.Revisiting = []byte{0}
	}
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
	if g.spills && old != nil { // which use the store in between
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
	g.value = g.appendMerged(g.appendFlags(g.value[:0], &stored), &stored, old != nil, states)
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
		switch spiller := g.spiller(part); {
		case found && len(have) == 0 || part.ID == 0:
		case len(sent) == 0:
			if spiller != nil {
				spiller.Free(have, g.bucketsOf(part))
			}
		case spiller != nil:
			dst = spiller.Add(dst, have, sent, g.bucketsOf(part))
		case !found:
			dst = append(dst, sent...)
		default:
			dst = g.functions[part.Own].Merge(dst, have, sent)
		}
		dst = wire.EndBytes(dst, at)
	}
	return dst
}

// republish marks groups as changed, while an edit has that pending.
func (g *groups) republish() {
	if g.Holds {
		g.Revisiting = nil // it begins again afterwards
	}
	g.Revisit(func(key, value []byte) {
		g.value = append(g.value[:0], value...)
		g.read(key, g.value).noteRow(nil)
		g.State.Put(key, g.value)
	})
}

// Flush gives the running row of each group that has changed in this commit.
func (g *groups) Flush() {
	if g.givesUpdates() && !g.Holds {
		g.State.Changed(func(key, value []byte) {
			if changed := g.read(key, value); !changed.lacksPieces() {
				g.out().addUpdate(changed)
			}
		})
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
