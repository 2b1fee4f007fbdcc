package accumulate

import (
	"encoding/binary"
	"fmt"
	"math/big"
	"math/bits"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
)

// intSum is sum or avg of ints or decimals. It adds in 128 bits, so the order of the rows cannot make it overflow.
type intSum struct {
	mean  bool
	scale int
}

type intTotal struct {
	rows uint64
	low  uint64
	high int64
}

func (t *intTotal) add(rows, low uint64, high int64) {
	var carry uint64
	t.low, carry = bits.Add64(t.low, low, 0)
	t.high += high + int64(carry)
	t.rows += rows
}

// excess is 0 if the total fits an int64.
func (t intTotal) excess() int64 { return t.high - int64(t.low)>>63 }

func (t intTotal) exact() *big.Int {
	total := new(big.Int).Lsh(big.NewInt(t.high), 64)
	return total.Add(total, new(big.Int).SetUint64(t.low))
}

// The state is the number of rows, the low half, and the excess unless that is 0.
func (t intTotal) append(dst []byte) []byte {
	dst = binary.AppendVarint(binary.AppendUvarint(dst, t.rows), int64(t.low))
	if excess := t.excess(); excess != 0 {
		dst = binary.AppendVarint(dst, excess)
	}
	return dst
}

func readIntTotal(state []byte) intTotal {
	r := wire.NewReader(state)
	rows, low := r.Uvarint(), r.Varint()
	t := intTotal{rows, uint64(low), low >> 63}
	if r.More() {
		t.high += r.Varint()
	}
	return t
}

func (intSum) NewAccumulator() Accumulator { return new(intTotals) }

func (intSum) Merge(dst, a, b []byte) []byte {
	t, other := readIntTotal(a), readIntTotal(b)
	t.add(other.rows, other.low, other.high)
	return t.append(dst)
}

func (f intSum) Finish(state []byte, out *vec.Vector, row int32) error {
	switch t := readIntTotal(state); {
	case t.rows == 0:
		out.SetNull(row)
	case t.excess() != 0:
		total := new(big.Rat).SetFrac(t.exact(), big.NewInt(vec.Pow10(f.scale)))
		if !f.mean {
			kind := "an int"
			if out.Type.IsDecimal() {
				kind = "a " + out.Type.String()
			}
			return fmt.Errorf("the sum %s does not fit %s", total.FloatString(f.scale), kind)
		}
		out.Floats[row], _ = total.Quo(total, new(big.Rat).SetUint64(t.rows)).Float64()
	case f.mean:
		out.Floats[row] = float64(int64(t.low)) / (float64(t.rows) * float64(vec.Pow10(f.scale)))
	default:
		out.Ints[row] = int64(t.low)
	}
	return nil
}

type intTotals struct{ states[intTotal] }

func (a *intTotals) Update(groups []uint32, rows vec.Selection, args []*vec.Vector) {
	totals, values := a.of, args[0].Ints
	for _, row := range rows {
		v := values[row]
		totals[groups[row]].add(1, uint64(v), v>>63)
	}
}

func (a *intTotals) AppendState(dst []byte, group uint32) []byte { return a.of[group].append(dst) }

func (a *intTotals) Bytes() int { return 24 * len(a.of) }
