package expr

import (
	"errors"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/jsontext"
)

func checkJSON(text string) (string, error) {
	if document, ok := jsontext.Strict(text); ok {
		return document, nil
	}
	return "", errMalformedJSON
}

// appendJSON writes any value as DuckDB's to_json does. It stops once dst is too long to be a result.
func appendJSON(dst []byte, v *vec.Vector, row int32, zone *time.Location) []byte {
	switch typ := v.Type; {
	case typ == vec.Null || v.IsNull(row):
		return append(dst, "null"...)
	case typ == vec.String:
		return jsontext.AppendNormalString(dst, v.Strings[row])
	case typ == vec.JSON:
		return jsontext.AppendNormal(dst, v.Strings[row])
	case typ == vec.Float:
		return jsontext.AppendNormalFloat(dst, v.Floats[row])
	case typ == vec.Time || typ == vec.Date || typ == vec.Interval:
		return append(appendText(append(dst, '"'), v, row, zone), '"')
	case !typ.IsList():
		return appendText(dst, v, row, zone)
	}
	dst = append(dst, '[')
	for at := v.Spans[row].Start; at < v.Spans[row].End && len(dst) <= maxStringBytes; at++ {
		dst = appendJSON(jsontext.AppendComma(dst), v.Items, at, zone)
	}
	return append(dst, ']')
}

// writeJSON binds a function that writes its arguments as JSON.
func (c *call) writeJSON(args []*term, seesNulls bool, write func(dst []byte, args []*vec.Vector, row int32, zone *time.Location) ([]byte, error)) *term {
	zone := time.UTC
	for i, arg := range args {
		switch {
		case arg.typ == vec.Object:
			c.wantScalars(arg)
			return nil
		case arg.wall != nil:
			args[i] = c.convert(arg, vec.String)
		case arg.typ.Item() == vec.Time:
			zone = c.zone()
		}
	}
	op := builder(func(dst []byte, args []*vec.Vector, row int32) ([]byte, error) { return write(dst, args, row, zone) }).operation(vec.JSON)
	op.seesNulls = seesNulls
	return c.apply(op, args...)
}

func bindToJSON(c *call) *term { return c.toJSON(c.args[0]) }

func (c *call) toJSON(x *term) *term {
	return c.writeJSON([]*term{x}, false, func(dst []byte, args []*vec.Vector, row int32, zone *time.Location) ([]byte, error) {
		return appendJSON(dst, args[0], row, zone), nil
	})
}

func bindJSONArray(c *call) *term {
	return c.writeJSON(c.args, true, func(dst []byte, args []*vec.Vector, row int32, zone *time.Location) ([]byte, error) {
		dst = append(dst, '[')
		for i := 0; i < len(args) && len(dst) <= maxStringBytes; i++ {
			dst = appendJSON(jsontext.AppendComma(dst), args[i], row, zone)
		}
		return append(dst, ']'), nil
	})
}

var errNullKey = errors.New("a key is null")

func bindJSONObject(c *call) *term {
	if len(c.args)%2 != 0 {
		return c.fail(c.node.Start, "%s takes a value after each key, as in %[1]s('id', id, 'total', total)", c.name)
	}
	for i := 0; i < len(c.args); i += 2 {
		if c.args[i] = c.need(c.args[i], vec.String); c.args[i] == nil {
			return nil
		}
	}
	return c.writeJSON(c.args, true, func(dst []byte, args []*vec.Vector, row int32, zone *time.Location) ([]byte, error) {
		dst = append(dst, '{')
		for i := 0; i < len(args) && len(dst) <= maxStringBytes; i += 2 {
			if args[i].IsNull(row) {
				return nil, errNullKey
			}
			dst = appendJSON(append(appendJSON(jsontext.AppendComma(dst), args[i], row, zone), ':'), args[i+1], row, zone)
		}
		return append(dst, '}'), nil
	})
}
