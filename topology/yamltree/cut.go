package yamltree

import (
	"fmt"
	"strings"

	"github.com/goccy/go-yaml/token"
)

// maxCutValues bounds how often a file is lexed again.
const maxCutValues = 20

// lexUncut lexes the file, and reports the values that YAML cuts short for want of quotes, such as
// {a: f(x, 1)}. It hides each from the lexer behind a word of the same length. Plain scalars are
// read from the file itself, so the rest is checked as its author meant it.
func (f *File) lexUncut() (lexed, bool) {
	masked := f.text
	for range maxCutValues {
		l := lex(masked)
		if !f.withinLimits(l) {
			break
		}
		whole, message, found := firstCutValue(masked, l)
		if !found {
			return l, true
		}
		f.reportRepair(whole, message, f.text[whole.start:whole.end])
		masked = masked[:whole.start] + strings.Repeat("x", whole.end-whole.start) + masked[whole.end:]
	}
	return lexed{}, false
}

func firstCutValue(text string, l lexed) (whole span, message string, found bool) {
	flow := 0
	for _, t := range l.tokens {
		flow += flowChange(t)
		s := l.spans[t]
		if t.Prev == nil || s.start == s.end {
			continue
		}
		isValue := t.Prev.Type == token.MappingValueType && !strings.Contains(text[l.spans[t.Prev].end:s.start], "\n")
		isItem := t.Prev.Type == token.SequenceStartType || t.Prev.Type == token.CollectEntryType
		switch {
		case quoteOf(t) != 0 && isValue:
			if length, ok := valueLength(text[s.end:], flow > 0); ok && length > 0 {
				return span{s.start, s.end + length}, "YAML ends a value at its closing quote, so the whole of this one needs quotes", true
			}
		case t.Type == token.StringType && (isValue || isItem):
			if length, ok := valueLength(text[s.start:], flow > 0); ok && s.start+length > s.end {
				return span{s.start, s.start + length}, cutMessage(strings.TrimLeft(text[s.end:], " \t")[0]), true
			}
		}
	}
	return span{}, "", false
}

func cutMessage(at byte) string {
	if at == ',' {
		return "YAML splits this value at the comma, so it needs quotes"
	}
	return fmt.Sprintf("YAML ends this value at the %q, so it needs quotes", rune(at))
}

// valueLength measures the value that text starts with as its author would: nothing ends it
// inside parentheses, quotes or ${…}. It fails if those do not close on the line, or a key follows.
func valueLength(text string, inFlow bool) (length int, ok bool) {
	var closer byte // of the quote or variable that is open
	depth, i := 0, 0
scan:
	for ; i < len(text) && text[i] != '\n'; i++ {
		c, previous := text[i], byte(0)
		if i > 0 {
			previous = text[i-1]
		}
		switch {
		case closer != 0:
			if c == closer {
				closer = 0
			}
		case (c == '\'' || c == '"') && !isWordByte(previous): // not an apostrophe
			closer = c
		case c == '{' && previous == '$':
			closer = '}'
		case c == '(':
			depth++
		case c == ')':
			depth--
		case depth > 0:
		case c == ':' && (i+1 == len(text) || isSpace(text[i+1])):
			return 0, false
		case c == '#' && isSpace(previous), inFlow && (c == ',' || c == '}' || c == ']'):
			break scan
		}
	}
	return len(strings.TrimRight(text[:i], " \t")), closer == 0 && depth == 0
}

func isWordByte(c byte) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c >= 0x80
}

func quoteOf(t *token.Token) byte {
	switch t.Type {
	case token.SingleQuoteType:
		return '\''
	case token.DoubleQuoteType:
		return '"'
	default:
		return 0
	}
}
