// Package proto walks Protobuf's binary encoding without building messages.
package proto

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

// Confluent's registry spells out a map as a list of entries with this option, which no compiler takes.
var mapEntryOption = regexp.MustCompile(`option\s+map_entry\s*=\s*true\s*;`)

// A File is a compiled schema. It is read-only, and shared by all workers.
type File struct {
	Messages []*Message // at its top level, or if it has none at that of the file which it imports publicly
	exported []*Message // at the top levels of it and of all such files
	byName   map[protoreflect.FullName]*Message
}

// Compile reads a schema. read returns the text of it and of its imports, or fs.ErrNotExist.
func Compile(name string, read func(name string) (string, error)) (*File, error) {
	var descriptors sync.Map // the names of the files that came as such
	find := func(name string) (protocompile.SearchResult, error) {
		text, err := read(name)
		if known, ok := implied[name]; ok && errors.Is(err, fs.ErrNotExist) {
			text, err = `syntax = "proto3"; `+known, nil
		}
		if err != nil {
			return protocompile.SearchResult{}, fmt.Errorf("%s: %w", name, err)
		}
		// Some clients register a descriptor in base64, and some registries hand it back like that.
		var descriptor descriptorpb.FileDescriptorProto
		if data, err := base64.StdEncoding.DecodeString(text); err == nil && proto.Unmarshal(data, &descriptor) == nil {
			descriptor.Name = &name
			descriptors.Store(name, true)
			addJSONNames(descriptor.MessageType)
			return protocompile.SearchResult{Proto: &descriptor}, nil
		}
		parsed, err := parse(name, text)
		return protocompile.SearchResult{ParseResult: parsed}, err
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(find)), MaxParallelism: 1}
	compiled, err := compiler.Compile(context.Background(), name)
	if err != nil {
		return nil, err
	}
	f := &File{byName: map[protoreflect.FullName]*Message{}}
	for _, file := range withPublicImports(nil, compiled[0]) {
		messages := f.convertAll(file.Messages())
		_, isDescriptor := descriptors.Load(file.Path())
		place(messages, nil, !isDescriptor)
		if f.exported = append(f.exported, messages...); f.Messages == nil {
			f.Messages = messages
		}
	}
	if f.Messages == nil {
		return nil, errors.New("it defines no message")
	}
	return f, nil
}

// withPublicImports appends a file, and then those that it passes on by "import public".
func withPublicImports(files []protoreflect.FileDescriptor, file protoreflect.FileDescriptor) []protoreflect.FileDescriptor {
	if slices.ContainsFunc(files, func(f protoreflect.FileDescriptor) bool { return f.Path() == file.Path() }) {
		return files
	}
	files = append(files, file)
	for i := range file.Imports().Len() {
		if imported := file.Imports().Get(i); imported.IsPublic {
			files = withPublicImports(files, imported.FileDescriptor)
		}
	}
	return files
}

func parse(name, text string) (parser.Result, error) {
	faults := reporter.NewHandler(nil)
	tree, err := parser.Parse(name, strings.NewReader(mapEntryOption.ReplaceAllString(text, "")), faults)
	if err != nil {
		return nil, err
	}
	parsed, err := parser.ResultFromAST(tree, true, faults)
	if err == nil {
		dropCustomOptions(parsed.FileDescriptorProto().ProtoReflect())
	}
	return parsed, err
}

// dropCustomOptions removes options such as (confluent.field_meta) from a part of a descriptor. They never change
// how a record is read, and registries add to theirs from release to release.
func dropCustomOptions(part protoreflect.Message) {
	part.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case !field.IsList():
			dropCustomOptions(value.Message())
		default:
			list, kept := value.List(), 0
			for i := range list.Len() {
				item := list.Get(i).Message()
				if option, ok := item.Interface().(*descriptorpb.UninterpretedOption); !ok || !option.GetName()[0].GetIsExtension() {
					dropCustomOptions(item)
					list.Set(kept, list.Get(i))
					kept++
				}
			}
			list.Truncate(kept)
		}
		return true
	})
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
			if names = append(names, short); found == nil && (name == short || name == m.Name) {
				found = m
			}
			search(m.nested)
		}
	}
	search(f.exported)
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
