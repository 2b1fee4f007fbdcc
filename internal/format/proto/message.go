package proto

import (
	"math"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A Message is a message's type. It may hold itself.
type Message struct {
	Name   string
	Fields []*Field
	// IsValue is set for the well-known types that stand for one value, such as a time.
	IsValue bool

	descriptor protoreflect.MessageDescriptor
	nested     []*Message
	written    []*Message // those of them that its indexes count
	indexes    []int      // that lead to it in its file
}

// A Field is a part of a message.
type Field struct {
	Name, JSONName string
	Number         protowire.Number
	Kind           protoreflect.Kind
	Wire           protowire.Type
	IsRepeated     bool // or a map
	Message        *Message
	Symbols        map[int64]string // of an enum

	// An absent field has its default, unless it can be told from that. Then it is null.
	Default    Value
	IsNullable bool

	isMap  bool
	rivals []uint64 // the tags of the other fields in its oneof
}

func (f *File) convertAll(descriptors protoreflect.MessageDescriptors) (messages []*Message) {
	for i := range descriptors.Len() {
		messages = append(messages, f.convert(descriptors.Get(i)))
	}
	return messages
}

func (f *File) convert(d protoreflect.MessageDescriptor) *Message {
	if m := f.byName[d.FullName()]; m != nil {
		return m
	}
	m := &Message{Name: string(d.FullName()), descriptor: d}
	f.byName[d.FullName()] = m
	for i := range d.Fields().Len() {
		m.Fields = append(m.Fields, f.convertField(d.Fields().Get(i)))
	}
	m.nested, m.IsValue = f.convertAll(d.Messages()), m.isWellKnown()
	return m
}

func (f *File) convertField(d protoreflect.FieldDescriptor) *Field {
	field := &Field{
		Name: string(d.Name()), JSONName: d.JSONName(), Number: d.Number(), Kind: d.Kind(), Wire: wireType(d.Kind()),
		IsRepeated: d.Cardinality() == protoreflect.Repeated, IsNullable: d.HasPresence() && !d.HasDefault(),
	}
	if d.Message() != nil {
		field.Message, field.isMap = f.convert(d.Message()), field.IsRepeated && isEntry(d.Message())
	} else if !field.IsRepeated {
		field.Default = defaultOf(d)
	}
	if enum := d.Enum(); enum != nil {
		field.Symbols = map[int64]string{}
		for i := enum.Values().Len() - 1; i >= 0; i-- { // of several names, the first counts
			field.Symbols[int64(enum.Values().Get(i).Number())] = string(enum.Values().Get(i).Name())
		}
	}
	if oneof := d.ContainingOneof(); oneof != nil {
		for i := range oneof.Fields().Len() {
			if rival := oneof.Fields().Get(i); rival.Number() != field.Number {
				field.rivals = append(field.rivals, protowire.EncodeTag(rival.Number(), wireType(rival.Kind())))
			}
		}
	}
	return field
}

// isEntry recognises a map's entries, also where they are spelled out.
func isEntry(d protoreflect.MessageDescriptor) bool {
	fields := d.Fields()
	return strings.HasSuffix(string(d.Name()), "Entry") && d.Parent() != d.ParentFile() && fields.Len() == 2 &&
		fields.Get(0).Name() == "key" && fields.Get(0).Message() == nil && fields.Get(1).Name() == "value" &&
		fields.Get(0).Cardinality() != protoreflect.Repeated && fields.Get(1).Cardinality() != protoreflect.Repeated
}

// HasRivals reports whether the field shares a oneof, so that a later field may unset it.
func (f *Field) HasRivals() bool { return len(f.rivals) > 0 }

func wireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type
	}
	return protowire.VarintType
}

func defaultOf(d protoreflect.FieldDescriptor) Value {
	switch value := d.Default(); d.Kind() {
	case protoreflect.StringKind:
		return Value{Bytes: value.String()}
	case protoreflect.BytesKind:
		return Value{Bytes: string(value.Bytes())}
	case protoreflect.BoolKind:
		return Value{Bits: protowire.EncodeBool(value.Bool())}
	case protoreflect.EnumKind:
		return Value{Bits: uint64(value.Enum())}
	case protoreflect.FloatKind:
		return Value{Bits: uint64(math.Float32bits(float32(value.Float())))}
	case protoreflect.DoubleKind:
		return Value{Bits: math.Float64bits(value.Float())}
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		return Value{Bits: protowire.EncodeZigZag(value.Int())}
	case protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.Fixed32Kind, protoreflect.Fixed64Kind:
		return Value{Bits: value.Uint()}
	default:
		return Value{Bits: uint64(value.Int())}
	}
}
