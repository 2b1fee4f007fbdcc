package build

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/delta"
	"github.com/weir/weir/processors/delta/first"
)

// MostFirstRows is the greatest First that MaterializeFirst takes.
const MostFirstRows = delta.MostBest

// MaterializeFirst is ChangingOver and Materialize in one, for a row_number over rows that only come. The fields of
// from must include the partition's. The rank joins them at a place after those, or -1 if First is 1.
func (b *Builder) MaterializeFirst(s Step, from Rows, o WindowFunctions, rankPlace int) (Rows, *Current) {
	x := &plan.Exchange{Edge: plan.Edge{Input: from.Input()}, Order: o.Order}
	x.Key = Refs(from.fieldsAt(placesOf(canonicals(o.Partition), canonicals(Refs(from.Fields)))))
	op := first.New(Current{Keyed: s.keyed(fmt.Sprintf("first %s %q %d", o.identity(), from.Names(), rankPlace), x)}, o.First)
	r, partition := b.Carry(s.Node, op, from, &x.Edge), canonicals(x.Key)
	r.Times, r.Stage.Shape = nil, plan.Shape{Placed: [][]string{routed(&op.Keyed, partition)}, Bounded: from.Stage.IsBounded() || len(partition) == 0}
	if rankPlace >= 0 {
		rank := Give(r.Stage, o.Gives[0])
		op.Added, op.Identity = []plan.Carried{{Field: rank, To: rank.Slot}}, fmt.Sprintf("%s %q", op.Identity, rank.Name)
		r.Fields = slices.Insert(r.Fields, rankPlace, rank)
		r.Stage.Fields, r.Stage.Unique = slices.Clone(r.Fields), [][]string{append(slices.Clip(partition), rank.Canonical)}
	}
	if o.First == 1 {
		r.Stage.Unique = append(r.Stage.Unique, partition)
	}
	op.Key = r.Key()
	r.Stage.Unique = append(r.Stage.Unique, from.Stage.Unique...)
	return r, &op.Operator
}
