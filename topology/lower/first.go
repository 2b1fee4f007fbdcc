package lower

import (
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/bind"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/syntax"
	"github.com/weir/weir/topology/build"
)

// isWholeResult reports whether the view's rows are just the first of each partition, under a key of the partition and the rank.
func (w *windowing) isWholeResult() bool {
	o := w.over
	top, steps := peel(w.Root)
	if top != o || o.First == 0 || o.First > build.MostFirstRows || len(o.Calls) != 1 || o.Calls[0].Expr.Value != "row_number" {
		return false
	}
	doesMore := func(step bind.Relation) bool {
		if c, ok := step.(*bind.Compute); ok {
			return w.isNeeded(c.Column)
		}
		return !step.(*bind.Filter).OnlyLimits
	}
	rank := w.outputIndex(o.Calls[0].Column)
	isAmiss := func(key *syntax.Node) bool {
		place := w.outputIndex(key.Column)
		return key.Kind != syntax.Bound || place < 0 || rank >= 0 && rank < place || w.Columns[key.Column].Type == vec.Null
	}
	columns := bind.Set{}
	for _, out := range w.Output {
		columns[out.Column] = true
	}
	return (rank >= 0 || o.First == 1) && len(columns) == len(w.Output) && !slices.ContainsFunc(steps, doesMore) && !slices.ContainsFunc(o.Partition, isAmiss)
}

// materializeFirst ends the view with an Over that isWholeResult.
func (w *windowing) materializeFirst(o build.WindowFunctions, text string) {
	var fields []expr.Field
	var columns []int
	rank := w.outputIndex(w.over.Calls[0].Column)
	for i, out := range w.Output {
		if columns = append(columns, out.Column); i == rank {
			o.Gives[0].Name = out.Name
			continue
		}
		field := w.field(out.Column)
		field.Name = out.Name
		fields = append(fields, field)
	}
	for i, key := range w.over.Partition {
		o.Partition[i] = expr.Ref(w.field(key.Column))
	}
	w.input()
	from := w.rows
	from.Fields = fields
	w.final, w.current = w.builder.MaterializeFirst(w.step(text+", which it holds as the current rows"), from, o, rank)
	w.unpack(w.final, columns)
}
