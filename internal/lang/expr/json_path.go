package expr

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// A jsonStep selects an object's member or an array's element. A step of a JSON pointer may do either.
type jsonStep struct {
	key            string
	index          int // from the end if negative
	isKey, isIndex bool
	isWildcard     bool // for every member or element
}

func hasWildcard(path []jsonStep) bool {
	return slices.ContainsFunc(path, func(s jsonStep) bool { return s.isWildcard })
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
			return nil, fmt.Errorf("invalid JSON path at %q: write it like $.items[0].name or $.items[*].name", shorten(rest))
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
		return jsonStep{key: key, isKey: true, isWildcard: key == "*"}, path[end:], key != "" && key != "**"
	case strings.HasPrefix(path, "[*]"):
		return jsonStep{isIndex: true, isWildcard: true}, path[len("[*]"):], true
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

// eachMatch visits the values at a path, until visit returns false.
func eachMatch(value gjson.Result, path []jsonStep, visit func(gjson.Result) bool) (more bool) {
	switch {
	case !value.Exists():
		return true
	case len(path) == 0:
		return visit(value)
	case !path[0].isWildcard:
		return eachMatch(path[0].from(value), path[1:], visit)
	}
	if more = true; path[0].isKey && value.IsObject() || path[0].isIndex && value.IsArray() {
		value.ForEach(func(_, child gjson.Result) bool {
			more = eachMatch(child, path[1:], visit)
			return more
		})
	}
	return more
}
