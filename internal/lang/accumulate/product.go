package accumulate

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
)

var errProduct = errors.New("the product does not fit a float")

// product is product or geomean of floats. It multiplies to about 106 bits and keeps the exponent apart, so the
// order of the rows cannot make it overflow, and hardly ever shows in the result.
type product struct{ mean bool }

type factors struct {
	rows     uint64
	negative bool // some factor was
	exponent int64
	mantissa wide
}

func (f *factors) multiply(other factors) {
	switch {
	case f.rows == 0:
		*f = other
	case other.rows > 0:
		whole := f.mantissa.times(other.mantissa)
		high, shift := math.Frexp(whole.high)
		*f = factors{f.rows + other.rows, f.negative || other.negative, f.exponent + other.exponent + int64(shift), wide{high, math.Ldexp(whole.low, -shift)}}
	}
}

// The state is the number of rows doubled, plus 1 after a negative one, then the exponent and the mantissa.
func (f factors) append(dst []byte) []byte {
	head := 2 * f.rows
	if f.negative {
		head++
	}
	return f.mantissa.append(binary.AppendVarint(binary.AppendUvarint(dst, head), f.exponent))
}

func readFactors(state []byte) factors {
	r := wire.NewReader(state)
	head := r.Uvarint()
	return factors{head / 2, head%2 == 1, r.Varint(), readWide(&r)}
}

func (product) NewAccumulator() Accumulator { return new(products) }

func (product) Merge(dst, a, b []byte) []byte {
	f := readFactors(a)
	f.multiply(readFactors(b))
	return f.append(dst)
}

func (p product) Finish(state []byte, out *vec.Vector, row int32) error {
	const beyondFloats = 1 << 12
	switch f := readFactors(state); {
	case f.rows == 0:
		out.SetNull(row)
	case p.mean && f.negative:
		return errors.New("a negative number has no geometric mean")
	case f.mantissa.high == 0:
		out.Floats[row] = 0
	case p.mean:
		rows := int64(f.rows)
		out.Floats[row] = math.Ldexp(math.Exp2((math.Log2(f.mantissa.high)+float64(f.exponent%rows))/float64(rows)), int(f.exponent/rows))
	default:
		if out.Floats[row] = math.Ldexp(f.mantissa.high, int(max(-beyondFloats, min(f.exponent, beyondFloats)))); math.IsInf(out.Floats[row], 0) {
			return errProduct
		}
	}
	return nil
}

type products struct{ states[factors] }

func (a *products) Update(groups []uint32, rows vec.Selection, args []*vec.Vector) {
	for _, row := range rows {
		mantissa, exponent := math.Frexp(args[0].Floats[row])
		a.of[groups[row]].multiply(factors{1, mantissa < 0, int64(exponent), wide{mantissa, 0}})
	}
}

func (a *products) AppendState(dst []byte, group uint32) []byte { return a.of[group].append(dst) }

func (a *products) Bytes() int { return 40 * len(a.of) }
