package plan

import "github.com/weir/weir/internal/vec"

// Explode is the Transform that makes a row of each element of a list.
type Explode struct{}

// Apply implements Transform.
func (Explode) Apply(args []*vec.Vector, _ []int64, rows vec.Selection, out *Expansion) (taken int) {
	list, items := args[0], out.Columns[0]
	items.Reset(list.Type.Item(), 0)
	for _, row := range rows {
		if len(out.Parents) >= ExpandRows {
			break
		}
		if taken++; list.IsNull(row) {
			continue
		}
		for i := list.Spans[row].Start; i < list.Spans[row].End; i++ {
			items.Set(items.AddRow(), list.Items, i)
			out.Parents = append(out.Parents, row)
		}
	}
	return taken
}
