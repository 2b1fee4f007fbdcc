package expr

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
	"golang.org/x/text/unicode/norm"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr/printf"
)

// A builder appends one row's text to dst. It may stop once that is too long to be a result.
type builder func(dst []byte, args []*vec.Vector, row int32) ([]byte, error)

func (build builder) operation(result vec.Type) operation {
	return operation{result: result, fallible: true, kernel: func(f *frame, rows vec.Selection) {
		for _, row := range rows {
			if text, err := build(f.scratch[:0], f.args, row); err != nil {
				f.fail(row, err)
			} else {
				f.setString(row, text)
			}
		}
	}}
}

func building(build builder, parameters ...vec.Type) binder {
	return fixed(build.operation(vec.String), parameters...)
}

// relabel passes strings on under another type.
func relabel(to vec.Type) operation { return map1(to, func(text string) string { return text }) }

func graphemeCount(text string) int64 { return int64(uniseg.GraphemeClusterCount(text)) }

func leftOf(text string, n int64) string {
	if n < 0 {
		n = max(0, n+runeCount(text))
	}
	return text[:runeOffset(text, n)]
}

func rightOf(text string, n int64) string {
	if n < 0 {
		return text[runeOffset(text, -max(n, -math.MaxInt64)):]
	}
	return text[runeOffset(text, max(0, runeCount(text)-n)):]
}

func position(text, part string) int64 {
	if at := strings.Index(text, part); at >= 0 {
		return runeCount(text[:at]) + 1
	}
	return 0
}

var errNoFill = errors.New("the text is too short, and there is nothing to fill it with")

func padder(onLeft bool) binder {
	return building(func(dst []byte, args []*vec.Vector, row int32) ([]byte, error) {
		length, fill := max(0, args[1].Ints[row]), args[2].Strings[row]
		text := leftOf(args[0].Strings[row], length)
		missing := length - runeCount(text)
		switch {
		case missing > 0 && fill == "":
			return nil, errNoFill
		case missing > maxStringBytes:
			return nil, errStringTooLong
		case !onLeft:
			dst, text = append(dst, text...), ""
		}
		for each := runeCount(fill); missing > 0; missing -= each {
			dst = append(dst, leftOf(fill, missing)...)
		}
		return append(dst, text...), nil
	}, vec.String, vec.Int, vec.String)
}

func repeat(dst []byte, args []*vec.Vector, row int32) ([]byte, error) {
	text, n := args[0].Strings[row], args[1].Ints[row]
	if text != "" && n > int64(maxStringBytes/len(text)) {
		return nil, errStringTooLong
	}
	for ; n > 0 && text != ""; n-- {
		dst = append(dst, text...)
	}
	return dst, nil
}

func reverse(dst []byte, args []*vec.Vector, row int32) ([]byte, error) {
	text := args[0].Strings[row]
	if runeCount(text) != int64(len(text)) {
		return append(dst, uniseg.ReverseString(text)...), nil
	}
	dst = append(dst, text...)
	slices.Reverse(dst)
	return dst, nil
}

func translate(dst []byte, args []*vec.Vector, row int32) ([]byte, error) {
	from, to := args[1].Strings[row], args[2].Strings[row]
	if len(from) > maxPatternBytes {
		return nil, errPatternTooLong
	}
	for _, r := range args[0].Strings[row] {
		if at := strings.IndexRune(from, r); at >= 0 {
			dst = append(dst, leftOf(to[runeOffset(to, runeCount(from[:at])):], 1)...)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst, nil
}

func normalize(dst []byte, args []*vec.Vector, row int32) ([]byte, error) {
	return norm.NFC.AppendString(dst, args[0].Strings[row]), nil
}

func stripAccents(dst []byte, args []*vec.Vector, row int32) ([]byte, error) {
	return norm.NFC.AppendString(dst, strings.Map(func(r rune) rune {
		if unicode.IsMark(r) {
			return -1
		}
		return r
	}, norm.NFD.String(args[0].Strings[row]))), nil
}

func firstRune(text string) int64 {
	for _, r := range text {
		return int64(r)
	}
	return -1
}

var errNoCharacter = errors.New("no character has that code point")

func character(dst []byte, args []*vec.Vector, row int32) ([]byte, error) {
	n := args[0].Ints[row]
	if n < 0 || n > utf8.MaxRune || !utf8.ValidRune(rune(n)) {
		return nil, errNoCharacter
	}
	return utf8.AppendRune(dst, rune(n)), nil
}

func bindConcatWithSeparator(c *call) *term {
	if c.args[0] = c.need(c.args[0], vec.String); c.args[0] == nil || !c.wantAsText(c.args[1:]) {
		return nil
	}
	return c.apply(operation{result: vec.String, seesNulls: true, fallible: true, kernel: func(f *frame, rows vec.Selection) {
		for _, row := range rows {
			if f.args[0].IsNull(row) {
				f.out.SetNull(row)
				continue
			}
			result, separator := f.scratch[:0], ""
			for _, arg := range f.args[1:] {
				if !arg.IsNull(row) && len(result) <= maxStringBytes {
					result, separator = append(append(result, separator...), arg.Strings[row]...), f.args[0].Strings[row]
				}
			}
			f.setString(row, result)
		}
	}}, c.args...)
}

// wantAsText casts single values to text, in place.
func (c *call) wantAsText(terms []*term) bool {
	if !c.wantScalars(terms...) {
		return false
	}
	for i, t := range terms {
		terms[i] = c.cast(t, vec.String).standingFor(t)
	}
	return true
}

// filling binds format and printf.
func filling(parse func(string, []vec.Type) (*printf.Template, error)) binder {
	return func(c *call) *term {
		if c.args[0] = c.need(c.args[0], vec.String); c.args[0] == nil {
			return nil
		}
		var types []vec.Type
		for i := 1; i < len(c.args); i++ {
			switch typ := c.args[i].typ; {
			case typ == vec.Null:
				return nullTerm(vec.String)
			case typ.IsDecimal():
				c.args[i] = c.convert(c.args[i], vec.Float)
			case !isNumber(typ) && typ != vec.Bool && !c.wantAsText(c.args[i:i+1]):
				return nil
			}
			types = append(types, c.args[i].typ)
		}
		compile := func(text string) (*printf.Template, error) { return parse(text, types) }
		run := func(f *frame, template *printf.Template, rows vec.Selection) {
			for _, row := range rows {
				f.setString(row, template.Append(f.scratch[:0], f.args[1:], row, maxStringBytes))
			}
		}
		return patterned[*printf.Template]{result: vec.String, compile: compile, run: run, fallible: true}.bind(c, c.args...)
	}
}

// byteSize cuts a size to one fraction digit of the largest unit that it reaches.
func byteSize(step uint64, units ...string) builder {
	return func(dst []byte, args []*vec.Vector, row int32) ([]byte, error) {
		size := uint64(args[0].Ints[row])
		if args[0].Ints[row] < 0 {
			dst, size = append(dst, '-'), -size
		}
		switch {
		case size == 1:
			return append(dst, "1 byte"...), nil
		case size < step:
			return fmt.Appendf(dst, "%d bytes", size), nil
		}
		unit := 0
		for ; size >= step*step && unit < len(units)-1; unit++ {
			size /= step
		}
		return fmt.Appendf(dst, "%d.%d %s", size/step, size%step*10/step, units[unit]), nil
	}
}
