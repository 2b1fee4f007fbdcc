package processors

import (
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/state"
)

// Sizes returns roughly the bytes that each node keeps in a shard.
func (p *Program) Sizes(snapshot *state.Snapshot) (map[string]int64, error) {
	var shard stored
	store, sizes := keyspace.View(snapshot), map[string]int64{}
	if err := shard.load(store); err != nil {
		return nil, err
	}
	for _, o := range p.operators {
		e := shard.catalog.entry(o.env.Stage.ID)
		if e == nil {
			continue
		}
		size := store.Space(e.StateSpace).Size() + store.Space(e.AuxSpace).Size()
		for _, part := range e.Parts {
			if part.Space != 0 {
				size += store.Space(part.Space).Size()
			}
		}
		sizes[o.env.Stage.Node] += size
	}
	return sizes, store.Err()
}
