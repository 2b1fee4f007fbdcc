package over

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/accumulate"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/delta"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/window"
)

// An entry is one copy of a row, as a key that sorts as the rows do. This is a stored format:
//
//	its sort key, and a null field that ends it
//	its place in the order of reading, if it has one; else ties go by what follows
//	its inputs, each behind its length: the row, and then what the calls need of it, which the sender has worked out
//	the lengths of the sort key and of the inputs, in three bytes each
//	the number of the copy, in four bytes
//
// A change's body is all of that but the number.
type entry []byte

const (
	copyBytes = 4
	lastCopy  = math.MaxUint32
	rowInput  = 0
)

var errResultsTooLarge = batch.Refuse(record.TooLarge, "the window functions of a row may give up to %d bytes", delta.MaxOrderedRowBytes)

func entryOf(body []byte, number int64) entry {
	return binary.BigEndian.AppendUint32(append(make([]byte, 0, len(body)+copyBytes), body...), uint32(number))
}

func (e entry) tail() int { return len(e) - 2*delta.LengthBytes - copyBytes }

// sortKey and input are empty for the entry that a store gives once it has failed.
func (e entry) sortKey() []byte {
	if len(e) == 0 {
		return nil
	}
	return slices.Clip(e[:delta.LengthAt(e[e.tail():])])
}

func (e entry) input(number int) []byte {
	if len(e) == 0 {
		return nil
	}
	r := wire.NewReader(e[e.tail()-delta.LengthAt(e[e.tail()+delta.LengthBytes:]):])
	for range number {
		r.Bytes()
	}
	return r.Bytes()
}

func isNull(value []byte) bool { return len(value) == 0 || value[0] == 0 }

// inputs are the numbers of what a call needs of each row. Each is rowInput if the call has none.
type inputs struct{ element, fallback, startEdge, endEdge int }

func (o *Operator) inputs() (all []inputs) {
	last := rowInput
	next := func(needed bool) int {
		if !needed {
			return rowInput
		}
		last++
		return last
	}
	for _, c := range o.Calls {
		all = append(all, inputs{next(c.Aggregate != nil || len(c.Args) > 0), next(len(c.Args) > 1), next(c.Frame.Start.Edge != nil), next(c.Frame.End.Edge != nil)})
	}
	return all
}

// NewSender implements operator.Operator.
func (o *Operator) NewSender(env *operator.Env, graph *flow.Graph) operator.Sender {
	s := delta.NewSender(&o.Keyed, env, graph)
	e := s.NewEdge(0)
	e.Limit = delta.MaxOrderedRowBytes
	sortKey, tieBreak := e.SortKey(), e.TieBreak()
	all := []delta.Encoder{e.AppendRow}
	for _, c := range o.Calls {
		all = append(all, o.inputsOf(e, c)...)
	}
	rest := func(body []byte, row int32) []byte {
		sortBytes := len(body)
		body = tieBreak(body, row)
		before := len(body)
		for _, input := range all {
			var start int
			body, start = wire.BeginBytes(body)
			body = wire.EndBytes(input(body, row), start)
		}
		return delta.AppendLength(delta.AppendLength(body, sortBytes), len(body)-before)
	}
	if o.First > 0 && o.First <= delta.MostBest && o.Calls[0].Func == "row_number" && !o.From[0].Stage.Retracts() {
		return delta.NewBest(e, o.First, sortKey, rest)
	}
	e.Each(func(row int32) { e.Send(row, 0, rest(sortKey(e.Body(), row), row)) })
	return s
}

// inputsOf returns a call's inputs in the order of their numbers.
func (o *Operator) inputsOf(e *delta.Edge, c window.Call) (all []delta.Encoder) {
	if c.Aggregate != nil {
		all = append(all, o.rowState(e, *c.Aggregate))
	}
	for _, arg := range c.Args {
		v := e.Checks.Need(e.At, arg, c.Func)
		all = append(all, func(dst []byte, row int32) []byte { return batch.AppendValue(dst, v.Vector, row) })
	}
	for _, edge := range []*expr.Expr{c.Frame.Start.Edge, c.Frame.End.Edge} {
		if edge != nil {
			all = append(all, e.SortField(o.From[0].Order[0], edge))
		}
	}
	return all
}

// rowState appends an aggregate's state of one row, or nothing if the row does not count.
func (o *Operator) rowState(e *delta.Edge, call expr.Aggregate) delta.Encoder {
	for _, key := range o.From[0].Order {
		if call.Ordered {
			call.Order = append(slices.Clip(call.Order), expr.SortKey(key))
		}
	}
	at, values := e.Checks.Arguments(e.At, plan.Aggregate{Aggregate: call})
	states := accumulate.NewRowStates(accumulate.For(call))
	var args []*vec.Vector
	return func(dst []byte, row int32) []byte {
		if _, counts := slices.BinarySearch(at.Rows, row); !counts {
			return dst
		}
		args = flow.Vectors(args, values)
		return states.AppendElement(dst, args, row)
	}
}
