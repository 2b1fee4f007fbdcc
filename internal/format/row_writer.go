package format

import (
	"strconv"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/jsontext"
)

// A RowWriter writes rows as JSON objects. Each worker has its own.
//
// Reports' keys are written with it, and topics are compacted by them: its bytes must never change.
type RowWriter struct {
	members []member
	zone    *time.Location
}

type member struct {
	prefix []byte // the comma, the name and the colon

	// Rows come window by window, or about in order, so a time mostly has the second of the one before.
	lastTime int64
	lastText []byte
}

// NewRowWriter returns a writer of objects with these keys.
func NewRowWriter(names []string, zone *time.Location) *RowWriter {
	w := &RowWriter{members: make([]member, len(names)), zone: zone}
	for i, name := range names {
		var prefix []byte
		if i > 0 {
			prefix = []byte{','}
		}
		w.members[i].prefix = append(jsontext.AppendString(prefix, name), ':')
	}
	return w
}

// Append appends one row. It takes a column for each of the writer's names.
func (w *RowWriter) Append(dst []byte, columns []*vec.Vector, row int32) []byte {
	dst = append(dst, '{')
	for i := range w.members {
		m, v := &w.members[i], columns[i]
		dst = append(dst, m.prefix...)
		switch {
		case v.Type == vec.Null || v.IsNull(row):
			dst = append(dst, "null"...)
		case v.Type == vec.String:
			dst = jsontext.AppendString(dst, v.Strings[row])
		case v.Type == vec.Time:
			dst = append(append(append(dst, '"'), m.textOf(v.Ints[row], w.zone)...), '"')
		case v.Type == vec.Date || v.Type == vec.Interval:
			dst = append(AppendText(append(dst, '"'), v, row, w.zone), '"')
		default:
			dst = AppendText(dst, v, row, w.zone)
		}
	}
	return append(dst, '}')
}

func (m *member) textOf(t int64, zone *time.Location) []byte {
	switch {
	case m.lastText != nil && m.lastTime == t:
	case m.lastText != nil && calendar.SameSecond(m.lastTime, t):
		m.lastText = calendar.WithFraction(m.lastText, t)
	default:
		m.lastText = calendar.AppendRFC3339(m.lastText[:0], t, zone)
	}
	m.lastTime = t
	return m.lastText
}

// AppendText appends a value that is not null, as in JSON but without quotes or escapes. A list is JSON.
func AppendText(dst []byte, v *vec.Vector, row int32, zone *time.Location) []byte {
	switch v.Type {
	case vec.Bool:
		return strconv.AppendBool(dst, v.Ints[row] != 0)
	case vec.Int:
		return strconv.AppendInt(dst, v.Ints[row], 10)
	case vec.Float:
		return jsontext.AppendFloat(dst, v.Floats[row], 64)
	case vec.String:
		return append(dst, v.Strings[row]...)
	case vec.Time:
		return calendar.AppendRFC3339(dst, v.Ints[row], zone)
	case vec.Date:
		return calendar.AppendDate(dst, v.Ints[row])
	case vec.JSON:
		return jsontext.AppendCompact(dst, v.Strings[row])
	case vec.Interval:
		return calendar.DecodeInterval(v.Strings[row]).Append(dst)
	}
	switch {
	case v.Type.IsDecimal():
		return vec.AppendDecimal(dst, v.Ints[row], v.Type.Scale())
	case v.Type.IsList():
		return appendList(dst, v.Items, v.Spans[row], zone)
	}
	return dst
}

func appendList(dst []byte, items *vec.Vector, span vec.Span, zone *time.Location) []byte {
	dst = append(dst, '[')
	for i := span.Start; i < span.End; i++ {
		if i > span.Start {
			dst = append(dst, ',')
		}
		switch {
		case items.Type == vec.Null || items.IsNull(i):
			dst = append(dst, "null"...)
		case items.Type == vec.String:
			dst = jsontext.AppendString(dst, items.Strings[i])
		case items.Type == vec.Time || items.Type == vec.Date || items.Type == vec.Interval:
			dst = append(AppendText(append(dst, '"'), items, i, zone), '"')
		default:
			dst = AppendText(dst, items, i, zone)
		}
	}
	return append(dst, ']')
}
