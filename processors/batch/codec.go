// Package batch turns the rows of a batch into bytes and back: for the shuffle and state, and for outputs.
package batch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
)

// A row in the shuffle or in state is its schema's ID in four bytes, then its values. A value is 0 for
// null, or else 1 and a varint, a float's eight bytes, a text behind its length, or a count of values.
// This is a stored format.
//
// Only the fields in use are carried, so the schema changes when the job does. A field that an older
// row lacks is null.

// SchemaOf describes the rows that go through an operator's exchange.
func SchemaOf(side int, fields []plan.Carried) shuffle.Schema {
	var schema shuffle.Schema
	for _, field := range fields {
		schema.Fields = append(schema.Fields, shuffle.Field{ID: plan.Fingerprint(field.Canonical), Type: field.Type})
	}
	schema.ID = uint32(plan.Fingerprint(fmt.Sprintf("%d %d", side, schema.Fields)))
	return schema
}

// AppendRow encodes a row.
func AppendRow(dst []byte, schema uint32, columns []*vec.Vector, row int32) []byte {
	dst = binary.BigEndian.AppendUint32(dst, schema)
	for _, v := range columns {
		dst = AppendValue(dst, v, row)
	}
	return dst
}

// AppendValue encodes one value.
func AppendValue(dst []byte, v *vec.Vector, row int32) []byte {
	if v.Type == vec.Null || v.IsNull(row) {
		return append(dst, 0)
	}
	dst = append(dst, 1)
	switch {
	case v.Type == vec.Float:
		return binary.BigEndian.AppendUint64(dst, math.Float64bits(v.Floats[row]))
	case v.Type.InStrings():
		return wire.AppendBytes(dst, vec.AsBytes(v.Strings[row]))
	case v.Type.IsList():
		span := v.Spans[row]
		dst = binary.AppendUvarint(dst, uint64(span.End-span.Start))
		for i := span.Start; i < span.End; i++ {
			dst = AppendValue(dst, v.Items, i)
		}
		return dst
	}
	return binary.AppendVarint(dst, v.Ints[row])
}

// AppendInt encodes an int as AppendValue would.
func AppendInt(dst []byte, n int64) []byte { return binary.AppendVarint(append(dst, 1), n) }

// ReadValue sets a row that is not null yet. A string borrows the reader's bytes.
func ReadValue(r *wire.Reader, v *vec.Vector, row int32) {
	switch {
	case r.Byte() == 0:
		v.SetNull(row)
	case v.Type == vec.Float:
		v.Floats[row] = math.Float64frombits(r.Uint64())
	case v.Type.InStrings():
		v.Strings[row] = vec.AsString(r.Bytes())
	case v.Type.IsList():
		start := int32(v.Items.Len())
		for n := r.Uvarint(); n > 0 && r.Err() == nil; n-- {
			ReadValue(r, v.Items, v.Items.AddRow())
		}
		v.Spans[row] = vec.Span{Start: start, End: int32(v.Items.Len())}
	default:
		v.Ints[row] = r.Varint()
	}
}

// SkipValue passes over a value.
func SkipValue(r *wire.Reader, t vec.Type) {
	switch {
	case r.Byte() == 0:
	case t == vec.Float:
		r.Uint64()
	case t.InStrings():
		r.Bytes()
	case t.IsList():
		for n := r.Uvarint(); n > 0 && r.Err() == nil; n-- {
			SkipValue(r, t.Item())
		}
	default:
		r.Varint()
	}
}

// A Reader decodes the rows that came through one exchange, from any version of the job.
type Reader struct {
	fields []plan.Carried
	wanted shuffle.Schema
	stored *[]shuffle.Schema

	last  *mapping
	known []*mapping
	spare vec.Vector // for the fields that are no longer used
}

// A mapping says where the values of a schema go.
type mapping struct {
	shuffle.Schema
	slots   []int // -1 for none
	missing []int
}

// NewReader takes the list of all the schemas that rows may have, which may go on growing.
func NewReader(side int, fields []plan.Carried, stored *[]shuffle.Schema) *Reader {
	return &Reader{fields: fields, wanted: SchemaOf(side, fields), stored: stored}
}

var errNoSchema = errors.New("a row has a schema that its sender never announced")

// Read sets the carried fields of a row. Strings borrow the encoded row.
func (d *Reader) Read(encoded []byte, columns []*vec.Vector, row int32) error {
	r := wire.NewReader(encoded)
	if id := r.Take(4); id == nil || !d.use(binary.BigEndian.Uint32(id)) {
		return errNoSchema
	}
	for i, slot := range d.last.slots {
		if slot >= 0 {
			ReadValue(&r, columns[slot], row)
		} else {
			d.spare.Reset(d.last.Fields[i].Type, 1)
			ReadValue(&r, &d.spare, 0)
		}
	}
	for _, slot := range d.last.missing {
		columns[slot].SetNull(row)
	}
	return r.Err()
}

func (d *Reader) use(id uint32) bool {
	if d.last != nil && d.last.ID == id {
		return true
	}
	if i := slices.IndexFunc(d.known, func(m *mapping) bool { return m.ID == id }); i >= 0 {
		d.last = d.known[i]
		return true
	}
	i := slices.IndexFunc(*d.stored, func(s shuffle.Schema) bool { return s.ID == id })
	if i < 0 {
		return false
	}
	m := &mapping{Schema: (*d.stored)[i]}
	m.slots = slices.Repeat([]int{-1}, len(m.Fields))
wanted:
	for j, field := range d.wanted.Fields {
		for k, stored := range m.Fields {
			if stored == field && m.slots[k] < 0 {
				m.slots[k] = d.fields[j].To
				continue wanted
			}
		}
		m.missing = append(m.missing, d.fields[j].To)
	}
	d.last, d.known = m, append(d.known, m)
	return true
}
