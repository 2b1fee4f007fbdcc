package expr

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/jsontext"
)

var errMalformedJSON = errors.New("the text is not valid JSON")

// document reads an argument that is json or text. Text that is no JSON fails the row.
func (f *frame) document(arg int, row int32) (_ gjson.Result, ok bool) {
	text, ok := f.args[arg].Strings[row], true
	if f.args[arg].Type != vec.JSON {
		text, ok = jsontext.Strict(text)
	}
	if !ok {
		f.fail(row, errMalformedJSON)
		return gjson.Result{}, false
	}
	return gjson.Parse(strings.TrimSpace(text)), true
}

func isJSON(text string) int64 {
	_, ok := jsontext.Strict(text)
	return bit(ok)
}

func (c *call) needDocument(t *term) *term {
	if t.typ == vec.JSON {
		return t
	}
	return c.need(t, vec.String)
}

// atPath binds a function of a document and an optional path. Only a result that is a list of matches takes wildcards.
func (c *call) atPath(result vec.Type, wildcards bool, visit func(f *frame, row int32, root gjson.Result, path []jsonStep)) *term {
	if len(c.args) == 1 {
		c.args = append(c.args, constantTerm(vec.String, "$"))
	}
	isIndex := c.args[1].typ == vec.Int
	if isIndex {
		c.args[1] = c.cast(c.args[1], vec.String).standingFor(c.args[1])
	}
	document, path := c.needDocument(c.args[0]), c.need(c.args[1], vec.String)
	if document == nil || path == nil {
		return nil
	}
	compile := func(text string) ([]jsonStep, error) {
		if isIndex {
			text = "$[" + text + "]"
		}
		steps, err := parseJSONPath(text)
		if !wildcards && hasWildcard(steps) {
			return nil, errWildcard
		}
		return steps, err
	}
	run := func(f *frame, steps []jsonStep, rows vec.Selection) {
		for _, row := range rows {
			if root, ok := f.document(0, row); ok {
				visit(f, row, root, steps)
			}
		}
	}
	return patterned[[]jsonStep]{result: result, index: 1, compile: compile, run: run, fallible: true}.bind(c, document, path)
}

var errWildcard = errors.New("a JSON path may have * only if it is a constant, and only to extract values")

// inspecting binds a function of the one value at a path.
func inspecting(result vec.Type, inspect func(f *frame, row int32, value gjson.Result)) binder {
	return func(c *call) *term {
		return c.atPath(result, false, func(f *frame, row int32, value gjson.Result, path []jsonStep) {
			for _, next := range path {
				value = next.from(value)
			}
			if value.Exists() || result == vec.Bool {
				inspect(f, row, value)
			} else {
				f.out.SetNull(row)
			}
		})
	}
}

// A jsonReader gives the text of a value that exists. It is not ok for a null.
type jsonReader func(f *frame, value gjson.Result) (text string, ok bool)

// extracting gives a list if the path has a wildcard.
func extracting(result vec.Type, read jsonReader) binder {
	single := inspecting(result, func(f *frame, row int32, value gjson.Result) {
		var ok bool
		if f.out.Strings[row], ok = read(f, value); !ok {
			f.out.SetNull(row)
		}
	})
	return func(c *call) *term {
		if len(c.args) == 1 || !c.args[1].isKnown() || c.args[1].typ != vec.String {
			return single(c)
		}
		if steps, _ := parseJSONPath(c.args[1].constant.Strings[0]); !hasWildcard(steps) {
			return single(c)
		}
		return c.atPath(vec.List(result), true, func(f *frame, row int32, root gjson.Result, path []jsonStep) {
			list := f.beginList()
			eachMatch(root, path, func(value gjson.Result) bool { return list.addOrNull(read(f, value)) })
			f.endList(row, list)
		})
	}
}

func jsonItself(f *frame, value gjson.Result) (string, bool) {
	return f.keep(jsontext.AppendNormal(f.scratch[:0], value.Raw)), true
}

func jsonAsText(f *frame, value gjson.Result) (string, bool) {
	if value.Type == gjson.String || value.Type == gjson.Null {
		return value.Str, value.Type == gjson.String
	}
	return jsonItself(f, value)
}

// jsonAsWritten is jsonAsText that, in a document that is text, rewrites only plain fractions. Stored keys hold its results, so they must not change.
func jsonAsWritten(f *frame, value gjson.Result) (string, bool) {
	size := math.Abs(value.Num)
	switch {
	case f.args[0].Type == vec.JSON:
	case value.Type == gjson.JSON:
		return f.keep(jsontext.AppendCompact(f.scratch[:0], value.Raw)), true
	case value.Type == gjson.Number && (!strings.ContainsAny(value.Raw, ".eE") || size != 0 && size < 1e-6 || size >= 1e21):
		return value.Raw, true
	}
	return jsonAsText(f, value)
}

func jsonScalar(f *frame, value gjson.Result) (string, bool) {
	if value.Type == gjson.JSON || value.Type == gjson.Null {
		return "", false
	}
	return jsonItself(f, value)
}

func jsonType(_ *frame, value gjson.Result) (string, bool) {
	switch {
	case value.IsObject():
		return "OBJECT", true
	case value.IsArray():
		return "ARRAY", true
	case value.IsBool():
		return "BOOLEAN", true
	case value.Type == gjson.String:
		return "VARCHAR", true
	case value.Type == gjson.Null:
		return "NULL", true
	}
	if _, err := strconv.ParseUint(value.Raw, 10, 64); err == nil {
		return "UBIGINT", true
	}
	if _, err := strconv.ParseInt(value.Raw, 10, 64); err == nil {
		return "BIGINT", true
	}
	return "DOUBLE", true
}

func jsonExists(f *frame, row int32, value gjson.Result) { f.out.Ints[row] = bit(value.Exists()) }

func jsonKeys(f *frame, row int32, value gjson.Result) {
	list := f.beginList()
	if value.IsObject() {
		value.ForEach(func(key, _ gjson.Result) bool { return list.add(key.Str) })
	}
	f.endList(row, list)
}

func jsonArrayLength(f *frame, row int32, value gjson.Result) {
	if f.out.Ints[row] = 0; value.IsArray() {
		value.ForEach(func(_, _ gjson.Result) bool { f.out.Ints[row]++; return true })
	}
}

// fromJSON casts json to another type, by way of the text that it holds.
func (c *call) fromJSON(x *term, to vec.Type, lenient bool) *term {
	if to.IsList() {
		list := c.apply(operation{result: vec.List(vec.JSON), kernel: jsonElements(lenient), fallible: true}, x).standingFor(x)
		if to.Item() == vec.JSON {
			return list
		}
		return c.mapList(list, c.fromJSON(elementOf(list), to.Item(), lenient))
	}
	text := c.apply(operation{result: vec.String, kernel: func(f *frame, rows vec.Selection) {
		for _, row := range rows {
			value, _ := f.document(0, row)
			text, ok := jsonAsText(f, value)
			switch {
			case !ok:
				f.out.SetNull(row)
			case value.IsBool() && isNumber(to):
				text = strconv.FormatInt(value.Int(), 10)
			case value.Type == gjson.Number && to == vec.Bool:
				text = strconv.FormatBool(value.Num != 0)
			case value.Type == gjson.Number && to == vec.Int && strings.ContainsAny(text, ".e"):
				text = strconv.FormatFloat(value.Num, 'f', 0, 64) // halves go to even, as a float's do
			}
			f.out.Strings[row] = text
		}
	}}, x)
	return c.castOrNull(text.standingFor(x), to, lenient)
}

var errNotArray = errors.New("the JSON is not an array")

func jsonElements(lenient bool) kernel {
	return func(f *frame, rows vec.Selection) {
		for _, row := range rows {
			list := f.beginList()
			switch value, _ := f.document(0, row); {
			case value.IsArray():
				value.ForEach(func(_, element gjson.Result) bool {
					text, _ := jsonItself(f, element)
					return list.addOrNull(text, element.Type != gjson.Null)
				})
			case value.Type == gjson.Null || lenient:
				f.out.SetNull(row)
			default:
				f.fail(row, errNotArray)
			}
			f.endList(row, list)
		}
	}
}
