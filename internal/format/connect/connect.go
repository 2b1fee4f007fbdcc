// Package connect reads Kafka Connect's schemas, and rewrites values of its logical types as the JSON that fields read.
package connect

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/format/jsontext"
)

// A Logical says how a value differs from what it stands for.
type Logical uint8

// The logical types.
const (
	None            Logical = iota
	Decimal                 // bytes that count units of the schema's scale
	VariableDecimal         // a struct of such bytes and their scale
	Count                   // units since the epoch, or since midnight
	Document                // JSON in a string
	Unzoned                 // ISO 8601 that ends in Z, although its column has no zone
)

// A Type is a part of a schema.
type Type struct {
	Kind   string // Connect's own word, such as "int64" or "struct"
	Name   string // of its logical type or struct
	Field  string // its name in the struct around it
	Fields []*Type
	Item   *Type // of an array or map

	Logical Logical
	Scale   int
	Clock   jsontext.Clock
	Unit    time.Duration
}

var kinds = strings.Fields("struct array map string bytes boolean int8 int16 int32 int64 float double float32 float64")

// DocumentName is the name of a Document.
const DocumentName = "io.debezium.data.Json"

var logicalTypes = map[string]Type{
	"org.apache.kafka.connect.data.Decimal":   {Logical: Decimal},
	"org.apache.kafka.connect.data.Date":      {Logical: Count, Clock: jsontext.Date, Unit: jsontext.Day},
	"org.apache.kafka.connect.data.Time":      {Logical: Count, Clock: jsontext.TimeOfDay, Unit: time.Millisecond},
	"org.apache.kafka.connect.data.Timestamp": {Logical: Count, Clock: jsontext.Instant, Unit: time.Millisecond},
	"io.debezium.data.VariableScaleDecimal":   {Logical: VariableDecimal},
	DocumentName:                              {Logical: Document},
	"io.debezium.time.Date":                   {Logical: Count, Clock: jsontext.Date, Unit: jsontext.Day},
	"io.debezium.time.Time":                   {Logical: Count, Clock: jsontext.TimeOfDay, Unit: time.Millisecond},
	"io.debezium.time.MicroTime":              {Logical: Count, Clock: jsontext.TimeOfDay, Unit: time.Microsecond},
	"io.debezium.time.NanoTime":               {Logical: Count, Clock: jsontext.TimeOfDay, Unit: time.Nanosecond},
	"io.debezium.time.Timestamp":              {Logical: Count, Clock: jsontext.WallClock, Unit: time.Millisecond},
	"io.debezium.time.MicroTimestamp":         {Logical: Count, Clock: jsontext.WallClock, Unit: time.Microsecond},
	"io.debezium.time.NanoTimestamp":          {Logical: Count, Clock: jsontext.WallClock, Unit: time.Nanosecond},
	"io.debezium.time.ZonedTimestamp":         {Clock: jsontext.Instant},
	"io.debezium.time.IsoDate":                {Logical: Unzoned, Clock: jsontext.Date},
	"io.debezium.time.IsoTime":                {Logical: Unzoned, Clock: jsontext.TimeOfDay},
	"io.debezium.time.IsoTimestamp":           {Logical: Unzoned, Clock: jsontext.WallClock},
}

// Named returns a type with what its name says about it. A decimal needs its scale, which Connect gives as text.
func Named(name, scale string) *Type {
	t := logicalTypes[name]
	if t.Name = name; t.Logical == Decimal {
		var err error
		if t.Scale, err = strconv.Atoi(scale); err != nil {
			t.Logical = None
		}
	}
	return &t
}

// written is a schema as Connect's JsonConverter writes it.
type written struct {
	Type, Name, Field string
	Parameters        struct{ Scale json.Number }
	Fields            []*written
	Items, Values     *written
}

// Parse reads the "schema" member of a record. It returns nil for what is no schema of Connect's.
func Parse(schema string) *Type {
	var w written
	if json.Unmarshal([]byte(schema), &w) != nil || !slices.Contains(kinds, w.Type) || w.Type == "struct" && w.Fields == nil {
		return nil
	}
	return w.convert()
}

func (w *written) convert() *Type {
	if w == nil {
		return nil
	}
	t := Named(w.Name, string(w.Parameters.Scale))
	t.Kind, t.Field, t.Item = w.Type, w.Field, w.Items.convert()
	if w.Values != nil {
		t.Item = w.Values.convert()
	}
	for _, f := range w.Fields {
		if f != nil {
			t.Fields = append(t.Fields, f.convert())
		}
	}
	return t
}

// At returns the type at a path, or nil. It may be called on nil.
func (t *Type) At(path ...string) *Type {
	switch {
	case t == nil || len(path) == 0:
		return t
	case t.Item != nil:
		return t.Item.At(path[1:]...)
	}
	for _, f := range t.Fields {
		if f.Field == path[0] {
			return f.At(path[1:]...)
		}
	}
	return nil
}

// HasLogical reports whether AppendPlain could change a value. It may be called on nil.
func (t *Type) HasLogical() bool {
	return t != nil && (t.Logical != None || t.Item.HasLogical() || slices.ContainsFunc(t.Fields, (*Type).HasLogical))
}

// WithoutDocuments changes a type, which may be nil, so that its documents stay strings. It returns the type.
func (t *Type) WithoutDocuments() *Type {
	if t == nil {
		return nil
	}
	if t.Item.WithoutDocuments(); t.Logical == Document {
		t.Logical = None
	}
	for _, f := range t.Fields {
		f.WithoutDocuments()
	}
	return t
}
