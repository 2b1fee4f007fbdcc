package processors

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir/processors/operator"
)

// The State of an operator.Heir outlives it as a bequest, if the job has another with its heritage. The shard
// holds that from the edit until it hears of the new operator.

func (o *prepared) heritage() uint64 {
	if heir, ok := o.Operator.(operator.Heir); ok {
		return heir.Heritage(o.env.Stage)
	}
	return 0
}

// bequeath gives up an entry's State.
func (c *catalog) bequeath(e *entry) {
	if e.Heritage == 0 || c.Bequests[e.Heritage] != 0 {
		c.Dropped = append(c.Dropped, e.StateSpace)
		return
	}
	if c.Bequests == nil {
		c.Bequests = map[uint64]uint32{}
	}
	c.Bequests[e.Heritage] = e.StateSpace
}

// inherit gives a new entry the State that waits for it, if any does.
func (c *catalog) inherit(e *entry, heritage uint64) {
	e.Heritage, e.StateSpace = heritage, cmp.Or(c.Bequests[heritage], e.StateSpace)
	delete(c.Bequests, heritage)
}

// dropUnclaimed drops the bequests for which a program has no heir.
func (c *catalog) dropUnclaimed(p *Program) {
	for _, heritage := range slices.Sorted(maps.Keys(c.Bequests)) {
		if !slices.ContainsFunc(p.operators, func(o *prepared) bool { return o.heritage() == heritage }) {
			c.Dropped = append(c.Dropped, c.Bequests[heritage])
			delete(c.Bequests, heritage)
		}
	}
}
