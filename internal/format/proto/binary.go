package proto

import (
	"encoding/binary"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/internal/data/vec"
)

// Malformed stands for a place after data that is not Protobuf.
const Malformed = -1

// A Value is one occurrence of a field: a number's bits, or else bytes.
type Value struct {
	Bits  uint64
	Bytes string
}

// ReadVarint returns the number at a place, and the place after it.
func ReadVarint(data string, at int) (uint64, int) {
	var n uint64
	for shift := uint(0); uint(at) < uint(len(data)) && shift < 64; shift += 7 {
		b := data[at]
		n, at = n|uint64(b&0x7F)<<shift, at+1
		if b < 0x80 {
			return n, at
		}
	}
	return 0, Malformed
}

// ReadValue returns the value that follows a tag, and the place after it.
func ReadValue(data string, at int, tag uint64) (Value, int) {
	number, wire := protowire.DecodeTag(tag)
	if at < 0 || number < protowire.MinValidNumber {
		return Value{}, Malformed
	}
	switch rest := vec.AsBytes(data[at:]); {
	case wire == protowire.VarintType:
		bits, end := ReadVarint(data, at)
		return Value{Bits: bits}, end
	case wire == protowire.BytesType:
		if size, start := ReadVarint(data, at); start >= 0 && size <= uint64(len(data)-start) {
			return Value{Bytes: data[start : start+int(size)]}, start + int(size)
		}
	case wire == protowire.Fixed64Type && len(rest) >= 8:
		return Value{Bits: binary.LittleEndian.Uint64(rest)}, at + 8
	case wire == protowire.Fixed32Type && len(rest) >= 4:
		return Value{Bits: uint64(binary.LittleEndian.Uint32(rest))}, at + 4
	case wire == protowire.StartGroupType:
		if inside, size := protowire.ConsumeGroup(number, rest); size >= 0 {
			return Value{Bytes: vec.AsString(inside)}, at + size
		}
	}
	return Value{}, Malformed
}

// Last returns the value that a field which is not repeated has in a message.
func (f *Field) Last(message string) (last Value, present, ok bool) {
	var merged []byte
	for at := 0; at < len(message); {
		tag, start := ReadVarint(message, at)
		var v Value
		v, at = ReadValue(message, start, tag)
		switch number, wire := protowire.DecodeTag(tag); {
		case at < 0, number == f.Number && wire != f.Wire:
			return Value{}, false, false
		case number == f.Number && present && f.Message != nil: // a message in several pieces is all of them
			if merged == nil {
				merged = []byte(last.Bytes)
			}
			merged = append(merged, v.Bytes...)
			last.Bytes = vec.AsString(merged)
		case number == f.Number:
			last, present = v, true
		case slices.Contains(f.rivals, tag):
			present, merged = false, nil
		}
	}
	if !present {
		last = f.Default
	}
	return last, present, true
}

// each calls visit with the items of a repeated field, packed or not, until one of them is malformed.
func (f *Field) each(message string, visit func(Value) bool) (ok bool) {
	for at := 0; at < len(message); {
		tag, start := ReadVarint(message, at)
		var v Value
		v, at = ReadValue(message, start, tag)
		switch number, wire := protowire.DecodeTag(tag); {
		case at < 0:
			return false
		case number != f.Number:
		case wire == f.Wire:
			if !visit(v) {
				return false
			}
		case wire != protowire.BytesType || f.Message != nil:
			return false
		default:
			for i := 0; i < len(v.Bytes); {
				var item Value
				if item, i = ReadValue(v.Bytes, i, protowire.EncodeTag(number, f.Wire)); i < 0 || !visit(item) {
					return false
				}
			}
		}
	}
	return true
}

// Int returns the value of a field that is a whole number, a bool or an enum, if an int64 holds it.
func (f *Field) Int(v Value) (_ int64, ok bool) {
	switch f.Kind {
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		return int64(v.Bits), true
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind, protoreflect.EnumKind:
		return int64(int32(v.Bits)), true
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return int64(uint32(v.Bits)), true
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return int64(v.Bits), v.Bits <= math.MaxInt64
	case protoreflect.Sint32Kind:
		return protowire.DecodeZigZag(v.Bits & math.MaxUint32), true
	case protoreflect.Sint64Kind:
		return protowire.DecodeZigZag(v.Bits), true
	case protoreflect.BoolKind:
		return int64(min(v.Bits, 1)), true
	}
	return 0, false
}
