package accumulate_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir/weir/internal/data/vec"
)

func TestDistinctEstimatesAcrossTheRange(t *testing.T) {
	const trials = 100
	sizes := []int{1, 100, 2000, 2100, 5000, 20_000, 40_000, 80_000, 300_000}
	sums, squares := make([]float64, len(sizes)), make([]float64, len(sizes))
	values := column(vec.Int, slices.Max(sizes), func(row int) int64 { return int64(row) })
	c := callOf(t, "approx_count_distinct(a)", values)
	groups, rows := make([]uint32, values.Len()), vec.Selection{}.All(values.Len())
	for range trials {
		a, done := c.NewAccumulator(), 0
		a.Grow(1)
		for i, size := range sizes {
			a.Update(groups, rows[done/2:size], c.args) // some of them again
			got, _ := c.finish(a.AppendState(nil, 0))
			off := float64(got.Ints[0])/float64(size) - 1
			sums[i], squares[i], done = sums[i]+off, squares[i]+off*off, size
		}
		for row := range values.Ints {
			values.Ints[row] += int64(values.Len())
		}
	}
	for i, size := range sizes {
		bias, spread := sums[i]/trials, math.Sqrt(squares[i]/trials)
		t.Logf("%d values: bias %.3f%%, standard error %.3f%%", size, 100*bias, 100*spread)
		if math.Abs(bias) > 0.003 || spread > 0.01 || size <= 2000 && spread > 0.0002 {
			t.Errorf("%d values are estimated badly", size)
		}
	}
}

func TestDistinctTurnsDenseAtOneSize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for size := 2046; size <= 2051; size++ {
		c := callOf(t, "approx_count_distinct(a)", column(vec.String, 2*size, func(row int) string { return fmt.Sprint(row % size) }))
		whole := c.whole()
		if len(whole) > 10_000 != (size > 2048) {
			t.Errorf("%d values take %d bytes", size, len(whole))
		}
		for range 20 {
			if !bytes.Equal(c.scattered(random), whole) {
				t.Fatalf("%d values: the states differ", size)
			}
		}
	}
}

func TestQuantilesAreNearTheTrueOnes(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for round := range 300 {
		rows := oneOf(random, 1, 2, 3, 10, 100, 1000, 3000)
		a := randomColumn(random, oneOf(random, numberTypes...), rows)
		if round == 0 {
			rows, a = 6, columnOf[int64](vec.Int, math.MinInt64, math.MinInt64, math.MinInt64, math.MaxInt64, math.MaxInt64, math.MaxInt64)
		}
		order := random.Perm(rows)
		slices.SortFunc(order, func(i, j int) int { return compareAt(a, i, a, j) })
		for _, percent := range []int{0, 1, 7, 25, 50, 55, 90, 99, 100} {
			at := order[max(1, (rows*percent+99)/100)-1]
			out := callOf(t, fmt.Sprintf("approx_quantile(a, %v)", float64(percent)/100), a).value(t)
			got, _ := exactAt(out, 0).Float64()
			want, _ := exactAt(a, at).Float64()
			exact := percent%100 == 0 || a.Type != vec.Float && -128 < a.Ints[at] && a.Ints[at] < 128
			if math.Abs(got-want) > 0.008*math.Abs(want) || exact && compareAt(out, 0, a, at) != 0 {
				t.Fatalf("round %d, %d%% of %d × %s: got %v, want %v", round, percent, rows, a.Type, got, want)
			}
		}
	}
}

func TestQuantilesOverWideRanges(t *testing.T) {
	const rows = 100_000
	random := rand.New(rand.NewPCG(9, 10))
	for name, c := range map[string]struct {
		value    func(row int) float64
		permille int
	}{
		"19 decades":            {func(int) float64 { return math.Pow(10, 19*random.Float64()-9) }, 1},
		"9 decades, both signs": {func(int) float64 { return oneOf(random, 1.0, -1) * math.Pow(10, 9*random.Float64()) }, 500},
		"one wild value":        {func(row int) float64 { return []float64{math.MaxFloat64, random.Float64()}[min(row, 1)] }, 10},
		"600 decades":           {func(int) float64 { return math.Pow(10, 600*random.Float64()-300) }, 990},
	} {
		a := column(vec.Float, rows, c.value)
		call := callOf(t, fmt.Sprintf("approx_quantile(a, %v)", float64(c.permille)/1000), a)
		state := call.whole()
		got, want := call.value(t).Floats[0], slices.Sorted(slices.Values(a.Floats))[rows*c.permille/1000-1]
		if math.Abs(got-want) > 0.008*math.Abs(want) || !bytes.Equal(call.scattered(random), state) {
			t.Errorf("%s: got %v, want %v, or the states differ", name, got, want)
		}
		for range 30 { // a hundred million million rows
			state = call.Merge(nil, state, state)
		}
		if len(state) > 30<<10 {
			t.Errorf("%s: the state takes %d bytes", name, len(state))
		}
	}
}

func TestDistinctCountsLargeBatchesAnewAfterAReset(t *testing.T) {
	const rows, groups, values = 3000, 3, 700
	c := callOf(t, "count(distinct a)", column(vec.Int, rows, func(row int) int64 { return int64(row / groups % values) }))
	numbers := make([]uint32, rows)
	for row := range numbers {
		numbers[row] = uint32(row % groups)
	}
	a := c.NewAccumulator()
	for range 2 {
		a.Grow(groups)
		a.Update(numbers, vec.Selection{}.All(rows), c.args)
		for group := range uint32(groups) {
			if got, _ := c.finish(a.AppendState(nil, group)); got.Ints[0] != values {
				t.Errorf("group %d has %d values, want %d", group, got.Ints[0], values)
			}
		}
		a.Reset()
	}
}
