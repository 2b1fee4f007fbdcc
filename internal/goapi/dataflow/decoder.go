package dataflow

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/format/codec"
	"github.com/weir/weir/internal/format/jsontext"
	"github.com/weir/weir/internal/goapi/guard"
)

// A decoder fills a source's column from records, or takes the values that a batch has already.
type decoder[T any] struct {
	Input[T]
	source *Source
	column column[T]
	out    format.Decoded

	cutter   record.Cutter // nil unless records are JSON
	isString bool
	texts    strings.Builder
}

func newDecoder[T any](source *Source, in Input[T]) *decoder[T] {
	d := &decoder[T]{Input: in, source: source}
	switch t := reflect.TypeFor[T](); {
	case in.Decode != nil:
	case !isText(t):
		d.Input.Decode, d.cutter = d.decodeJSON, format.NewJSONCutter(!takesArrays(t))
	case codec.IsString[T]():
		d.isString, d.Input.Decode = true, d.decodeString
	default:
		d.Input.Decode = func(in *record.Batch, row int32) (v T, _ error) {
			*any(&v).(*[]byte) = bytes.Clone(in.Values[row])
			return v, nil
		}
	}
	return d
}

// takesArrays reports whether a JSON array can be one value of a type, as it can of one that decodes itself.
func takesArrays(t reflect.Type) bool {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	kind := t.Kind()
	return kind == reflect.Slice || kind == reflect.Array || kind == reflect.Interface ||
		reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}

func (d *decoder[T]) decodeString(in *record.Batch, row int32) (T, error) {
	start := d.texts.Len()
	d.texts.Write(in.Values[row])
	return codec.FromString[T](d.texts.String()[start:]), nil
}

func (d *decoder[T]) decodeJSON(in *record.Batch, row int32) (T, error) {
	v := &d.column.values[row]
	err := json.Unmarshal(in.Values[row], v)
	if _, malformed := errors.AsType[*json.SyntaxError](err); malformed {
		strict := jsontext.NullNonFinite(strings.TrimRight(vec.AsString(in.Values[row]), "\x00\r\n"))
		err = json.Unmarshal([]byte(strict), v)
	}
	return *v, err
}

func (d *decoder[T]) Decode(in *record.Batch, columns []*vec.Vector) *format.Decoded {
	out, rows := &d.out, len(in.Values)
	*out = format.Decoded{Rows: out.Rows.All(rows), Times: vec.Resize(out.Times, rows), Failures: out.Failures[:0]}
	if columns[0].Objects = in.Objects; in.Objects == nil {
		columns[0].Objects = &d.column
		d.decodeRecords(in)
	}
	if d.hasSeveralRows(in) {
		if in.Split(d.cutter); in.HasMoreRows() { // the batch keeps that cutter, and another worker may take it on
			d.cutter = format.NewJSONCutter(!takesArrays(reflect.TypeFor[T]()))
		}
		return d.Decode(in, columns)
	}
	values := valuesOf[T](columns[0])
	guard.Each(out.Rows, &out.Failures, func(row int32) (err error) {
		out.Times[row], err = d.timeOf(&values[row], in.Timestamps[row])
		return err
	})
	if len(out.Failures) > 0 {
		out.Failures.Settle()
		out.Rows = out.Rows.Without(out.Failures, out.Rows)
		for i, f := range out.Failures {
			out.Failures[i].Err = fmt.Errorf("%s: %w", d.source.step, f.Err)
		}
	}
	return out
}

// hasSeveralRows reports whether that is why one of the batch's messages has failed.
func (d *decoder[T]) hasSeveralRows(in *record.Batch) bool {
	return d.cutter != nil && !in.IsSplit() && slices.ContainsFunc(d.out.Failures, func(f vec.Failure) bool { return d.cutter.Start(in.Values[f.Row]) })
}

func (d *decoder[T]) decodeRecords(in *record.Batch) {
	out, size, isJSON := &d.out, 0, d.source.Format.Kind == format.JSON
	d.column.values, out.Rows = vec.Resize(d.column.values, len(in.Values)), out.Rows[:0]
	clear(d.column.values)
	for row, value := range in.Values {
		switch {
		case len(value) > format.MaxRecordBytes:
			out.Failures.Add(int32(row), format.ErrTooLarge)
		case len(value) == 0 || isJSON && len(bytes.TrimSpace(value)) == 0:
			out.Skipped++
		default:
			out.Rows, size = append(out.Rows, int32(row)), size+len(value)
		}
	}
	// The program may keep its strings, so they cannot borrow the input. A batch's share one allocation.
	if d.texts.Reset(); d.isString {
		d.texts.Grow(size)
	}
	guard.Each(out.Rows, &out.Failures, func(row int32) (err error) {
		d.column.values[row], err = d.Input.Decode(in, row)
		return err
	})
	out.Failures.Settle()
	out.Rows = out.Rows.Without(out.Failures, out.Rows)
}

var errNoTimestamp = errors.New("the record has no timestamp that can be its event time")

func (d *decoder[T]) timeOf(v *T, timestamp int64) (int64, error) {
	if d.Time != nil {
		at := d.Time(*v)
		t, ok := Nanos(at)
		if !ok {
			return 0, fmt.Errorf("the event time, %s, is missing or not within the years 1678 to 2261", at.Format(time.RFC3339))
		}
		return t, nil
	}
	if d.source.began != 0 {
		return d.source.began, nil
	}
	t, ok := Nanos(time.UnixMilli(timestamp))
	if !ok || timestamp < 0 {
		return 0, errNoTimestamp
	}
	return t, nil
}
