// Package vec holds rows as typed columns.
//
// A step never moves rows. It narrows a Selection, and writes its results at the selected rows'
// own places, so one row number means the same record from decoding to output.
package vec

import "slices"

// Type is the type of a field or an expression.
type Type uint8

const (
	Null Type = iota // the type of a bare NULL
	Bool
	Int
	Float  // always finite
	String // always valid UTF-8
	Time   // nanoseconds since the Unix epoch
)

// String returns the name that a job file uses.
func (t Type) String() string {
	return [...]string{"null", "bool", "int", "float", "string", "time"}[t]
}

// A Vector is one column of a batch. Only the selected rows hold a meaningful value.
//
// Strings borrow the input's or an Arena's bytes until the next batch: clone what you keep.
type Vector struct {
	Type    Type
	Ints    []int64 // Int, Time, and Bool as 0 or 1
	Floats  []float64
	Strings []string
	Nulls   []bool // empty while no row is null
	rows    int
}

// Reset makes room for that many rows of unspecified value, none of them null.
func (v *Vector) Reset(t Type, rows int) {
	v.Type, v.rows, v.Nulls = t, rows, v.Nulls[:0]
	switch t {
	case Float:
		v.Floats = Resize(v.Floats, rows)
	case String:
		v.Strings = Resize(v.Strings, rows)
	default:
		v.Ints = Resize(v.Ints, rows)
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
