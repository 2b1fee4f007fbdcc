package dataflow

import (
	"cmp"
	"fmt"
	"iter"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/codec"
	"github.com/weir/weir/internal/goapi/guard"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/user"
	"github.com/weir/weir/topology/build"
)

// groupedSlot is where the value of a group's first exchange is read.
const groupedSlot = valueSlot + 1

// A side is one input of a group.
type side struct {
	exchange *plan.Exchange
	show     func(string) []byte
}

func newSide[T, K, V any](s *step, in *Node, number int, name string, keys codec.Codec[K], values codec.Codec[V], parts Parts[T, K, V]) side {
	return side{s.exchange(in, encoded(s, name, values, parts.Value), groupedSlot+number, encoded(s, "key", keys, parts.Key)), shown(values)}
}

// decoding ends at a value that cannot be decoded, and notes why.
func decoding[V any](c codec.Codec[V], values iter.Seq[string], failure *error) iter.Seq[V] {
	return func(yield func(V) bool) {
		for encoded := range values {
			v, err := c.Decode(encoded)
			if *failure = cmp.Or(*failure, err); err != nil || !yield(v) {
				return
			}
		}
	}
}

// group adds the stage that calls f for each key and window.
func group[K, U, R any](s *step, w plan.Window, keys codec.Codec[K], sides []side, f func(K, []iter.Seq[string], *error) (U, error), result Result[K, U, R]) *Node {
	if w.Unit == plan.NoWindow {
		s.needsEnd("give it a window")
	}
	outputs := valueCodec[U](s)
	newGrouper := func() user.Grouper {
		var scratch []byte
		return func(encodedKey string, values []iter.Seq[string]) (_ string, err error) {
			defer nameKey(s, keys, encodedKey, &err)
			defer guard.Recover(&err)
			key, failure := keys.Decode(encodedKey)
			output, err := f(key, values, &failure)
			if err = cmp.Or(failure, err); err == nil {
				scratch, err = outputs.Append(scratch[:0], output)
			}
			return vec.AsString(scratch), err
		}
	}
	var from []*plan.Exchange
	for _, side := range sides {
		from = append(from, side.exchange)
	}
	k := keyed("group "+identity(w), from...)
	k.Text = "groups them in window " + w.String()
	stage := s.addOperator(build.Group(k, w, newGrouper), resultFields()...)
	for _, side := range sides {
		stage.Shown[build.NewSlot(stage)] = side.show
	}
	return results(s, stage, w, keys, outputs, result)
}

// nameKey adds to a failure of a user's function where it is, and which key it had.
func nameKey[K any](s *step, keys codec.Codec[K], encoded string, err *error) {
	if *err != nil {
		*err = fmt.Errorf("%s, key %.200s: %w", s, shown(keys)(encoded), *err)
	}
}

// GroupByKey shows f all the values of each key and window.
func GroupByKey[T, K, V, U, R any](in *Node, name string, window Window, parts Parts[T, K, V], f func(K, iter.Seq[V]) (U, error), result Result[K, U, R]) *Node {
	s := in.graph.named("GroupByKey", name, plan.StreamNode)
	keys, values := keyCodec[K](s), valueCodec[V](s)
	sides := []side{newSide(s, in, 0, "value", keys, values, parts)}
	return group(s, s.window(window, in), keys, sides, func(key K, encoded []iter.Seq[string], failure *error) (U, error) {
		return f(key, decoding(values, encoded[0], failure))
	}, result)
}

// CoGroup is GroupByKey for two streams.
func CoGroup[TL, TR, K, L, R, U, Out any](left, right *Node, name string, window Window, l Parts[TL, K, L], r Parts[TR, K, R],
	f func(K, iter.Seq[L], iter.Seq[R]) (U, error), result Result[K, U, Out],
) *Node {
	s := left.graph.named("CoGroup", name, plan.StreamNode)
	keys, lefts, rights := keyCodec[K](s), valueCodec[L](s), valueCodec[R](s)
	sides := []side{newSide(s, left, 0, "left", keys, lefts, l), newSide(s, right, 1, "right", keys, rights, r)}
	return group(s, s.window(window, left, right), keys, sides, func(key K, encoded []iter.Seq[string], failure *error) (U, error) {
		return f(key, decoding(lefts, encoded[0], failure), decoding(rights, encoded[1], failure))
	}, result)
}
