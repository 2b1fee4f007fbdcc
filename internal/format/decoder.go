package format

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/registry"
)

// MaxRecordBytes is the size of the largest record that is decoded.
const MaxRecordBytes = 16 << 20

// A parser reads one format.
type parser interface {
	// parse fills a row of its columns from a record that is not blank.
	parse(text string, row int32) error
}

// A Decoder turns batches of records into columns. Each worker has its own.
type Decoder struct {
	spec       *Spec
	parser     parser         // nil if values are not parsed
	binary     *binaryParser  // the parser, if it is one
	keys       *keyParser     // nil unless fields are read from within the key
	changes    *changeDecoder // nil for a source that appends
	registered *schemaCache   // of the parser
	caches     []*schemaCache // that one, and those for keys and second passes
	cutter     record.Cutter  // see ownCutter
	batch      *record.Batch  // at hand
	columns    []*column
	metadata   []*column
	helpers    []*column // that are no declared field
	eventTime  *column   // nil for the record's timestamp
	untimed    bool
	padding    string // what a blank record may be made of
	transcoder transcoder
	arena      vec.Arena

	ownTimes vec.Vector // the event times, unless the caller has a column for them
	decoded  Decoded
}

// Decoded says what became of each record of a batch.
type Decoded struct {
	Rows     vec.Selection // the good ones
	Times    []int64       // the event time, by row
	Failures vec.Failures  // settled
	Skipped  int           // blank lines and tombstones

	// These are nil for a source that appends.
	Ops       []Op   // by row
	Unchanged []Cell // ascending: where Debezium left out a large value that has not changed. The column is null there.

	repeated []repeatedTime // by row
}

// newBareDecoder returns a decoder without columns or a parser.
func (s *Spec) newBareDecoder() *Decoder {
	d := &Decoder{spec: s, untimed: s.Untimed, transcoder: s.charset.decoder(), padding: s.dialect.padding()}
	d.registered = d.newSchemaCache(s.Kind)
	return d
}

// Decoder returns a new Decoder.
func (s *Spec) Decoder() *Decoder {
	d := s.newBareDecoder()
	var inValue, inKey []*column
	for i := range s.fields {
		if !s.fields[i].needed {
			continue
		}
		c := s.newColumn(i, &d.arena)
		c.repeated = &d.decoded.repeated
		d.columns = append(d.columns, c)
		if c.isEventTime {
			d.eventTime = c
		}
		if c.inValue() {
			inValue = append(inValue, c)
		} else {
			d.metadata = append(d.metadata, c)
		}
		if c.metadata == recordKeyPart {
			inKey = append(inKey, c)
		}
	}
	if inKey != nil {
		d.keys = s.newKeyParser(d, inKey, ownPath)
	}
	if s.Changes != "" {
		d.changes = s.newChangeDecoder(d)
	}
	if s.Changes == Debezium {
		d.changes.envelope = s.newEnvelope(d, inValue)
		inValue = append(inValue, d.changes.envelope.op)
	}
	switch {
	case s.isOpaque():
		return d
	case s.Each != nil:
		rows := newJSONParser(&d.arena, inValue, ownPath)
		d.parser, rows.unwraps = rows, false
		return d
	}
	switch s.Kind {
	case JSON, Parquet, ORC:
		if d.setTreeParser(s, inValue); s.startsWithIndexes(1) {
			d.parser = oneRowParser{d.parser, func(text string) bool { return s.opensList(trimSpace(text)) }}
		}
	case Avro, Protobuf:
		d.setTreeParser(s, inValue)
	case Logfmt:
		d.parser = newLogfmtParser(inValue, &d.arena)
	case CSV, TSV:
		d.parser = newCSVParser(s, inValue, &d.arena)
	case Regex:
		if d.parser = newRegexParser(s, d, inValue); !s.spansLines() {
			d.parser = oneRowParser{d.parser, func(text string) bool { return strings.IndexByte(text, '\n') >= 0 }}
		}
	default:
		d.parser = textParser{inValue}
	}
	return d
}

// newTreeParser returns a parser of values for a format whose fields are found by paths.
func (s *Spec) newTreeParser(d *Decoder, registered *schemaCache, columns []*column, pathOf func(*column) []string) parser {
	tree := newJSONParser(&d.arena, columns, pathOf)
	tree.takesArrays, tree.spellsWrapping = s.startsWithIndexes(1), s.spellsWrapping()
	if s.isBinary() {
		return s.newBinaryParser(s, tree, &d.arena, registered)
	}
	return tree
}

func (d *Decoder) setTreeParser(s *Spec, columns []*column) {
	d.parser = s.newTreeParser(d, d.registered, columns, ownPath)
	d.binary, _ = d.parser.(*binaryParser)
}

// newHelper returns a column of text for the decoder's own use.
func (d *Decoder) newHelper(name string, path ...string) *column {
	c := &column{field: &field{Field: Field{Name: name, Type: vec.String}, path: path}, arena: &d.arena, vector: new(vec.Vector), unit: 1}
	d.helpers = append(d.helpers, c)
	return c
}

func (d *Decoder) newSchemaCache(kind Kind) *schemaCache {
	d.caches = append(d.caches, &schemaCache{registry: new(registry.Client), kind: kind})
	return d.caches[len(d.caches)-1]
}

// With gives the decoder a Schema Registry, unless the client is nil. It returns the decoder.
func (d *Decoder) With(client *registry.Client) *Decoder {
	for _, c := range d.caches {
		c.registry = cmp.Or(client, c.registry)
	}
	return d
}

// Decode resets and fills columns[f] for each used field f, with in.Values[i] as row i.
// If a message holds several rows, it splits in first: see record.Batch.Split.
// The result and the columns' strings are valid until the next call, and while in's bytes are unchanged.
func (d *Decoder) Decode(in *record.Batch, columns []*vec.Vector) *Decoded {
	out := &d.decoded
	for _, c := range d.caches {
		c.startBatch(in)
	}
	if d.spec.Each != nil && !in.IsCut() && len(in.Values) > 0 {
		d.split(in)
	}
	d.batch = in
	d.reset(len(in.Values), columns)
	switch {
	case d.spec.Each != nil:
		d.decodeElements(in)
		return out
	case d.changes != nil:
		if !d.decodeChanges(in) {
			return d.Decode(in, columns)
		}
		return out
	case d.parser == nil:
		d.decodeOpaque(in)
		return out
	case d.binary != nil:
		d.decodeBinary(in)
		return out
	}
	for i, value := range in.Values {
		row := int32(i)
		text, err := vec.AsString(value), error(nil)
		if text == "" || text[0] <= ' ' || text[0] >= utf8.RuneSelf || text[0] == d.padding[0] || text[len(text)-1] < ' ' ||
			len(text) > MaxRecordBytes || d.transcoder.transformer != nil {
			text, err = d.textOf(value)
		}
		if err == nil {
			err = d.parser.parse(text, row)
		}
		if err == nil && (len(d.metadata) > 0 || d.eventTime == nil || d.eventTime.vector.HasNulls()) {
			err = d.finish(in, row)
		}
		switch {
		case err == nil:
			out.Rows = append(out.Rows, row)
		case !errors.Is(err, errSkip) && d.splits(in, value):
			return d.Decode(in, columns)
		default:
			d.note(row, err)
		}
	}
	return out
}

// note records what has become of a row.
func (d *Decoder) note(row int32, err error) {
	switch out := &d.decoded; {
	case err == nil:
		out.Rows = append(out.Rows, row)
	case errors.Is(err, errSkip), errors.Is(err, errNullPayload):
		out.Skipped++
	default:
		out.Failures.Add(row, err)
	}
}

// textOf returns a value as its parser takes it, or errSkip for a blank one.
func (d *Decoder) textOf(value []byte) (text string, err error) {
	text = vec.AsString(value)
	switch {
	case len(value) > MaxRecordBytes:
		return "", ErrTooLarge
	case d.binary != nil && len(value) == 0 && (value == nil || !d.binary.takesEmpty):
		return "", errSkip
	case d.binary != nil:
		return text, nil
	case d.transcoder.transformer != nil:
		text = d.arena.Keep(vec.AsBytes(d.transcoder.convert(value)))
	}
	if text != "" && text[0] > ' ' && text[0] < utf8.RuneSelf && text[0] != d.padding[0] && text[len(text)-1] >= ' ' {
		return text, nil
	}
	if text != "" && text[0] == 0 && d.registered.kind == JSON {
		if text, err = d.registered.cutHeader(text); err != nil {
			return "", err
		}
	}
	if d.registered.kind == Text {
		text = trimLine(text)
	} else {
		text = trimMessage(text)
	}
	if isBlank(text, d.padding) {
		return "", errSkip
	}
	return text, nil
}

func (d *Decoder) reset(rows int, columns []*vec.Vector) {
	d.arena.Reset()
	for _, c := range d.columns {
		c.vector = &d.ownTimes
		if c.Used {
			c.vector = columns[c.index]
		}
		c.vector.Reset(c.Type, rows)
	}
	for _, c := range d.helpers {
		c.vector.Reset(c.Type, rows)
	}
	times := &d.ownTimes
	if d.eventTime != nil {
		times = d.eventTime.vector
	} else {
		times.Reset(vec.Time, rows)
	}
	out := &d.decoded
	*out = Decoded{Rows: out.Rows[:0], Times: times.Ints, Failures: out.Failures[:0], Ops: out.Ops[:0], Unchanged: out.Unchanged[:0], repeated: out.repeated[:0]}
}

// finish adds what comes from outside the record's value, and makes sure of its event time.
func (d *Decoder) finish(in *record.Batch, row int32) (err error) {
	if err := d.setMetadata(d.metadata, in, row); err != nil {
		return err
	}
	if d.untimed {
		return nil
	}
	if d.eventTime == nil {
		d.decoded.Times[row], err = timestampNanos(in.Timestamps[row])
	} else if d.eventTime.vector.IsNull(row) {
		err = fmt.Errorf("field %s: the event time is missing or null", d.eventTime.Name)
	}
	return err
}

// trimLine removes what a producer may have carried over from a file.
func trimLine(text string) string {
	return strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(text, byteOrderMark), "\n"), "\r")
}

func isBlank(text, padding string) bool {
	if text != "" && text[0] > ' ' && text[0] != padding[0] {
		return false
	}
	return strings.TrimLeft(text, padding) == ""
}
