package expr

import (
	"strings"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/weir/weir/internal/data/vec"
)

// A rowList is one row's list in the making.
type rowList struct {
	items *vec.Vector
	start int
}

func (f *frame) beginList() rowList { return rowList{f.out.Items, f.out.Items.Len()} }

// add reports whether the list is still within the limit.
func (l rowList) add(item string) bool {
	l.items.AddString(item)
	return l.fits()
}

func (l rowList) addOrNull(item string, ok bool) bool {
	if l.items.AddString(item); !ok {
		l.items.SetNull(int32(l.items.Len() - 1))
	}
	return l.fits()
}

func (l rowList) addFrom(items *vec.Vector, at int32) bool {
	l.items.Set(l.items.AddRow(), items, at)
	return l.fits()
}

func (l rowList) fits() bool { return l.items.Len()-l.start <= maxListItems }

func splitting() operation {
	return operation{result: vec.List(vec.String), kernel: stringSplit, seesNulls: true, fallible: true}
}

func (f *frame) endList(row int32, l rowList) {
	f.charge((l.items.Len() - l.start) * int(unsafe.Sizeof("")))
	if f.out.Spans[row] = (vec.Span{Start: int32(l.start), End: int32(l.items.Len())}); l.items.Len()-l.start > maxListItems {
		f.fail(row, errListTooLong)
	}
}

func stringSplit(f *frame, rows vec.Selection) {
	texts, separators := f.args[0], f.args[1]
	for _, row := range rows {
		list := f.beginList()
		switch text, separator := texts.Strings[row], separators.Strings[row]; {
		case texts.IsNull(row):
			f.out.SetNull(row)
		case separators.IsNull(row):
			list.add(text)
		case separator == "":
			for size := 0; text != ""; text = text[size:] {
				if _, size = utf8.DecodeRuneInString(text); !list.add(text[:size]) {
					break
				}
			}
		default:
			for {
				part, rest, found := strings.Cut(text, separator)
				if text = rest; !list.add(part) || !found {
					break
				}
			}
		}
		f.endList(row, list)
	}
}

func bindArrayToString(c *call) *term {
	if !c.wantList() || !c.want(c.args[0].typ, vec.String) {
		return nil
	}
	return c.apply(operation{result: vec.String, kernel: join, fallible: true}, c.convert(c.args[0], vec.List(vec.String)), c.args[1])
}

func join(f *frame, rows vec.Selection) {
	items := f.args[0].Items
	for _, row := range rows {
		span, result, joined := f.args[0].Spans[row], f.scratch[:0], false
		for at := span.Start; at < span.End && len(result) <= maxStringBytes; at++ {
			if items.IsNull(at) {
				continue
			}
			if joined {
				result = append(result, f.args[1].Strings[row]...)
			}
			result, joined = append(result, items.Strings[at]...), true
		}
		if joined || span.Start == span.End {
			f.setString(row, result)
		} else {
			f.out.SetNull(row)
		}
	}
}

// appendList writes a list as DuckDB does. It stops once dst is too long to be a result.
func appendList(dst []byte, items *vec.Vector, span vec.Span, zone *time.Location) []byte {
	dst = append(dst, '[')
	for at := span.Start; at < span.End && len(dst) <= maxStringBytes; at++ {
		if at > span.Start {
			dst = append(dst, ", "...)
		}
		switch {
		case items.IsNull(at):
			dst = append(dst, "NULL"...)
		case items.Type == vec.String:
			dst = appendElementText(dst, items.Strings[at])
		case items.Type == vec.Interval:
			dst = appendElementText(dst, string(appendText(nil, items, at, zone)))
		case items.Type == vec.Time:
			dst = append(appendText(append(dst, '\''), items, at, zone), '\'')
		default:
			dst = appendText(dst, items, at, zone)
		}
	}
	return append(dst, ']')
}

// appendElementText quotes text that could be misread inside a list.
func appendElementText(dst []byte, text string) []byte {
	if text != "" && strings.Trim(text, " \t\n\v\f\r") == text && !strings.EqualFold(text, "null") && !strings.ContainsAny(text, `"'(),:=[\]{}`) {
		return append(dst, text...)
	}
	dst = append(dst, '\'')
	for i := range len(text) {
		if text[i] == '\'' || text[i] == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, text[i])
	}
	return append(dst, '\'')
}
