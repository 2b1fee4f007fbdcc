package accumulate

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/expr"
)

// An Invertible is a Function that can take rows back exactly, by merging the negative of their state.
type Invertible interface {
	Function
	Negate(dst, state []byte) []byte
}

// InvertibleFor returns the function that a call names, if it has one that is Invertible.
func InvertibleFor(call expr.Aggregate) (Invertible, bool) {
	f := For(call)
	if sum, ok := f.(floatSum); ok {
		return unroundedSum(sum), true
	}
	invertible, ok := f.(Invertible)
	return invertible, ok
}

// Repeat appends the state of a state's rows taken n times. Unless the function is Invertible, n is positive.
func Repeat(f Function, dst, state []byte, n int64) []byte {
	switch {
	case n == 1:
		return append(dst, state...)
	case n == -1:
		return f.(Invertible).Negate(dst, state)
	case n%2 != 0:
		return f.Merge(dst, Repeat(f, nil, state, n-n%2), Repeat(f, nil, state, n%2))
	}
	half := Repeat(f, nil, state, n/2)
	return f.Merge(dst, half, half)
}

// Counts wrap around, so a negative one needs no format of its own.
func (count) Negate(dst, state []byte) []byte { return binary.AppendUvarint(dst, -readCount(state)) }

func (t intTotal) negative() intTotal {
	low, borrow := bits.Sub64(0, t.low, 0)
	return intTotal{-t.rows, low, -t.high - int64(borrow)}
}

func (intSum) Negate(dst, state []byte) []byte { return readIntTotal(state).negative().append(dst) }

func (timeSum) Negate(dst, state []byte) []byte {
	t := readTimeTotal(state)
	return timeTotal{t[0].negative(), t[1].negative(), t[2].negative()}.append(dst)
}

// unroundedSum is sum or avg of floats without any rounding, so that a value that is taken back leaves no trace.
type unroundedSum struct{ mean bool }

// An exactTotal is mantissa × 2^exponent.
type exactTotal struct {
	rows     int64
	exponent int
	mantissa big.Int
}

// add may change the mantissa that it is given.
func (t *exactTotal) add(mantissa *big.Int, exponent int) {
	switch {
	case mantissa.Sign() == 0:
		return
	case t.mantissa.Sign() == 0:
		t.exponent = exponent
	case exponent < t.exponent:
		t.mantissa.Lsh(&t.mantissa, uint(t.exponent-exponent))
		t.exponent = exponent
	}
	t.mantissa.Add(&t.mantissa, mantissa.Lsh(mantissa, uint(exponent-t.exponent)))
}

// The state is the number of rows, the exponent, the sign, and the mantissa without its last zeros.
func (t *exactTotal) append(dst []byte) []byte {
	zeros := t.mantissa.TrailingZeroBits()
	t.mantissa.Rsh(&t.mantissa, zeros)
	if t.exponent += int(zeros); t.mantissa.Sign() == 0 {
		t.exponent = 0
	}
	dst = binary.AppendVarint(binary.AppendVarint(dst, t.rows), int64(t.exponent))
	return append(append(dst, byte(t.mantissa.Sign())), t.mantissa.Bytes()...)
}

func readExactTotal(state []byte) *exactTotal {
	r := wire.NewReader(state)
	t := &exactTotal{rows: r.Varint(), exponent: int(r.Varint())}
	sign := int8(r.Byte())
	if t.mantissa.SetBytes(r.Rest()); sign < 0 {
		t.mantissa.Neg(&t.mantissa)
	}
	return t
}

func (unroundedSum) NewAccumulator() Accumulator { return new(exactTotals) }

func (unroundedSum) Merge(dst, a, b []byte) []byte {
	t, other := readExactTotal(a), readExactTotal(b)
	t.add(&other.mantissa, other.exponent)
	t.rows += other.rows
	return t.append(dst)
}

func (unroundedSum) Negate(dst, state []byte) []byte {
	t := readExactTotal(state)
	t.rows = -t.rows
	t.mantissa.Neg(&t.mantissa)
	return t.append(dst)
}

func (f unroundedSum) Finish(state []byte, out *vec.Vector, row int32) error {
	t := readExactTotal(state)
	exact := new(big.Float).SetInt(&t.mantissa)
	sum, _ := exact.SetMantExp(exact, t.exponent).Float64()
	return floatSum(f).finish(sum, float64(t.rows), out, row)
}

type exactTotals struct {
	heapStates[exactTotal]
	value big.Int
}

func (a *exactTotals) Update(groups []uint32, rows vec.Selection, args []*vec.Vector) {
	const mantissaBits = 53
	for _, row := range rows {
		fraction, exponent := math.Frexp(args[0].Floats[row])
		t := &a.of[groups[row]]
		t.add(a.value.SetInt64(int64(fraction*(1<<mantissaBits))), exponent-mantissaBits)
		t.rows++
	}
}

func (a *exactTotals) AppendState(dst []byte, group uint32) []byte { return a.of[group].append(dst) }

func (a *exactTotals) Bytes() int { return 112 * len(a.of) }
