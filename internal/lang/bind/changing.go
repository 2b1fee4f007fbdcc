package bind

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/lang/syntax"
)

// Sessions and asof joins have operators of their own where rows come in the order of time. Over rows
// that change they are written with window functions.

// addCall adds one window function to a relation.
func (b *binder) addCall(r *Relation, what, name string, call *syntax.Node, partition []*syntax.Node, order ...syntax.OrderItem) *syntax.Node {
	call.Over = &syntax.Window{Start: call.Start}
	d := Definition{b.newColumn(call.Start, name, b.windowType(call)), call}
	*r = &Over{From: From{*r}, At: call.Start, What: what, Partition: partition, Order: order, Calls: []Definition{d}}
	return Ref(call, d.Column)
}

func (b *binder) sessionsByOrder(w *Windows) Relation {
	const what = "session"
	t, inOrder, gap := w.Time, syntax.OrderItem{Expr: w.Time}, fmt.Sprintf("interval '%d microseconds'", w.Window.Length/1000)
	r := b.filter(w.Input, syntax.Template(t, "_0 is not null", t))
	previous := b.addCall(&r, what, "previous", syntax.Template(t, "lag(_0)", t), w.Keys, inOrder)
	start := b.addCall(&r, what, "start", syntax.Template(t, "max(case when _1 is null or _0 >= _1 + "+gap+" then _0 end)", t, previous), w.Keys, inOrder)
	last := b.addCall(&r, what, "last", syntax.Template(t, "max(_0)", t), append(slices.Clip(w.Keys), start))
	return &Compute{From{&Compute{From{r}, Definition{w.Start, start}}}, Definition{w.End, syntax.Template(t, "_0 + "+gap, last)}}
}

// asOfByOrder gives each right row the time of the next version, and joins a left row with the one that it falls in.
func (b *binder) asOfByOrder(j *Join) {
	sides := [2]Set{ColumnsOf(j.Sides[0]), ColumnsOf(j.Sides[1])}
	var partition, times []*syntax.Node
	var comparison string
	for _, c := range j.On {
		var operands []*syntax.Node
		operator := c.Value
		if c.Kind == syntax.Operator && Mirrored[operator] != "" {
			if operands = c.Args; sides[1].Gives(operands[0]) {
				operands, operator = []*syntax.Node{operands[1], operands[0]}, Mirrored[operator]
			}
		}
		switch {
		case operands == nil || !sides[0].Gives(operands[0]) || !sides[1].Gives(operands[1]) || operator != "=" && times != nil:
			refuseAsOf(j)
		case operator == "=":
			partition = append(partition, b.Convert(operands[1], b.CommonType(operands[0], operands[1])))
		default:
			times, comparison = operands, operator
		}
	}
	if times == nil {
		refuseAsOf(j)
	}
	next := b.addCall(&j.Sides[1], j.What, "next", syntax.Template(times[1], "lead(_0)", times[1]), partition, syntax.OrderItem{Expr: times[1], Descending: comparison[0] == '<'})
	j.AsOf, j.On = false, append(j.On, syntax.Template(times[1], "_1 is null or not _0 "+comparison+" _1", times[0], next))
}

func refuseAsOf(j *Join) {
	Fail(j.At, "an asof join has one comparison of times, and otherwise only equalities of the two sides; write asof join rates r on p.currency = r.currency and p.ts >= r.ts")
}
