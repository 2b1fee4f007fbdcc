package format

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/weir/weir/internal/format/jsontext"
)

// maxDepth is how deeply objects and arrays may nest.
const maxDepth = 256

// A fault is why JSON cannot be read. The functions here take a place in a text, and return the place
// after what they passed over, or else the place of the fault.
type fault uint8

const (
	noFault fault = iota
	malformed
	tooDeep
)

// peek returns text[i], or past the end a byte that is valid nowhere in JSON.
func peek(text string, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

func skipSpace(text string, i int) int {
	for ; uint(i) < uint(len(text)); i++ {
		if c := text[i]; c > ' ' || c != ' ' && c != '\t' && c != '\n' && c != '\r' {
			break
		}
	}
	return i
}

// skipValue validates the value at i, which lies within depth containers.
func skipValue(text string, i, depth int) (int, fault) {
	switch peek(text, i) {
	case '"':
		return skipString(text, i)
	case '{', '[':
		return skipContainer(text, i, depth)
	case 't':
		return skipKeyword(text, i, "true")
	case 'f':
		return skipKeyword(text, i, "false")
	case 'n':
		return skipKeyword(text, i, "null")
	case 'N', 'I', '-':
		if size := jsontext.NonFiniteSize(text[i:]); size > 0 {
			return i + size, noFault
		}
	}
	return skipNumber(text, i)
}

func skipKeyword(text string, i int, keyword string) (int, fault) {
	if strings.HasPrefix(text[i:], keyword) {
		return i + len(keyword), noFault
	}
	return i, malformed
}

func skipNumber(text string, i int) (int, fault) {
	if peek(text, i) == '-' {
		i++
	}
	end := i + 1
	if peek(text, i) != '0' {
		end = skipDigits(text, i)
	}
	if end > i && peek(text, end) == '.' {
		i = end + 1
		end = skipDigits(text, i)
	}
	if end > i && peek(text, end)|0x20 == 'e' {
		i = end + 1
		if sign := peek(text, i); sign == '+' || sign == '-' {
			i++
		}
		end = skipDigits(text, i)
	}
	if end == i {
		return end, malformed
	}
	return end, noFault
}

// skipString leaves UTF-8 to be checked by the fields that use the string.
func skipString(text string, i int) (int, fault) {
	for i++; i < len(text); {
		if i+wordBytes <= len(text) {
			w := load(text, i)
			stops := stringStops(w) &^ w
			if stops == 0 {
				i += wordBytes
				continue
			}
			i += firstMarked(stops)
		}
		switch c := text[i]; {
		case c == '"':
			return i + 1, noFault
		case c == '\\':
			_, size := readEscape(text[i:])
			if size == 0 {
				return i, malformed
			}
			i += size
		case c < ' ':
			return i, malformed
		default:
			i++
		}
	}
	return i, malformed
}

// readEscape reads the escape that a text starts with. Its size is 0 if it is not valid.
func readEscape(text string) (r rune, size int) {
	if i := strings.IndexByte(`"\/bfnrt`, peek(text, 1)); i >= 0 {
		return rune("\"\\/\b\f\n\r\t"[i]), len(`\n`)
	}
	const long = len(`\u0000`)
	if len(text) < long || text[1] != 'u' {
		return 0, 0
	}
	code, err := strconv.ParseUint(text[2:long], 16, 16)
	if err != nil {
		return 0, 0
	}
	return rune(code), long
}

// appendUnescaped appends what the inside of a valid string stands for. Half a surrogate pair becomes U+FFFD.
func appendUnescaped(dst []byte, text string) []byte {
	for {
		i := strings.IndexByte(text, '\\')
		if i < 0 {
			return append(dst, text...)
		}
		r, size := readEscape(text[i:])
		dst, text = append(dst, text[:i]...), text[i+size:]
		if utf16.IsSurrogate(r) && peek(text, 0) == '\\' {
			low, size := readEscape(text)
			if r = utf16.DecodeRune(r, low); r != utf8.RuneError {
				text = text[size:]
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
}

func skipContainer(text string, i, depth int) (int, fault) {
	closer := closerOf(text[i])
	i, more, f := enterContainer(text, i, depth)
	for more {
		if closer == '}' {
			if _, i, f = readKey(text, i); f != noFault {
				break
			}
		}
		if i, f = skipValue(text, i, depth+1); f != noFault {
			break
		}
		i, more, f = nextMember(text, i, closer)
	}
	return i, f
}

func closerOf(opener byte) byte { return opener + ('}' - '{') }

// enterContainer moves to the first member of the object or array at i, or past it if it has none.
func enterContainer(text string, i, depth int) (next int, more bool, f fault) {
	if depth >= maxDepth {
		return i, false, tooDeep
	}
	if next = skipSpace(text, i+1); peek(text, next) == closerOf(text[i]) {
		return next + 1, false, noFault
	}
	return next, true, noFault
}

// nextMember moves from the end of a member to the next one, or past the container.
func nextMember(text string, i int, closer byte) (next int, more bool, f fault) {
	switch i = skipSpace(text, i); peek(text, i) {
	case ',':
		return skipSpace(text, i+1), true, noFault
	case closer:
		return i + 1, false, noFault
	}
	return i, false, malformed
}

// readKey returns the inside of the key at i, and moves to its value.
func readKey(text string, i int) (key string, next int, f fault) {
	if peek(text, i) != '"' {
		return "", i, malformed
	}
	end, f := skipString(text, i)
	if f != noFault {
		return "", end, f
	}
	if next = skipSpace(text, end); peek(text, next) != ':' {
		return "", next, malformed
	}
	return text[i+1 : end-1], skipSpace(text, next+1), noFault
}
