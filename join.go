package weir

import (
	"time"

	"github.com/weir/weir/internal/goapi/dataflow"
)

// Joined is a match that a join has found.
type Joined[K comparable, L, R any] struct {
	Key   K `json:"key"`
	Left  L `json:"left"`
	Right R `json:"right"`
}

// Join matches each value of left with each value of right that has its key and is at most within
// apart. A match has the later event time of the two. For values without a match, see [LeftJoin] and [AntiJoin].
func Join[K comparable, L, R any](left Stream[Pair[K, L]], right Stream[Pair[K, R]], name string, within time.Duration) Stream[Joined[K, L, R]] {
	return Stream[Joined[K, L, R]]{dataflow.Join("Join", name, sides(left, right), dataflow.Match[L, R]{Before: within, After: within}, joined[K, L, R])}
}

// A Match says which right values of its key a left value matches.
type Match[L, R any] struct {
	// The right value's event time is at most Before earlier than the left's, and at most After later. Either may
	// be [Forever], or negative: a Before of -time.Minute asks for a value that is at least a minute later.
	Before, After time.Duration

	// Where, unless it is nil, has to be true too. A panic rejects the two values as a pair.
	Where func(left L, right R) bool
}

// JoinOn is [Join] with unequal bounds, or a condition.
func JoinOn[K comparable, L, R any](left Stream[Pair[K, L]], right Stream[Pair[K, R]], name string, on Match[L, R]) Stream[Joined[K, L, R]] {
	return Stream[Joined[K, L, R]]{dataflow.Join("JoinOn", name, sides(left, right), dataflow.Match[L, R](on), joined[K, L, R])}
}

// LeftJoin is [JoinOn] that also gives each left value that has no match, with nil, at the time that [AntiJoin] would.
func LeftJoin[K comparable, L, R any](left Stream[Pair[K, L]], right Stream[Pair[K, R]], name string, on Match[L, R]) Stream[Joined[K, L, *R]] {
	return Stream[Joined[K, L, *R]]{dataflow.OuterJoin(name, sides(left, right), dataflow.Match[L, R](on), false, func(key K, l *L, r *R) Joined[K, L, *R] {
		return joined(key, *l, r)
	})}
}

// FullJoin is [LeftJoin] that also gives each right value that has no match, once on.Before has passed.
func FullJoin[K comparable, L, R any](left Stream[Pair[K, L]], right Stream[Pair[K, R]], name string, on Match[L, R]) Stream[Joined[K, *L, *R]] {
	return Stream[Joined[K, *L, *R]]{dataflow.OuterJoin(name, sides(left, right), dataflow.Match[L, R](on), true, joined[K, *L, *R])}
}

// SemiJoin gives each left value that has a match, once, with the event time of its first match.
func SemiJoin[K comparable, L, R any](left Stream[Pair[K, L]], right Stream[Pair[K, R]], name string, on Match[L, R]) Stream[Pair[K, L]] {
	return Stream[Pair[K, L]]{dataflow.SemiJoin(name, sides(left, right), dataflow.Match[L, R](on), true, paired[K, L])}
}

// AntiJoin gives each left value that has no match, once that is certain: its event time moves on by on.After,
// if that is positive. With an After of [Forever] it waits for the end of the input, which has to be bounded.
func AntiJoin[K comparable, L, R any](left Stream[Pair[K, L]], right Stream[Pair[K, R]], name string, on Match[L, R]) Stream[Pair[K, L]] {
	return Stream[Pair[K, L]]{dataflow.SemiJoin(name, sides(left, right), dataflow.Match[L, R](on), false, paired[K, L])}
}

// AsOfJoin gives each left value, at its own event time, with the right value of its key that was the latest
// at that time, or with nil if there was none. Of right values of one time, the last that was read counts.
// It keeps one right value for each key.
func AsOfJoin[K comparable, L, R any](left Stream[Pair[K, L]], right Stream[Pair[K, R]], name string) Stream[Joined[K, L, *R]] {
	return Stream[Joined[K, L, *R]]{dataflow.AsOfJoin(name, sides(left, right), joined[K, L, *R])}
}

func sides[K comparable, L, R any](left Stream[Pair[K, L]], right Stream[Pair[K, R]]) dataflow.Sides[Pair[K, L], Pair[K, R], K, L, R] {
	return dataflow.Sides[Pair[K, L], Pair[K, R], K, L, R]{Left: left.node, Right: right.node, LeftParts: parts[K, L](), RightParts: parts[K, R]()}
}

func joined[K comparable, L, R any](key K, left L, right R) Joined[K, L, R] {
	return Joined[K, L, R]{key, left, right}
}

func paired[K comparable, V any](key K, value V) Pair[K, V] { return Pair[K, V]{key, value} }
