package lua

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A token's kind is the keyword or symbol itself, or one of these.
const nameToken, constantToken, endOfScript = "<name>", "<constant>", "the end of the script"

type token struct {
	kind, text   string
	value        Value
	line, offset int
}

var (
	keywords = strings.Fields("and break do else elseif end false for function goto if in local nil not or repeat return then true until while")

	wordPattern    = regexp.MustCompile(`^[A-Za-z_]\w*`)
	numeralPattern = regexp.MustCompile(`^(0[xX]([pP][-+]|[\w.])*|\.?\d([eE][-+]|[\w.])*)`)
	symbolPattern  = regexp.MustCompile(`^(\.\.\.?|[=~<>]=|<<|>>|//|::|[-+*/%^#&~|<>=(){}\[\];:,.])`)
	longPattern    = regexp.MustCompile(`^\[=*\[`)
	escapePattern  = regexp.MustCompile(`^\\(\r\n|[abfnrtv\\"'\n]|z[\s\v]*|x[[:xdigit:]]{2}|\d{1,3}|u\{0*[0-7]?[[:xdigit:]]{1,7}\})`)
)

type lexer struct {
	source       string
	offset, line int
}

func (l *lexer) fail(format string, args ...any) {
	panic(&Error{Line: l.line, Offset: l.offset, Message: fmt.Sprintf(format, args...)})
}

func tokenize(source string) (tokens []token) {
	l := &lexer{source: source, line: 1}
	for l.offset < len(source) {
		t, size := l.scan(source[l.offset:])
		t.text, t.line, t.offset = source[l.offset:l.offset+size], l.line, l.offset
		if l.offset, l.line = l.offset+size, l.line+strings.Count(t.text, "\n"); t.kind != "" {
			tokens = append(tokens, t)
		}
	}
	trimmed := strings.TrimRight(source, spaces)
	return append(tokens, token{kind: endOfScript, line: 1 + strings.Count(trimmed, "\n"), offset: max(0, len(trimmed)-1)})
}

// scan gives white space and comments no kind.
func (l *lexer) scan(rest string) (t token, size int) {
	switch {
	case strings.IndexByte(spaces, rest[0]) >= 0:
		return t, 1
	case strings.HasPrefix(rest, "--") && longPattern.MatchString(rest[2:]):
		_, size = l.longString(rest[2:])
		return t, 2 + size
	case strings.HasPrefix(rest, "--"):
		comment, _, _ := strings.Cut(rest, "\n")
		return t, len(comment)
	case rest[0] == '"' || rest[0] == '\'':
		text, size := l.quoted(rest)
		return token{kind: constantToken, value: String(text)}, size
	case longPattern.MatchString(rest):
		text, size := l.longString(rest)
		return token{kind: constantToken, value: String(text)}, size
	}
	if word := wordPattern.FindString(rest); slices.Contains(keywords, word) {
		return token{kind: word}, len(word)
	} else if word != "" {
		return token{kind: nameToken}, len(word)
	}
	if numeral := numeralPattern.FindString(rest); numeral != "" {
		if t.value = parseNumber(numeral); t.value.Kind == NilKind {
			l.fail("malformed number %q", numeral)
		}
		return token{kind: constantToken, value: t.value}, len(numeral)
	}
	if strings.HasPrefix(rest, "!=") {
		l.fail(`Lua writes "not equal" as ~=`)
	}
	if t.kind = symbolPattern.FindString(rest); t.kind == "" {
		l.fail("unexpected character %.1q", rest)
	}
	return t, len(t.kind)
}

func (l *lexer) longString(rest string) (text string, size int) {
	opening := longPattern.FindString(rest)
	text, _, closed := strings.Cut(rest[len(opening):], strings.ReplaceAll(opening, "[", "]"))
	if !closed {
		l.fail("this long string or comment is never closed")
	}
	return strings.TrimPrefix(strings.ReplaceAll(text, "\r\n", "\n"), "\n"), len(text) + 2*len(opening)
}

func (l *lexer) quoted(rest string) (_ string, size int) {
	var text []byte
	for size = 1; size < len(rest) && rest[size] != '\n'; {
		switch c := rest[size]; c {
		case rest[0]:
			return string(text), size + 1
		case '\\':
			escape := escapePattern.FindString(rest[size:])
			if escape == "" {
				l.fail("invalid escape %.2s; patterns use %%, as in %%d", rest[size:])
			}
			text, size = l.unescape(text, escape[1:]), size+len(escape)
		default:
			text, size = append(text, c), size+1
		}
	}
	l.fail("this string is never closed")
	return "", 0
}

func (l *lexer) unescape(text []byte, escape string) []byte {
	if i := strings.Index("abfnrtv\\\"'\n", escape[:1]); i >= 0 {
		return append(text, "\a\b\f\n\r\t\v\\\"'\n"[i])
	}
	code, _ := strconv.ParseUint(strings.Trim(escape, "xu{}"), 16, 32)
	switch escape[0] {
	case '\r':
		return append(text, '\n')
	case 'z':
		return text
	case 'u':
		return append(text, encodeCode(int64(code))...)
	case 'x':
		return append(text, byte(code))
	}
	code, err := strconv.ParseUint(escape, 10, 8)
	if err != nil {
		l.fail(`the escape \%s is more than a byte`, escape)
	}
	return append(text, byte(code))
}
