package expr

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/jsontext"
)

// A jsonStep selects an object's member or an array's element. A step of a JSON pointer may do either.
type jsonStep struct {
	key            string
	index          int // from the end if negative
	isKey, isIndex bool
}

var errMalformedJSON = errors.New("the text is not valid JSON")

func bindJSONExtract(c *call) *term {
	compile := parseJSONPath
	if index := c.args[1]; index.typ == vec.Int {
		c.args[1] = c.cast(index, vec.String).standingFor(index)
		compile = func(index string) ([]jsonStep, error) { return parseJSONPath("$[" + index + "]") }
	}
	if !c.want(vec.String, vec.String) {
		return nil
	}
	return patterned[[]jsonStep]{result: vec.String, index: 1, compile: compile, run: extractJSON, fallible: true}.bind(c, c.args...)
}

// parseJSONPath reads $.a[0], /a/0 or a plain key.
func parseJSONPath(path string) ([]jsonStep, error) {
	switch {
	case len(path) > maxPatternBytes:
		return nil, errPatternTooLong
	case path == "":
		return nil, nil
	case path[0] == '/':
		return parseJSONPointer(path), nil
	case path[0] != '$':
		return []jsonStep{{key: path, isKey: true}}, nil
	}
	var steps []jsonStep
	for rest := path[1:]; rest != ""; {
		next, after, ok := cutJSONStep(rest)
		if !ok {
			return nil, fmt.Errorf("invalid JSON path at %q: write it like $.items[0].name, without wildcards", shorten(rest))
		}
		steps, rest = append(steps, next), after
	}
	return steps, nil
}

func cutJSONStep(path string) (first jsonStep, rest string, ok bool) {
	switch {
	case strings.HasPrefix(path, `."`):
		key, rest, closed := strings.Cut(path[2:], `"`)
		return jsonStep{key: key, isKey: true}, rest, closed
	case path[0] == '.':
		end := 1 + strings.IndexAny(path[1:]+".", ".[")
		key := path[1:end]
		return jsonStep{key: key, isKey: true}, path[end:], key != "" && key != "*" && key != "**"
	case path[0] == '[':
		number, rest, closed := strings.Cut(path[1:], "]")
		if strings.HasPrefix(number, "#-") {
			number = number[1:]
		}
		index, err := strconv.Atoi(number)
		return jsonStep{index: index, isIndex: true}, rest, closed && err == nil
	}
	return jsonStep{}, "", false
}

func parseJSONPointer(pointer string) (steps []jsonStep) {
	for key := range strings.SplitSeq(pointer[1:], "/") {
		index, err := strconv.ParseUint(key, 10, 31)
		key = strings.ReplaceAll(strings.ReplaceAll(key, "~1", "/"), "~0", "~")
		steps = append(steps, jsonStep{key: key, isKey: true, index: int(index), isIndex: err == nil})
	}
	return steps
}

// from returns the zero Result, a null, if parent has no such child.
func (s jsonStep) from(parent gjson.Result) (child gjson.Result) {
	byKey := s.isKey && parent.IsObject()
	if !byKey && (!s.isIndex || !parent.IsArray()) {
		return child
	}
	skip := s.index
	if skip < 0 {
		parent.ForEach(func(_, _ gjson.Result) bool { skip++; return true })
	}
	parent.ForEach(func(key, value gjson.Result) bool {
		found := byKey && key.Str == s.key || !byKey && skip == 0
		if skip--; found {
			child = value
		}
		return !found
	})
	return child
}

func extractJSON(f *frame, path []jsonStep, rows vec.Selection) {
	for _, row := range rows {
		document := f.args[0].Strings[row]
		valid := json.Valid(vec.AsBytes(document)) // unlike gjson.Valid, this limits nesting
		if !valid {
			document = jsontext.NullNonFinite(document)
			valid = json.Valid(vec.AsBytes(document))
		}
		if !valid {
			f.fail(row, errMalformedJSON)
			continue
		}
		value := gjson.Parse(strings.TrimSpace(document))
		for _, next := range path {
			value = next.from(value)
		}
		switch size := math.Abs(value.Num); {
		case value.Type == gjson.Null:
			f.out.SetNull(row)
		case value.Type == gjson.String:
			f.out.Strings[row] = value.Str
		case value.Type == gjson.JSON:
			compact := bytes.NewBuffer(f.scratch[:0])
			if err := json.Compact(compact, vec.AsBytes(value.Raw)); err != nil {
				f.fail(row, err)
				continue
			}
			f.setString(row, compact.Bytes())
		case value.Type == gjson.Number && strings.ContainsAny(value.Raw, ".eE") && (size == 0 || size >= 1e-6 && size < 1e21):
			f.setString(row, appendDecimal(f.scratch[:0], value.Num))
		default:
			f.out.Strings[row] = value.Raw
		}
	}
}
