package dataflow

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/codec"
	"github.com/weir/weir/internal/lang/accumulate"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
)

// maxFoldBytes lets a group's state fit a Kafka record of the default size, with room for a second in a session's queue.
const maxFoldBytes = 256 << 10

func encodedResult(encoded string, out *vec.Vector, row int32) error {
	out.Strings[row] = encoded
	return nil
}

// report adds the stage that folds a stream by key. what tells apart the folds whose states differ in meaning.
func report[T, K, S any](s *step, in *Node, w plan.Window, keys codec.Codec[K], key func(*T) K, fold *accumulate.Fold[S], what string) *plan.Stage {
	fold.MaxBytes, fold.Result = maxFoldBytes, encodedResult
	// In a job file an aggregate may come and go. This one is all that the step has, so it is part of what the groups are.
	keys.Format = fmt.Sprintf("%s;%s;%s", keys.Format, what, identity(w))
	r := &plan.Report{
		Name: s.name, Input: s.finalInput(in), Window: w, Slots: valueSlot + 1,
		By: []plan.Column{{Name: "key", Expr: encoded(s, "key", keys, key), Slot: keySlot}},
		Aggregates: []plan.Aggregate{{Slot: valueSlot, Aggregate: expr.Aggregate{
			Func: s.op, Arg: in.values(), User: fold, Type: vec.String, Canonical: "go:fold",
		}}},
		Columns: []plan.Column{{Name: "value", Expr: expr.Ref(expr.Field{Name: "value", Type: vec.String, Slot: valueSlot, Canonical: "value"}), Slot: valueSlot}},
		Updates: w.Unit == plan.NoWindow, Passes: w.Unit == plan.NoWindow,
	}
	s.graph.builder.Report(r).Fields = resultFields()
	return r.Stage
}

// Reduce combines the values of each key and window.
func Reduce[T, K, V, R any](in *Node, op, name string, window Window, parts Parts[T, K, V], combine func(a, b V) (V, error), result Result[K, V, R]) *Node {
	s := in.graph.named(op, name, plan.ReportNode)
	w, keys, values := s.window(window, in), keyCodec[K](s), valueCodec[V](s)
	return results(s, report(s, in, w, keys, parts.Key, reducing(values, parts.Value, combine), "reduce "+values.Format), w, keys, values, result)
}

// reducing returns the fold that combines a part of each of a stream's values.
func reducing[T, V any](values codec.Codec[V], part func(*T) V, combine func(a, b V) (V, error)) *accumulate.Fold[V] {
	flat := codec.Flat[V]()
	return &accumulate.Fold[V]{Codec: values, Combine: combine, AddSpoils: true, NewAdd: func() func(*V, bool, *vec.Vector, int32) error {
		var scratch []byte
		return func(state *V, first bool, arg *vec.Vector, row int32) (err error) {
			switch v := part(&valuesOf[T](arg)[row]); {
			case !first:
				if v, err = combine(*state, v); err == nil {
					*state = v
				}
			case flat:
				*state = v
			default: // a copy, which combine may change
				if scratch, err = values.Append(scratch[:0], v); err == nil {
					*state, err = values.Decode(vec.AsString(scratch))
				}
			}
			return err
		}
	}}
}

const maxTop = 1000

// A contender is an encoded value and its score, which is encoded as a key.
type contender struct {
	_            struct{} `cbor:",toarray"`
	Score, Value []byte
}

func (c contender) compare(other contender) int {
	return cmp.Or(bytes.Compare(other.Score, c.Score), bytes.Compare(c.Value, other.Value))
}

// Top keeps the n values of each key and window that have the greatest scores.
func Top[T, K, V, O, R any](in *Node, op, name string, window Window, n int, parts Parts[T, K, V], score func(V) O, result Result[K, []V, R]) *Node {
	s := in.graph.named(op, name, plan.ReportNode)
	if n < 1 || n > maxTop {
		s.failf("it keeps from 1 to %d values, not %d; for more, use Sort or GroupByKey", maxTop, n)
	}
	w, keys, values, scores, lists := s.window(window, in), keyCodec[K](s), valueCodec[V](s), keyCodec[O](s), valueCodec[[]contender](s)
	fold := &accumulate.Fold[[]contender]{Codec: lists}
	fold.Combine = func(a, b []contender) ([]contender, error) {
		both := append(a, b...)
		slices.SortFunc(both, contender.compare)
		return both[:min(len(both), n)], nil
	}
	fold.NewAdd = func() func(*[]contender, bool, *vec.Vector, int32) error {
		var c contender
		return func(best *[]contender, _ bool, arg *vec.Vector, row int32) (err error) {
			v := parts.Value(&valuesOf[T](arg)[row])
			if c.Score, err = scores.Append(c.Score[:0], score(v)); err != nil || len(*best) == n && bytes.Compare(c.Score, (*best)[n-1].Score) < 0 {
				return err
			}
			if c.Value, err = values.Append(c.Value[:0], v); err != nil {
				return err
			}
			if at, _ := slices.BinarySearchFunc(*best, c, contender.compare); at < n {
				*best = slices.Insert((*best)[:min(len(*best), n-1)], at, contender{Score: bytes.Clone(c.Score), Value: bytes.Clone(c.Value)})
			}
			return nil
		}
	}
	ranked := codec.Codec[[]V]{Decode: func(encoded string) ([]V, error) {
		best, err := lists.Decode(encoded)
		list := make([]V, len(best))
		for i := 0; i < len(best) && err == nil; i++ {
			list[i], err = values.Decode(vec.AsString(best[i].Value))
		}
		return list, err
	}}
	what := fmt.Sprintf("top %d %s by %s", n, values.Format, scores.Format)
	return results(s, report(s, in, w, keys, parts.Key, fold, what), w, keys, ranked, result)
}
