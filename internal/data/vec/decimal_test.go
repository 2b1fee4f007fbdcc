package vec

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestDecimalsAsTextAndFloats(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	counts := []int64{0, 1, -1, 50, -50, math.MaxInt64, math.MinInt64}
	for range 500 {
		counts = append(counts, int64(random.Uint64())>>random.IntN(64))
	}
	for _, count := range counts {
		for scale := range MaxScale + 1 {
			exact := big.NewRat(count, Pow10(scale))
			if got, want := string(AppendDecimal([]byte("="), count, scale)), "="+exact.FloatString(scale); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
			if want, _ := exact.Float64(); DecimalFloat(count, scale) != want {
				t.Fatalf("got %v, want %v", DecimalFloat(count, scale), want)
			}
		}
	}
}
