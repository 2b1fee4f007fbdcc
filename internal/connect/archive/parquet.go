package archive

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/plan"
)

// unfitColumn holds the whole JSON of a row that the columns cannot, such as one from an earlier version of the job.
// Only a file with such a row has it.
const unfitColumn = "_row"

var errUnfit = errors.New("a row does not fit the columns")

func encodeParquet(lines []byte, out *plan.Output, compression string) ([]byte, error) {
	codec := map[string]compress.Codec{
		"zstd": &parquet.Zstd, "snappy": &parquet.Snappy, "gzip": &parquet.Gzip, "none": &parquet.Uncompressed,
	}[compression]
	data, err := newTable(out, false).encode(lines, codec)
	if errors.Is(err, errUnfit) {
		return newTable(out, true).encode(lines, codec)
	}
	return data, err
}

// A table turns a node's JSON rows into Parquet's.
type table struct {
	schema     *parquet.Schema
	types      []vec.Type
	columns    map[string]int
	keepsUnfit bool
	cells      []gjson.Result
}

// inOrder is a group whose fields keep the job's order, where the library's would be sorted.
type inOrder struct {
	parquet.Group
	fields []parquet.Field
}

func (g inOrder) Fields() []parquet.Field { return g.fields }

func newTable(out *plan.Output, keepsUnfit bool) *table {
	t := &table{types: out.Types, columns: map[string]int{}, keepsUnfit: keepsUnfit, cells: make([]gjson.Result, len(out.Types))}
	root := inOrder{Group: parquet.Group{}}
	add := func(name string, typ vec.Type) {
		root.Group[name] = parquet.Optional(nodeOf(typ))
		root.fields = append(root.fields, parquet.Group{name: root.Group[name]}.Fields()[0])
	}
	for i, name := range out.Fields {
		t.columns[name] = i
		add(name, out.Types[i])
	}
	if keepsUnfit {
		name := unfitColumn
		for slices.Contains(out.Fields, name) {
			name = "_" + name
		}
		add(name, vec.String)
	}
	t.schema = parquet.NewSchema(out.Node, root)
	return t
}

// A decimal has 64 bits, and so up to 19 digits: one more than Parquet allows in an INT64.
const decimalDigits, decimalBytes = 19, 9

func nodeOf(t vec.Type) parquet.Node {
	switch {
	case t.IsList():
		return parquet.List(parquet.Optional(nodeOf(t.Item())))
	case t.IsDecimal():
		return parquet.Decimal(t.Scale(), decimalDigits, parquet.FixedLenByteArrayType(decimalBytes))
	case t == vec.Bool:
		return parquet.Leaf(parquet.BooleanType)
	case t == vec.Int:
		return parquet.Int(64)
	case t == vec.Float:
		return parquet.Leaf(parquet.DoubleType)
	case t == vec.Time:
		return parquet.Timestamp(parquet.Microsecond) // many readers refuse nanoseconds
	case t == vec.Date:
		return parquet.Date()
	case t == vec.JSON:
		return parquet.JSON()
	}
	return parquet.String()
}

func (t *table) encode(lines []byte, codec compress.Codec) ([]byte, error) {
	var file bytes.Buffer
	writer := parquet.NewWriter(&file, t.schema, parquet.Compression(codec), parquet.PageBufferSize(64<<10))
	rows := make([]parquet.Row, 1)
	for line := range strings.Lines(vec.AsString(lines)) {
		var fits bool
		if rows[0], fits = t.appendRow(rows[0][:0], strings.TrimSuffix(line, "\n")); !fits && !t.keepsUnfit {
			return nil, errUnfit
		}
		if _, err := writer.WriteRows(rows); err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return file.Bytes(), err
}

func (t *table) appendRow(row parquet.Row, line string) (_ parquet.Row, fits bool) {
	clear(t.cells)
	if fits = strings.HasPrefix(line, "{") && gjson.Valid(line); fits {
		gjson.Parse(line).ForEach(func(key, value gjson.Result) bool {
			if i, known := t.columns[key.Str]; known {
				t.cells[i] = value
			} else {
				fits = false
			}
			return true
		})
	}
	for column, cell := range t.cells {
		var ok bool
		if typ := t.types[column]; typ.IsList() {
			row, ok = appendList(row, typ.Item(), cell, column)
		} else {
			row, ok = appendValue(row, typ, cell, 0, 1, column)
		}
		fits = fits && ok
	}
	switch {
	case t.keepsUnfit && fits:
		row = append(row, parquet.NullValue().Level(0, 0, len(t.cells)))
	case t.keepsUnfit:
		row = append(row, parquet.ByteArrayValue([]byte(strings.ToValidUTF8(line, "\uFFFD"))).Level(0, 1, len(t.cells)))
	}
	return row, fits
}

// appendList uses Parquet's definition levels: 0 is no list, 1 an empty one, 2 a null item and 3 an item.
func appendList(row parquet.Row, item vec.Type, list gjson.Result, column int) (_ parquet.Row, fits bool) {
	if !list.IsArray() {
		return append(row, parquet.NullValue().Level(0, 0, column)), list.Type == gjson.Null
	}
	repetition, fits := 0, true
	list.ForEach(func(_, element gjson.Result) bool {
		var ok bool
		row, ok = appendValue(row, item, element, repetition, 3, column)
		repetition, fits = 1, fits && ok
		return true
	})
	if repetition == 0 {
		row = append(row, parquet.NullValue().Level(0, 1, column))
	}
	return row, fits
}

func appendValue(row parquet.Row, t vec.Type, cell gjson.Result, repetition, definition, column int) (_ parquet.Row, fits bool) {
	value, ok := valueOf(t, cell)
	if !ok {
		return append(row, parquet.NullValue().Level(repetition, definition-1, column)), cell.Type == gjson.Null
	}
	return append(row, value.Level(repetition, definition, column)), true
}

func valueOf(t vec.Type, cell gjson.Result) (_ parquet.Value, ok bool) {
	switch {
	case t == vec.Bool:
		return parquet.BooleanValue(cell.Type == gjson.True), cell.IsBool()
	case t == vec.JSON:
		return parquet.ByteArrayValue(vec.AsBytes(cell.Raw)), cell.Type != gjson.Null
	case t == vec.Date && cell.Type == gjson.String:
		date, err := calendar.ParseDate(cell.Str)
		return parquet.Int32Value(int32(date)), err == nil && len(cell.Str) == len(time.DateOnly)
	case t == vec.String || t == vec.Interval:
		return parquet.ByteArrayValue(vec.AsBytes(cell.Str)), cell.Type == gjson.String
	case t == vec.Time && cell.Type == gjson.String:
		at, err := time.Parse(time.RFC3339, cell.Str)
		return parquet.Int64Value(at.UnixMicro()), err == nil
	case cell.Type != gjson.Number:
	case t == vec.Float:
		return parquet.DoubleValue(cell.Num), true
	case t == vec.Int:
		n, err := strconv.ParseInt(cell.Raw, 10, 64)
		return parquet.Int64Value(n), err == nil
	case t.IsDecimal():
		whole, fraction, _ := strings.Cut(cell.Raw, ".")
		count, err := strconv.ParseInt(whole+fraction+strings.Repeat("0", max(0, t.Scale()-len(fraction))), 10, 64)
		signed := binary.BigEndian.AppendUint64(append(make([]byte, 0, decimalBytes), byte(count>>63)), uint64(count))
		return parquet.FixedLenByteArrayValue(signed), err == nil && len(fraction) <= t.Scale()
	}
	return parquet.Value{}, false
}
