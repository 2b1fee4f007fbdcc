package aggregate

import (
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/accumulate"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// spiller returns a part's function if that keeps values outside the group, and otherwise nil.
func (g *groups) spiller(part *operator.Part) accumulate.Spiller {
	if !g.spills || part.ID == 0 {
		return nil
	}
	spiller, _ := g.functions[part.Own].(accumulate.Spiller)
	return spiller
}

func (g *groups) bucketsOf(part *operator.Part) *keyspace.Buckets {
	if g.buckets[part.Space] == nil {
		g.buckets[part.Space] = keyspace.OpenBuckets(g.SpaceOf(part))
	}
	return g.buckets[part.Space]
}

// gather returns a group's states with all that they need to be finished, valid until its next call.
func (g *groups) gather(states []byte) []byte {
	g.gathered = g.gathered[:0]
	r := wire.NewReader(states)
	for i := range g.Parts {
		part, state := &g.Parts[i], r.Bytes()
		if spiller := g.spiller(part); spiller != nil && len(state) > 0 {
			gathered, start := wire.BeginBytes(g.gathered)
			g.gathered = wire.EndBytes(spiller.Gather(gathered, [][]byte{state}, g.bucketsOf(part)), start)
		} else {
			g.gathered = wire.AppendBytes(g.gathered, state)
		}
	}
	return g.gathered
}

// free drops what a group's states keep outside its value.
func (g *groups) free(states []byte) {
	r := wire.NewReader(states)
	for i := 0; g.spills && i < len(g.Parts); i++ {
		part, state := &g.Parts[i], r.Bytes()
		if spiller := g.spiller(part); spiller != nil {
			spiller.Free(state, g.bucketsOf(part))
		}
	}
}

// unswept returns some buckets in which a dropped set is still to be deleted, or nil.
func (g *groups) unswept() *keyspace.Buckets {
	for i := 0; g.spills && i < len(g.Parts); i++ {
		if part := &g.Parts[i]; g.spiller(part) != nil && g.bucketsOf(part).Sweeping() {
			return g.bucketsOf(part)
		}
	}
	return nil
}

func (g *groups) sweep() {
	for b := g.unswept(); b != nil && !g.Full(); b = g.unswept() {
		b.Sweep()
	}
}
