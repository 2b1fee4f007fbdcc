package accumulate

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
)

var errFloatSum = errors.New("the sum does not fit a float")

// floatSum is sum or avg of floats. It carries the rounding error along, so that how the rows were
// split among workers and commits hardly ever shows in the result.
type floatSum struct{ mean bool }

type floatTotal struct {
	rows      uint64
	sum, lost float64
}

// add is Knuth's two-sum: what the rounded sum lacks is exactly representable.
func (t *floatTotal) add(rows uint64, v float64) {
	sum := t.sum + v
	part := sum - t.sum
	t.lost += (t.sum - (sum - part)) + (v - part)
	t.sum = sum
	t.rows += rows
}

// The state is the number of rows, then the bits of the sum and of the rounding error.
func (t floatTotal) append(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, t.rows)
	dst = binary.BigEndian.AppendUint64(dst, math.Float64bits(t.sum))
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(t.lost))
}

func readFloatTotal(state []byte) floatTotal {
	r := wire.NewReader(state)
	return floatTotal{r.Uvarint(), math.Float64frombits(r.Uint64()), math.Float64frombits(r.Uint64())}
}

func (floatSum) NewAccumulator() Accumulator { return new(floatTotals) }

func (floatSum) Merge(dst, a, b []byte) []byte {
	t, other := readFloatTotal(a), readFloatTotal(b)
	t.add(other.rows, other.sum)
	t.lost += other.lost
	return t.append(dst)
}

func (f floatSum) Finish(state []byte, out *vec.Vector, row int32) error {
	t := readFloatTotal(state)
	return f.finish(t.sum+t.lost, float64(t.rows), out, row)
}

func (f floatSum) finish(sum, rows float64, out *vec.Vector, row int32) error {
	switch {
	case rows == 0:
		out.SetNull(row)
	case math.IsInf(sum, 0) || math.IsNaN(sum):
		return errFloatSum
	case f.mean:
		out.Floats[row] = sum / rows
	default:
		out.Floats[row] = sum
	}
	return nil
}

type floatTotals struct{ states[floatTotal] }

func (a *floatTotals) Update(groups []uint32, rows vec.Selection, args []*vec.Vector) {
	totals, values := a.of, args[0].Floats
	for _, row := range rows {
		totals[groups[row]].add(1, values[row])
	}
}

func (a *floatTotals) AppendState(dst []byte, group uint32) []byte { return a.of[group].append(dst) }

func (a *floatTotals) Bytes() int { return 24 * len(a.of) }
