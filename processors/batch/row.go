package batch

import (
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
)

// NewColumns returns that many empty vectors.
func NewColumns(n int) []*vec.Vector {
	columns := make([]*vec.Vector, n)
	for i := range columns {
		columns[i] = new(vec.Vector)
	}
	return columns
}

// Reset makes room for that many rows in the columns of some fields.
func Reset(columns []*vec.Vector, fields []expr.Field, rows int) {
	for _, field := range fields {
		columns[field.Slot].Reset(field.Type, rows)
	}
}

// A Row is a batch of one row, for the work that a shard does a row at a time.
type Row struct {
	vec.Batch
	fields []expr.Field
}

// First selects the one row of a Row.
var First = vec.Selection{0}

// NewRow returns a row with a stage's slots and some fields.
func NewRow(stage *plan.Stage, fields ...[]expr.Field) *Row {
	return &Row{vec.Batch{Rows: 1, Columns: NewColumns(stage.Slots)}, slices.Concat(fields...)}
}

// Clear readies the fields to be set, and returns the columns.
func (r *Row) Clear() []*vec.Vector {
	Reset(r.Columns, r.fields, 1)
	return r.Columns
}

// Size is roughly the bytes of a value, as far as they are not the same for all values of its type.
func Size(v *vec.Vector, row int32) (bytes int) {
	switch {
	case v.IsNull(row):
	case v.Type.InStrings():
		return len(v.Strings[row])
	case v.Type.IsList():
		for i := v.Spans[row].Start; i < v.Spans[row].End; i++ {
			bytes += 8 + Size(v.Items, i)
		}
	}
	return bytes
}
