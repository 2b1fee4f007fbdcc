package expr

import (
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
)

func castable(from, to vec.Type) bool {
	switch {
	case from == vec.Object || to == vec.Object:
		return false
	case from == vec.Null || to == vec.String:
		return true
	case from.IsList() || to.IsList():
		return from.IsList() == to.IsList() && castable(from.Item(), to.Item())
	}
	return from == vec.String || (from == vec.Time) == (to == vec.Time)
}

func bindCast(c *call) *term {
	x := c.args[0]
	to, precision, err := resolveType(c.node.Target)
	if err != nil {
		return c.fail(c.node.Start, "%s", err)
	}
	if c.node.Target.Lists > 0 {
		to = vec.List(to)
	}
	if !castable(x.typ, to) {
		return c.fail(c.node.Start, "%s is %s, which cannot be cast to %s%s", shorten(x.text), article(x.typ), to, castHint(x, to))
	}
	lenient := c.name == "try_cast"
	if c.name += " as " + to.String(); precision != maxPrecision {
		c.name += " of " + strconv.Itoa(precision)
	}
	if to.IsDecimal() {
		x = c.asDecimal(x, vec.MaxScale)
	}
	x = c.castOrNull(x, to, lenient)
	if to.IsList() && precision != maxPrecision {
		return c.mapList(x, c.withinPrecision(elementOf(x), precision, lenient))
	}
	return c.withinPrecision(x, precision, lenient)
}

func castHint(x *term, to vec.Type) string {
	switch {
	case x.typ == vec.Object:
		return ""
	case x.typ.IsList() == to.IsList():
		return "; epoch_ms converts between times and ints"
	case to.IsList():
		return "; string_split and [a, b] make lists"
	}
	return listHint(x)
}

func (c *call) cast(x *term, to vec.Type) *term { return c.castOrNull(x, to, false) }

// castOrNull converts between castable types. If lenient, a value that does not fit becomes null.
func (c *call) castOrNull(x *term, to vec.Type, lenient bool) *term {
	var op operation
	switch from := x.typ; {
	case from == to:
		return x
	case from == vec.Null:
		op = operation{result: to, kernel: func(*frame, vec.Selection) {}} // no row gets this far
	case to == vec.String:
		op = c.toText(from)
	case to.IsList():
		return c.mapList(x, c.castOrNull(elementOf(x), to.Item(), lenient))
	case from.IsDecimal() || to.IsDecimal():
		op = decimalCast(from, to, lenient)
	case to == vec.Time:
		zone := c.zone()
		op = conversion(to, lenient, func(text string) (int64, error) { return calendar.ParseISO(text, zone) })
	case from == vec.String && to == vec.Int:
		op = conversion(to, lenient, parseInt)
	case from == vec.String && to == vec.Float:
		op = conversion(to, lenient, parseFloat)
	case from == vec.String:
		op = conversion(to, lenient, parseBool)
	case from == vec.Float && to == vec.Int:
		op = conversion(to, lenient, floatToInt)
	case from == vec.Float:
		op = map1(to, func(x float64) int64 { return bit(x != 0) })
	case to == vec.Float:
		op = operation{result: to, kernel: intsToFloats}
	default: // between int and bool
		op = map1(to, func(n int64) int64 { return bit(n != 0) })
	}
	return c.apply(op, x)
}

func conversion[A, R scalar](to vec.Type, lenient bool, convert func(A) (R, error)) operation {
	if !lenient {
		return try1(to, convert)
	}
	return operation{result: to, kernel: func(f *frame, rows vec.Selection) {
		a, out := values[A](f.args[0]), values[R](f.out)
		for _, row := range rows {
			var err error
			if out[row], err = convert(a[row]); err != nil {
				f.out.SetNull(row)
			}
		}
	}}
}

func intsToFloats(f *frame, rows vec.Selection) {
	ints, out := f.args[0].Ints, f.out.Floats
	for _, row := range rows {
		out[row] = float64(ints[row])
	}
}

func floatToInt(x float64) (int64, error) {
	if !fitsInt(x) {
		return 0, errIntOverflow
	}
	return int64(math.RoundToEven(x)), nil
}

func (c *call) toText(from vec.Type) operation {
	zone := time.UTC
	if from.Item() == vec.Time {
		zone = c.zone()
	}
	return operation{result: vec.String, fallible: from.IsList(), kernel: func(f *frame, rows vec.Selection) {
		for _, row := range rows {
			f.setString(row, appendText(f.scratch[:0], f.args[0], row, zone))
		}
	}}
}

// appendText writes a value that is not a string as DuckDB does.
func appendText(dst []byte, v *vec.Vector, row int32, zone *time.Location) []byte {
	switch v.Type {
	case vec.Bool:
		return strconv.AppendBool(dst, v.Ints[row] != 0)
	case vec.Float:
		x := v.Floats[row]
		if size := math.Abs(x); size != 0 && (size < 1e-4 || size >= 1e16) {
			return strconv.AppendFloat(dst, x, 'e', -1, 64)
		}
		return appendDecimal(dst, x)
	case vec.Time:
		t := calendar.Time(v.Ints[row]).In(zone)
		return calendar.AppendOffset(t.AppendFormat(dst, "2006-01-02 15:04:05.999999999"), t)
	}
	if v.Type.IsList() {
		return appendList(dst, v.Items, v.Spans[row], zone)
	}
	return vec.AppendDecimal(dst, v.Ints[row], scaleOf(v.Type))
}

// appendDecimal writes x without an exponent, and always with a point.
func appendDecimal(dst []byte, x float64) []byte {
	dst = strconv.AppendFloat(dst, x, 'f', -1, 64)
	if x == math.Trunc(x) {
		dst = append(dst, ".0"...)
	}
	return dst
}

var (
	errNotInt   = errors.New("the text is not an int")
	errNotFloat = errors.New("the text is not a finite number")
	errNotBool  = errors.New("the text is not a bool")
)

// plainNumber drops the underscores between digits, and refuses what only Go reads as a number.
func plainNumber(text string) (digits string, ok bool) {
	grouped := false
	for i := range len(text) {
		switch c := text[i]; {
		case isDigit(c):
			ok = true
		case c == '_' && i > 0 && i+1 < len(text) && isDigit(text[i-1]) && isDigit(text[i+1]):
			grouped = true
		case c != '.' && c != '-' && c != '+' && c != 'e' && c != 'E':
			return "", false
		}
	}
	if grouped {
		text = strings.ReplaceAll(text, "_", "")
	}
	return text, ok
}

func parseFloat(text string) (float64, error) {
	if digits, ok := plainNumber(strings.TrimSpace(text)); ok {
		if x, err := strconv.ParseFloat(digits, 64); err == nil {
			return x, nil
		}
	}
	return 0, errNotFloat
}

func parseInt(text string) (int64, error) {
	text = strings.TrimSpace(text)
	base := 10
	if len(text) > 2 && text[0] == '0' && (text[1]|0x20 == 'x' || text[1]|0x20 == 'b') {
		base = 0
	} else {
		var ok bool
		if text, ok = plainNumber(text); !ok {
			return 0, errNotInt
		}
		if strings.ContainsAny(text, ".eE") {
			return roundDecimal(text)
		}
	}
	n, err := strconv.ParseInt(text, base, 64)
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, strconv.ErrRange):
		return 0, errIntOverflow
	}
	return 0, errNotInt
}

// roundDecimal rounds a number with a fraction or an exponent, halves away from zero.
func roundDecimal(text string) (int64, error) {
	const exactInFloat, longest = 15, 400 // digits
	x, err := strconv.ParseFloat(text, 64)
	switch size := math.Abs(x); {
	case err != nil || len(text) > longest:
		return 0, errNotInt
	case size > 1<<63:
		return 0, errIntOverflow
	case size < 0.25 || len(text) <= exactInFloat && size < 1e15:
		return int64(math.Round(x)), nil
	}
	exact, ok := new(big.Rat).SetString(text)
	if !ok {
		return 0, errNotInt
	}
	return parseInt(exact.FloatString(0))
}

func parseBool(text string) (int64, error) {
	for i, word := range [...]string{"false", "true", "f", "t", "no", "yes", "n", "y", "0", "1"} {
		if strings.EqualFold(text, word) {
			return int64(i % 2), nil
		}
	}
	return 0, errNotBool
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
