package flow

import (
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/plan"
)

// Hop is the Transform that makes a row, with the window's start and end, for each window that holds a time.
type Hop struct{ Window plan.Window }

// Apply implements plan.Transform.
func (h Hop) Apply(args []*vec.Vector, _ []int64, rows vec.Selection, out *plan.Expansion) (finished int) {
	times, starts, ends, skip := args[0], out.Columns[0], out.Columns[1], out.Resume
	starts.Reset(vec.Time, 0)
	ends.Reset(vec.Time, 0)
	for finished, row := range rows {
		if times.IsNull(row) {
			continue
		}
		for start, end := range h.Window.Holding(times.Ints[row]) {
			if skip > 0 {
				skip--
				continue
			}
			if len(out.Parents) == plan.ExpandRows {
				return finished
			}
			starts.AddRow()
			made := ends.AddRow()
			starts.Ints[made], ends.Ints[made], out.Parents = start, end, append(out.Parents, row)
		}
	}
	return len(rows)
}
