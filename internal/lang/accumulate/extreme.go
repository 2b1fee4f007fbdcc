package accumulate

import (
	"bytes"
	"encoding/binary"

	"github.com/weir/weir/internal/data/vec"
)

// extreme is min or max. Its state is 0 for no rows, or else 1 and the value in bytes that sort as
// the values do, so that one merge serves every type.
type extreme struct {
	of       vec.Type
	greatest bool
}

func (f extreme) NewAccumulator() Accumulator {
	if f.of.InStrings() {
		return &textExtremes{greatest: f.greatest}
	}
	a := new(wordExtremes)
	if !f.greatest {
		a.flip = 1<<64 - 1
	}
	return a
}

func (f extreme) Merge(dst, a, b []byte) []byte {
	if !hasValue(a) || hasValue(b) && (bytes.Compare(b, a) > 0) == f.greatest {
		return append(dst, b...)
	}
	return append(dst, a...)
}

func hasValue(state []byte) bool { return len(state) > 0 && state[0] != 0 }

func (f extreme) Finish(state []byte, out *vec.Vector, row int32) error {
	if hasValue(state) {
		setSortable(out, row, state[1:])
	} else {
		out.SetNull(row)
	}
	return nil
}

// wordExtremes keeps the greatest of the flipped words, so min and max share a loop without branches.
type wordExtremes struct {
	states[wordExtreme]
	flip uint64
}

type wordExtreme struct {
	word uint64
	seen bool
}

func (a *wordExtremes) Update(groups []uint32, rows vec.Selection, args []*vec.Vector) {
	best, arg := a.of, args[0]
	if arg.Type == vec.Float {
		for _, row := range rows {
			b := &best[groups[row]]
			*b = wordExtreme{max(b.word, vec.FloatWord(arg.Floats[row])^a.flip), true}
		}
		return
	}
	values, flip := arg.Ints, a.flip
	for _, row := range rows {
		b := &best[groups[row]]
		*b = wordExtreme{max(b.word, vec.IntWord(values[row])^flip), true}
	}
}

func (a *wordExtremes) AppendState(dst []byte, group uint32) []byte {
	if b := a.of[group]; b.seen {
		return binary.BigEndian.AppendUint64(append(dst, 1), b.word^a.flip)
	}
	return append(dst, 0)
}

func (a *wordExtremes) Bytes() int { return 16 * len(a.of) }

type textExtremes struct {
	encodedStates
	greatest bool
}

func (a *textExtremes) Update(groups []uint32, rows vec.Selection, args []*vec.Vector) {
	for _, row := range rows {
		best, v := a.of[groups[row]], args[0].Strings[row]
		if best == nil || (v > vec.AsString(best[1:])) == a.greatest {
			a.set(groups[row], append(append(best[:0], 1), v...))
		}
	}
}
