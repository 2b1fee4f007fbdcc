package sift

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
)

// A Kind says how a field's values compare.
type Kind string

// The kinds of field.
const (
	Text   Kind = "text"
	Number Kind = "number"
	Time   Kind = "time"
)

// A Field is a key of the rows.
type Field struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
}

// NewField returns the field for a column of the job.
func NewField(name string, t vec.Type) Field {
	switch {
	case t.IsNumber():
		return Field{name, Number}
	case t == vec.Time:
		return Field{name, Time}
	}
	return Field{name, Text}
}

// An Op is how a Filter compares.
type Op string

// The ways to compare. A null passes only IsNull and NotEqual.
const (
	Equal    Op = "="
	NotEqual Op = "!="
	Less     Op = "<"
	AtMost   Op = "<="
	Greater  Op = ">"
	AtLeast  Op = ">="
	Contains Op = "contains"
	IsNull   Op = "is null"
	NotNull  Op = "is not null"
)

// A Filter keeps the rows whose field compares so with a value.
type Filter struct {
	Field
	Op    Op     `json:"op"`
	Value string `json:"value"` // as a row would have it
}

var plainNumber = regexp.MustCompile(`^[-+]?(\d{1,40}\.?\d{0,40}|\.\d{1,40})([eE][-+]?\d{1,3})?$`)

// NewFilter takes a value as people type it. A time without an offset is in the zone.
func NewFilter(field Field, op Op, value string, zone *time.Location) (Filter, error) {
	switch {
	case op == Contains:
		value = strings.ToLower(value)
	case op == IsNull || op == NotNull:
	case !slices.Contains([]Op{Equal, NotEqual, Less, AtMost, Greater, AtLeast}, op):
		return Filter{}, fmt.Errorf("%.40q is no way to compare", op)
	case field.Kind == Number:
		if value = strings.TrimSpace(value); !plainNumber.MatchString(value) {
			return Filter{}, fmt.Errorf("%s has numbers, and %.100q is none; write one as in 1234.5", field.Name, value)
		}
	case field.Kind == Time:
		t, err := ParseTime(value, zone)
		if err != nil {
			return Filter{}, fmt.Errorf("%s has times: %w", field.Name, err)
		}
		value = t.Format(time.RFC3339Nano)
	}
	return Filter{field, op, value}, nil
}

// ParseTime reads a date, with or without a time of day and an offset.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	for _, layout := range []string{time.RFC3339Nano, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(strings.TrimSpace(text), " ", "T", 1), zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.100q is no time; write one as in 2025-03-01 14:30", text)
}

func (f Filter) key() []byte {
	if f.Kind == Number {
		return f.appendValue(nil, gjson.Parse(strings.Replace("0"+strings.TrimPrefix(f.Value, "+"), "0-", "-0", 1)))
	}
	return f.appendValue(nil, gjson.Result{Type: gjson.String, Str: f.Value})
}

func textOf(cell gjson.Result) string {
	if cell.Type == gjson.String {
		return cell.Str
	}
	return cell.Raw
}

func contains(cell gjson.Result, lowerCase string) bool {
	return cell.Type != gjson.Null && strings.Contains(strings.ToLower(textOf(cell)), lowerCase)
}

func (s *Sieve) passes(i int) bool {
	f, cell := &s.Filters[i], s.cells[i]
	switch {
	case cell.Type == gjson.Null:
		return f.Op == IsNull || f.Op == NotEqual
	case f.Op == Contains:
		return contains(cell, f.Value)
	}
	s.key = f.appendValue(s.key[:0], cell)
	switch order := bytes.Compare(s.key, s.values[i]); {
	case order < 0:
		return f.Op == Less || f.Op == AtMost || f.Op == NotEqual || f.Op == NotNull
	case order > 0:
		return f.Op == Greater || f.Op == AtLeast || f.Op == NotEqual || f.Op == NotNull
	}
	return f.Op == Equal || f.Op == AtMost || f.Op == AtLeast || f.Op == NotNull
}

// floatDigits of a number always survive in a float.
const floatDigits = 15

// cellOf returns a cell that sorts as a row's JSON would, where that can be told without writing it. v may be nil.
func cellOf(v *vec.Vector, row int32) (_ gjson.Result, ok bool) {
	const exact = 1e15 // numbers of floatDigits are below it
	switch {
	case v == nil:
	case v.Type == vec.Null || v.IsNull(row):
		return gjson.Result{}, true
	case v.Type == vec.String:
		return gjson.Result{Type: gjson.String, Str: v.Strings[row]}, true
	case v.Type == vec.Float:
		return gjson.Result{Type: gjson.Number, Num: v.Floats[row]}, true
	case v.Type == vec.Int:
		n := float64(v.Ints[row])
		return gjson.Result{Type: gjson.Number, Num: n}, math.Abs(n) < exact
	case v.Type.IsDecimal():
		n := float64(v.Ints[row])
		return gjson.Result{Type: gjson.Number, Num: n / math.Pow10(v.Type.Scale())}, math.Abs(n) < exact
	case v.Type == vec.Time && calendar.IsNear(v.Ints[row]):
		return gjson.Result{Type: gjson.String, Str: time.Unix(0, v.Ints[row]).UTC().Format(time.RFC3339Nano)}, true
	}
	return gjson.Result{}, false
}

// appendValue appends bytes that sort as the field's values do. A number is a float, and what that lacks of it.
func (f Field) appendValue(dst []byte, cell gjson.Result) []byte {
	switch f.Kind {
	case Number:
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, vec.FloatWord(cell.Num)), vec.FloatWord(remainder(cell)))
	case Time:
		t, _ := time.Parse(time.RFC3339Nano, cell.Str) // what is no time comes first
		return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, vec.IntWord(t.Unix())), uint32(t.Nanosecond()))
	}
	return append(dst, textOf(cell)...)
}

// remainder is the difference between a number and the shortest text of its float.
func remainder(cell gjson.Result) float64 {
	if cell.Type != gjson.Number || len(cell.Raw) <= floatDigits || !plainLength(cell.Raw) {
		return 0
	}
	var buffer [32]byte
	shortest := strconv.AppendFloat(buffer[:0], cell.Num, 'f', -1, 64)
	if string(shortest) == cell.Raw {
		return 0
	}
	exact, isExact := new(big.Rat).SetString(cell.Raw)
	rounded, isRounded := new(big.Rat).SetString(string(shortest))
	if !isExact || !isRounded {
		return 0
	}
	difference, _ := exact.Sub(exact, rounded).Float64()
	return difference
}

// plainLength is false for what no integer or decimal is written as.
func plainLength(number string) bool { return len(number) < 100 && !strings.ContainsAny(number, "eE") }

func (o Order) appendKey(dst []byte, cell gjson.Result) []byte {
	const isValue, isNull = 1, 2
	if cell.Type == gjson.Null {
		return append(dst, isNull)
	}
	start := len(dst) + 1
	dst = o.appendValue(append(dst, isValue), cell)
	if o.Kind == Text {
		dst = append(dst[:min(len(dst), start+maxKeyBytes)], 0)
	}
	for i := start; o.Descending && i < len(dst); i++ {
		dst[i] = ^dst[i]
	}
	return dst
}
