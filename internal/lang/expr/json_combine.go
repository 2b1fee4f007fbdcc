package expr

import (
	"bytes"
	"errors"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/jsontext"
)

// This file has the functions of two documents. They read a part of one for each part of the other.

const maxBytesRead = 1 << 30

var errTooMuchJSON = errors.New("the documents are too large or too deep to be compared")

// A jsonWork counts the bytes that one call has read.
type jsonWork int

func (w *jsonWork) read(value gjson.Result) bool {
	*w += jsonWork(len(value.Raw)) + 64 // a step costs about as much as that many bytes
	return *w <= maxBytesRead
}

func ofTwoDocuments(result vec.Type, compute func(f *frame, row int32, a, b gjson.Result, work *jsonWork)) binder {
	return func(c *call) *term {
		a, b := c.needDocument(c.args[0]), c.needDocument(c.args[1])
		if a == nil || b == nil {
			return nil
		}
		// json_merge_patch, which alone gives json, patches a null too.
		return c.apply(operation{result: result, fallible: true, seesNulls: result == vec.JSON, kernel: func(f *frame, rows vec.Selection) {
			for _, row := range rows {
				var documents [2]gjson.Result
				ok, work := true, jsonWork(0)
				for i := range documents {
					if ok && !f.args[i].IsNull(row) {
						documents[i], ok = f.document(i, row)
					}
				}
				if ok {
					compute(f, row, documents[0], documents[1], &work)
				}
				if work > maxBytesRead {
					f.fail(row, errTooMuchJSON)
				}
			}
		}}, a, b)
	}
}

func anyChild(parent gjson.Result, test func(key, child gjson.Result) bool) (found bool) {
	if parent.Type == gjson.JSON {
		parent.ForEach(func(key, child gjson.Result) bool {
			found = test(key, child)
			return !found
		})
	}
	return found
}

func (w *jsonWork) member(object gjson.Result, key string) gjson.Result {
	if !w.read(object) {
		return gjson.Result{}
	}
	return jsonStep{key: key, isKey: true}.from(object)
}

func jsonContains(f *frame, row int32, whole, part gjson.Result, work *jsonWork) {
	f.out.Ints[row] = bit(work.contains(whole, part))
}

func (w *jsonWork) contains(whole, part gjson.Result) bool {
	return w.covers(whole, part) || w.read(whole) && anyChild(whole, func(_, child gjson.Result) bool { return w.contains(child, part) })
}

// covers reports whether a value equals part, or has all of its members or elements.
func (w *jsonWork) covers(value, part gjson.Result) bool {
	switch {
	case !w.read(part) || !value.Exists() || value.Type != part.Type || value.IsArray() != part.IsArray():
		return false
	case part.IsObject():
		return !anyChild(part, func(key, wanted gjson.Result) bool { return !w.covers(w.member(value, key.Str), wanted) })
	case part.IsArray():
		return !anyChild(part, func(_, wanted gjson.Result) bool {
			return !w.read(value) || !anyChild(value, func(_, element gjson.Result) bool { return w.covers(element, wanted) })
		})
	}
	return bytes.Equal(jsontext.AppendNormal(nil, value.Raw), jsontext.AppendNormal(nil, part.Raw))
}

func jsonMergePatch(f *frame, row int32, target, patch gjson.Result, work *jsonWork) {
	switch {
	case !patch.Exists():
		f.out.SetNull(row)
	case !target.IsObject(): // DuckDB then keeps the patch's nulls
		f.setString(row, jsontext.AppendNormal(f.scratch[:0], patch.Raw))
	default:
		f.setString(row, work.appendPatched(f.scratch[:0], target, patch))
	}
}

// appendPatched follows RFC 7396. As in DuckDB, the members that the patch names come last.
func (w *jsonWork) appendPatched(dst []byte, target, patch gjson.Result) []byte {
	if !patch.IsObject() {
		return jsontext.AppendNormal(dst, patch.Raw)
	}
	begin := func(key gjson.Result) []byte {
		return append(jsontext.AppendNormal(jsontext.AppendComma(dst), key.Raw), ':')
	}
	if dst = append(dst, '{'); target.IsObject() {
		target.ForEach(func(key, value gjson.Result) bool {
			if !w.member(patch, key.Str).Exists() {
				dst = jsontext.AppendNormal(begin(key), value.Raw)
			}
			return w.read(value)
		})
	}
	patch.ForEach(func(key, value gjson.Result) bool {
		if value.Type != gjson.Null && w.read(value) {
			dst = w.appendPatched(begin(key), w.member(target, key.Str), value)
		}
		return *w <= maxBytesRead
	})
	return append(dst, '}')
}
