package accumulate

import (
	"math"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
)

// regression is an aggregate of pairs of floats, y and x, as a formula. Where that divides by zero, it is null.
type regression func(s pairSums) float64

// pairSums has the means, and the sums of the products of the distances from them.
type pairSums struct{ rows, meanX, meanY, xx, yy, xy float64 }

func regressionOf(name string) regression {
	return map[string]regression{
		"corr":           func(s pairSums) float64 { return max(-1, min(s.correlation(), 1)) },
		"covar_pop":      func(s pairSums) float64 { return quotient(s.xy, s.rows) },
		"covar_samp":     func(s pairSums) float64 { return quotient(s.xy, s.rows-1) },
		"regr_slope":     func(s pairSums) float64 { return quotient(s.xy, s.xx) },
		"regr_intercept": func(s pairSums) float64 { return s.meanY - float64(quotient(s.xy, s.xx)*s.meanX) },
		"regr_avgx":      func(s pairSums) float64 { return s.meanX },
		"regr_avgy":      func(s pairSums) float64 { return s.meanY },
		"regr_sxx":       func(s pairSums) float64 { return s.xx },
		"regr_syy":       func(s pairSums) float64 { return s.yy },
		"regr_sxy":       func(s pairSums) float64 { return s.xy },
		"regr_r2": func(s pairSums) float64 {
			if s.yy == 0 && s.xx != 0 {
				return 1
			}
			return min(s.correlation()*s.correlation(), 1)
		},
	}[name]
}

func (s pairSums) correlation() float64 {
	if root := math.Sqrt(s.xx * s.yy); root > 1e-150 && root < 1e150 { // which is exact for points on a line
		return s.xy / root
	}
	return quotient(s.xy, math.Sqrt(s.xx)*math.Sqrt(s.yy))
}

func quotient(a, b float64) float64 {
	if b == 0 {
		return math.NaN()
	}
	return a / b
}

type pairMoments struct {
	products wide
	y, x     floatMoments
}

func (m *pairMoments) add(other pairMoments) {
	m.products = m.products.plus(other.products)
	m.y.add(other.y)
	m.x.add(other.x)
}

// The state is the sum of the products, then the states of stddev for y and for x, which have one size.
func (m pairMoments) append(dst []byte) []byte { return m.x.append(m.y.append(m.products.append(dst))) }

func readPairMoments(state []byte) pairMoments {
	r := wire.NewReader(state)
	products := readWide(&r)
	both := r.Rest()
	return pairMoments{products, readFloatMoments(both), readFloatMoments(both[len(both)/2:])}
}

func (regression) NewAccumulator() Accumulator { return new(regressions) }

func (regression) Merge(dst, a, b []byte) []byte {
	m := readPairMoments(a)
	m.add(readPairMoments(b))
	return m.append(dst)
}

func (f regression) Finish(state []byte, out *vec.Vector, row int32) error {
	m := readPairMoments(state)
	if m.x.rows == 0 {
		out.SetNull(row)
		return nil
	}
	rows := float64(m.x.rows)
	s := pairSums{rows: rows, meanX: m.x.sum.over(rows).high, meanY: m.y.sum.over(rows).high, xx: m.x.spread(), yy: m.y.spread()}
	if s.xx != 0 && s.yy != 0 {
		s.xy = m.products.plus(m.x.sum.times(m.y.sum.over(-rows))).high
	}
	switch value := f(s); {
	case !isFinite(s.xx) || !isFinite(s.yy) || math.IsInf(value, 0):
		return errSquares
	case math.IsNaN(value):
		out.SetNull(row)
	default:
		out.Floats[row] = value
	}
	return nil
}

type regressions struct{ states[pairMoments] }

func (a *regressions) Update(groups []uint32, rows vec.Selection, args []*vec.Vector) {
	for _, row := range rows {
		y, x := args[0].Floats[row], args[1].Floats[row]
		a.of[groups[row]].add(pairMoments{exactProduct(y, x), momentsOf(y), momentsOf(x)})
	}
}

func (a *regressions) AppendState(dst []byte, group uint32) []byte { return a.of[group].append(dst) }

func (a *regressions) Bytes() int { return 112 * len(a.of) }
