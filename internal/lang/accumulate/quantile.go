package accumulate

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
)

// quantile is approx_quantile. It counts values in buckets, whose middles are within 1/128 of them.
//
// A bucket's key is a float's exponent, then its first fraction bits, then its sign. Only the
// maxBuckets greatest keys are kept, and the rows outside them count as zeros. A key among those of all the
// rows is among those of any part that has it, so the state depends on the values alone.
//
// The state is the number of rows and, unless that is 0, the words of the least and greatest value, then
// for each bucket the step from the key before and the count, as uvarints.
type quantile struct {
	floats   bool   // or else ints, which may be the counts of decimals
	fraction uint64 // of wholeFraction
}

const (
	fractionBits  = 6
	droppedBits   = 52 - fractionBits
	maxBuckets    = 4096
	wholeFraction = 1e18
)

// newQuantile takes the fraction as it was written: 0.55 of 100 rows is 55, though the float is a little more.
func newQuantile(of vec.Type, fraction float64) quantile {
	exact, _ := new(big.Rat).SetString(strconv.FormatFloat(fraction, 'f', -1, 64))
	scaled := new(big.Int).Mul(exact.Num(), big.NewInt(wholeFraction))
	return quantile{floats: of == vec.Float, fraction: scaled.Quo(scaled, exact.Denom()).Uint64()}
}

// keyOf is 0 or 1 for zero, which has no bucket.
func keyOf(x float64) uint64 {
	b := math.Float64bits(x)
	return b<<1>>(droppedBits+1)<<1 | b>>63
}

// middle returns the word of the value that stands for a bucket.
func (f quantile) middle(key uint64) uint64 {
	x := math.Float64frombits(key<<63 | key>>1<<droppedBits | 1<<(droppedBits-1))
	switch {
	case f.floats:
		return vec.FloatWord(x)
	case x >= 1<<63:
		return vec.IntWord(math.MaxInt64)
	}
	return vec.IntWord(int64(max(x, -(1 << 63)))) // cutting the fraction off makes a bucket of one int exact
}

// A histogram is a state being read. key and count are the bucket at hand.
type histogram struct {
	rows, least, greatest uint64
	key, count            uint64
	rest                  wire.Reader
}

const pastLastKey = math.MaxUint64

func readHistogram(state []byte) histogram {
	r := wire.NewReader(state)
	h := histogram{rows: r.Uvarint(), least: r.Uint64(), greatest: r.Uint64()}
	h.rest = r
	h.advance()
	return h
}

func (h *histogram) advance() {
	if !h.rest.More() {
		h.key = pastLastKey
		return
	}
	h.key += h.rest.Uvarint()
	h.count = h.rest.Uvarint()
}

// take returns the count of a key that is not past the one at hand, and moves on from it.
func (h *histogram) take(key uint64) (count uint64) {
	if h.key == key {
		count = h.count
		h.advance()
	}
	return count
}

func appendHistogramHead(dst []byte, rows, least, greatest uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(binary.AppendUvarint(dst, rows), least), greatest)
}

func appendBucket(dst []byte, step, count uint64) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(dst, step), count)
}

func (quantile) NewAccumulator() Accumulator { return new(bucketTables) }

func (quantile) Merge(dst, a, b []byte) []byte {
	x, y := readHistogram(a), readHistogram(b)
	switch {
	case x.rows == 0:
		return append(dst, b...)
	case y.rows == 0:
		return append(dst, a...)
	}
	excess := 0
	if len(a)+len(b) > 2*maxBuckets { // a bucket takes two bytes or more
		excess = countKeys(x, y) - maxBuckets
	}
	dst = appendHistogramHead(dst, x.rows+y.rows, min(x.least, y.least), max(x.greatest, y.greatest))
	var last uint64
	for key := min(x.key, y.key); key != pastLastKey; key = min(x.key, y.key) {
		count := x.take(key) + y.take(key)
		if excess--; excess < 0 {
			dst, last = appendBucket(dst, key-last, count), key
		}
	}
	return dst
}

func countKeys(x, y histogram) (keys int) {
	for key := min(x.key, y.key); key != pastLastKey; key = min(x.key, y.key) {
		x.take(key)
		y.take(key)
		keys++
	}
	return keys
}

func (f quantile) Finish(state []byte, out *vec.Vector, row int32) error {
	h := readHistogram(state)
	if h.rows == 0 {
		out.SetNull(row)
		return nil
	}
	// As in quantile_disc, it is the first value that brings the rows up to the fraction.
	high, low := bits.Mul64(h.rows, f.fraction)
	place, rest := bits.Div64(high, low, wholeFraction)
	switch place += min(rest, 1); {
	case place <= 1:
		out.SetWord(row, h.least)
	case place == h.rows:
		out.SetWord(row, h.greatest)
	default:
		out.SetWord(row, min(max(f.wordAt(h, place), h.least), h.greatest))
	}
	return nil
}

// wordAt returns the value at a place in ascending order, from 1.
func (f quantile) wordAt(h histogram, place uint64) uint64 {
	const positive, negative = 0, 1
	var totals [2]uint64
	for all := h; all.key != pastLastKey; all.advance() {
		totals[all.key&1] += all.count
	}
	var sign, outward uint64 // buckets run outward from zero on both sides
	switch notPositive := h.rows - totals[positive]; {
	case place <= totals[negative]:
		sign, outward = negative, totals[negative]-place+1
	case place > notPositive:
		sign, outward = positive, place-notPositive
	default:
		return vec.IntWord(0) // which is the float's word too
	}
	for ; h.key&1 != sign || outward > h.count; h.advance() {
		if h.key&1 == sign {
			outward -= h.count
		}
	}
	return f.middle(h.key)
}
