package processors

import (
	"maps"
	"slices"

	"github.com/weir/weir/processors/operator"
)

// A legacy is a space that passes from each operator.Heir of a node to the next. This is a stored format.
type legacy struct {
	Heritage uint64 `json:"heritage"`
	Space    uint32 `json:"space"`
	Owner    uint64 `json:"owner"`
	Passed   bool   `json:"passed,omitempty"` // the node has had another owner
}

func (o *prepared) isHeir() bool {
	_, is := o.Operator.(operator.Heir)
	return is && o.real == nil
}

// inherit gives an entry its node's legacy, which is emptied if it is of another heritage.
// That of a changing operator is its State, so it is settled once.
func (c *catalog) inherit(e *entry, o *prepared) {
	if !o.isHeir() || o.timing.Ticks && e.LegacySpace != 0 {
		return
	}
	node, heritage, owner := o.env.Stage.Node, o.Operator.(operator.Heir).Heritage(o.env), e.ID+uint64(e.Born)
	l, found := c.Legacies[node]
	if l.Heritage != heritage {
		c.dropLegacy(node)
		l.Heritage, l.Space = heritage, c.newSpace()
	}
	l.Owner, l.Passed = owner, l.Passed || found && l.Owner != owner
	if c.Legacies == nil {
		c.Legacies = map[string]legacy{}
	}
	c.Legacies[node], e.LegacySpace, e.Inherits = l, l.Space, l.Passed
	if o.timing.Ticks {
		e.StateSpace = l.Space
	}
}

func (c *catalog) dropLegacy(node string) {
	if l, found := c.Legacies[node]; found {
		c.Dropped = append(c.Dropped, l.Space)
		delete(c.Legacies, node)
	}
}

// dropUnclaimed drops the legacies that have neither an heir in the program nor a dormant owner.
func (c *catalog) dropUnclaimed(p *Program) {
	for _, node := range slices.Sorted(maps.Keys(c.Legacies)) {
		if !slices.ContainsFunc(p.operators, func(o *prepared) bool { return o.isHeir() && o.env.Stage.Node == node }) &&
			!slices.ContainsFunc(c.Entries, func(e *entry) bool { return e.LegacySpace == c.Legacies[node].Space }) {
			c.dropLegacy(node)
		}
	}
}
