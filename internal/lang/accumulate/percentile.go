package accumulate

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/expr"
)

// percentile collects for quantile_cont and quantile_disc. A key is a value. The result is a value for each fraction.
type percentile struct {
	of         vec.Type
	continuous bool
	fractions  []fraction
}

type fraction struct {
	value      float64
	exact      uint64 // in parts of exactOne, as it was written
	descending bool
}

const exactOne = 1e18

func newPercentile(call expr.Aggregate) percentile {
	p := percentile{of: call.Arg.Type(), continuous: call.Func == "quantile_cont"}
	for _, value := range call.Fractions {
		written, _ := new(big.Rat).SetString(strconv.FormatFloat(math.Abs(value), 'f', 18, 64))
		if shortest := strconv.FormatFloat(math.Abs(value), 'f', -1, 64); len(shortest) <= 20 {
			written.SetString(shortest)
		}
		exact := written.Mul(written, big.NewRat(exactOne, 1)).Num().Uint64()
		p.fractions = append(p.fractions, fraction{math.Abs(value), exact, math.Signbit(value)})
	}
	return p
}

func (percentile) appendKey(dst []byte, args []*vec.Vector, row int32) ([]byte, string) {
	var word [8]byte
	return append(dst, sortable(&word, args[0], row)...), ""
}

func (percentile) summarize(_, _ []byte) ([]byte, bool) { return nil, true }

// place returns the ranks of the values that a fraction lies between, and how far it is from the first to the second.
func (p percentile) place(f fraction, total uint64) (from, to uint64, part float64) {
	if p.continuous {
		at := float64(float64(total-1) * f.value)
		from, to, part = uint64(at), uint64(math.Ceil(at)), at-math.Floor(at)
	} else {
		high, low := bits.Mul64(total, f.exact)
		whole, rest := bits.Div64(high, low, exactOne)
		from = max(whole+min(rest, 1), 1) - 1
		to = from
	}
	if f.descending {
		return total - 1 - from, total - 1 - to, part
	}
	return from, to, part
}

func (p percentile) gather(dst []byte, f forest) ([]byte, bool) {
	total := f.total()
	if total == 0 {
		return dst, true
	}
	var ranks []uint64
	for _, fraction := range p.fractions {
		from, to, _ := p.place(fraction, total)
		ranks = append(ranks, from, to)
	}
	slices.Sort(ranks)
	ranks = slices.Compact(ranks)
	keys := f.keysAt(ranks)
	if len(keys) < len(ranks) { // the store has failed, so nothing will be committed
		return dst, true
	}
	return p.appendValues(dst, total, func(rank uint64) []byte { return keys[slices.Index(ranks, rank)] }), true
}

// appendValues appends the result for that many keys, of which keyAt gives those at the fractions' places.
func (p percentile) appendValues(dst []byte, total uint64, keyAt func(rank uint64) []byte) []byte {
	if total == 0 {
		return dst
	}
	for _, fraction := range p.fractions {
		from, to, part := p.place(fraction, total)
		value := keyAt(from)
		if from != to {
			value = p.between(value, keyAt(to), part)
		}
		var start int
		dst, start = wire.BeginBytes(dst)
		dst = wire.EndBytes(append(append(dst, notNull), value...), start)
	}
	return dst
}

// between interpolates two keys.
func (p percentile) between(a, b []byte, part float64) []byte {
	if p.of == vec.Interval {
		return intervalBetween(calendar.DecodeInterval(string(a)), calendar.DecodeInterval(string(b)), part).Encode(nil)
	}
	x, y := wire.NewReader(a), wire.NewReader(b)
	return binary.BigEndian.AppendUint64(nil, p.wordBetween(x.Uint64(), y.Uint64(), part))
}

func (p percentile) wordBetween(a, b uint64, part float64) uint64 {
	// The conversions forbid fusing a product with the sum, so that every machine rounds alike.
	mix := func(x, y float64) float64 { return float64(x*(1-part)) + float64(y*part) }
	x, y := vec.WordInt(a), vec.WordInt(b)
	switch {
	case a == b:
		return a
	case p.of == vec.Float:
		return vec.FloatWord(mix(vec.WordFloat(a), vec.WordFloat(b)))
	case p.of == vec.Time:
		t, _ := nearestInstant(timeBetween(calendar.Time(x), calendar.Time(y), part))
		return vec.IntWord(t)
	}
	mixed := mix(float64(x), float64(y)) // a decimal is cut towards zero
	if mixed >= float64(max(x, y)) {
		return max(a, b)
	}
	return vec.IntWord(max(int64(mixed), min(x, y)))
}

// timeBetween gives whole microseconds, as DuckDB does, unless the times have more digits.
func timeBetween(from, to time.Time, part float64) time.Time {
	micros, extra, toExtra := float64(to.UnixMicro()-from.UnixMicro()), from.Nanosecond()%1000, to.Nanosecond()%1000
	if extra == 0 && toExtra == 0 {
		return time.UnixMicro(from.UnixMicro() + int64(math.Floor(float64(micros*part)+0.5)))
	}
	seconds, fraction := math.Modf((float64(micros*1e3) + float64(toExtra-extra)) * part / 1e9)
	return time.Unix(from.Unix()+int64(seconds), int64(from.Nanosecond())+int64(math.Round(fraction*1e9)))
}

// intervalBetween goes by the lengths that intervals compare by, and gives days and a time on the clock.
func intervalBetween(a, b calendar.Interval, part float64) calendar.Interval {
	asTime := func(iv calendar.Interval) time.Time {
		return calendar.Day(iv.Months*calendar.DaysPerMonth + iv.Days).Add(time.Duration(iv.Nanos))
	}
	iv := sinceEpoch(timeBetween(asTime(a), asTime(b), part))
	if iv.Days < 0 && iv.Nanos > 0 {
		iv.Days, iv.Nanos = iv.Days+1, iv.Nanos-calendar.NanosPerDay
	}
	return iv
}

func (percentile) finish(result []byte, out *vec.Vector, row int32) error {
	if out.Type.IsList() {
		setList(out, row, result)
		return nil
	}
	r := wire.NewReader(result)
	setNullable(out, row, r.Bytes())
	return nil
}
