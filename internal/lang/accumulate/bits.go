package accumulate

import (
	"encoding/binary"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
)

// bitwise is bit_and, bit_or or bit_xor. Its state is 0 for no rows, or else 1 and the bits as a varint.
type bitwise func(a, b int64) int64

type someBits struct {
	bits int64
	seen bool
}

func (f bitwise) join(a, b someBits) someBits {
	switch {
	case !a.seen:
		return b
	case b.seen:
		a.bits = f(a.bits, b.bits)
	}
	return a
}

func (s someBits) append(dst []byte) []byte {
	if !s.seen {
		return append(dst, 0)
	}
	return binary.AppendVarint(append(dst, 1), s.bits)
}

func readBits(state []byte) someBits {
	r := wire.NewReader(state[1:])
	return someBits{r.Varint(), hasValue(state)}
}

func (f bitwise) NewAccumulator() Accumulator { return &groupBits{bitwise: f} }

func (f bitwise) Merge(dst, a, b []byte) []byte { return f.join(readBits(a), readBits(b)).append(dst) }

func (bitwise) Finish(state []byte, out *vec.Vector, row int32) error {
	if out.Ints[row] = readBits(state).bits; !hasValue(state) {
		out.SetNull(row)
	}
	return nil
}

type groupBits struct {
	states[someBits]
	bitwise bitwise
}

func (a *groupBits) Update(groups []uint32, rows vec.Selection, args []*vec.Vector) {
	for _, row := range rows {
		a.of[groups[row]] = a.bitwise.join(a.of[groups[row]], someBits{args[0].Ints[row], true})
	}
}

func (a *groupBits) AppendState(dst []byte, group uint32) []byte { return a.of[group].append(dst) }

func (a *groupBits) Bytes() int { return 16 * len(a.of) }
