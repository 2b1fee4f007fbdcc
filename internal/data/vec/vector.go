// Package vec holds rows as typed columns.
//
// A step never moves rows. It narrows a Selection, and writes its results at the selected rows'
// own places, so one row number means the same record from decoding to output.
package vec

import (
	"slices"

	"github.com/weir/weir/internal/invariants"
)

// A Vector is one column of a batch. Only the selected rows hold a meaningful value.
//
// Strings borrow the input's or an Arena's bytes until the next batch: clone what you keep.
type Vector struct {
	Type    Type
	Ints    []int64 // Int, Time, Date, Bool as 0 or 1, and a decimal as a count of its last digit
	Floats  []float64
	Strings []string // of the types that are InStrings
	Spans   []Span   // of a list, in Items
	Items   *Vector  // the elements of all the rows' lists
	Objects Objects
	Nulls   []bool // empty while no row is null
	rows    int
}

// A Span is one list: the rows [Start, End) of Items.
type Span struct{ Start, End int32 }

// Objects is a column of one of a Go program's own types. Only that program's steps look inside.
type Objects interface{ Len() int }

// Reset makes room for that many rows of unspecified value, none of them null.
func (v *Vector) Reset(t Type, rows int) {
	v.Type, v.rows, v.Nulls = t, rows, v.Nulls[:0]
	switch {
	case t == Float:
		v.Floats = Resize(v.Floats, rows)
		invariants.Fill(v.Floats, -1.234e56)
	case t.InStrings():
		v.Strings = Resize(v.Strings, rows)
		invariants.Fill(v.Strings, "scrambled")
	case t.IsList():
		if v.Spans = Resize(v.Spans, rows); v.Items == nil {
			v.Items = new(Vector)
		}
		v.Items.Reset(t.Item(), 0)
	default:
		v.Ints = Resize(v.Ints, rows)
		invariants.Fill(v.Ints, 0x4CCC_CCCC_CCCC_CCCC)
	}
}

// Len is the number of rows.
func (v *Vector) Len() int { return v.rows }

// AddRow adds a row of unspecified value that is not null, and returns it. The vector is not a list.
func (v *Vector) AddRow() int32 {
	switch {
	case v.Type == Float:
		v.Floats = append(v.Floats[:v.rows], 0)
	case v.Type.InStrings():
		v.Strings = append(v.Strings[:v.rows], "")
	default:
		v.Ints = append(v.Ints[:v.rows], 0)
	}
	if v.HasNulls() {
		v.Nulls = append(v.Nulls, false)
	}
	v.rows++
	return int32(v.rows - 1)
}

// AddString is AddRow with a value, for a vector of strings.
func (v *Vector) AddString(s string) {
	v.Strings = append(v.Strings[:v.rows], s)
	if v.rows++; v.HasNulls() {
		v.Nulls = append(v.Nulls, false)
	}
}

// Set copies a value from a vector of the same type to a row that is not null yet. Strings are borrowed.
func (v *Vector) Set(row int32, from *Vector, at int32) {
	switch {
	case v.Type == Null || from.IsNull(at):
		v.SetNull(row)
	case v.Type == Float:
		v.Floats[row] = from.Floats[at]
	case v.Type.InStrings():
		v.Strings[row] = from.Strings[at]
	case v.Type.IsList():
		start := int32(v.Items.Len())
		for i := from.Spans[at].Start; i < from.Spans[at].End; i++ {
			v.Items.Set(v.Items.AddRow(), from.Items, i)
		}
		v.Spans[row] = Span{start, int32(v.Items.Len())}
	default:
		v.Ints[row] = from.Ints[at]
	}
}

// SetBool sets a row of a vector of bools.
func (v *Vector) SetBool(row int32, value bool) {
	if v.Ints[row] = 0; value {
		v.Ints[row] = 1
	}
}

// HasNulls is false if no row is null, so that a loop can skip the test.
func (v *Vector) HasNulls() bool { return len(v.Nulls) > 0 }

// IsNull reports whether a row is null.
func (v *Vector) IsNull(row int32) bool { return len(v.Nulls) > 0 && v.Nulls[row] }

// SetNull makes a row null.
func (v *Vector) SetNull(row int32) {
	if len(v.Nulls) == 0 {
		v.Nulls = Resize(v.Nulls, v.rows)
		clear(v.Nulls)
	}
	v.Nulls[row] = true
}

// Resize returns s with length n and unspecified contents, reusing its memory where it can.
func Resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
