package materialize

import (
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/delta"
	"github.com/weir/weir/processors/operator"
)

// Holds implements operator.Searchable.
func (o *Operator) Holds(s *plan.Stage) *operator.Held {
	if o.ByRow {
		return o.Carried()
	}
	return &operator.Held{Fields: s.Fields, Key: o.Key}
}

// Search implements operator.Searchable. Each copy of a row is listed.
func (o *Operator) Search(c *operator.Context, s *operator.Search) {
	d := newDecoder(o, c)
	add := s.Adder(c.NewWriter(c.Stage, c.Stage.Fields, nil).Use(&d.row.Batch))
	o.SearchKeys(c, s, func(key, stored []byte) {
		row, _ := o.rowOf(key, delta.Value(stored))
		d.decode(row)
		add(key, 0)
	})
}
