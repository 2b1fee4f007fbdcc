package accumulate

import (
	"math/big"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
)

// timeSum is sum or avg of intervals, or avg of times. A time counts as its days and nanoseconds since 1970.
type timeSum struct{ mean bool }

// A timeTotal sums the months, the days and the nanoseconds. Its state is theirs, each behind its length.
type timeTotal [3]intTotal

func (t timeTotal) append(dst []byte) []byte {
	for _, part := range t {
		state, start := wire.BeginBytes(dst)
		dst = wire.EndBytes(part.append(state), start)
	}
	return dst
}

func readTimeTotal(state []byte) timeTotal {
	r := wire.NewReader(state)
	return timeTotal{readIntTotal(r.Bytes()), readIntTotal(r.Bytes()), readIntTotal(r.Bytes())}
}

func (timeSum) NewAccumulator() Accumulator { return new(timeTotals) }

func (timeSum) Merge(dst, a, b []byte) []byte {
	t := readTimeTotal(a)
	for i, other := range readTimeTotal(b) {
		t[i].add(other.rows, other.low, other.high)
	}
	return t.append(dst)
}

func (f timeSum) Finish(state []byte, out *vec.Vector, row int32) (err error) {
	t := readTimeTotal(state)
	if t[0].rows == 0 {
		out.SetNull(row)
		return nil
	}
	months, days, nanos := t[0].exact(), t[1].exact(), t[2].exact()
	if f.mean { // what is left of the months goes to the days, and what is left of those to the clock
		rows, rest := new(big.Int).SetUint64(t[0].rows), new(big.Int)
		months.QuoRem(months, rows, rest)
		days.QuoRem(days.Add(days, rest.Mul(rest, big.NewInt(calendar.DaysPerMonth))), rows, rest)
		nanos = meanNanos(nanos.Add(nanos, rest.Mul(rest, big.NewInt(calendar.NanosPerDay))), rows)
	}
	iv := calendar.Interval{Months: months.Int64(), Days: days.Int64(), Nanos: nanos.Int64()}
	switch {
	case out.Type == vec.Time:
		out.Ints[row], err = nearestInstant(calendar.Day(iv.Days).Add(time.Duration(iv.Nanos)))
	case !months.IsInt64() || !days.IsInt64() || !nanos.IsInt64():
		err = calendar.ErrLongInterval
	default:
		out.Strings[row], err = string(iv.Encode(nil)), iv.Check()
	}
	return err
}

// meanNanos rounds to whole microseconds, as DuckDB has, unless the total has more digits. Halves go towards zero.
func meanNanos(total, rows *big.Int) *big.Int {
	unit, rest := big.NewInt(1000), new(big.Int)
	if rest.Rem(total, unit).Sign() != 0 {
		unit.SetInt64(1)
	}
	divisor := new(big.Int).Mul(rows, unit)
	mean, _ := new(big.Int).QuoRem(total, divisor, rest)
	if rest.Lsh(rest, 1).CmpAbs(divisor) > 0 {
		mean.Add(mean, big.NewInt(int64(total.Sign())))
	}
	return mean.Mul(mean, unit)
}

// nearestInstant drops the digits that a far time has no room for.
func nearestInstant(t time.Time) (int64, error) {
	if instant, err := calendar.Instant(t); err == nil {
		return instant, nil
	}
	return calendar.Instant(t.Truncate(time.Second))
}

func sinceEpoch(t time.Time) calendar.Interval {
	const secondsPerDay = calendar.NanosPerDay / int64(time.Second)
	return calendar.Interval{Days: t.Unix() / secondsPerDay, Nanos: t.Unix()%secondsPerDay*int64(time.Second) + int64(t.Nanosecond())}
}

type timeTotals struct{ states[timeTotal] }

func (a *timeTotals) Update(groups []uint32, rows vec.Selection, args []*vec.Vector) {
	for _, row := range rows {
		var iv calendar.Interval
		if args[0].Type == vec.Time {
			iv = sinceEpoch(calendar.Time(args[0].Ints[row]))
		} else {
			iv = calendar.DecodeInterval(args[0].Strings[row])
		}
		for i, v := range [...]int64{iv.Months, iv.Days, iv.Nanos} {
			a.of[groups[row]][i].add(1, uint64(v), v>>63)
		}
	}
}

func (a *timeTotals) AppendState(dst []byte, group uint32) []byte { return a.of[group].append(dst) }

func (a *timeTotals) Bytes() int { return 72 * len(a.of) }
