package dataflow

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/format/codec"
	"github.com/weir/weir/internal/goapi/guard"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/delta/upsert"
	"github.com/weir/weir/topology/build"
)

// A changeReader says what a record does. The event's row is the encoded value. It and the key are valid until the next call.
type changeReader func(in *record.Batch, row int32) (key []byte, _ format.Event, _ error)

// addUpserts adds a topic's source, and the operator that keeps the last value of each key.
func (s *step) addUpserts(topic, what, formats string, newReader func() changeReader) build.Rows {
	source := &Source{step: s, Wrap: func(any) record.Objects { return nil }, Source: &plan.Source{
		Name: s.name, Topic: topic, OfTable: true, Idle: plan.DefaultIdle, MaxAhead: plan.DefaultMaxAhead,
		Format: format.Plain(format.Text), Described: []string{s.String(), "decodes " + what},
		NewDecoder: func() plan.Decoder { return &changeDecoder{step: s, read: newReader()} },
	}}
	s.graph.sources = append(s.graph.sources, source)
	s.useTopic(topic, "read", false)
	b := s.graph.builder
	// Only the key is in the fingerprint of the rows, so it has the format of the values too.
	stage := b.Source(source.Source, expr.Field{Name: "key", Type: vec.String, Canonical: "go:key(" + formats + ")"}, textField("value"))
	return b.Upsert(s.name, build.Rows{Stage: stage, Fields: slices.Clone(stage.Fields)}, stage.Fields[:1], false)
}

// A changeDecoder fills the key and the value of a table's source.
type changeDecoder struct {
	step  *step
	read  changeReader
	all   vec.Selection
	arena vec.Arena
	out   format.Decoded
}

func (d *changeDecoder) Decode(in *record.Batch, columns []*vec.Vector) *format.Decoded {
	out, rows, keys, values := &d.out, len(in.Values), columns[0], columns[1]
	*out = format.Decoded{Rows: out.Rows[:0], Times: vec.Resize(out.Times, rows), Ops: vec.Resize(out.Ops, rows), Failures: out.Failures[:0]}
	keys.Reset(vec.String, rows)
	values.Reset(vec.String, rows)
	d.arena.Reset()
	d.all = d.all.All(rows)
	guard.Each(d.all, &out.Failures, func(row int32) error {
		if len(in.Values[row]) > format.MaxRecordBytes {
			return format.ErrTooLarge
		}
		key, event, err := d.read(in, row)
		switch {
		case err != nil:
			return err
		case event.Skip:
			out.Skipped++
			return nil
		case event.Partial:
			out.Unchanged = append(out.Unchanged, format.Cell{Row: row, Field: 1})
		}
		keys.Strings[row], values.Strings[row] = d.arena.Keep(key), d.arena.Keep(event.Row)
		out.Rows, out.Ops[row] = append(out.Rows, row), event.Op
		return nil
	})
	for i, f := range out.Failures {
		out.Failures[i].Err = fmt.Errorf("%s: %w", d.step, f.Err)
	}
	return out
}

var errNoKey = errors.New("the record has no Kafka key, which is what tells a table's rows apart")

func kafkaKey(in *record.Batch, row int32) []byte {
	if len(in.Keys) == 0 {
		return nil
	}
	return in.Keys[row]
}

// readKey encodes a record's key. A member that the type lacks is an error, since two rows might differ only in that.
func readKey[K any](dst []byte, keys codec.Codec[K], text []byte) ([]byte, error) {
	var key K
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&key)
	if rest := bytes.TrimSpace(text[decoder.InputOffset():]); err == nil && (len(rest) > 0 || string(bytes.TrimSpace(text)) == "null") {
		err = errors.New("it is not one JSON value other than null")
	}
	if err != nil {
		return dst, fmt.Errorf("the key %.100q: %w", text, err)
	}
	return keys.Append(dst, key)
}

// TableFromTopic reads a topic whose records replace those of their Kafka key. decode has at most one function.
func TableFromTopic[T, K, V any](g *Graph, topic string, decode []func(*record.Batch, int32) (V, error), pair func(K, V) T) *Table[T] {
	s := g.unnamed("table.FromTopic", stemOf(topic), plan.SourceNode)
	keys, values, isTextKey, isJSON := keyCodec[K](s), valueCodec[V](s), isText(reflect.TypeFor[K]()), false
	if len(decode) > 1 {
		s.failf("a source takes one function to decode, not %d", len(decode))
	} else if len(decode) == 0 {
		s.check(codec.CheckJSON(reflect.TypeFor[V]()))
		isJSON = !isText(reflect.TypeFor[V]())
		decode = append(decode, func(in *record.Batch, row int32) (V, error) { return readText[V](vec.AsString(in.Values[row])) })
	}
	rows := s.addUpserts(topic, "upserts", keys.Format+";"+values.Format, func() changeReader {
		var key, value []byte
		return func(in *record.Batch, row int32) (_ []byte, _ format.Event, err error) {
			switch text := kafkaKey(in, row); {
			case text == nil:
				err = errNoKey
			case isTextKey:
				key = append(key[:0], text...)
			default:
				key, err = readKey(key[:0], keys, text)
			}
			if err != nil || in.Values[row] == nil || isJSON && string(bytes.TrimSpace(in.Values[row])) == "null" {
				return key, format.Event{Op: format.OpDelete}, err
			}
			v, err := decode[0](in, row)
			if err == nil {
				value, err = values.Append(value[:0], v)
			}
			return key, format.Event{Op: format.OpPut, Row: value}, err
		}
	})
	return newPairs(s, rows, keys, values, pair)
}

// TableFromDebezium reads a topic of Debezium's events. Rows are stored as JSON with all their columns, so that a value which
// an update leaves out can be taken from the row before.
func TableFromDebezium[T, K, V any](g *Graph, topic string, pair func(K, V) T) *Table[T] {
	s := g.unnamed("table.FromDebezium", stemOf(topic), plan.SourceNode)
	s.check(codec.CheckJSON(reflect.TypeFor[V]()))
	keys, keyType := keyCodec[K](s), reflect.TypeFor[K]()
	isScalar := keyType.Kind() != reflect.Struct || keyType == reflect.TypeFor[time.Time]()
	values := codec.Codec[V]{Decode: func(text string) (v V, _ error) {
		err := json.Unmarshal([]byte(text), &v)
		return v, err
	}}
	rows := s.addUpserts(topic, "Debezium's events", keys.Format+";debezium", func() changeReader {
		var events format.EventReader
		var text, key, value []byte
		return func(in *record.Batch, row int32) ([]byte, format.Event, error) {
			event, err := events.Event(value[:0], vec.AsString(in.Values[row]))
			switch {
			case err != nil:
				return nil, event, fmt.Errorf("the value: %w", err)
			case event.Skip || event.Op == format.OpTruncate:
				return nil, event, nil
			case event.Op == format.OpPut:
				value = event.Row
				if _, err := values.Decode(vec.AsString(value)); err != nil {
					return nil, event, err
				}
			}
			if text, err = events.AppendKey(text[:0], vec.AsString(kafkaKey(in, row)), isScalar); err != nil {
				return nil, event, fmt.Errorf("the key: %w", err)
			}
			key, err = readKey(key[:0], keys, text)
			return key, event, err
		}
	})
	rows.Stage.Origin.(*upsert.Operator).Fill = format.FillObject
	return newPairs(s, rows, keys, values, pair)
}
