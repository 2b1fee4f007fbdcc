package table

import (
	"github.com/weir/weir"
	"github.com/weir/weir/internal/goapi/dataflow"
)

// Join has a row for each left row and each right row that have one key. To join by another key, use [KeyBy] first.
// It keeps both tables, and a change costs in proportion to its partners. Two rows may take 384 KiB together.
func Join[K comparable, L, R any](left Table[weir.Pair[K, L]], right Table[weir.Pair[K, R]], name string) Table[weir.Joined[K, L, R]] {
	return join("table.Join", name, left, right, [2]bool{}, func(key K, l *L, r *R) weir.Joined[K, L, R] {
		return weir.Joined[K, L, R]{Key: key, Left: *l, Right: *r}
	})
}

// LeftJoin is [Join] that also has each left row with nil, for as long as it has no partner.
func LeftJoin[K comparable, L, R any](left Table[weir.Pair[K, L]], right Table[weir.Pair[K, R]], name string) Table[weir.Joined[K, L, *R]] {
	return join("table.LeftJoin", name, left, right, [2]bool{true, false}, func(key K, l *L, r *R) weir.Joined[K, L, *R] {
		return weir.Joined[K, L, *R]{Key: key, Left: *l, Right: r}
	})
}

// FullJoin is [LeftJoin] for the rows of both sides.
func FullJoin[K comparable, L, R any](left Table[weir.Pair[K, L]], right Table[weir.Pair[K, R]], name string) Table[weir.Joined[K, *L, *R]] {
	return join("table.FullJoin", name, left, right, [2]bool{true, true}, func(key K, l *L, r *R) weir.Joined[K, *L, *R] {
		return weir.Joined[K, *L, *R]{Key: key, Left: l, Right: r}
	})
}

func join[K comparable, L, R, U any](op, name string, left Table[weir.Pair[K, L]], right Table[weir.Pair[K, R]], outer [2]bool, joined func(K, *L, *R) U) Table[U] {
	sides := dataflow.TableSides[weir.Pair[K, L], weir.Pair[K, R], K, L, R]{Left: left.rows, Right: right.rows, LeftParts: parts[K, L](), RightParts: parts[K, R]()}
	return Table[U]{dataflow.JoinTables(op, name, sides, outer, joined)}
}
