package script

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/jsontext"
	"github.com/weir/weir/internal/lang/script/lua"
)

func load(v *vec.Vector, row int32) lua.Value {
	switch t := v.Type; {
	case t == vec.Null || v.IsNull(row):
		return lua.Value{}
	case t == vec.Bool:
		return lua.Bool(v.Ints[row] != 0)
	case t == vec.Float:
		return lua.Float(v.Floats[row])
	case t == vec.String || t == vec.JSON:
		return lua.String(v.Strings[row])
	case t == vec.Interval:
		return lua.String(string(calendar.DecodeInterval(v.Strings[row]).Append(nil)))
	case t == vec.Date:
		return lua.String(string(calendar.AppendDate(nil, v.Ints[row])))
	case t.IsDecimal():
		return lua.Decimal(vec.DecimalFloat(v.Ints[row], t.Scale()), string(vec.AppendDecimal(nil, v.Ints[row], t.Scale())))
	case t == vec.Time:
		return loadTime(v.Ints[row])
	case t.IsList():
		list := new(lua.Table)
		for i := v.Spans[row].Start; i < v.Spans[row].End; i++ {
			list.Items = append(list.Items, load(v.Items, i))
		}
		return list.Value()
	}
	return lua.Int(v.Ints[row])
}

// convert checks a value, and brings it into the form that store takes.
func (t *transform) convert(v lua.Value, to vec.Type) (lua.Value, error) {
	if err := t.count(v); err != nil {
		return v, err
	}
	finite := v.IsNumber() && !math.IsInf(v.Float(), 0) && !math.IsNaN(v.Float())
	switch {
	case v.Kind == lua.NilKind, to == vec.Bool && v.Kind == lua.BoolKind:
		return v, nil
	case to == vec.String && v.Kind == lua.StringKind:
		if !utf8.ValidString(v.Text) {
			return v, errors.New("the text is not UTF-8; string.sub and patterns count bytes, and may cut a character")
		}
		return v, nil
	case to == vec.JSON && v.Kind == lua.StringKind:
		if document, ok := jsontext.Strict(v.Text); ok && utf8.ValidString(document) {
			return lua.String(document), nil
		}
	case to == vec.Date:
		if date, ok := dateOf(v); ok {
			return lua.Int(date), nil
		}
	case to == vec.Float && finite:
		return v, nil
	case to == vec.Time && finite:
		if t, ok := instantOf(v); ok {
			return lua.Int(t), nil
		}
	case to == vec.Int:
		if n, ok := exactInt(v); ok {
			return lua.Int(n), nil
		}
	case to.IsDecimal() && finite:
		if count, ok := decimalCount(v, to.Scale()); ok {
			return lua.Int(count), nil
		}
	case to.IsList() && v.Kind == lua.TableKind && !hasFields(v.Table):
		list := &lua.Table{Items: make([]lua.Value, len(v.Table.Items))}
		for i, item := range v.Table.Items {
			var err error
			if list.Items[i], err = t.convert(item, to.Item()); err != nil {
				return v, err
			}
		}
		return list.Value(), nil
	}
	return v, fmt.Errorf("the %s %.100q cannot be of type %s", v.Kind, v.String(), to)
}

// exactInt refuses a float beyond 2^53, which is always whole, but may not be the number that was meant.
func exactInt(v lua.Value) (int64, bool) {
	n, ok := v.Whole()
	return n, ok && (v.Kind == lua.IntKind || math.Abs(v.Float()) <= 1<<53)
}

// decimalCount rounds a number's shortest digits half away from zero.
func decimalCount(v lua.Value, scale int) (int64, bool) {
	digits := v.Text
	if v.Kind == lua.IntKind {
		digits = v.String()
	} else if digits == "" {
		digits = strconv.FormatFloat(v.Float(), 'f', -1, 64)
	}
	whole, fraction, _ := strings.Cut(digits, ".")
	fraction += strings.Repeat("0", scale+1)
	count, err := strconv.ParseInt(whole+fraction[:scale], 10, 64)
	switch {
	case fraction[scale] < '5':
		return count, err == nil
	case digits[0] == '-':
		return count - 1, err == nil && count > math.MinInt64
	}
	return count + 1, err == nil && count < math.MaxInt64
}

func store(column *vec.Vector, row int32, v lua.Value) {
	switch t := column.Type; {
	case v.Kind == lua.NilKind:
		if column.SetNull(row); t.IsList() {
			column.Spans[row] = vec.Span{}
		}
	case t == vec.Float:
		column.Floats[row] = v.Float()
	case t.InStrings():
		column.Strings[row] = v.Text
	case t.IsList():
		start := int32(column.Items.Len())
		for _, item := range v.Table.Items {
			store(column.Items, column.Items.AddRow(), item)
		}
		column.Spans[row] = vec.Span{Start: start, End: int32(column.Items.Len())}
	default:
		column.Ints[row] = v.Int
	}
}
