package format

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/format/connect"
	"github.com/weir/weir/internal/format/jsontext"
	"github.com/weir/weir/internal/format/registry"
)

// An EventReader reads Debezium's JSON for a Go program, which declares no fields. It gives rows and keys as
// objects that encoding/json can read: decimals are numbers, and dates and timestamps are in RFC 3339.
type EventReader struct{ schemas map[string]*connect.Type }

// An Event is what one of Debezium's records does.
type Event struct {
	Op   Op     // a tombstone is an OpDelete
	Skip bool   // it changes no row
	Row  []byte // of an OpPut
	// Partial says that the row lacks large values that have not changed. See FillObject.
	Partial bool
}

var errNotJSON = errors.New("it is not JSON; give the connector JsonConverter as its key.converter and value.converter")

// Event reads a record's value, and appends its row to dst.
func (r *EventReader) Event(dst []byte, value string) (Event, error) {
	event, t, err := r.unwrap(value)
	if err != nil || event.Type == gjson.Null {
		return Event{Op: OpDelete}, err
	}
	switch op := event.Get("op").Str; {
	case op == "d":
		return Event{Op: OpDelete}, nil
	case op == "t":
		return Event{Op: OpTruncate}, nil
	case op == "c" || op == "r" || op == "u":
		after := event.Get(afterKey)
		if !after.IsObject() {
			return Event{}, errors.New(`the record inserts or updates a row, but its "after" is no object`)
		}
		row, partial := appendColumns(dst, after, t.At(afterKey))
		return Event{Op: OpPut, Row: row, Partial: partial}, nil
	case op == "m" || isDebeziumNotice(event):
		return Event{Skip: true}, nil
	}
	return Event{}, fmt.Errorf(`%s is not Debezium's envelope, whose "op" is c, r, u, d, t or m; read plain rows with table.FromTopic`, quote(event.Raw))
}

// AppendKey appends a record's key as an object. If scalar, it appends the value of the key's only column.
func (r *EventReader) AppendKey(dst []byte, key string, scalar bool) ([]byte, error) {
	columns, t, err := r.unwrap(key)
	switch {
	case err != nil:
		return dst, err
	case columns.Type == gjson.Null:
		return dst, errors.New("it is null; the database's table needs a primary key")
	case !columns.IsObject(): // the connector has extracted the column
		return t.AppendPlain(dst, columns.Raw), nil
	case !scalar:
		dst, _ = appendColumns(dst, columns, t)
		return dst, nil
	}
	count := 0
	columns.ForEach(func(name, value gjson.Result) bool {
		dst, count = t.At(name.Str).AppendPlain(dst, value.Raw), count+1
		return true
	})
	if count != 1 {
		return dst, fmt.Errorf("it has %d columns, so its type has to be a struct", count)
	}
	return dst, nil
}

// unwrap returns a record's payload, and its schema if it has one.
func (r *EventReader) unwrap(text string) (gjson.Result, *connect.Type, error) {
	if _, rest, hasHeader := registry.CutHeader(text); hasHeader {
		text = rest
	}
	schema, payload, _, isWrapped := cutWrapping(text)
	if !isWrapped {
		if payload = text; text != "" && !isValidJSON(text) {
			return gjson.Result{}, nil, errNotJSON
		}
		return gjson.Parse(payload), nil, nil
	}
	t, known := r.schemas[schema]
	if !known {
		if r.schemas == nil || len(r.schemas) == maxConnectSchemas {
			r.schemas = map[string]*connect.Type{}
		}
		t = connect.Parse(schema)
		makeInstants(t)
		r.schemas[strings.Clone(schema)] = t
	}
	return gjson.Parse(payload), t, nil
}

func isValidJSON(text string) bool {
	end, f := skipValue(text, skipSpace(text, 0), 0)
	return f == noFault && skipSpace(text, end) == len(text)
}

// makeInstants has dates and timestamps without a zone written in UTC, since a time.Time reads nothing else.
func makeInstants(t *connect.Type) {
	if t == nil {
		return
	}
	switch {
	case t.Logical == connect.Count && t.Clock != jsontext.TimeOfDay:
		t.Clock = jsontext.Instant
	case t.Logical == connect.Unzoned && t.Clock == jsontext.WallClock:
		t.Logical = connect.None
	}
	makeInstants(t.Item)
	for _, field := range t.Fields {
		makeInstants(field)
	}
}

// appendColumns leaves out those that have Debezium's placeholder, and reports whether there were any.
func appendColumns(dst []byte, row gjson.Result, t *connect.Type) (_ []byte, partial bool) {
	dst = append(dst, '{')
	row.ForEach(func(name, value gjson.Result) bool {
		if len(value.Raw) > len(placeholder) && isPlaceholder(value.Raw) {
			partial = true
			return true
		}
		dst = append(append(jsontext.AppendComma(dst), name.Raw...), ':')
		column := t.At(name.Str)
		if end := endOfCalendar(column, value.Raw); end != "" {
			dst = strconv.AppendQuote(dst, end)
		} else {
			dst = column.AppendPlain(dst, value.Raw)
		}
		return true
	})
	return append(dst, '}'), partial
}

// endOfCalendar returns the time that stands for an infinite date or timestamp, or else nothing. t may be nil.
func endOfCalendar(t *connect.Type, value string) string {
	switch {
	case t == nil:
	case t.Logical == connect.Count && t.Unit == jsontext.Day:
		return infiniteDays[value]
	case strings.HasSuffix(t.Name, "Timestamp"):
		return infiniteTimes[value]
	}
	return ""
}

// FillObject returns a compact JSON object with the members that it lacks taken from an older one.
func FillObject(object, older string) string {
	has, filled := gjson.Parse(object).Map(), []byte(strings.TrimSuffix(object, "}"))
	gjson.Parse(older).ForEach(func(name, value gjson.Result) bool {
		if _, found := has[name.Str]; !found {
			filled = append(append(append(jsontext.AppendComma(filled), name.Raw...), ':'), value.Raw...)
		}
		return true
	})
	return string(filled) + "}"
}
