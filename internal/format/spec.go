// Package format turns records into columns, files into records, and rows into JSON.
//
// JSON and CSV each have shortcuts for plain values and a general path for the rest. A shortcut never
// rejects a record: it stops, and the general path has the last word.
package format

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/match"
	"github.com/weir/weir/internal/lang/suggest"
)

// A Kind is a format's name in a job file.
type Kind string

// The formats.
const (
	JSON     Kind = "json"
	CSV      Kind = "csv"
	TSV      Kind = "tsv"
	Text     Kind = "text"
	Regex    Kind = "regex"
	Logfmt   Kind = "logfmt"
	Avro     Kind = "avro"
	Protobuf Kind = "protobuf"
	Parquet  Kind = "parquet"
	ORC      Kind = "orc"
)

// Kinds lists the formats' names.
const Kinds = "json csv tsv text regex logfmt avro protobuf parquet orc"

// IsColumnar reports whether the format is only for whole files, whose rows are read as JSON.
func (k Kind) IsColumnar() bool { return k == Parquet || k == ORC }

// A PathStep is an object's key or an array's index.
type PathStep struct {
	Key     string
	Index   int
	IsIndex bool
}

// A Field is one declared field of a source.
type Field struct {
	Name   string
	Type   vec.Type
	Layout string
	Used   bool       // only used fields are converted
	From   string     // as the job has it; empty for the field's name
	Path   []PathStep // instead of From, where the job has a list
}

// A Config is how a source's records are written.
type Config struct {
	Kind      Kind
	Separator string
	Pattern   string
	Encoding  string
	Nulls     []string
	Fields    []Field
	TimeField int  // -1 for the record's timestamp
	Untimed   bool // the rows have no event time, as a table's
	Zone      *time.Location

	DecimalMark, Thousands string

	Schema  string // the path of its file
	Message string
	Framing string

	Keys KeyFormat
	Each []string // the path of an array whose elements are the rows; nil if a record is one

	// Forwarded says that records are only passed on as they are, so that a value that no field reads may be anything.
	Forwarded bool
	// TimeInputs are the fields that the caller computes the event time from.
	TimeInputs []int

	Changes Changes
	Key     []int // of a source that changes, as indexes in Fields
}

// A Problem is a fault in a Config.
type Problem struct {
	Key     string // the job file's key at fault
	Field   int    // -1 for a key of the source itself
	Message string
}

// A Spec is a checked Config. It is read-only, and shared by all workers.
type Spec struct {
	Config

	fields   []field
	charset  charset
	pattern  *match.Pattern
	preset   *preset
	notation *notation
	schema   schema
	keys     *Spec // whose values are the records' keys
	dialect  dialect
	width    int // the cells of a whole CSV row

	// Only Compile sets these, so that the linker leaves the binary formats out of a program that never calls it.
	newBinaryParser func(*Spec, *jsonParser, *vec.Arena, *schemaCache) *binaryParser
	openColumnar    func(f *File, kind Kind, r, buffered io.Reader) error
	openContainer   func(*File, io.Reader) error
}

// A field is a declared field, with its place in a record worked out.
type field struct {
	Field
	needed bool // used, or the event time
	time   timeLayout

	metadata   metadata
	label      string   // the name of its CSV column or Kafka header; empty for a numbered column
	path       []string // in JSON
	inEnvelope bool     // of Debezium's, and not in its row
	position   int      // its CSV column or its pattern's group; -1 if the file lacks it
}

func (f *field) inValue() bool { return f.metadata == noMetadata }

// A charset is the encoding that records arrive in.
type charset struct {
	name     string            // empty if the bytes were written as UTF-8
	encoding encoding.Encoding // nil if they are UTF-8 by the time they are decoded
}

type problems []Problem

func (p *problems) add(key string, field int, format string, args ...any) {
	*p = append(*p, Problem{key, field, fmt.Sprintf(format, args...)})
}

// Compile checks a Config. It returns a Spec, or else every problem.
func Compile(c Config) (*Spec, []Problem) {
	s, p := compile(c, (*Spec).compileKind)
	if s != nil {
		s.newBinaryParser, s.openColumnar, s.openContainer = newBinaryParser, (*File).openColumnar, (*File).openContainer
	}
	return s, p
}

// Plain returns the Spec of JSON or text records that have no declared fields, as a Go program's do.
func Plain(kind Kind) *Spec {
	compileKind := (*Spec).compileText
	if kind == JSON {
		compileKind = (*Spec).compileJSON
	}
	s, _ := compile(Config{Kind: kind, TimeField: -1}, compileKind) // it has nothing that could be wrong
	return s
}

func compile(c Config, compileKind func(*Spec, *problems)) (*Spec, []Problem) {
	if c.Kind == "" {
		c.Kind = JSON
	}
	if c.Zone == nil {
		c.Zone = time.UTC
	}
	c.Fields = slices.Clone(c.Fields)
	if c.Kind == Text && len(c.Fields) == 0 {
		c.Fields = []Field{{Name: lineField, Type: vec.String, Used: true}}
	}
	for i := range c.Fields {
		c.Fields[i].Used = c.Fields[i].Used || c.Changes != ""
	}
	s := &Spec{Config: c}
	var p problems
	s.compileFields(&p)
	s.compileChanges(&p)
	s.compileEncoding(&p)
	compileKind(s, &p)
	s.compileNotation(&p)
	s.refuseForeignKeys(&p)
	if len(p) > 0 {
		return nil, p
	}
	return s, nil
}

func (s *Spec) compileKind(p *problems) {
	s.compileEach(p)
	s.compileKeys(p)
	switch s.Kind {
	case JSON, Parquet, ORC:
		s.compileJSON(p)
	case Avro, Protobuf:
		s.compileJSON(p)
		s.compileSchema(p)
	case Logfmt:
		s.compileLogfmt(p)
	case CSV, TSV:
		s.compileCSV(p)
	case Text:
		s.compileText(p)
	case Regex:
		s.compileRegex(p)
	default:
		p.add("format", -1, "unknown format %q%s", s.Kind, choices(string(s.Kind), strings.Fields(Kinds)))
	}
}

// treeKinds are the formats whose fields are found by paths.
const treeKinds = "json avro protobuf parquet orc"

// textKinds are the formats whose values are all texts.
const textKinds = "csv tsv text regex logfmt"

func (k Kind) isIn(kinds string) bool { return slices.Contains(strings.Fields(kinds), string(k)) }

func (s *Spec) refuseForeignKeys(p *problems) {
	for _, key := range []struct{ name, value, kinds string }{
		{"separator", s.Separator, "csv"}, {"pattern", s.Pattern, "regex"}, {"encoding", s.Encoding, "json " + textKinds},
		{"decimal_mark", s.DecimalMark, textKinds}, {"thousands", s.Thousands, textKinds},
		{"schema", s.Schema, "avro protobuf"}, {"framing", s.Framing, "avro protobuf"}, {"message", s.Message, "protobuf"},
	} {
		if key.value != "" && !s.Kind.isIn(key.kinds) {
			p.add(key.name, -1, "%s is for format: %s, and this source is %s", key.name, strings.ReplaceAll(key.kinds, " ", " or "), s.Kind)
		}
	}
}

// Dialect lists the settings that change what a record means, for telling one version of a job from another.
func (s *Spec) Dialect() []string {
	dialect := append([]string{string(s.Kind), s.Separator, s.Pattern, s.Encoding}, s.Nulls...)
	if more := []string{s.DecimalMark, s.Thousands, s.schema.text, s.Message, s.Framing}; strings.Join(more, "") != "" {
		dialect = append(dialect, more...)
	}
	if s.Keys.Kind != "" {
		dialect = append(dialect, fmt.Sprintf("keys: %s %q %s %s", s.Keys.Kind, s.keys.schema.text, s.Keys.Message, s.Keys.Framing))
	}
	if s.Each != nil {
		dialect = append(dialect, fmt.Sprintf("each: %q", s.Each))
	}
	if s.Changes != "" {
		dialect = append(dialect, "changes: "+string(s.Changes))
	}
	return dialect
}

func (s *Spec) compileFields(p *problems) {
	for i, declared := range s.Fields {
		f := field{Field: declared, needed: declared.Used || i == s.TimeField}
		if err := s.compileMetadata(&f); err != nil {
			p.add("from", i, "%v", err)
		}
		var err error
		if f.Layout == binaryLayout {
			f.time, _ = newTimeLayout("unix_ms")
			if err := f.checkBinary(); err != nil {
				p.add("layout", i, "%v", err)
			}
		} else if f.time, err = newTimeLayout(f.Layout); err != nil {
			p.add("layout", i, "%v", err)
		} else if f.Layout != "" && f.Type.Item() != vec.Time && f.Type.Item() != vec.Date {
			p.add("layout", i, "layout is for fields of type time or date, and %s has type %s", f.Name, f.Type)
		}
		s.fields = append(s.fields, f)
	}
	if s.TimeField >= len(s.Fields) || s.TimeField >= 0 && s.Fields[s.TimeField].Type != vec.Time {
		p.add("time", -1, "the event time must be a field of type time")
	}
}

// from returns the one name or number that a field is read from, in formats that have no nesting.
func (f *field) from() (name string, mayBeNumber, ok bool) {
	switch {
	case len(f.Path) > 0:
		return f.Path[0].Key, false, len(f.Path) == 1 && !f.Path[0].IsIndex
	case f.From != "":
		return f.From, true, true
	}
	return f.Name, false, true
}

// steps returns the keys and indexes that a field is read from, in formats that nest.
func (f *field) steps() (path []string) {
	if len(f.Path) == 0 {
		return strings.Split(cmp.Or(f.From, f.Name), ".")
	}
	for _, step := range f.Path {
		if step.IsIndex {
			step.Key = strconv.Itoa(step.Index)
		}
		path = append(path, step.Key)
	}
	return path
}

// choices ends a message about an unknown word with the one meant, or else with all that are known.
func choices(word string, known []string) string {
	if meant, ok := suggest.Closest(word, known); ok {
		return fmt.Sprintf("; did you mean %q?", meant)
	}
	return "; expected one of " + quoteList(known)
}
