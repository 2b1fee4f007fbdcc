package expr

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr/printf"
)

func castable(from, to vec.Type) bool {
	switch {
	case from == vec.Object || to == vec.Object:
		return false
	case from == vec.Null || to == vec.String || from == to || from == vec.JSON || to == vec.JSON:
		return true
	case from.IsList() || to.IsList():
		return from.IsList() == to.IsList() && castable(from.Item(), to.Item())
	}
	isDay := func(t vec.Type) bool { return t == vec.Time || t == vec.Date }
	return from == vec.String || isDay(from) == isDay(to) && from != vec.Interval && to != vec.Interval
}

func bindCast(c *call) *term {
	x := c.args[0]
	if name := c.node.Target.Name; (name == "blob" || name == "bytea") && c.node.Target.Lists == 0 {
		bind := toBytes(fixed(conversion(vec.String, c.name == "try_cast", plainBytes), vec.String))
		return asOperator(c.name+" as blob", bind)(c)
	}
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
	if x.isBytes && to == vec.String {
		return ofBytes(building(showBytes, vec.String))(c)
	}
	if to.IsDecimal() {
		x = c.asDecimal(x, vec.MaxScale)
	}
	c.noteWrittenZone(c.node.Target)
	x = c.castOrNull(x, to, lenient)
	narrow := func(x *term) *term { return c.withinPrecision(x, precision, lenient) }
	if limits, isNarrow := narrowInts()[c.node.Target.Name]; isNarrow {
		c.name += fmt.Sprint(" within ", limits)
		narrow = func(x *term) *term { return c.withinRange(x, limits, lenient) }
	} else if precision == maxPrecision {
		return x
	}
	if to.IsList() {
		return c.mapList(x, narrow(elementOf(x)))
	}
	return narrow(x)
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
	case from == vec.JSON && to == vec.String:
		op = relabel(to)
	case to == vec.String && x.wall != nil:
		op, x = builder(wallText).operation(to), x.wall
	case to == vec.String:
		op = c.toText(from)
	case from == vec.JSON:
		return c.fromJSON(x, to, lenient)
	case from == vec.String && to == vec.JSON:
		op = conversion(to, lenient, checkJSON)
	case to == vec.JSON:
		return c.toJSON(x)
	case to == vec.Interval:
		op = textToInterval(lenient)
	case from == vec.Time && to == vec.Date:
		return c.timeToDate(x, lenient)
	case to == vec.Date:
		op = conversion(to, lenient, calendar.ParseDate)
	case from == vec.Date:
		zone := c.zone()
		op = conversion(to, lenient, func(date int64) (int64, error) {
			return calendar.Instant(calendar.Midnight(1970, time.January, int(date+1), zone))
		})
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
		return printf.AppendFloat(dst, v.Floats[row])
	case vec.Date:
		return calendar.AppendDate(dst, v.Ints[row])
	case vec.JSON:
		return append(dst, v.Strings[row]...)
	case vec.Interval:
		return calendar.DecodeInterval(v.Strings[row]).Append(dst)
	case vec.Time:
		t := calendar.Time(v.Ints[row]).In(zone)
		return calendar.AppendOffset(t.AppendFormat(dst, wallLayout), t)
	}
	if v.Type.IsList() {
		return appendList(dst, v.Items, v.Spans[row], zone)
	}
	return vec.AppendDecimal(dst, v.Ints[row], scaleOf(v.Type))
}

const wallLayout = "2006-01-02 15:04:05.999999999"

func wallText(dst []byte, args []*vec.Vector, row int32) ([]byte, error) {
	return calendar.Time(args[0].Ints[row]).AppendFormat(dst, wallLayout), nil
}
