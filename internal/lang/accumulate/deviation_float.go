package accumulate

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
)

var errSquares = errors.New("the squares of the values do not fit a float")

// floatDeviation is stddev or variance of floats. It sums the values and their squares to about 106 bits.
// That survives cancellation at least as well as Welford's method, divides nothing for a row, and
// hardly ever lets the order of the rows show in the result.
type floatDeviation struct{ deviation }

// A deviation says which of the measures of spread is wanted.
type deviation struct{ population, squared bool }

// freedom is what the sum of the squared distances is divided by. Without any, the result is null.
func (d deviation) freedom(rows uint64) float64 {
	if d.population {
		return float64(rows)
	}
	return float64(max(rows, 1) - 1)
}

// of takes the variance of some values that were multiplied by a unit.
func (d deviation) of(variance, unit float64) float64 {
	if d.squared {
		return variance / (unit * unit)
	}
	return math.Sqrt(variance) / unit
}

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

func (w wide) append(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, math.Float64bits(w.high)), math.Float64bits(w.low))
}

func readWide(r *wire.Reader) wide {
	return wide{math.Float64frombits(r.Uint64()), math.Float64frombits(r.Uint64())}
}

func isFinite(x float64) bool { return !math.IsInf(x, 0) && !math.IsNaN(x) }

type floatMoments struct {
	rows         uint64
	sum, squares wide
	only         float64 // the value of every row, whose deviation must be exactly 0; NaN if they differ
}

func momentsOf(v float64) floatMoments { return floatMoments{1, wide{v, 0}, exactProduct(v, v), v} }

// spread is the sum of the squared distances from the mean. It may not be finite.
func (m floatMoments) spread() float64 {
	if !math.IsNaN(m.only) {
		return 0
	}
	spread := m.squares.plus(m.sum.times(m.sum.over(-float64(m.rows)))).high
	if !isFinite(spread) {
		return spread
	}
	return max(spread, 0)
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
	dst = m.squares.append(m.sum.append(binary.AppendUvarint(dst, m.rows)))
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(m.only))
}

func readFloatMoments(state []byte) floatMoments {
	r := wire.NewReader(state)
	return floatMoments{r.Uvarint(), readWide(&r), readWide(&r), math.Float64frombits(r.Uint64())}
}

func (floatDeviation) NewAccumulator() Accumulator { return new(floatDeviations) }

func (floatDeviation) Merge(dst, a, b []byte) []byte {
	m := readFloatMoments(a)
	m.add(readFloatMoments(b))
	return m.append(dst)
}

func (f floatDeviation) Finish(state []byte, out *vec.Vector, row int32) error {
	m := readFloatMoments(state)
	switch spread, freedom := m.spread(), f.freedom(m.rows); {
	case freedom == 0:
		out.SetNull(row)
	case !isFinite(spread):
		return errSquares
	default:
		out.Floats[row] = f.of(spread/freedom, 1)
	}
	return nil
}

type floatDeviations struct{ states[floatMoments] }

func (a *floatDeviations) Update(groups []uint32, rows vec.Selection, args []*vec.Vector) {
	moments, values := a.of, args[0].Floats
	for _, row := range rows {
		moments[groups[row]].add(momentsOf(values[row]))
	}
}

func (a *floatDeviations) AppendState(dst []byte, group uint32) []byte {
	return a.of[group].append(dst)
}

func (a *floatDeviations) Bytes() int { return 48 * len(a.of) }
