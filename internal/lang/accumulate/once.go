package accumulate

import (
	"encoding/binary"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
)

// once collects for an aggregate of numbers with distinct, and gives that each value once.
// A key is the words of the arguments. The summary and the result are the aggregate's own state.
type once struct {
	function  Function
	arguments []vec.Type
}

func (once) appendKey(dst []byte, args []*vec.Vector, row int32) ([]byte, string) {
	for _, arg := range args {
		dst = binary.BigEndian.AppendUint64(dst, arg.Word(row))
	}
	return dst, ""
}

func (o once) summarize(summary, raised []byte) ([]byte, bool) {
	if len(raised) == 0 && len(summary) > 0 {
		return summary, true
	}
	rows := int(totalCount(raised))
	args := make([]*vec.Vector, len(o.arguments))
	for i, t := range o.arguments {
		args[i] = new(vec.Vector)
		args[i].Reset(t, rows)
	}
	var row int32
	for e := range entriesIn(raised) {
		words := wire.NewReader(e.key)
		for _, arg := range args {
			arg.SetWord(row, words.Uint64())
		}
		row++
	}
	a := o.function.NewAccumulator()
	a.Grow(1)
	a.Update(make([]uint32, rows), vec.Selection{}.All(rows), args)
	state := a.AppendState(nil, 0)
	if len(summary) == 0 {
		return state, true
	}
	return o.function.Merge(nil, summary, state), true
}

func (o once) gather(dst []byte, f forest) ([]byte, bool) {
	return append(dst, summaryOf(o, f)...), true
}

func (o once) finish(result []byte, out *vec.Vector, row int32) error {
	return o.function.Finish(result, out, row)
}
