package expr

import (
	"encoding/hex"
	"hash"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/internal/data/vec"
)

func runeCount(text string) int64 { return int64(utf8.RuneCountInString(text)) }

func textTest(test func(text, part string) bool) binder {
	return fixed(map2(vec.Bool, func(text, part string) int64 { return bit(test(text, part)) }), vec.String, vec.String)
}

func upperRune(r rune) rune {
	if r == 'ß' {
		return 'ẞ' // as DuckDB has it
	}
	return unicode.ToUpper(r)
}

func changeCase(change func(rune) rune) operation {
	var ascii [utf8.RuneSelf]byte
	for r := range ascii {
		ascii[r] = byte(change(rune(r)))
	}
	return operation{result: vec.String, kernel: func(f *frame, rows vec.Selection) {
		for _, row := range rows {
			changed := f.scratch[:0]
			for _, r := range f.args[0].Strings[row] {
				if r < utf8.RuneSelf {
					changed = append(changed, ascii[r])
				} else {
					changed = utf8.AppendRune(changed, change(r))
				}
			}
			// Not setString: the result is about as long as the argument, so this cannot fail.
			f.charge(len(changed))
			f.scratch, f.out.Strings[row] = changed, f.arena.Keep(changed)
		}
	}}
}

func trimmer(trimSet func(text, characters string) string, trimFunc func(string, func(rune) bool) string) binder {
	isSpace := func(r rune) bool { return r == ' ' || r >= utf8.RuneSelf && unicode.Is(unicode.Zs, r) }
	return func(c *call) *term {
		if len(c.args) == 2 {
			return fixed(map2(vec.String, trimSet), vec.String, vec.String)(c)
		}
		return fixed(map1(vec.String, func(text string) string { return trimFunc(text, isSpace) }), vec.String)(c)
	}
}

func substrings(f *frame, rows vec.Selection) {
	const far = 1 << 60 // beyond any text, and small enough to add up
	for _, row := range rows {
		text, length := f.args[0].Strings[row], int64(2*far)
		if len(f.args) == 3 {
			length = max(-far, min(f.args[2].Ints[row], far))
		}
		start := max(-far, min(f.args[1].Ints[row], far))
		if start < 0 {
			start += runeCount(text)
		} else {
			start--
		}
		from, to := max(0, min(start, start+length)), max(0, start, start+length)
		text = text[runeOffset(text, from):]
		f.out.Strings[row] = text[:runeOffset(text, to-from)]
	}
}

// runeOffset returns where the character after the first n begins.
func runeOffset(text string, n int64) int {
	if n < int64(len(text)) {
		for offset := range text {
			if n == 0 {
				return offset
			}
			n--
		}
	}
	return len(text)
}

func replace(f *frame, rows vec.Selection) {
	for _, row := range rows {
		text, old, replacement := f.args[0].Strings[row], f.args[1].Strings[row], f.args[2].Strings[row]
		before, after, found := strings.Cut(text, old)
		if !found || old == "" {
			f.out.Strings[row] = text
			continue
		}
		result := f.scratch[:0]
		for found && len(result) <= maxStringBytes {
			result = append(append(result, before...), replacement...)
			before, after, found = strings.Cut(after, old)
		}
		f.setString(row, append(result, before...))
	}
}

func splitParts(f *frame, rows vec.Selection) {
	for _, row := range rows {
		f.out.Strings[row] = splitPart(f.args[0].Strings[row], f.args[1].Strings[row], f.args[2].Ints[row])
	}
}

func splitPart(text, separator string, n int64) string {
	switch {
	case n < 0 && separator == "":
		n += runeCount(text) + 1
	case n < 0:
		n += int64(strings.Count(text, separator)) + 2
	}
	if n <= 0 {
		return ""
	}
	if separator == "" {
		text = text[runeOffset(text, n-1):]
		return text[:runeOffset(text, 1)]
	}
	for ; n > 1 && text != ""; n-- {
		_, text, _ = strings.Cut(text, separator)
	}
	part, _, _ := strings.Cut(text, separator)
	return part
}

// bindConcat binds concat, which skips nulls, and ||, which a null makes null.
func bindConcat(c *call) *term {
	if c.name == "||" && c.args[0].typ.IsList() && c.args[1].typ.IsList() {
		return bindListConcat(c)
	}
	if !c.wantAsText(c.args) {
		return nil
	}
	return c.apply(operation{result: vec.String, kernel: concat, seesNulls: c.name == "concat", fallible: true}, c.args...)
}

func concat(f *frame, rows vec.Selection) {
	for _, row := range rows {
		result := f.scratch[:0]
		for _, arg := range f.args {
			if !arg.IsNull(row) && len(result) <= maxStringBytes {
				result = append(result, arg.Strings[row]...)
			}
		}
		f.setString(row, result)
	}
}

func digest(newHash func() hash.Hash) binder {
	return fixed(operation{result: vec.String, newKernel: func() kernel {
		h := newHash()
		var sum []byte
		return func(f *frame, rows vec.Selection) {
			for _, row := range rows {
				h.Reset()
				h.Write(vec.AsBytes(f.args[0].Strings[row]))
				sum = h.Sum(sum[:0])
				f.setString(row, hex.AppendEncode(f.scratch[:0], sum))
			}
		}
	}}, vec.String)
}
