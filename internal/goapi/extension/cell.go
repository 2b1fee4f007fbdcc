package extension

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
	"unicode"
	"unsafe"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
)

var timeType = reflect.TypeFor[time.Time]()

// A cell moves a value between a column and a Go variable, or a field of one. Reflection only makes it.
type cell struct {
	name    string
	typ     vec.Type
	kind    reflect.Kind // of the value or of a list's items; Struct for a time
	offset  uintptr
	pointer bool
}

func cellOf(t reflect.Type) (c cell, _ error) {
	item := t
	if c.pointer = item.Kind() == reflect.Pointer; c.pointer {
		item = item.Elem()
	}
	isList := item.Kind() == reflect.Slice
	if isList {
		item = item.Elem()
	}
	c.kind = item.Kind()
	c.typ = map[reflect.Kind]vec.Type{reflect.Bool: vec.Bool, reflect.Int: vec.Int, reflect.Int64: vec.Int, reflect.Float64: vec.Float, reflect.String: vec.String}[c.kind]
	if item == timeType {
		c.typ = vec.Time
	}
	if c.typ == vec.Null {
		return c, fmt.Errorf("job files have no type for %s; use bool, int, int64, float64, string or time.Time, or a slice of one", t)
	}
	if isList {
		c.typ = vec.List(c.typ)
	}
	return c, nil
}

func cellsOf(t reflect.Type) (cells []cell, _ error) {
	if t.Kind() != reflect.Struct || t == timeType {
		return nil, fmt.Errorf("%s is no struct of fields", t)
	}
	names := map[string]bool{}
	for field := range t.Fields() {
		c, err := cellOf(field.Type)
		c.name, c.offset = cmp.Or(field.Tag.Get("weir"), snakeCase(field.Name)), field.Offset
		if names[c.name] {
			err = fmt.Errorf("another is named %q too", c.name)
		}
		if err != nil {
			return nil, fmt.Errorf("the field %s: %w", field.Name, err)
		}
		cells, names[c.name] = append(cells, c), true
	}
	return cells, nil
}

// snakeCase turns UserID into user_id, and HTTPStatus into http_status.
func snakeCase(name string) string {
	var snake []rune
	runes := []rune(name)
	for i, r := range runes {
		if i > 0 && unicode.IsUpper(r) && runes[i-1] != '_' && (!unicode.IsUpper(runes[i-1]) || i+1 < len(runes) && unicode.IsLower(runes[i+1])) {
			snake = append(snake, '_')
		}
		snake = append(snake, unicode.ToLower(r))
	}
	return string(snake)
}

var (
	errNull     = errors.New("it is null, and its Go type is no pointer")
	errNullItem = errors.New("the list has a null, which a Go slice cannot hold")
)

// read fills the cell in the zero variable at base.
func (c *cell) read(v *vec.Vector, row int32, base unsafe.Pointer) error {
	switch p := unsafe.Add(base, c.offset); c.kind {
	case reflect.Bool:
		return readAs(c, v, row, p, func(v *vec.Vector, row int32) bool { return v.Ints[row] != 0 })
	case reflect.Int:
		return readAs(c, v, row, p, func(v *vec.Vector, row int32) int { return int(v.Ints[row]) })
	case reflect.Int64:
		return readAs(c, v, row, p, func(v *vec.Vector, row int32) int64 { return v.Ints[row] })
	case reflect.Float64:
		return readAs(c, v, row, p, func(v *vec.Vector, row int32) float64 { return v.Floats[row] })
	case reflect.String: // the column's are borrowed, and the program may keep its own
		return readAs(c, v, row, p, func(v *vec.Vector, row int32) string { return strings.Clone(v.Strings[row]) })
	default:
		return readAs(c, v, row, p, func(v *vec.Vector, row int32) time.Time { return calendar.Time(v.Ints[row]) })
	}
}

func readAs[E any](c *cell, v *vec.Vector, row int32, p unsafe.Pointer, get func(*vec.Vector, int32) E) error {
	switch {
	case v.IsNull(row) && c.pointer:
	case v.IsNull(row):
		return errNull
	case c.typ.IsList():
		span := v.Spans[row]
		list := make([]E, 0, span.End-span.Start)
		for i := span.Start; i < span.End; i++ {
			if v.Items.IsNull(i) {
				return errNullItem
			}
			list = append(list, get(v.Items, i))
		}
		store(c, p, list)
	default:
		store(c, p, get(v, row))
	}
	return nil
}

func store[V any](c *cell, p unsafe.Pointer, v V) {
	if c.pointer {
		*(**V)(p) = new(v)
	} else {
		*(*V)(p) = v
	}
}

// write sets a row that is not null yet from the cell in the variable at base.
func (c *cell) write(v *vec.Vector, row int32, base unsafe.Pointer) error {
	p := unsafe.Add(base, c.offset)
	if c.pointer {
		if p = *(*unsafe.Pointer)(p); p == nil {
			v.SetNull(row)
			return nil
		}
	}
	switch c.kind {
	case reflect.Bool:
		return writeAs(c, v, row, p, func(v *vec.Vector, row int32, b bool) error {
			if v.Ints[row] = 0; b {
				v.Ints[row] = 1
			}
			return nil
		})
	case reflect.Int:
		return writeAs(c, v, row, p, func(v *vec.Vector, row int32, n int) error { v.Ints[row] = int64(n); return nil })
	case reflect.Int64:
		return writeAs(c, v, row, p, func(v *vec.Vector, row int32, n int64) error { v.Ints[row] = n; return nil })
	case reflect.Float64:
		return writeAs(c, v, row, p, func(v *vec.Vector, row int32, f float64) error { v.Floats[row] = f; return nil })
	case reflect.String:
		return writeAs(c, v, row, p, func(v *vec.Vector, row int32, s string) error { v.Strings[row] = s; return nil })
	default:
		return writeAs(c, v, row, p, setTime)
	}
}

func setTime(v *vec.Vector, row int32, t time.Time) (err error) {
	v.Ints[row], err = calendar.Instant(t)
	return err
}

func writeAs[E any](c *cell, v *vec.Vector, row int32, p unsafe.Pointer, set func(*vec.Vector, int32, E) error) (err error) {
	if !c.typ.IsList() {
		return set(v, row, *(*E)(p))
	}
	start := int32(v.Items.Len())
	for _, item := range *(*[]E)(p) {
		err = cmp.Or(err, set(v.Items, v.Items.AddRow(), item))
	}
	v.Spans[row] = vec.Span{Start: start, End: int32(v.Items.Len())}
	return err
}
