package format

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"regexp"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/avro"
	"github.com/weir/weir/internal/format/registry"
)

var notInAvroNames = regexp.MustCompile(`^[0-9]|[^A-Za-z0-9_]`)

// AvroSchema returns the schema of a node's rows. Every field may be null and is so by default,
// so that a registry takes a job that has gained or lost one.
func AvroSchema(job, node string, names []string, types []vec.Type) (string, error) {
	fields := make([]string, len(names))
	for i, name := range names {
		if notInAvroNames.MatchString(name) {
			return "", fmt.Errorf("the field %q needs another name: in Avro, one has only ASCII letters, digits and _, and starts with no digit", name)
		}
		if types[i].Item() == vec.Object {
			return "", fmt.Errorf("the field %q has a Go type, which has no schema", name)
		}
		fields[i] = fmt.Sprintf(`{"name":%q,"type":%s,"default":null}`, name, avroType(types[i]))
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"namespace":%q,"fields":[%s]}`,
		avroName(node), avroName(job), strings.Join(fields, ",")), nil
}

func avroName(name string) string {
	switch name {
	case "null", "boolean", "int", "long", "float", "double", "bytes", "string":
		return name + "_"
	}
	return notInAvroNames.ReplaceAllString(name, "_")
}

func avroType(t vec.Type) string {
	text := map[vec.Type]string{
		vec.Bool: `"boolean"`, vec.Int: `"long"`, vec.Float: `"double"`, vec.String: `"string"`,
		vec.Time: `{"type":"long","logicalType":"timestamp-micros"}`,
		vec.Date: `{"type":"int","logicalType":"date"}`, vec.JSON: `{"type":"string","logicalType":"json"}`, vec.Interval: `"string"`,
	}[t]
	switch {
	case t.IsList():
		text = fmt.Sprintf(`{"type":"array","items":%s}`, avroType(t.Item()))
	case t.IsDecimal():
		text = fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":19,"scale":%d}`, t.Scale())
	case t == vec.Null:
		return `["null"]`
	}
	return `["null",` + text + `]`
}

// AppendAvro appends one row as AvroSchema describes it.
func AppendAvro(dst []byte, columns []*vec.Vector, row int32) []byte {
	for _, v := range columns {
		dst = appendAvroValue(dst, v, row)
	}
	return dst
}

func appendAvroValue(dst []byte, v *vec.Vector, row int32) []byte {
	const nullBranch, valueBranch = 0, 2
	if v.Type == vec.Null || v.IsNull(row) {
		return append(dst, nullBranch)
	}
	switch dst = append(dst, valueBranch); {
	case v.Type == vec.Int || v.Type == vec.Date:
		return binary.AppendVarint(dst, v.Ints[row])
	case v.Type == vec.String:
		return append(binary.AppendVarint(dst, int64(len(v.Strings[row]))), v.Strings[row]...)
	case v.Type == vec.JSON || v.Type == vec.Interval:
		text := AppendText(nil, v, row, nil)
		return append(binary.AppendVarint(dst, int64(len(text))), text...)
	case v.Type == vec.Float:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Floats[row]))
	case v.Type == vec.Time:
		return binary.AppendVarint(dst, calendar.Time(v.Ints[row]).UnixMicro())
	case v.Type == vec.Bool:
		return append(dst, byte(v.Ints[row]&1))
	case v.Type.IsDecimal():
		count := v.Ints[row]
		size := bits.Len64(uint64(count^count>>63))/8 + 1
		for dst = binary.AppendVarint(dst, int64(size)); size > 0; size-- {
			dst = append(dst, byte(count>>(8*(size-1))))
		}
		return dst
	}
	if span := v.Spans[row]; span.End > span.Start {
		dst = binary.AppendVarint(dst, int64(span.End-span.Start))
		for i := span.Start; i < span.End; i++ {
			dst = appendAvroValue(dst, v.Items, i)
		}
	}
	return append(dst, 0)
}

// An AvroRowReader turns the records of an Avro output back into the JSON that it would else have had.
type AvroRowReader struct {
	decoder *Decoder
	writer  *RowWriter
	columns []*vec.Vector
	batch   record.Batch
}

// NewAvroRowReader takes what AvroSchema took and gave.
func NewAvroRowReader(schemaText string, names []string, types []vec.Type, zone *time.Location) (*AvroRowReader, error) {
	r := &AvroRowReader{writer: NewRowWriter(names, zone), batch: record.Batch{Values: make([][]byte, 1), Timestamps: make([]int64, 1)}}
	config := Config{Kind: Avro, TimeField: -1}
	for i, name := range names {
		typ := types[i]
		switch typ { // an interval was written as text
		case vec.Interval:
			typ = vec.String
		case vec.List(vec.Interval):
			typ = vec.List(vec.String)
		}
		config.Fields, r.columns = append(config.Fields, Field{Name: name, Type: typ, Used: true}), append(r.columns, new(vec.Vector))
	}
	spec, problems := Compile(config)
	if problems != nil {
		return nil, fmt.Errorf("reading Avro rows: %s", problems[0].Message)
	}
	var err error
	if spec.schema.avro, err = avro.Parse(schemaText); err != nil {
		return nil, err
	}
	r.decoder = spec.Decoder()
	return r, nil
}

// UseRegistry has each record read by the schema that it names, which may be that of an earlier version of the job.
func (r *AvroRowReader) UseRegistry(client *registry.Client) {
	if client.IsSet() {
		r.decoder.With(client).binary.own = nil
	}
}

// AppendJSON is not ok if the record is not one of the output's.
func (r *AvroRowReader) AppendJSON(dst, value []byte) (_ []byte, ok bool) {
	if r.batch.Values[0] = value; len(r.decoder.Decode(&r.batch, r.columns).Rows) == 0 {
		return dst, false
	}
	return r.writer.Append(dst, r.columns, 0), true
}
