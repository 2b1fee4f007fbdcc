package weir

import (
	"time"

	"github.com/weir/weir/internal/goapi/dataflow"
)

// Annotated is a key's value with what [Trailing], [Previous] or [Next] has found for it.
type Annotated[K comparable, V, A any] struct {
	Key   K `json:"key"`
	Value V `json:"value"`
	With  A `json:"with"`
}

func annotated[K comparable, V, A any](key K, value V, with A) Annotated[K, V, A] {
	return Annotated[K, V, A]{key, value, with}
}

// A Frame is a value and some of those before it with its key. It has Within or Count. The zero Frame
// reaches back to the key's first value. Only Within lets a key be forgotten.
type Frame struct {
	Within time.Duration // the values that are at most this much older, and all that have the same event time
	Count  int           // this many values, or as many as there are
}

// Trailing gives each value with the combined measures of the values in its frame. A key's values are in
// the order of their event times, and then of reading. A value costs about the same however long the frame is.
//
// a comes before b, but the grouping of the calls must make no difference to the outcome. If combine
// fails, the values whose frames have both are rejected. A combined measure may take 256 KiB.
func Trailing[K comparable, V, A any](s Stream[Pair[K, V]], name string, f Frame, measure func(V) A, combine func(a, b A) (A, error)) Stream[Annotated[K, V, A]] {
	return Stream[Annotated[K, V, A]]{dataflow.Trailing(s.node, name, dataflow.Frame(f), parts[K, V](), measure, combine, annotated)}
}

// Previous gives each value with the one before it that has its key, or nil. It keeps each key's last value.
func Previous[K comparable, V any](s Stream[Pair[K, V]], name string) Stream[Annotated[K, V, *V]] {
	return Stream[Annotated[K, V, *V]]{dataflow.Neighbor(s.node, "Previous", name, -1, parts[K, V](), annotated)}
}

// Next holds each value until the next one of its key comes, and gives it with that one and at that one's event time.
// When the input ends, each key's last value is given with nil.
func Next[K comparable, V any](s Stream[Pair[K, V]], name string) Stream[Annotated[K, V, *V]] {
	return Stream[Annotated[K, V, *V]]{dataflow.Neighbor(s.node, "Next", name, 1, parts[K, V](), annotated)}
}
