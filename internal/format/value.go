package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
)

// This file reads a record's value, key or header as a whole.

// binaryLayout is a big-endian number, as Java's serializers write it.
const binaryLayout = "binary"

func (f *field) checkBinary() error {
	switch {
	case f.metadata != recordKey && f.metadata != recordHeader && f.metadata != recordValue:
		return errors.New("layout: binary is for a field from $key, $value or a header")
	case f.Type != vec.Int && f.Type != vec.Float && f.Type != vec.Bool && f.Type != vec.Time:
		return fmt.Errorf("layout: binary is for fields of type int, float, bool or time, and %s has type %s", f.Name, f.Type)
	}
	return nil
}

func (c *column) setBinary(row int32, value []byte) (err error) {
	v, size := c.vector, len(value)
	var sizes string
	switch c.Type {
	case vec.Float:
		var f float64
		if sizes = "4 or 8"; size == 4 {
			f = widen(math.Float32frombits(binary.BigEndian.Uint32(value)))
		} else if size == 8 {
			f = math.Float64frombits(binary.BigEndian.Uint64(value))
		} else {
			break
		}
		if v.Floats[row] = f; !isFinite(f) {
			v.SetNull(row)
		}
		return nil
	case vec.Bool:
		if sizes = "1, which is 0 or 1"; size == 1 && value[0] <= 1 {
			v.Ints[row] = int64(value[0])
			return nil
		}
	case vec.Time:
		if sizes = "8, which count milliseconds"; size == 8 {
			c.scratch = strconv.AppendInt(c.scratch[:0], int64(binary.BigEndian.Uint64(value)), 10)
			return c.set(row, vec.AsString(c.scratch))
		}
	default:
		if sizes = "1, 2, 4 or 8"; size == 1 || size == 2 || size == 4 || size == 8 {
			n := int64(int8(value[0]))
			for _, b := range value[1:] {
				n = n<<8 | int64(b)
			}
			v.Ints[row] = n
			return nil
		}
	}
	return fmt.Errorf("field %s: %s has %d bytes, and a binary %s has %s", c.Name, quote(vec.AsString(value)), size, c.Type, sizes)
}

// widen keeps a float's shortest digits, so that 0.1 stays 0.1.
func widen(f float32) float64 {
	wide, _ := strconv.ParseFloat(strconv.FormatFloat(float64(f), 'g', -1, 32), 64)
	return wide
}

// setValue fills a field from $value.
func (d *Decoder) setValue(c *column, value []byte, row int32) error {
	if c.Layout == binaryLayout {
		return c.setBytes(row, value)
	}
	text, err := d.textOf(value)
	if err != nil {
		return err
	}
	return c.set(row, text)
}

// isOpaque reports whether values are not parsed, so that any bytes make a record.
func (s *Spec) isOpaque() bool {
	if s.Each != nil || s.Changes == Debezium {
		return false
	}
	has := func(is func(f field) bool) bool { return slices.ContainsFunc(s.fields, is) }
	if s.Forwarded {
		return !has(func(f field) bool { return f.inValue() && f.needed })
	}
	return !has(func(f field) bool { return f.inValue() }) && has(func(f field) bool { return f.metadata == recordValue })
}

// decodeOpaque is Decode for a source whose values are not parsed.
func (d *Decoder) decodeOpaque(in *record.Batch) {
	for i, value := range in.Values {
		switch row := int32(i); {
		case value == nil, len(value) == 0 && len(in.Keys) == 0: // a tombstone, or a file's blank line
			d.note(row, errSkip)
		case len(value) > MaxRecordBytes:
			d.note(row, ErrTooLarge)
		default:
			d.note(row, d.finish(in, row))
		}
	}
}
