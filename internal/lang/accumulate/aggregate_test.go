package accumulate_test

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/internal/data/vec"
)

var (
	numberTypes = []vec.Type{vec.Int, vec.Float, vec.Decimal(2)}
	allTypes    = append([]vec.Type{vec.String, vec.Bool, vec.Time}, numberTypes...)
)

// randomColumn has values of any size, or only a few, so that there are ties.
func randomColumn(random *rand.Rand, typ vec.Type, rows int) *vec.Vector {
	shift := []int{62, 54, 30, 0}[random.IntN(4)]
	number := func(int) int64 { return int64(random.Uint64()) >> shift >> random.IntN(64-shift) }
	switch typ {
	case vec.Bool:
		return column(typ, rows, func(int) int64 { return random.Int64N(2) })
	case vec.Float:
		return column(typ, rows, func(int) float64 { return float64(number(0)) / 10 })
	case vec.String:
		return column(typ, rows, func(int) string { return strconv.FormatInt(number(0), 7)[1:] })
	}
	return column(typ, rows, number)
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func compareAt(a *vec.Vector, i int, b *vec.Vector, j int) int {
	switch a.Type {
	case vec.String:
		return cmp.Compare(a.Strings[i], b.Strings[j])
	case vec.Float:
		return cmp.Compare(a.Floats[i], b.Floats[j])
	}
	return cmp.Compare(a.Ints[i], b.Ints[j])
}

func exactAt(v *vec.Vector, row int) *big.Rat {
	switch {
	case v.Type == vec.Float:
		return new(big.Rat).SetFloat64(v.Floats[row])
	case v.Type.IsDecimal():
		return big.NewRat(v.Ints[row], vec.Pow10(v.Type.Scale()))
	}
	return big.NewRat(v.Ints[row], 1)
}

func TestStatesDependOnTheRowsAlone(t *testing.T) {
	exactTypes := []vec.Type{vec.Int, vec.Decimal(2)}
	for text, types := range map[string][]vec.Type{
		"count(a)": allTypes, "min(a)": allTypes, "max(a)": allTypes, "arg_min(a, b)": allTypes, "arg_max(a, b)": allTypes,
		"sum(a)": exactTypes, "avg(a)": exactTypes, "stddev(a)": exactTypes,
		"approx_count_distinct(a)": allTypes, "approx_quantile(a, 0.5)": numberTypes,
	} {
		random := rand.New(rand.NewPCG(1, 2))
		for round := range 150 {
			rows := oneOf(random, 0, 1, 2, 5, 50, 500, 2500, 8000)
			c := callOf(t, text, randomColumn(random, oneOf(random, types...), rows), randomColumn(random, oneOf(random, allTypes...), rows))
			if whole := c.whole(); len(whole) == 0 || !bytes.Equal(c.scattered(random), whole) {
				t.Fatalf("%s of %d × %s, round %d: the states differ", text, rows, c.args[0].Type, round)
			}
		}
	}
}

func TestPicksAreTheFirstInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 400 {
		rows := 1 + random.IntN(30)
		a, b := randomColumn(random, oneOf(random, allTypes...), rows), randomColumn(random, oneOf(random, allTypes...), rows)
		for text, order := range map[string]func(i, j int) int{
			"min(a)":        func(i, j int) int { return compareAt(a, i, a, j) },
			"max(a)":        func(i, j int) int { return compareAt(a, j, a, i) },
			"arg_min(a, b)": func(i, j int) int { return cmp.Or(compareAt(b, i, b, j), compareAt(a, i, a, j)) },
			"arg_max(a, b)": func(i, j int) int { return cmp.Or(compareAt(b, j, b, i), compareAt(a, i, a, j)) },
		} {
			got := callOf(t, text, a, b).value(t)
			if got.IsNull(0) || compareAt(got, 0, a, slices.MinFunc(random.Perm(rows), order)) != 0 {
				t.Fatalf("%s of %v and %v: got %v", text, a, b, got)
			}
		}
	}
}

func TestSumsAndDeviationsAgainstExactArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 300 {
		rows := 2 + random.IntN(100)
		a := randomColumn(random, oneOf(random, numberTypes...), rows)
		if a.Type == vec.Float && random.IntN(2) == 0 { // far from zero, where plain sums of squares fail
			a = column(vec.Float, rows, func(int) float64 { return 1e9 + random.Float64() })
		}
		sum, variance := new(big.Rat), new(big.Rat)
		for row := range rows {
			sum.Add(sum, exactAt(a, row))
		}
		mean := new(big.Rat).Quo(sum, big.NewRat(int64(rows), 1))
		for row := range rows {
			off := new(big.Rat).Sub(exactAt(a, row), mean)
			variance.Add(variance, off.Mul(off, off))
		}
		variance.Quo(variance, big.NewRat(int64(rows-1), 1))

		for text, exact := range map[string]*big.Rat{"sum(a)": sum, "avg(a)": mean, "stddev(a)": variance} {
			c := callOf(t, text, a)
			got, err := c.finish(c.scattered(random))
			want, _ := exact.Float64()
			if exact == variance {
				want = math.Sqrt(want)
			}
			switch {
			case got.Type == vec.Float:
				if err != nil || math.Abs(got.Floats[0]-want) > 1e-11*math.Abs(want)+1e-16*float64(bit(exact != variance)) {
					t.Fatalf("%s of %v: got %v and %v, want %v", text, a, got.Floats[0], err, want)
				}
			case new(big.Rat).Quo(exact, exactAt(columnOf(a.Type, int64(1)), 0)).Num().IsInt64():
				if err != nil || exactAt(got, 0).Cmp(exact) != 0 {
					t.Fatalf("%s of %v: got %v and %v, want %v", text, a, got.Ints[0], err, exact)
				}
			case err == nil || !strings.Contains(err.Error(), " "+a.Type.String()):
				t.Fatalf("%s of %v: got %v for an overflow", text, a, err)
			}
		}
	}
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

func TestDeviationAtItsEdges(t *testing.T) {
	for _, value := range []float64{0.1, 1e300} {
		if got := callOf(t, "stddev(a)", column(vec.Float, 1000, func(int) float64 { return value })).value(t); got.Floats[0] != 0 {
			t.Errorf("equal values deviate by %v", got.Floats[0])
		}
	}
	for _, one := range []*vec.Vector{columnOf(vec.Float, 1.5), columnOf(vec.Int, int64(1))} {
		if !callOf(t, "stddev(a)", one).value(t).IsNull(0) {
			t.Errorf("one %s has a deviation", one.Type)
		}
	}
	c := callOf(t, "stddev(a)", columnOf(vec.Float, 1e300, -1e300))
	if _, err := c.finish(c.whole()); err == nil {
		t.Error("an overflow is no error")
	}
}

func everyCall() []string {
	return []string{
		"count(a)", "sum(a)", "avg(a)", "stddev(a)", "min(a)", "max(a)", "arg_min(a, b)", "arg_max(b, a)",
		"approx_count_distinct(a)", "approx_count_distinct(b)", "approx_quantile(a, 0.99)",
	}
}

func TestNoRowsGiveZeroOrNull(t *testing.T) {
	for _, text := range everyCall() {
		for _, typ := range numberTypes {
			got := callOf(t, text, columnOf[int64](typ), columnOf[string](vec.String)).value(t)
			if counts := strings.Contains(text, "count"); got.IsNull(0) == counts || counts && got.Ints[0] != 0 {
				t.Errorf("%s of %s: got %v", text, typ, got)
			}
		}
	}
}

// States are stored. If this test fails, fix the code and not the table.
func TestStatesNeverChange(t *testing.T) {
	ints, floats, texts := columnOf[int64](vec.Int, 3, -200, 0), columnOf(vec.Float, 0.1, -2, 0), columnOf(vec.String, "b", "", "c")
	for _, c := range []struct {
		text string
		a, b *vec.Vector
		want string
	}{
		{"stddev(a)", ints, ints, "c9b8020000038903"},
		{"stddev(a)", floats, ints, "03bffe666666666666bc9800000000000040100a3d70a3d70a3caee147ae147ae17ff8000000000001"},
		{"arg_max(a, b)", floats, ints, "01088000000000000003bfb999999999999a"},
		{"arg_max(a, b)", texts, ints, "0108800000000000000362"},
		{"approx_count_distinct(a)", ints, ints, "004de41b01b7aa1c01bc8a4c41"},
		{"approx_count_distinct(a)", texts, ints, "002d068004575a0b028c402182"},
		{"approx_quantile(a, 0.5)", ints, ints, "037fffffffffffff388000000000000003c0800801890601"},
	} {
		if got := hex.EncodeToString(callOf(t, c.text, c.a, c.b).whole()); got != c.want {
			t.Errorf("%s of %s: got %s, want %s", c.text, c.a.Type, got, c.want)
		}
	}
}

func TestBytesIsTheMemoryHeld(t *testing.T) {
	held := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	const rows = 100_000
	ints := column(vec.Int, rows, func(row int) int64 { return int64(row) })
	texts := column(vec.String, rows, func(row int) string { return fmt.Sprintf("a longer text %d", row) })
	all, groups := vec.Selection{}.All(rows), make([]uint32, rows)
	for _, size := range []int{1, 20, 5000} {
		for row := range groups {
			groups[row] = uint32(row % (rows / size))
		}
		for _, text := range everyCall() {
			c := callOf(t, text, ints, texts)
			if text == "arg_max(b, a)" || text == "approx_count_distinct(b)" {
				c.args = []*vec.Vector{texts, ints}
			}
			before, a := held(), c.NewAccumulator()
			a.Grow(rows / size)
			a.Update(groups, all, c.args)
			got := held() - before
			if math.Abs(float64(got-a.Bytes())) > 0.1*float64(got)+32<<10 || size == 1 && got > 100*rows {
				t.Errorf("%s in groups of %d: holds %d bytes, and says %d", text, size, got, a.Bytes())
			}
			if a.Reset(); a.Bytes() != 0 {
				t.Errorf("%s: %d bytes after Reset", text, a.Bytes())
			}
		}
	}
	runtime.KeepAlive([]any{ints, texts, all, groups})
}

// benchmark runs each aggregate over latencies in 16 groups.
func benchmark(b *testing.B, run func(b *testing.B, c call, groups []uint32)) {
	const rows = 1 << 16
	random := rand.New(rand.NewPCG(1, 2))
	floats := column(vec.Float, rows, func(int) float64 { return math.Exp(4 + random.NormFloat64()) })
	ints := column(vec.Int, rows, func(row int) int64 { return int64(floats.Floats[row]) })
	texts := column(vec.String, rows, func(int) string { return fmt.Sprint("user-", random.IntN(1e6)) })
	groups := make([]uint32, rows)
	for row := range groups {
		groups[row] = random.Uint32N(16)
	}
	for _, text := range everyCall() {
		for _, a := range []*vec.Vector{ints, floats} {
			c := callOf(b, text, a, texts)
			if strings.Contains(text, "(b") {
				c.args = []*vec.Vector{texts, a}
			}
			b.Run(text+"/"+a.Type.String(), func(b *testing.B) { run(b, c, groups) })
		}
	}
}

func BenchmarkUpdate(b *testing.B) {
	benchmark(b, func(b *testing.B, c call, groups []uint32) {
		a, rows := c.NewAccumulator(), vec.Selection{}.All(len(groups))
		for b.Loop() {
			a.Reset()
			a.Grow(16)
			a.Update(groups, rows, c.args)
		}
		b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(rows)), "ns/row")
	})
}

func BenchmarkMerge(b *testing.B) {
	benchmark(b, func(b *testing.B, c call, _ []uint32) {
		state, merged := c.whole(), []byte(nil)
		for b.Loop() {
			merged = c.Merge(merged[:0], state, state)
		}
		b.ReportMetric(float64(len(state)), "B/state")
	})
}
