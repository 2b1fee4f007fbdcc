package dataflow

import (
	"context"
	"fmt"
	"io"
	"reflect"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/codec"
	"github.com/weir/weir/internal/goapi/guard"
	"github.com/weir/weir/internal/lang/plan"
)

// A Split returns pointers to what becomes a record's key, or nil, and its value.
type Split[T any] func(*T) (key, value any)

func (s *step) addOutput(in *Node, sink *plan.Sink) *plan.Output {
	b := s.graph.builder
	out, stream := b.Output(&plan.Output{Node: s.name, Sink: sink, Updates: in.results && in.whole != ""}), b.Stream(s.name, s.input(in))
	stream.Fields, stream.Output, stream.Final = in.stage.Fields[:1], out, in.results && in.whole == ""
	return out
}

func newEncoder[T any](s *step, split Split[T]) func() plan.Encoder {
	s.check(codec.CheckJSON(reflect.TypeFor[T]()))
	return func() plan.Encoder {
		keyText, valueText := []byte{}, []byte{}
		encode := func(v *T) (key []byte, err error) {
			defer guard.Recover(&err)
			keyPart, valuePart := split(v)
			if valueText, err = appendText(valueText[:0], valuePart); err != nil || keyPart == nil {
				return nil, err
			}
			keyText, err = appendText(keyText[:0], keyPart)
			return keyText, err
		}
		return func(column *vec.Vector, row int32) (key, value []byte, err error) {
			if key, err = encode(&valuesOf[T](column)[row]); err != nil {
				err = fmt.Errorf("%s: %w", s, err)
			}
			return key, valueText, err
		}
	}
}

// ToTopic writes a record for each value.
func ToTopic[T any](in *Node, topic string, split Split[T]) {
	s := in.graph.unnamed("ToTopic", "to_"+stemOf(topic), plan.StreamNode)
	out := s.addOutput(in, &plan.Sink{NewEncoder: newEncoder(s, split)})
	out.Topic = topic
	s.useTopic(topic, "written", !out.Updates)
}

// ToWriter writes a line for each value.
func ToWriter[T any](in *Node, w io.Writer) {
	s := in.graph.unnamed("ToWriter", "to_writer", plan.StreamNode)
	var lines []byte
	s.addOutput(in, &plan.Sink{
		NewEncoder: newEncoder(s, func(v *T) (key, value any) { return nil, v }),
		Deliver: func(_ context.Context, rows *record.Rows, _ func(record.Reject)) (err error) {
			defer s.nameFailure(&err)
			defer guard.Recover(&err)
			lines = lines[:0]
			for _, value := range rows.All() {
				lines = append(append(lines, value...), '\n')
			}
			_, err = w.Write(lines)
			return err
		},
	})
}

func (s *step) nameFailure(err *error) {
	if *err != nil {
		*err = fmt.Errorf("%s: %w", s, *err)
	}
}

func keep[T any](from *vec.Vector, rows vec.Selection) (record.Objects, int) {
	values, kept := valuesOf[T](from), make([]T, len(rows))
	for i, row := range rows {
		kept[i] = values[row]
	}
	return &column[T]{kept}, sizeOf(kept)
}

// ToChannel sends each value.
func ToChannel[T any](in *Node, to chan<- T) {
	s := in.graph.unnamed("ToChannel", "to_channel", plan.StreamNode)
	if to == nil {
		s.failf("the channel is nil")
	}
	s.addOutput(in, &plan.Sink{Keep: keep[T], Deliver: func(ctx context.Context, rows *record.Rows, _ func(record.Reject)) (err error) {
		defer s.nameFailure(&err)
		defer guard.Recover(&err)
		for _, v := range rows.Objects.(*column[T]).values {
			select {
			case to <- v:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	}})
}

// ToFunc calls a function with each value, and rejects those for which it fails.
func ToFunc[T any](in *Node, take func(T) error) {
	s := in.graph.unnamed("ToFunc", "to_func", plan.StreamNode)
	var all vec.Selection
	s.addOutput(in, &plan.Sink{Keep: keep[T], Deliver: func(_ context.Context, rows *record.Rows, reject func(record.Reject)) error {
		var failures vec.Failures
		kept := rows.Objects.(*column[T])
		all = all.All(kept.Len())
		guard.Each(all, &failures, func(row int32) error { return take(kept.values[row]) })
		for _, f := range failures {
			reject(record.Reject{
				Reason: record.Eval, Error: fmt.Sprintf("%s: %v", s, f.Err), Node: s.name, Records: 1, Partition: -1, Offset: -1, Value: kept.Text(f.Row),
			})
		}
		return nil
	}})
}
