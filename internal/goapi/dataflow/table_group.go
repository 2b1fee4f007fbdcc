package dataflow

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"reflect"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/codec"
	"github.com/weir/weir/internal/lang/accumulate"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/delta/derive"
	"github.com/weir/weir/topology/build"
)

// group adds a grouping with one aggregate. Its rows are a key and a value; a number becomes the eight bytes of its word.
func (s *step) group(from build.Rows, key *expr.Expr, call expr.Aggregate) build.Rows {
	b := s.graph.builder
	rows, _ := b.ChangingGroup(s.changing("keeps the "+call.Func+" of each key"), from, // one call is never too many
		[]plan.Column{{Name: "key", Expr: key}}, []plan.Aggregate{{Aggregate: call, Slot: 1}}, 2)
	if rows.Fields[1].Name = "value"; call.Type == vec.String {
		return rows
	}
	b.Begin(s.name, &rows)
	rows.Fields[1] = rows.Compute("value", computedText("word", rows.Fields[1:], func(dst []byte, columns []*vec.Vector, row int32) []byte {
		if call.Type == vec.Float {
			return binary.BigEndian.AppendUint64(dst, math.Float64bits(columns[1].Floats[row]))
		}
		return binary.BigEndian.AppendUint64(dst, uint64(columns[1].Ints[row]))
	}))
	return rows
}

// groupTable groups the pairs of a table. callOf is given the field of their encoded values.
func groupTable[T, K, V any](s *step, in *Table[T], parts Parts[T, K, V], keys codec.Codec[K], values codec.Codec[V], callOf func(value expr.Field) expr.Aggregate) build.Rows {
	from := readTable(s, "rows", in, parts, keys, values)
	call := callOf(from.Fields[derive.ValueSlot])
	call.Canonical = "go:" + call.Func
	rows := s.group(from, expr.Ref(from.Fields[derive.KeySlot]), call)
	rows.Stage.Shown = map[int]func(string) []byte{0: shown(keys)}
	return rows
}

// A Number can be summed exactly.
type Number interface{ ~int | ~int64 | ~float64 }

var errNotFinite = errors.New("NaN and infinity cannot be summed, since they could not be taken back")

// wordCodec encodes a number as eight bytes.
func wordCodec[N Number]() (_ codec.Codec[N], typ vec.Type) {
	if typ = vec.Int; reflect.TypeFor[N]().Kind() == reflect.Float64 {
		typ = vec.Float
	}
	return codec.Codec[N]{
		Format: "word " + typ.String(),
		Append: func(dst []byte, n N) ([]byte, error) {
			switch f := float64(n); {
			case typ == vec.Int:
				return binary.BigEndian.AppendUint64(dst, uint64(n)), nil
			case math.IsNaN(f) || math.IsInf(f, 0):
				return dst, errNotFinite
			default:
				return binary.BigEndian.AppendUint64(dst, math.Float64bits(f)), nil
			}
		},
		Decode: func(encoded string) (N, error) {
			if typ == vec.Int {
				return N(int64(wordOf(encoded))), nil
			}
			return N(math.Float64frombits(wordOf(encoded))), nil
		},
	}, typ
}

func wordOf(encoded string) uint64 { return binary.BigEndian.Uint64(vec.AsBytes(encoded)) }

// CountRows counts the rows of each key.
func CountRows[T, K, V, R any](in *Table[T], name string, parts Parts[T, K, V], pair func(K, int) R) *Table[R] {
	s := in.Graph().named("table.Count", name, plan.StreamNode)
	keys, unread := keyCodec[K](s), codec.Codec[V]{Append: func(dst []byte, _ V) ([]byte, error) { return dst, nil }}
	counts, typ := wordCodec[int]()
	rows := groupTable(s, in, parts, keys, unread, func(expr.Field) expr.Aggregate { return expr.Aggregate{Func: "count", Type: typ} })
	return newPairs(s, s.hold(rows), keys, counts, pair)
}

// SumRows sums the values of each key.
func SumRows[T, K any, N Number](in *Table[T], name string, p Pairing[T, K, N]) *Table[T] {
	s := in.Graph().named("table.Sum", name, plan.StreamNode)
	keys := keyCodec[K](s)
	numbers, typ := wordCodec[N]()
	rows := groupTable(s, in, p.Parts, keys, numbers, func(value expr.Field) expr.Aggregate {
		loop := func(columns []*vec.Vector, rows vec.Selection, out *vec.Vector, _ *vec.Failures) {
			for _, row := range rows {
				if word := wordOf(columns[value.Slot].Strings[row]); typ == vec.Float {
					out.Floats[row] = math.Float64frombits(word)
				} else {
					out.Ints[row] = int64(word)
				}
			}
		}
		arg := expr.Computed(expr.Field{Name: "value", Type: typ, Canonical: "go:number"}, []int{value.Slot}, func() expr.Loop { return loop })
		return expr.Aggregate{Func: "sum", Arg: arg, Type: typ}
	})
	return newPairs(s, s.hold(rows), keys, numbers, p.Make)
}

// ExtremeRows finds the min or the max of each key's values. They are encoded as keys, so their bytes sort as they do.
func ExtremeRows[T, K, V any](in *Table[T], op, name, function string, p Pairing[T, K, V]) *Table[T] {
	s := in.Graph().named(op, name, plan.StreamNode)
	keys, values := keyCodec[K](s), keyCodec[V](s)
	rows := groupTable(s, in, p.Parts, keys, values, func(value expr.Field) expr.Aggregate {
		return expr.Aggregate{Func: function, Arg: expr.Ref(value), Type: vec.String}
	})
	return newPairs(s, s.hold(rows), keys, values, p.Make)
}

// ReduceRows combines the values of each key.
func ReduceRows[T, K, V any](in *Table[T], name string, p Pairing[T, K, V], combine func(a, b V) (V, error)) *Table[T] {
	s := in.Graph().named("table.Reduce", name, plan.StreamNode)
	keys, values := keyCodec[K](s), valueCodec[V](s)
	rows := groupTable(s, in, p.Parts, keys, values, s.foldEncoded("combination", func(a, b string) (string, error) {
		first, firstErr := values.Decode(a)
		second, secondErr := values.Decode(b)
		if err := cmp.Or(firstErr, secondErr); err != nil {
			return "", err
		}
		combined, err := combine(first, second)
		if err != nil {
			return "", err
		}
		encoded, err := values.Append(nil, combined)
		return vec.AsString(encoded), err
	}))
	return newPairs(s, s.hold(rows), keys, values, p.Make)
}

// foldEncoded returns the call of a fold whose state for one row is the row's own bytes. A group finds a row that is taken
// back by that state, so it must not be decoded and encoded again: the value's type may have gained a field meanwhile.
func (s *step) foldEncoded(function string, combine func(a, b string) (string, error)) func(expr.Field) expr.Aggregate {
	fold := &accumulate.Fold[string]{Codec: valueCodec[string](s), Combine: combine, Result: encodedResult, MaxBytes: maxFoldBytes}
	fold.NewAdd = func() func(*string, bool, *vec.Vector, int32) error {
		return func(state *string, _ bool, arg *vec.Vector, row int32) error { // a group that can lose rows adds each by itself
			*state = valuesOf[string](arg)[row]
			return nil
		}
	}
	return func(value expr.Field) expr.Aggregate {
		// As objects, the values are held to the fold's limit of size, and not to the lower one of SQL's texts.
		arg := expr.Computed(expr.Field{Name: "value", Type: vec.Object, Canonical: "go:encoded"}, []int{value.Slot}, func() expr.Loop {
			texts := new(column[string])
			return func(columns []*vec.Vector, _ vec.Selection, out *vec.Vector, _ *vec.Failures) {
				texts.values, out.Objects = columns[value.Slot].Strings, texts
			}
		})
		return expr.Aggregate{Func: function, Arg: arg, User: fold, Type: vec.String}
	}
}

// groupStream returns the table of one aggregate of a stream's values for each key.
func groupStream[T, K, V any](s *step, in *Node, p Pairing[T, K, V], values codec.Codec[V], call expr.Aggregate) *Table[T] {
	keys := keyCodec[K](s)
	call.Type, call.Canonical = vec.String, "go:"+call.Func+" "+values.Format
	rows := s.group(build.Rows{Stage: s.finalInput(in).Stage}, encoded(s, "key", keys, p.Key), call)
	rows.Stage.Shown = map[int]func(string) []byte{0: shown(keys)}
	return newPairs(s, s.hold(rows), keys, values, p.Make)
}

// Totals combines all of a stream's values for each key.
func Totals[T, K, V any](in *Node, name string, p Pairing[T, K, V], combine func(a, b V) (V, error)) *Table[T] {
	s := in.graph.named("table.Totals", name, plan.StreamNode)
	values := valueCodec[V](s)
	fold := reducing(values, p.Value, combine)
	fold.MaxBytes, fold.Result = maxFoldBytes, encodedResult
	return groupStream(s, in, p, values, expr.Aggregate{Func: "total", Arg: in.values(), User: fold})
}

// Latest keeps the last of a stream's values for each key.
func Latest[T, K, V any](in *Node, name string, p Pairing[T, K, V]) *Table[T] {
	s := in.graph.named("table.Latest", name, plan.StreamNode)
	values := valueCodec[V](s)
	return groupStream(s, in, p, values, expr.Aggregate{Func: "last", Arg: encoded(s, "value", values, p.Value), Ordered: true})
}
