package accumulate

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
)

// intDeviation is stddev or variance of ints or decimals. Its sums are exact, so nothing is lost where they cancel.
type intDeviation struct {
	deviation
	scale int
}

type intMoments struct {
	total   intTotal
	squares [3]uint64 // the least significant first
}

func (m *intMoments) addSquares(low, middle, high uint64) {
	var carry uint64
	m.squares[0], carry = bits.Add64(m.squares[0], low, 0)
	m.squares[1], carry = bits.Add64(m.squares[1], middle, carry)
	m.squares[2] += high + carry
}

// The state is the three words of the sum of squares as uvarints, then the state of sum.
func (m intMoments) append(dst []byte) []byte {
	for _, word := range m.squares {
		dst = binary.AppendUvarint(dst, word)
	}
	return m.total.append(dst)
}

func readIntMoments(state []byte) intMoments {
	r := wire.NewReader(state)
	squares := [3]uint64{r.Uvarint(), r.Uvarint(), r.Uvarint()}
	return intMoments{readIntTotal(r.Rest()), squares}
}

// spread is rows times the sum of squares, less the square of the sum.
func (m intMoments) spread() float64 {
	if m.squares[1]|m.squares[2] == 0 && m.total.excess() == 0 {
		sum := magnitude(int64(m.total.low))
		high, low := bits.Mul64(m.total.rows, m.squares[0])
		lessHigh, lessLow := bits.Mul64(sum, sum)
		low, borrow := bits.Sub64(low, lessLow, 0)
		return math.Ldexp(float64(high-lessHigh-borrow), 64) + float64(low)
	}
	spread, sum := new(big.Int), m.total.exact()
	for i := range m.squares {
		spread.Lsh(spread, 64).Add(spread, new(big.Int).SetUint64(m.squares[2-i]))
	}
	spread.Mul(spread, new(big.Int).SetUint64(m.total.rows)).Sub(spread, sum.Mul(sum, sum))
	x, _ := spread.Float64()
	return x
}

func magnitude(v int64) uint64 { return uint64((v ^ v>>63) - v>>63) }

func (intDeviation) NewAccumulator() Accumulator { return new(intDeviations) }

func (intDeviation) Merge(dst, a, b []byte) []byte {
	m, other := readIntMoments(a), readIntMoments(b)
	m.total.add(other.total.rows, other.total.low, other.total.high)
	m.addSquares(other.squares[0], other.squares[1], other.squares[2])
	return m.append(dst)
}

func (f intDeviation) Finish(state []byte, out *vec.Vector, row int32) error {
	m := readIntMoments(state)
	freedom := f.freedom(m.total.rows)
	if freedom == 0 {
		out.SetNull(row)
		return nil
	}
	out.Floats[row] = f.of(m.spread()/(float64(m.total.rows)*freedom), float64(vec.Pow10(f.scale)))
	return nil
}

type intDeviations struct{ states[intMoments] }

func (a *intDeviations) Update(groups []uint32, rows vec.Selection, args []*vec.Vector) {
	moments, values := a.of, args[0].Ints
	for _, row := range rows {
		m, v := &moments[groups[row]], values[row]
		high, low := bits.Mul64(magnitude(v), magnitude(v))
		m.total.add(1, uint64(v), v>>63)
		m.addSquares(low, high, 0)
	}
}

func (a *intDeviations) AppendState(dst []byte, group uint32) []byte { return a.of[group].append(dst) }

func (a *intDeviations) Bytes() int { return 48 * len(a.of) }
