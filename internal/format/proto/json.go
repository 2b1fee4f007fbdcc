package proto

import (
	"math"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/internal/format/jsontext"
)

const (
	maxDepth     = 256
	maxJSONBytes = 64 << 20
)

// Timestamp is the name of the well-known type for times.
const Timestamp = "google.protobuf.Timestamp"

// AppendJSON writes the value that a field has in a message. It is not ok if the message is malformed.
func (f *Field) AppendJSON(dst []byte, message string) (_ []byte, ok bool) {
	return f.appendJSON(dst, message, 0)
}

func (f *Field) appendJSON(dst []byte, message string, depth int) (_ []byte, ok bool) {
	if !f.IsRepeated {
		v, present, ok := f.Last(message)
		if !ok || !present && f.IsNullable {
			return append(dst, "null"...), ok
		}
		return f.appendValue(dst, v, depth)
	}
	brackets := "[]"
	if f.isMap {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	ok = f.each(message, func(v Value) (ok bool) {
		if dst = jsontext.AppendComma(dst); f.isMap {
			dst, ok = f.Message.appendEntry(dst, v.Bytes, depth)
		} else {
			dst, ok = f.appendValue(dst, v, depth)
		}
		return ok
	})
	return append(dst, brackets[1]), ok
}

func (m *Message) appendEntry(dst []byte, entry string, depth int) (_ []byte, ok bool) {
	keyField, valueField := m.Fields[0], m.Fields[1]
	key, _, keyOK := keyField.Last(entry)
	value, _, valueOK := valueField.Last(entry)
	if keyField.Kind == protoreflect.StringKind {
		dst = jsontext.AppendString(dst, key.Bytes)
	} else {
		dst, _ = keyField.appendValue(append(dst, '"'), key, depth)
		dst = append(dst, '"')
	}
	dst, ok = valueField.appendValue(append(dst, ':'), value, depth)
	return dst, ok && keyOK && valueOK
}

func (f *Field) appendValue(dst []byte, v Value, depth int) (_ []byte, ok bool) {
	n, isInt := f.Int(v)
	switch {
	case f.Message != nil:
		return f.Message.appendJSON(dst, v.Bytes, depth+1)
	case f.Kind == protoreflect.StringKind:
		return jsontext.AppendString(dst, v.Bytes), true
	case f.Kind == protoreflect.BytesKind:
		return jsontext.AppendBytes(dst, v.Bytes), true
	case f.Kind == protoreflect.BoolKind:
		return strconv.AppendBool(dst, n != 0), true
	case f.Kind == protoreflect.FloatKind:
		return jsontext.AppendFloat(dst, float64(math.Float32frombits(uint32(v.Bits))), 32), true
	case f.Kind == protoreflect.DoubleKind:
		return jsontext.AppendFloat(dst, math.Float64frombits(v.Bits), 64), true
	case f.Symbols[n] != "":
		return jsontext.AppendString(dst, f.Symbols[n]), true
	case isInt:
		return strconv.AppendInt(dst, n, 10), true
	}
	return strconv.AppendUint(dst, v.Bits, 10), true
}

// AppendJSON writes a whole message. It is not ok if the message is malformed.
func (m *Message) AppendJSON(dst []byte, message string) (_ []byte, ok bool) {
	return m.appendJSON(dst, message, 0)
}

func (m *Message) appendJSON(dst []byte, message string, depth int) (_ []byte, ok bool) {
	if depth > maxDepth || len(dst) > maxJSONBytes {
		return dst, false
	}
	if m.IsValue {
		return m.appendWellKnown(dst, message, depth)
	}
	dst, ok = append(dst, '{'), true
	for i := 0; i < len(m.Fields) && ok; i++ {
		dst, ok = m.Fields[i].appendJSON(jsontext.AppendKey(dst, m.Fields[i].Name), message, depth)
	}
	return append(dst, '}'), ok
}

func (m *Message) isWellKnown() bool {
	switch m.Name {
	case Timestamp, "google.protobuf.Duration":
		return len(m.Fields) == 2
	case "google.type.Date", "confluent.type.Decimal":
		return len(m.Fields) == 3
	case "google.protobuf.Value":
		return len(m.Fields) > 0
	case "google.protobuf.Struct", "google.type.Decimal":
		return len(m.Fields) == 1
	}
	return strings.HasPrefix(m.Name, "google.protobuf.") && strings.HasSuffix(m.Name, "Value") && len(m.Fields) == 1
}

// Parts returns the first fields of a well-known message that is made of a few plain ones.
func (m *Message) Parts(message string) (parts [3]Value, ok bool) {
	for at := 0; at < len(message); {
		tag, start := ReadVarint(message, at)
		var v Value
		if v, at = ReadValue(message, start, tag); at < 0 {
			return parts, false
		}
		if i := tag>>3 - 1; i < uint64(min(len(m.Fields), len(parts))) {
			if parts[i] = v; tag&7 != uint64(m.Fields[i].Wire) {
				return parts, false
			}
		}
	}
	return parts, true
}

func (m *Message) appendWellKnown(dst []byte, message string, depth int) (_ []byte, ok bool) {
	if len(m.Fields) == 1 {
		return m.Fields[0].appendJSON(dst, message, depth)
	}
	if m.Name == "google.protobuf.Value" {
		for _, f := range m.Fields[1:] { // the first stands for null
			if v, present, ok := f.Last(message); !ok {
				return dst, false
			} else if present {
				return f.appendValue(dst, v, depth)
			}
		}
		return append(dst, "null"...), true
	}
	parts, ok := m.Parts(message)
	first, second, third := int64(parts[0].Bits), int64(int32(parts[1].Bits)), int(int32(parts[2].Bits))
	switch m.Name {
	case Timestamp:
		return jsontext.AppendTime(dst, time.Unix(first, second), jsontext.Instant), ok
	case "google.type.Date":
		return jsontext.AppendTime(dst, time.Date(int(first), time.Month(second), third, 0, 0, 0, 0, time.UTC), jsontext.Date), ok
	case "confluent.type.Decimal":
		return jsontext.AppendDecimal(dst, parts[0].Bytes, third), ok
	}
	return jsontext.AppendFloat(dst, float64(first)+float64(second)/1e9, 64), ok
}
