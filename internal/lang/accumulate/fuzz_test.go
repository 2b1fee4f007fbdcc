package accumulate_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir/weir/internal/data/vec"
)

// However any values are split into stored states, those merge into one state, whose result is that of plain arithmetic.
func FuzzStates(f *testing.F) {
	f.Add([]byte("\x00\x01\x02\x7F\x80\x01"), uint64(1))
	f.Add(binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(nil, math.MaxInt64), math.MinInt64), math.MaxInt64), uint64(2))
	f.Fuzz(func(t *testing.T, data []byte, seed uint64) {
		var values []int64
		sum := new(big.Int)
		for value, size := binary.Varint(data); size > 0 && len(values) < 1000; value, size = binary.Varint(data) {
			values, data = append(values, value), data[size:]
			sum.Add(sum, big.NewInt(value))
		}
		if len(values) == 0 {
			return
		}
		random, ints := rand.New(rand.NewPCG(seed, 0)), columnOf(vec.Int, values...)
		texts := column(vec.String, len(values), func(row int) string { return string(binary.AppendVarint(nil, values[row])) })
		floats := column(vec.Float, len(values), func(row int) float64 {
			if x := math.Float64frombits(uint64(values[row])); x != 0 && !math.IsNaN(x) && !math.IsInf(x, 0) {
				return x
			}
			return 0
		})
		merged := func(text string, columns ...*vec.Vector) (*vec.Vector, error) {
			c := callOf(t, text, columns...)
			state := c.scattered(random)
			if !bytes.Equal(state, c.whole()) {
				t.Fatalf("%s of %v: the merged state is %x, and the whole one %x", text, values, state, c.whole())
			}
			return c.finish(state)
		}
		sorted := slices.Sorted(slices.Values(values))
		for text, want := range map[string]int64{"count(a)": int64(len(values)), "min(a)": sorted[0], "max(a)": sorted[len(sorted)-1]} {
			if got, err := merged(text, ints); err != nil || got.Ints[0] != want {
				t.Fatalf("%s of %v: got %v, %v", text, values, got.Ints, err)
			}
		}
		if got, err := merged("arg_max(a, b)", texts, ints); err != nil || got.Strings[0] != string(binary.AppendVarint(nil, slices.Max(values))) {
			t.Fatalf("arg_max of %v: got %q, %v", values, got.Strings, err)
		}
		if got, err := merged("sum(a)", ints); (err == nil) != sum.IsInt64() || err == nil && got.Ints[0] != sum.Int64() {
			t.Fatalf("sum of %v: got %v, %v", values, got.Ints, err)
		}
		median := float64(sorted[(len(sorted)-1)/2])
		if got, err := merged("approx_quantile(a, 0.5)", ints); err != nil || math.Abs(float64(got.Ints[0])-median) > math.Abs(median)/64 {
			t.Fatalf("the median of %v: got %v, %v", values, got.Ints, err)
		}
		if got, err := merged("min(a)", texts); err != nil || got.Strings[0] != slices.Min(texts.Strings) {
			t.Fatalf("min of %q: got %q, %v", texts.Strings, got.Strings, err)
		}
		if got, err := merged("max(a)", floats); err != nil || got.Floats[0] != slices.Max(floats.Floats) {
			t.Fatalf("max of %v: got %v, %v", floats.Floats, got.Floats, err)
		}
		distinct := callOf(t, "count(distinct a)", texts)
		if got, err := distinct.finish(distinct.scattered(random)); err != nil || got.Ints[0] != int64(len(slices.Compact(sorted))) {
			t.Fatalf("count(distinct) of %v: got %v, %v", values, got.Ints, err)
		}
		for text, argument := range map[string]*vec.Vector{"avg(a)": ints, "stddev(a)": ints, "approx_count_distinct(a)": texts, "approx_quantile(a, 0.9)": floats} {
			if _, err := merged(text, argument); err != nil {
				t.Fatalf("%s of %v: %v", text, values, err)
			}
		}
	})
}
