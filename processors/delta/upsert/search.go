package upsert

import (
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/delta"
	"github.com/weir/weir/processors/operator"
)

// Holds implements operator.Searchable. The rows have the fields that no node reads too.
func (o *Operator) Holds(*plan.Stage) *operator.Held { return o.Carried() }

// Search implements operator.Searchable.
func (o *Operator) Search(c *operator.Context, s *operator.Search) {
	fields := o.Carried().Fields
	row, reader := batch.NewRow(c.Stage, fields), batch.NewReader(0, o.From[0].Fields, &c.Schemas)
	add := s.Adder(c.NewWriter(c.Stage, fields, nil).Use(&row.Batch))
	var records []lastRecord
	o.SearchKeys(c, s, func(key, stored []byte) {
		records = readRecords(records[:0], delta.Value(stored))
		if encoded := winner(records).row; len(encoded) > 0 {
			c.Fail(reader.Read(encoded, row.Clear(), 0))
			add(key, 0)
		}
	})
}
