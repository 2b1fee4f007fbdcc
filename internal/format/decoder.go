package format

import (
	"cmp"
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
	parser     parser
	binary     *binaryParser // instead of parser
	registered schemaCache
	cutter     record.Cutter // nil if a message is always one row
	batch      *record.Batch // at hand
	columns    []*column
	metadata   []*column
	eventTime  *column // nil for the record's timestamp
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

	repeated []repeatedTime // by row
}

// Decoder returns a new Decoder.
func (s *Spec) Decoder() *Decoder {
	d := &Decoder{untimed: s.Untimed, transcoder: s.charset.decoder(), padding: s.dialect.padding(), registered: schemaCache{registry: new(registry.Client), kind: s.Kind}}
	var inValue []*column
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
	}
	d.cutter = s.newCutter(&d.registered)
	switch s.Kind {
	case JSON, Parquet:
		if d.parser = newJSONParser(s, inValue, &d.arena); s.startsWithIndexes(1) {
			d.parser = oneRowParser{d.parser, func(text string) bool { return s.opensList(trimSpace(text)) }}
		}
	case Avro, Protobuf:
		d.binary = s.newBinaryParser(s, newJSONParser(s, inValue, &d.arena), &d.arena, &d.registered)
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

// With gives the decoder a Schema Registry, unless the client is nil. It returns the decoder.
func (d *Decoder) With(client *registry.Client) *Decoder {
	d.registered.registry = cmp.Or(client, d.registered.registry)
	return d
}

// Decode resets and fills columns[f] for each used field f, with in.Values[i] as row i.
// If a message holds several rows, it splits in first: see record.Batch.Split.
// The result and the columns' strings are valid until the next call, and while in's bytes are unchanged.
func (d *Decoder) Decode(in *record.Batch, columns []*vec.Vector) *Decoded {
	d.reset(len(in.Values), columns)
	out := &d.decoded
	d.registered.startBatch(in)
	if d.batch = in; d.binary != nil {
		d.decodeBinary(in)
		return out
	}
	for i, value := range in.Values {
		row := int32(i)
		if len(value) > MaxRecordBytes {
			out.Failures.Add(row, ErrTooLarge)
			continue
		}
		text := vec.AsString(value)
		if d.transcoder.transformer != nil {
			text = d.arena.Keep(vec.AsBytes(d.transcoder.convert(value)))
		}
		if text == "" || text[0] <= ' ' || text[0] >= utf8.RuneSelf || text[0] == d.padding[0] || text[len(text)-1] < ' ' {
			if text != "" && text[0] == 0 && d.registered.kind == JSON {
				var err error
				if text, err = d.registered.cutHeader(text); err != nil {
					out.Failures.Add(row, err)
					continue
				}
			}
			if d.registered.kind == Text {
				text = trimLine(text)
			} else {
				text = trimMessage(text)
			}
			if isBlank(text, d.padding) {
				out.Skipped++
				continue
			}
		}
		err := d.parser.parse(text, row)
		if err == nil && (len(d.metadata) > 0 || d.eventTime == nil || d.eventTime.vector.HasNulls()) {
			err = d.finish(in, row)
		}
		if err != nil {
			if d.cutter != nil && !in.IsSplit() && d.cutter.Start(value) {
				in.Split(d.cutter)
				return d.Decode(in, columns)
			}
			out.Failures.Add(row, err)
			continue
		}
		out.Rows = append(out.Rows, row)
	}
	return out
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
	times := &d.ownTimes
	if d.eventTime != nil {
		times = d.eventTime.vector
	} else {
		times.Reset(vec.Time, rows)
	}
	d.decoded = Decoded{Rows: d.decoded.Rows[:0], Times: times.Ints, Failures: d.decoded.Failures[:0], repeated: d.decoded.repeated[:0]}
}

// finish adds what comes from outside the record's value, and makes sure of its event time.
func (d *Decoder) finish(in *record.Batch, row int32) (err error) {
	for _, c := range d.metadata {
		if err := c.setMetadata(in, row); err != nil {
			return err
		}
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
