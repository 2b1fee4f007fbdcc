package format

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/data/vec"
)

func (s *Spec) compileLogfmt(p *problems) {
	for i := range s.fields {
		f := &s.fields[i]
		if !f.inValue() {
			continue
		}
		var ok bool
		if f.label, _, ok = f.from(); !ok || strings.ContainsAny(f.label, " =\"") {
			p.add("from", i, "in logfmt, from is a key, which has no space, quote or =")
		}
	}
}

// A logfmtParser reads lines of key=value pairs.
type logfmtParser struct {
	columns []*column
	values  []string // of each column in the line at hand, with their quotes
	lengths uint64   // bit n is set if a wanted key has n bytes, modulo 64
	arena   *vec.Arena
	scratch []byte
}

func newLogfmtParser(columns []*column, arena *vec.Arena) *logfmtParser {
	p := &logfmtParser{columns: columns, values: make([]string, len(columns)), arena: arena}
	for _, c := range columns {
		p.lengths |= 1 << (len(c.label) & 63)
	}
	return p
}

func (p *logfmtParser) parse(text string, row int32) error {
	clear(p.values)
	hasValues := false
	for at := skipSpace(text, 0); at < len(text); {
		key, value, end, err := readLogfmtPair(text, at)
		if err != nil {
			return err
		}
		hasValues, at = hasValues || end > at+len(key), end+1
		if at < len(text) && (text[end] != ' ' || text[at] <= ' ') {
			if at = skipSpace(text, end); at < len(text) && strings.ContainsAny(text[end:at], "\r\n") {
				return errSeveralRows
			}
		}
		for i := 0; i < len(p.columns) && p.lengths>>(len(key)&63)&1 != 0; i++ {
			if p.columns[i].label == key {
				p.values[i] = value
			}
		}
	}
	if !hasValues {
		return fmt.Errorf("the line %s has no key=value pair", quote(text))
	}
	for i, c := range p.columns {
		value, set := p.values[i], (*column).setCell
		if peek(value, 0) == '"' {
			if value = p.unescape(value[1 : len(value)-1]); c.Type == vec.String {
				set = (*column).set
			}
		}
		if err := set(c, row, value); err != nil {
			return err
		}
	}
	return nil
}

// readLogfmtPair returns a value with its quotes. A key without one is true.
func readLogfmtPair(text string, start int) (key, value string, end int, err error) {
	for end = start; end < len(text) && text[end] > ' ' && text[end] != '=' && text[end] != '"'; {
		end++
	}
	key, value = text[start:end], "true"
	if at := end + 1; peek(text, end) == '=' {
		if end = logfmtValueEnd(text, at); end < 0 {
			return "", "", 0, fmt.Errorf("malformed logfmt: the value of %s opens a quote that is never closed", quote(key))
		}
		value = text[at:end]
	}
	if key == "" || end < len(text) && skipSpace(text, end) == end {
		return "", "", 0, fmt.Errorf("malformed logfmt at byte %d: %s is not key=value", start+1, quote(text[start:]))
	}
	return key, value, end, nil
}

// logfmtValueEnd returns -1 if the value at i opens a quote and does not close it.
func logfmtValueEnd(text string, i int) int {
	if peek(text, i) == '"' {
		return quotedEnd(text, i)
	}
	for i < len(text) && text[i] > ' ' {
		i++
	}
	return i
}

// quotedEnd returns the place after the quote that closes the one at i, or -1. A backslash escapes a quote.
func quotedEnd(text string, i int) int {
	for start := i; ; {
		distance := strings.IndexByte(text[i+1:], '"')
		if distance < 0 {
			return -1
		}
		i += 1 + distance
		backslashes := 0
		for i-backslashes-1 > start && text[i-backslashes-1] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i + 1
		}
	}
}

// unescape takes JSON's escapes and Go's. Any other backslash, as in a Windows path, is text.
func (p *logfmtParser) unescape(text string) string {
	if strings.IndexByte(text, '\\') < 0 {
		return text
	}
	p.scratch = p.scratch[:0]
	for text != "" {
		size := 1
		if text[0] != '\\' {
			p.scratch = append(p.scratch, text[0])
		} else if _, size = readEscape(text); size > 0 {
			if _, more := readEscape(text[size:]); size > 2 && more > 2 && text[size] == '\\' && text[2]|0x20 == 'd' {
				size += more // the halves of a surrogate pair belong together
			}
			p.scratch = appendUnescaped(p.scratch, text[:size])
		} else if r, isRune, rest, err := strconv.UnquoteChar(text, '"'); err != nil {
			p.scratch, size = append(p.scratch, '\\'), 1
		} else if size = len(text) - len(rest); isRune {
			p.scratch = utf8.AppendRune(p.scratch, r)
		} else {
			p.scratch = append(p.scratch, byte(r))
		}
		text = text[size:]
	}
	return p.arena.Keep(p.scratch)
}
