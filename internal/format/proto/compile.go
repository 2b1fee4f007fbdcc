// Package proto walks Protobuf's binary encoding without building messages.
package proto

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

// implied are files that registries know by themselves, so that schemas import them without a reference.
var implied = map[string]string{
	"confluent/meta.proto": `package confluent; import "google/protobuf/descriptor.proto";
		message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
		extend google.protobuf.FileOptions { Meta file_meta = 1088; }
		extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
		extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
		extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
		extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }`,
	"confluent/type/decimal.proto": `package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`,
	"google/type/date.proto":       `package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }`,
	"google/type/decimal.proto":    `package google.type; message Decimal { string value = 1; }`,
	"google/type/latlng.proto":     `package google.type; message LatLng { double latitude = 1; double longitude = 2; }`,
	"google/type/money.proto":      `package google.type; message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }`,
	"google/type/timeofday.proto":  `package google.type; message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }`,
}

// Confluent's registry spells out a map as a list of entries with this option, which no compiler takes.
var mapEntryOption = regexp.MustCompile(`option\s+map_entry\s*=\s*true\s*;`)

// A File is a compiled schema. It is read-only, and shared by all workers.
type File struct {
	Messages []*Message // at its top level
	byName   map[protoreflect.FullName]*Message
}

// Compile reads a schema. read returns the text of it and of its imports, or fs.ErrNotExist.
func Compile(name string, read func(name string) (string, error)) (*File, error) {
	find := func(name string) (protocompile.SearchResult, error) {
		text, err := read(name)
		if known, ok := implied[strings.Replace(name, "confluent/types/", "confluent/type/", 1)]; ok && errors.Is(err, fs.ErrNotExist) {
			text, err = `syntax = "proto3"; `+known, nil
		}
		if err != nil {
			return protocompile.SearchResult{}, fmt.Errorf("%s: %w", name, err)
		}
		// Some clients register a descriptor in base64, and some registries hand it back like that.
		var descriptor descriptorpb.FileDescriptorProto
		if data, err := base64.StdEncoding.DecodeString(text); err == nil && proto.Unmarshal(data, &descriptor) == nil {
			descriptor.Name = &name
			addJSONNames(descriptor.MessageType)
			return protocompile.SearchResult{Proto: &descriptor}, nil
		}
		return protocompile.SearchResult{Source: strings.NewReader(mapEntryOption.ReplaceAllString(text, ""))}, nil
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(find)), MaxParallelism: 1}
	compiled, err := compiler.Compile(context.Background(), name)
	if err != nil {
		return nil, err
	}
	f := &File{byName: map[protoreflect.FullName]*Message{}}
	if f.Messages = f.convertAll(compiled[0].Messages()); len(f.Messages) == 0 {
		return nil, errors.New("it defines no message")
	}
	f.place(f.Messages, nil)
	return f, nil
}

// addJSONNames supplies what generated code leaves out of its descriptors, and the compiler insists on.
func addJSONNames(messages []*descriptorpb.DescriptorProto) {
	for _, m := range messages {
		for _, field := range m.Field {
			if field.JsonName == nil {
				words := strings.Split(field.GetName(), "_")
				for i, word := range words[1:] {
					words[i+1] = strings.ToUpper(word[:min(len(word), 1)]) + word[min(len(word), 1):]
				}
				field.JsonName = new(strings.Join(words, ""))
			}
		}
		addJSONNames(m.NestedType)
	}
}

// Find returns the message with a name, which may lack its package. Else it returns the names that there are.
func (f *File) Find(name string) (found *Message, names []string) {
	var search func([]*Message)
	search = func(messages []*Message) {
		for _, m := range messages {
			if isEntry(m.descriptor) {
				continue
			}
			short := strings.TrimPrefix(m.Name, string(m.descriptor.ParentFile().Package())+".")
			if names = append(names, short); name == short || name == m.Name {
				found = m
			}
			search(m.nested)
		}
	}
	search(f.Messages)
	return found, names
}

// AppendFromJSON encodes a message that is written as JSON. It is for samples, and not quick.
func (m *Message) AppendFromJSON(dst, text []byte) ([]byte, error) {
	message := dynamicpb.NewMessage(m.descriptor)
	if err := protojson.Unmarshal(text, message); err != nil {
		return nil, err
	}
	return proto.MarshalOptions{Deterministic: true}.MarshalAppend(dst, message)
}
