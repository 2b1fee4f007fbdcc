package alert

import (
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/operator"
)

// Holds implements operator.Searchable. An alert's current rows are those that fire.
func (o *Operator) Holds(*plan.Stage) *operator.Held { return o.Carried() }

// Search implements operator.Searchable. The rows have their latest values.
func (o *Operator) Search(c *operator.Context, s *operator.Search) {
	fields := o.Carried().Fields
	row := batch.NewRow(c.Stage, fields)
	writer := c.NewWriter(c.Stage, fields, nil).Use(&row.Batch)
	o.SearchKeys(c, s, func(key, value []byte) {
		w := readWatch(value, ownerOf(c))
		if w.state != firing {
			return
		}
		r, columns := wire.NewReader(w.row), row.Clear()
		for _, field := range fields {
			batch.ReadValue(&r, columns[field.Slot], 0)
		}
		s.Add(key, writer.JSON(0))
	})
}
