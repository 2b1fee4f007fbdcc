// Package avro walks Avro's binary encoding without building values.
package avro

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/avro"

	"github.com/weir/weir/internal/format/jsontext"
)

// A Kind is how a value is encoded.
type Kind uint8

// The kinds. An int is encoded as a Long is.
const (
	Null Kind = iota
	Boolean
	Long
	Float
	Double
	Bytes
	String
	Fixed
	Enum
	Array
	Map
	Record
	Union
)

var kinds = map[string]Kind{
	"null": Null, "boolean": Boolean, "int": Long, "long": Long, "float": Float, "double": Double, "bytes": Bytes, "string": String,
	"fixed": Fixed, "enum": Enum, "array": Array, "map": Map, "record": Record, "error": Record,
}

// A Type is a part of a schema, with its names resolved. It may hold itself.
type Type struct {
	Kind     Kind
	Fields   []Field
	Branches []*Type
	Item     *Type // of an array or map
	Symbols  []string
	Size     int

	// Kafka Connect's name for a logical type that Avro has no word for, and its scale.
	ConnectName, ConnectScale string

	Clock     jsontext.Clock // of a Long that counts time
	Unit      time.Duration
	isDecimal bool
	scale     int
	isUUID    bool
	isJSON    bool
	isEmpty   bool // its values take no bytes
}

// A Field is a part of a record.
type Field struct {
	Name    string
	Aliases []string
	Type    *Type
}

// A Schema is read-only, and shared by all workers.
type Schema struct {
	Root   *Type
	Text   string
	parsed *avro.Schema
}

// Parse reads a schema, after those that define the types it refers to.
func Parse(text string, references ...string) (*Schema, error) {
	parts := append(slices.Clone(references), text)
	s, err := parse(parts)
	if err != nil {
		// Writers and registries let through faults that change no byte, such as a name with a dash or a wrong default.
		for i := range parts {
			parts[i] = withoutRemarks(parts[i])
		}
		if s, _ = parse(parts, avro.WithLaxNames(nil)); s == nil {
			return nil, err
		}
	}
	s.Text = text
	return s, nil
}

func parse(parts []string, options ...avro.SchemaOpt) (_ *Schema, err error) {
	var cache avro.SchemaCache
	s, named := new(Schema), namedTypes{}
	for _, part := range parts {
		if s.parsed, err = cache.Parse(part, options...); err != nil {
			return nil, err
		}
		if s.Root, err = named.convert(s.parsed.Root(), ""); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// withoutRemarks removes what a reader has no use for, and a decimal's mark where the specification says to ignore it.
func withoutRemarks(text string) string {
	var strip func(any)
	strip = func(value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				strip(item)
			}
		case map[string]any:
			precision, _ := value["precision"].(float64)
			scale, _ := value["scale"].(float64)
			if value["logicalType"] == "decimal" && precision < max(scale, 1) {
				delete(value, "logicalType")
			}
			for key, member := range value {
				if strip(member); key == "default" || key == "order" || key == "doc" {
					delete(value, key)
				}
			}
		}
	}
	var schema any
	if json.Unmarshal([]byte(text), &schema) != nil {
		return text
	}
	strip(schema)
	stripped, _ := json.Marshal(schema) // it came from JSON
	return string(stripped)
}

// Equal reports whether two schemas encode values alike.
func (s *Schema) Equal(other *Schema) bool {
	return string(s.parsed.Canonical()) == string(other.parsed.Canonical())
}

// AppendFromJSON encodes a value that is written as JSON. It is for samples, and not quick.
func (s *Schema) AppendFromJSON(dst, text []byte) ([]byte, error) {
	var value any
	if err := s.parsed.DecodeJSON(text, &value); err != nil {
		return nil, err
	}
	return s.parsed.AppendEncode(dst, value)
}

type namedTypes map[string]*Type

func fullName(namespace, name string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func (named namedTypes) convert(n *avro.SchemaNode, namespace string) (_ *Type, err error) {
	kind, isKind := kinds[n.Type]
	if n.Branches != nil {
		kind, isKind = Union, true
	}
	if !isKind {
		for _, name := range []string{fullName(namespace, n.Type), n.Type} {
			if t := named[name]; t != nil {
				return t, nil
			}
		}
		return nil, fmt.Errorf("unknown type %q", n.Type)
	}
	t := &Type{Kind: kind, Symbols: n.Symbols, Size: n.Size, isEmpty: kind == Null || kind == Fixed && n.Size == 0}
	t.isJSON = kind == String && n.LogicalType == "json" // as Weir writes it; Avro has no such type
	if n.OkLogicalType() {
		t.setLogical(n)
	} else {
		parameters, _ := n.Props["connect.parameters"].(map[string]any)
		t.ConnectName, _ = n.Props["connect.name"].(string)
		t.ConnectScale, _ = parameters["scale"].(string)
	}
	if kind == Record || kind == Enum || kind == Fixed {
		name := fullName(n.Namespace, n.Name)
		named[name], namespace = t, name[:max(strings.LastIndexByte(name, '.'), 0)]
	}
	switch kind {
	case Array:
		t.Item, err = named.convert(n.Items, namespace)
	case Map:
		t.Item, err = named.convert(n.Values, namespace)
	case Union:
		t.Branches = make([]*Type, len(n.Branches))
		for i := 0; i < len(n.Branches) && err == nil; i++ {
			t.Branches[i], err = named.convert(&n.Branches[i], namespace)
		}
	case Record:
		isEmpty := true
		for _, f := range n.Fields {
			fieldType, err := named.convert(&f.Type, namespace)
			if err != nil {
				return nil, err
			}
			t.Fields, isEmpty = append(t.Fields, Field{f.Name, f.Aliases, fieldType}), isEmpty && fieldType.isEmpty
		}
		t.isEmpty = isEmpty
	}
	return t, err
}

func (t *Type) setLogical(n *avro.SchemaNode) {
	units := map[string]time.Duration{"millis": time.Millisecond, "micros": time.Microsecond, "nanos": time.Nanosecond}
	clocks := map[string]jsontext.Clock{"timestamp": jsontext.Instant, "local-timestamp": jsontext.WallClock, "time": jsontext.TimeOfDay}
	switch name := n.LogicalType; name {
	case "decimal":
		t.isDecimal, t.scale = true, n.Scale
	case "uuid":
		t.isUUID = t.Kind == Fixed
	case "date":
		t.Clock, t.Unit = jsontext.Date, jsontext.Day
	default:
		if dash := strings.LastIndexByte(name, '-'); dash >= 0 && units[name[dash+1:]] != 0 {
			t.Clock, t.Unit = clocks[name[:dash]], units[name[dash+1:]]
		}
	}
}
