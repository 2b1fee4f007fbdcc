package dataflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/codec"
	"github.com/weir/weir/internal/goapi/guard"
	"github.com/weir/weir/internal/lang/plan"
)

var errSharedKey = errors.New("rows with different values have this key, so it has no record until only one is left; give them keys of their own, or group them")

// writeTable ends a table with an output that has one record for each key.
func writeTable[T, K, V any](s *step, in *Table[T], parts Parts[T, K, V], keys codec.Codec[K], values codec.Codec[V], sink *plan.Sink) *plan.Output {
	rows := groupTable(s, in, parts, keys, values, s.foldEncoded("record", func(a, b string) (string, error) {
		if a != b {
			return "", fmt.Errorf("%s: %w", s, errSharedKey)
		}
		return a, nil
	}))
	_, current := s.graph.builder.Materialize(s.changing(""), rows)
	current.Output = s.graph.builder.Output(&plan.Output{Node: s.name, Sink: sink, Updates: true})
	return current.Output
}

// textCodec encodes a value as a record has it. It has no Format, since a change of type leaves old records as they are.
func textCodec[V any](s *step) codec.Codec[V] {
	s.check(codec.CheckJSON(reflect.TypeFor[V]()))
	return codec.Codec[V]{Append: func(dst []byte, v V) ([]byte, error) { return appendText(dst, &v) }, Decode: readText[V]}
}

// TableToTopic keeps a compacted topic equal to a table. A sink's state is named after the step that it reads, so
// that it is built again when that is.
func TableToTopic[T, K, V any](in *Table[T], topic string, parts Parts[T, K, V]) {
	s := in.Graph().unnamed("table.ToTopic", in.holder+".to_"+stemOf(topic), plan.StreamNode)
	writeTable(s, in, parts, textCodec[K](s), textCodec[V](s), new(plan.Sink)).Topic = topic
	s.useTopic(topic, "written", false)
}

// TableToFunc calls a function with each key whose value has changed, and rejects the changes for which it fails.
func TableToFunc[T, K, V any](in *Table[T], parts Parts[T, K, V], take func(K, *V) error) {
	s := in.Graph().unnamed("table.ToFunc", in.holder+".to_func", plan.StreamNode)
	keys, values := keyCodec[K](s), valueCodec[V](s)
	call := func(key, value []byte) (err error) {
		defer guard.Recover(&err)
		k, keyErr := keys.Decode(vec.AsString(key))
		if value == nil && keyErr == nil {
			return take(k, nil)
		}
		v, valueErr := values.Decode(vec.AsString(value))
		if err := cmp.Or(keyErr, valueErr); err != nil {
			return err
		}
		return take(k, &v)
	}
	writeTable(s, in, parts, keys, values, &plan.Sink{Deliver: func(_ context.Context, rows *record.Rows, reject func(record.Reject)) error {
		for key, value := range rows.All() {
			err := call(key, value)
			if err == nil {
				continue
			}
			shownValue := []byte("null")
			if value != nil {
				shownValue = shown(values)(vec.AsString(value))
			}
			reject(record.Reject{
				Reason: record.Eval, Error: fmt.Sprintf("%s: %v", s, err), Node: s.name, Records: 1, Partition: -1, Offset: -1,
				Value: fmt.Appendf(nil, `{"key":%s,"value":%s}`, shown(keys)(vec.AsString(key)), shownValue),
			})
		}
		return nil
	}})
}
