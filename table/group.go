package table

import (
	"github.com/weir/weir"
	"github.com/weir/weir/internal/goapi/dataflow"
)

// Count has the number of rows of each key. Here and in the other groupings, a key whose last row goes is deleted.
func Count[K comparable, V any](t Table[weir.Pair[K, V]], name string) Table[weir.Pair[K, int]] {
	return Table[weir.Pair[K, int]]{dataflow.CountRows(t.rows, name, parts[K, V](), pair[K, int])}
}

// Sum has the sum of each key's values. Floats are added exactly and rounded once, so a value that is taken back
// leaves no trace. NaN and infinity are rejected, and a key has no row while its sum overflows.
func Sum[K comparable, N ~int | ~int64 | ~float64](t Table[weir.Pair[K, N]], name string) Table[weir.Pair[K, N]] {
	return Table[weir.Pair[K, N]]{dataflow.SumRows(t.rows, name, pairing[K, N]())}
}

// Min has the least of each key's values, and the next when that one goes. A value is of any type that a key may have,
// and may take 64 KiB. Structs compare field by field, so a later field can say whose the value is.
func Min[K, V comparable](t Table[weir.Pair[K, V]], name string) Table[weir.Pair[K, V]] {
	return Table[weir.Pair[K, V]]{dataflow.ExtremeRows(t.rows, "table.Min", name, "min", pairing[K, V]())}
}

// Max is [Min] for the greatest value.
func Max[K, V comparable](t Table[weir.Pair[K, V]], name string) Table[weir.Pair[K, V]] {
	return Table[weir.Pair[K, V]]{dataflow.ExtremeRows(t.rows, "table.Max", name, "max", pairing[K, V]())}
}

// Reduce has each key's values combined into one. It needs no function to take a value back: it keeps them in a tree of
// partial results, and a change calls combine a number of times that grows with the logarithm of the key's rows.
//
// The order and the grouping of the calls must make no difference to the outcome. While combine fails for a key's values,
// the key is rejected and has no row. A combined value may take 256 KiB.
func Reduce[K comparable, V any](t Table[weir.Pair[K, V]], name string, combine func(a, b V) (V, error)) Table[weir.Pair[K, V]] {
	return Table[weir.Pair[K, V]]{dataflow.ReduceRows(t.rows, name, pairing[K, V](), combine)}
}
