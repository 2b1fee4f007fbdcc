package intern

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/weir/weir/internal/data/vec"
)

type table[T comparable] interface {
	Number(T) uint32
	NumberRows([]T, vec.Selection, []uint32)
	At(uint32) T
	Len() int
	Reset()
}

func behavesLikeAMap[T comparable](t *testing.T, table table[T], value func(uint64) T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, distinct := range []uint64{3, 50_000, 10, 10, 10, 2000} { // it grows, and shrinks again
		model := map[T]uint32{}
		for range 3 * distinct {
			v := value(random.Uint64N(distinct))
			if _, seen := model[v]; !seen {
				model[v] = uint32(len(model))
			}
			if n := table.Number(v); n != model[v] || table.At(n) != v || table.Len() != len(model) {
				t.Fatalf("%v is number %d of %d, want %d of %d", v, n, table.Len(), model[v], len(model))
			}
		}
		var values []T
		var rows vec.Selection
		for row := range int32(2 * distinct) {
			if values = append(values, value(random.Uint64N(4*distinct))); row%3 > 0 {
				rows = append(rows, row)
			}
		}
		numbers := make([]uint32, len(values))
		table.NumberRows(values, rows, numbers)
		for _, row := range rows {
			if _, seen := model[values[row]]; !seen {
				model[values[row]] = uint32(len(model))
			}
			if numbers[row] != model[values[row]] {
				t.Fatalf("among many, %v is number %d, want %d", values[row], numbers[row], model[values[row]])
			}
		}
		table.Reset()
	}
}

func TestStrings(t *testing.T) {
	behavesLikeAMap(t, NewStrings(), func(n uint64) string {
		return (strconv.FormatUint(n, 10) + " and a tail of any length up to this one")[:n%40]
	})
}

func TestWords(t *testing.T) {
	behavesLikeAMap(t, NewWords(), func(n uint64) uint64 { return n << 32 })
}

func BenchmarkStrings(b *testing.B) {
	for _, distinct := range []int{1 << 10, 1 << 20} {
		b.Run(strconv.Itoa(distinct), func(b *testing.B) {
			keys, table := make([]string, distinct), NewStrings()
			for i := range keys {
				keys[i] = "user-" + strconv.Itoa(i)
			}
			for i := 0; b.Loop(); i++ {
				table.Number(keys[i&(distinct-1)])
			}
		})
	}
}

func BenchmarkWords(b *testing.B) {
	table := NewWords()
	for i := uint64(0); b.Loop(); i++ {
		table.Number(i % 1024)
	}
}
