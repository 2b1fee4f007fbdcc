package weir

import (
	"iter"
	"time"

	"github.com/weir/weir/internal/goapi/dataflow"
)

// A Window says which values of a key belong together, by their event times. It has one of Size,
// Session, Days, Weeks and Months. Each window gives its result once, when event time has passed its end.
//
// The zero Window holds everything. On bounded input, it gives one result at the end. On unbounded
// input, it gives a key's running result whenever that has changed, and no named step can read those:
// for totals that one can, see package table.
type Window struct {
	Size   time.Duration // of windows that are counted from the Unix epoch
	Every  time.Duration // with Size: how often one starts, so that they overlap
	Offset time.Duration // with Size: moves their starts

	Session time.Duration // the pause in a key's values that ends its window

	Days, Weeks, Months int            // by the calendar; weeks start on Monday
	Zone                *time.Location // of the calendar and of the results' times; UTC if nil
}

// A Result is what came of a key's values in the window [Start, End). Its event time is just before
// End. For the zero [Window], both times are zero.
type Result[K comparable, V any] struct {
	Start time.Time `json:"window_start,omitzero"`
	End   time.Time `json:"window_end,omitzero"`
	Key   K         `json:"key"`
	Value V         `json:"value"`
}

func result[K comparable, V any](start, end time.Time, key K, value V) Result[K, V] {
	return Result[K, V]{start, end, key, value}
}

func (r *Result[K, V]) record(self any) (key, value any) {
	return &struct {
		Start time.Time `json:"window_start,omitzero"`
		Key   K         `json:"key"`
	}{r.Start, r.Key}, self
}

// ReduceByKey combines the values of each key and window into one. Each worker does so before the
// shuffle, so a key costs the same however many values it has.
//
// The order and the grouping of the calls must make no difference to the outcome. combine may change a,
// but not b. If it fails, the key's result for the window is rejected: which of the two was
// at fault cannot be told. A combined value may take 256 KiB.
func ReduceByKey[K comparable, V any](s Stream[Pair[K, V]], name string, w Window, combine func(a, b V) (V, error)) Stream[Result[K, V]] {
	return Stream[Result[K, V]]{dataflow.Reduce(s.node, "ReduceByKey", name, dataflow.Window(w), parts[K, V](), combine, result)}
}

// Reduce is [ReduceByKey] with one key for all values.
func Reduce[T any](s Stream[T], name string, w Window, combine func(a, b T) (T, error)) Stream[Result[struct{}, T]] {
	return Stream[Result[struct{}, T]]{dataflow.Reduce(s.node, "Reduce", name, dataflow.Window(w), unkeyed[T](), combine, result)}
}

// TopByKey lists the n values of each key and window that have the greatest scores, the greatest first.
// A score is of any type that a key may have. Ties fall the same way in every run.
// n is at most 1,000, and a list may take 256 KiB.
func TopByKey[K comparable, V any, O comparable](s Stream[Pair[K, V]], name string, w Window, n int, score func(V) O) Stream[Result[K, []V]] {
	return Stream[Result[K, []V]]{dataflow.Top(s.node, "TopByKey", name, dataflow.Window(w), n, parts[K, V](), score, result)}
}

// Top is [TopByKey] with one key for all values.
func Top[T any, O comparable](s Stream[T], name string, w Window, n int, score func(T) O) Stream[Result[struct{}, []T]] {
	return Stream[Result[struct{}, []T]]{dataflow.Top(s.node, "Top", name, dataflow.Window(w), n, unkeyed[T](), score, result)}
}

// GroupByKey calls f with all the values of each key and window, in the order of their event times.
//
// They are kept in blocks and read as f asks for them, so a group may be larger than memory. f may loop
// over them any number of times until it returns. Every value crosses the shuffle, so prefer
// [ReduceByKey] where it will do. The zero [Window] needs bounded input.
func GroupByKey[K comparable, V, U any](s Stream[Pair[K, V]], name string, w Window, f func(key K, values iter.Seq[V]) (U, error)) Stream[Result[K, U]] {
	return Stream[Result[K, U]]{dataflow.GroupByKey(s.node, name, dataflow.Window(w), parts[K, V](), f, result)}
}

// CoGroup is [GroupByKey] for two streams. Either may have no values for a key, so it serves for outer joins.
func CoGroup[K comparable, L, R, U any](left Stream[Pair[K, L]], right Stream[Pair[K, R]], name string, w Window,
	f func(key K, left iter.Seq[L], right iter.Seq[R]) (U, error),
) Stream[Result[K, U]] {
	return Stream[Result[K, U]]{dataflow.CoGroup(left.node, right.node, name, dataflow.Window(w), parts[K, L](), parts[K, R](), f, result)}
}
