package printf

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/data/vec"
)

// Append fills the template with one row's values, none of which is null. It stops once dst is longer than limit.
func (t *Template) Append(dst []byte, arguments []*vec.Vector, row int32, limit int) []byte {
	for i := 0; i < len(t.fields) && len(dst) <= limit; i++ {
		f := &t.fields[i]
		dst = f.append(append(dst, f.before...), arguments[f.argument], row)
	}
	return append(dst, t.last...)
}

func (f *field) append(dst []byte, v *vec.Vector, row int32) []byte {
	var sign, text string
	align := f.align
	switch {
	case v.Type == vec.String:
		text = v.Strings[row]
	case v.Type == vec.Bool && (f.verb == "" || f.verb == "s"):
		text = strconv.FormatBool(v.Ints[row] != 0)
	default:
		if sign, text = f.number(v, row); align == "" {
			align = ">"
		}
	}
	if f.precision >= 0 && v.Type != vec.Float && utf8.RuneCountInString(text) > f.precision {
		text = string([]rune(text)[:f.precision])
	}
	spare := max(0, f.width-len(sign)-utf8.RuneCountInString(text))
	before := 0
	switch align {
	case "=":
		dst, sign, before = append(dst, sign...), "", spare
	case ">":
		before = spare
	case "^":
		before = spare / 2
	}
	dst = append(append(append(dst, strings.Repeat(f.fill, before)...), sign...), text...)
	return append(dst, strings.Repeat(f.fill, spare-before)...)
}

func (f *field) number(v *vec.Vector, row int32) (sign, digits string) {
	var negative bool
	if v.Type == vec.Float {
		negative, digits = math.Signbit(v.Floats[row]), f.float(math.Abs(v.Floats[row]))
	} else {
		size := uint64(v.Ints[row])
		if negative = v.Ints[row] < 0 && !f.isUnsigned(); negative {
			size = -size
		}
		digits = strconv.FormatUint(size, f.base())
	}
	if strings.ContainsAny(f.verb, "XEG") {
		digits = strings.ToUpper(digits)
	}
	if f.grouped {
		for at := strings.IndexByte(digits+".", '.') - 3; at > 0; at -= 3 {
			digits = digits[:at] + "," + digits[at:]
		}
	}
	if negative {
		return "-", digits
	}
	return f.sign, digits
}

func (f *field) float(x float64) string {
	if f.verb == "" {
		return string(AppendFloat(nil, x))
	}
	precision := f.precision
	if precision < 0 {
		precision = 6
	}
	return strconv.FormatFloat(x, strings.ToLower(f.verb)[0], precision, 64)
}

// AppendFloat writes a float as DuckDB does in text: with the fewest digits, and a point or an exponent.
func AppendFloat(dst []byte, x float64) []byte {
	if size := math.Abs(x); size != 0 && (size < 1e-4 || size >= 1e16) {
		return strconv.AppendFloat(dst, x, 'e', -1, 64)
	}
	if dst = strconv.AppendFloat(dst, x, 'f', -1, 64); x == math.Trunc(x) {
		dst = append(dst, ".0"...)
	}
	return dst
}
