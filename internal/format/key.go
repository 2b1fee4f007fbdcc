package format

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/registry"
)

// KeyKinds lists the formats of keys.
const KeyKinds = "json avro protobuf"

// A KeyFormat is how a source's Kafka keys are written. The zero value is for plain text.
type KeyFormat struct {
	Kind                     Kind
	Schema, Message, Framing string // as those of a Config
}

func keyOf(in *record.Batch, row int32) []byte {
	if len(in.Keys) == 0 {
		return nil
	}
	return in.Keys[row]
}

// compileKeyPart notes the path of a field that is read from within the key, and reports whether it is one.
func (s *Spec) compileKeyPart(f *field) (is bool, _ error) {
	path, hasFormat := f.steps(), s.Keys.Kind != ""
	switch {
	case path[0] != "$key", len(f.Path) > 0 && !hasFormat, len(path) == 1 && (!hasFormat || f.Layout == binaryLayout):
		return false, nil
	case !hasFormat && s.Changes != Debezium:
		return true, fmt.Errorf("%s is a path into the key, so the source needs a key_format: json, avro or protobuf", f.From)
	case slices.Contains(path, ""):
		return true, fmt.Errorf("the path %q has an empty step; for a key with dots in it, write a list such as [$key, a.b]", f.From)
	}
	f.metadata, f.path = recordKeyPart, path[1:]
	return true, nil
}

// compileKeys makes a Spec whose values are the source's keys.
func (s *Spec) compileKeys(p *problems) {
	k := s.Keys
	for _, key := range []struct{ name, value, kinds string }{
		{"key_schema", k.Schema, "avro protobuf"}, {"key_framing", k.Framing, "avro protobuf"}, {"key_message", k.Message, "protobuf"},
	} {
		if key.value != "" && !k.Kind.isIn(key.kinds) {
			p.add(key.name, -1, "%s is for key_format: %s", key.name, strings.ReplaceAll(key.kinds, " ", " or "))
			return
		}
	}
	s.keys = &Spec{Config: Config{Kind: k.Kind, Schema: k.Schema, Message: k.Message, Framing: k.Framing}, fields: slices.Clone(s.fields)}
	if k.Kind == "" {
		s.keys.Kind = Avro // of Debezium's, if they are not JSON
	}
	for i := range s.keys.fields {
		if f := &s.keys.fields[i]; f.metadata == recordKeyPart {
			f.metadata = noMetadata
		} else {
			f.metadata = recordKey
		}
	}
	var own problems
	if s.keys.isBinary() {
		s.keys.compileSchema(&own)
	}
	for _, problem := range own {
		if problem.Field < 0 {
			problem.Key = "key_" + problem.Key
			problem.Message = strings.NewReplacer("set message", "set key_message", "file in schema", "file in key_schema").Replace(problem.Message)
		}
		*p = append(*p, problem)
	}
}

// A keyParser reads fields from within records' keys.
type keyParser struct {
	kind       Kind // empty for Debezium's keys, which are JSON or Avro whatever the values are
	json       *jsonParser
	binary     *binaryParser
	registered *schemaCache
}

func (s *Spec) newKeyParser(d *Decoder, columns []*column, pathOf func(*column) []string) *keyParser {
	p := &keyParser{kind: s.Keys.Kind, json: newJSONParser(&d.arena, columns, pathOf), registered: d.newSchemaCache(s.keys.Kind)}
	p.json.takesArrays, p.registered.ofKeys = true, true
	if p.kind != JSON {
		p.binary = s.newBinaryParser(s.keys, p.json, &d.arena, p.registered)
	}
	return p
}

// read fills the parser's columns, which are null for a record without a key.
func (p *keyParser) read(in *record.Batch, row int32) error {
	key := keyOf(in, row)
	clearNulls(p.json.columns, row)
	err := errNullPayload
	if len(key) > 0 || key != nil && p.binary != nil && p.binary.takesEmpty {
		err = p.parse(vec.AsString(key), row)
	}
	switch {
	case errors.Is(err, errNullPayload):
		setNulls(p.json.columns, row)
	case err != nil:
		cause := strings.Replace(err.Error(), "set the source's format", "set the source's key_format", 1)
		return fmt.Errorf("the key, as %s: %s", cmp.Or(p.kind, "Debezium writes it"), cause)
	}
	return nil
}

func (p *keyParser) parse(key string, row int32) error {
	_, rest, hasHeader := registry.CutHeader(key)
	switch {
	case p.kind == JSON && hasHeader, p.kind == "" && hasHeader && looksLikeJSON(rest):
		return p.json.parse(rest, row)
	case p.kind == JSON && key == "null":
		return errNullPayload
	case p.kind == JSON, p.kind == "" && !hasHeader:
		return p.json.parse(key, row)
	case p.binary.own == nil && !p.registered.registry.IsSet():
		return registry.ErrNotSet
	}
	return p.binary.parse(key, row)
}
