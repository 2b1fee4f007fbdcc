package syntax

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	quotedNameToken
	numberToken
	stringToken
	symbolToken
)

type token struct {
	kind       tokenKind
	value      string // without quotes; a word in lower case
	start, end int
}

// tokenize cuts text into tokens, the last of which is an endToken.
func tokenize(text string, isQuery bool) ([]token, *Error) {
	if !utf8.ValidString(text) {
		return nil, &Error{Message: "the text is not valid UTF-8"}
	}
	var tokens []token
	for at := 0; ; {
		rest := skipBlanks(text[at:])
		at = len(text) - len(rest)
		if rest == "" {
			return append(tokens, token{kind: endToken, start: at, end: at}), nil
		}
		kind, value, size, err := scanToken(rest)
		if isQuery && err != nil && strings.ContainsRune(".;", rune(rest[0])) {
			kind, value, size, err = symbolToken, rest[:1], 1, nil
		}
		if err != nil {
			return nil, &Error{Offset: at, Message: err.Error()}
		}
		tokens = append(tokens, token{kind, value, at, at + size})
		at += size
	}
}

// skipBlanks drops leading white space and comments.
func skipBlanks(text string) string {
	for {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
		switch {
		case strings.HasPrefix(text, "--"):
			_, text, _ = strings.Cut(text, "\n")
		case strings.HasPrefix(text, "/*"):
			_, rest, closed := strings.Cut(text[2:], "*/")
			if !closed {
				return text
			}
			text = rest
		default:
			return text
		}
	}
}

func scanToken(text string) (kind tokenKind, value string, size int, err error) {
	first, _ := utf8.DecodeRuneInString(text)
	switch {
	case first == '\'':
		value, size, err = scanQuoted(text)
		return stringToken, value, size, err
	case first == '"':
		value, size, err = scanQuoted(text)
		return quotedNameToken, value, size, err
	case isDigit(text[0]) || first == '.' && len(text) > 1 && isDigit(text[1]):
		size = numberLength(text)
		return numberToken, text[:size], size, nil
	case first == '_' || unicode.IsLetter(first):
		size = wordLength(text)
		return wordToken, strings.ToLower(text[:size]), size, nil
	}
	value, err = scanSymbol(text)
	return symbolToken, value, len(value), err
}

// scanQuoted reads up to the quote that text begins with. A doubled quote stands for itself.
func scanQuoted(text string) (value string, size int, err error) {
	quote := text[:1]
	for size = 1; ; size++ {
		next := strings.Index(text[size:], quote)
		if next < 0 {
			return "", 0, fmt.Errorf("this %s is never closed", quote)
		}
		if size += next + 1; !strings.HasPrefix(text[size:], quote) {
			return strings.ReplaceAll(text[1:size-1], quote+quote, quote), size, nil
		}
	}
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func wordLength(text string) int {
	return len(text) - len(strings.TrimLeftFunc(text, func(r rune) bool {
		return r == '_' || unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark)
	}))
}

// numberLength takes in any letters that follow, so that 5m is refused whole.
func numberLength(text string) int {
	for size := 0; ; size++ {
		size += wordLength(text[size:])
		if size == len(text) {
			return size
		}
		exponentSign := size > 0 && text[size-1]|0x20 == 'e' && (text[size] == '+' || text[size] == '-')
		if text[size] != '.' && !exponentSign {
			return size
		}
	}
}

func scanSymbol(text string) (string, error) {
	for _, symbol := range []string{"!~~*", "->>", "!~~", "~~*", "!~*"} {
		if strings.HasPrefix(text, symbol) {
			return symbol, nil
		}
	}
	switch pair := text[:min(2, len(text))]; pair {
	case "<=", ">=", "<>", "!=", "==", "||", "//", "::", "->", "**", "<<", ">>", "!~", "~*", "~~", "^@":
		return pair, nil
	case "&&":
		return "", fmt.Errorf("write and instead of %s", pair)
	case "/*":
		return "", fmt.Errorf("this %s is never closed", pair)
	}
	first, _ := utf8.DecodeRuneInString(text)
	if strings.ContainsRune("+-*/%=<>(),[]^&|~:", first) {
		return text[:1], nil
	}
	hint := map[rune]string{
		'!': ": write not",
		'`': `: put a name in "double quotes"`,
		'.': ": to read a nested value, declare a field with from: a.b, or write a ->> 'b'",
		'‘': ": put text in plain 'single quotes'",
		'“': ": put text in plain 'single quotes'",
	}[first]
	return "", fmt.Errorf("unexpected character %q%s", first, hint)
}
