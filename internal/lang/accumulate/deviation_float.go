package accumulate

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
)

var errSquares = errors.New("the squares of the values do not fit a float")

// floatDeviation is stddev of floats. It sums the values and their squares to about 106 bits.
// That survives cancellation at least as well as Welford's method, divides nothing for a row, and
// hardly ever lets the order of the rows show in the result.
type floatDeviation struct{}

// A wide is a float and what rounding took from it.
type wide struct{ high, low float64 }

func exactSum(a, b float64) wide {
	sum := a + b
	part := sum - a
	return wide{sum, (a - (sum - part)) + (b - part)}
}

func exactProduct(a, b float64) wide {
	product := float64(a * b) // the conversion forbids fusing it with a later sum
	return wide{product, math.FMA(a, b, -product)}
}

func (w wide) plus(other wide) wide {
	sum := exactSum(w.high, other.high)
	return exactSum(sum.high, sum.low+(w.low+other.low))
}

func (w wide) times(other wide) wide {
	product := exactProduct(w.high, other.high)
	return exactSum(product.high, product.low+math.FMA(w.high, other.low, w.low*other.high))
}

func (w wide) over(divisor float64) wide {
	quotient := w.high / divisor
	return exactSum(quotient, (math.FMA(-quotient, divisor, w.high)+w.low)/divisor)
}

type floatMoments struct {
	rows         uint64
	sum, squares wide
	only         float64 // the value of every row, whose deviation must be exactly 0; NaN if they differ
}

func (m *floatMoments) add(other floatMoments) {
	switch {
	case m.rows == 0:
		m.only = other.only
	case other.rows > 0 && m.only != other.only:
		m.only = math.NaN()
	}
	m.rows, m.sum, m.squares = m.rows+other.rows, m.sum.plus(other.sum), m.squares.plus(other.squares)
}

// The state is the number of rows, then the bits of the five floats.
func (m floatMoments) append(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, m.rows)
	for _, x := range [...]float64{m.sum.high, m.sum.low, m.squares.high, m.squares.low, m.only} {
		dst = binary.BigEndian.AppendUint64(dst, math.Float64bits(x))
	}
	return dst
}

func readFloatMoments(state []byte) floatMoments {
	r := wire.NewReader(state)
	next := func() float64 { return math.Float64frombits(r.Uint64()) }
	return floatMoments{r.Uvarint(), wide{next(), next()}, wide{next(), next()}, next()}
}

func (floatDeviation) NewAccumulator() Accumulator { return new(floatDeviations) }

func (floatDeviation) Merge(dst, a, b []byte) []byte {
	m := readFloatMoments(a)
	m.add(readFloatMoments(b))
	return m.append(dst)
}

func (floatDeviation) Finish(state []byte, out *vec.Vector, row int32) error {
	m := readFloatMoments(state)
	rows := float64(m.rows)
	spread := m.squares.plus(m.sum.times(m.sum.over(-rows))).high
	switch {
	case m.rows < 2:
		out.SetNull(row)
	case !math.IsNaN(m.only):
		out.Floats[row] = 0
	case math.IsInf(spread, 0) || math.IsNaN(spread):
		return errSquares
	default:
		out.Floats[row] = math.Sqrt(max(spread, 0) / (rows - 1))
	}
	return nil
}

type floatDeviations struct{ states[floatMoments] }

func (a *floatDeviations) Update(groups []uint32, rows vec.Selection, args []*vec.Vector) {
	moments, values := a.of, args[0].Floats
	for _, row := range rows {
		v := values[row]
		moments[groups[row]].add(floatMoments{1, wide{v, 0}, exactProduct(v, v), v})
	}
}

func (a *floatDeviations) AppendState(dst []byte, group uint32) []byte {
	return a.of[group].append(dst)
}

func (a *floatDeviations) Bytes() int { return 48 * len(a.of) }
