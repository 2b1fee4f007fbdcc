package expr

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/internal/data/vec"
)

// Weir has no type for bytes. A term that holds them is a string that may not be UTF-8, and only the
// functions here can take it.

func toBytes(bind binder) binder {
	return func(c *call) *term {
		c.result.isBytes = true
		return bind(c)
	}
}

func ofBytes(bind binder) binder {
	return func(c *call) *term {
		c.takesBytes = true
		return bind(c)
	}
}

func (c *checker) strayBytes(t *term) *term {
	return c.fail(t.offset, "%s gives bytes, which Weir has no type for; write decode(%[1]s) for their text, or hex(%[1]s)", shorten(t.text))
}

func checkUTF8(text string) (string, error) {
	if !utf8.ValidString(text) {
		return "", errNotUTF8
	}
	return text, nil
}

var errNotPlainBytes = errors.New("only ASCII without backslashes can be cast to blob; write encode(text)")

func plainBytes(text string) (string, error) {
	if strings.ContainsFunc(text, func(r rune) bool { return r == '\\' || r >= utf8.RuneSelf }) {
		return "", errNotPlainBytes
	}
	return text, nil
}

// showBytes is DuckDB's cast of bytes to text.
func showBytes(dst []byte, args []*vec.Vector, row int32) ([]byte, error) {
	for _, b := range vec.AsBytes(args[0].Strings[row]) {
		if b < ' ' || b > '~' || b == '\\' || b == '\'' || b == '"' {
			dst = fmt.Appendf(dst, `\x%02X`, b)
		} else {
			dst = append(dst, b)
		}
	}
	return dst, nil
}

// appendDigits writes n in capitals, with leading zeros up to length.
func appendDigits(dst []byte, n uint64, base, length int) []byte {
	var buffer [64]byte
	digits := strconv.AppendUint(buffer[:0], n, base)
	for range length - len(digits) {
		dst = append(dst, '0')
	}
	for _, digit := range digits {
		dst = append(dst, byte(unicode.ToUpper(rune(digit))))
	}
	return dst
}

// digits binds hex and bin.
func digits(base, perByte int) binder {
	ofInt := func(dst []byte, args []*vec.Vector, row int32) ([]byte, error) {
		return appendDigits(dst, uint64(args[0].Ints[row]), base, 0), nil
	}
	ofText := func(dst []byte, args []*vec.Vector, row int32) ([]byte, error) {
		for i, text := 0, args[0].Strings[row]; i < len(text) && len(dst) <= maxStringBytes; i++ {
			dst = appendDigits(dst, uint64(text[i]), base, perByte)
		}
		return dst, nil
	}
	return func(c *call) *term {
		if c.args[0].typ == vec.Int {
			return building(ofInt, vec.Int)(c)
		}
		return building(ofText, vec.String)(c)
	}
}

var errBase = errors.New("the base must be from 2 to 36, and the length from 0 to 64")

func toBase(dst []byte, args []*vec.Vector, row int32) ([]byte, error) {
	n, base, length := args[0].Ints[row], args[1].Ints[row], int64(0)
	if len(args) == 3 {
		length = args[2].Ints[row]
	}
	switch {
	case n < 0:
		return nil, errNegative
	case base < 2 || base > 36 || length < 0 || length > 64:
		return nil, errBase
	}
	return appendDigits(dst, uint64(n), int(base), int(length)), nil
}

func encodeBase64(dst []byte, args []*vec.Vector, row int32) ([]byte, error) {
	return base64.StdEncoding.AppendEncode(dst, vec.AsBytes(args[0].Strings[row])), nil
}

func decodeBase64(dst []byte, args []*vec.Vector, row int32) ([]byte, error) {
	return base64.StdEncoding.AppendDecode(dst, vec.AsBytes(args[0].Strings[row]))
}

func decodeHex(dst []byte, args []*vec.Vector, row int32) ([]byte, error) {
	text := args[0].Strings[row]
	if len(text)%2 == 1 {
		text = "0" + text
	}
	return hex.AppendDecode(dst, vec.AsBytes(text))
}

func isWordByte(b byte) bool { return isDigit(b) || b == '_' || 'a' <= b|0x20 && b|0x20 <= 'z' }

func encodeURL(dst []byte, args []*vec.Vector, row int32) ([]byte, error) {
	for _, b := range vec.AsBytes(args[0].Strings[row]) {
		if isWordByte(b) || b == '-' || b == '.' || b == '~' {
			dst = append(dst, b)
		} else {
			dst = appendDigits(append(dst, '%'), uint64(b), 16, 2)
		}
	}
	return dst, nil
}

// decodeURL leaves a % that no two digits follow as it is.
func decodeURL(dst []byte, args []*vec.Vector, row int32) ([]byte, error) {
	text := args[0].Strings[row]
	for i := 0; i < len(text); i++ {
		b := text[i]
		if b == '%' && i+2 < len(text) {
			if code, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				b, i = byte(code), i+2
			}
		}
		dst = append(dst, b)
	}
	_, err := checkUTF8(vec.AsString(dst))
	return dst, err
}

func escapeRegexp(dst []byte, args []*vec.Vector, row int32) ([]byte, error) {
	for _, b := range vec.AsBytes(args[0].Strings[row]) {
		switch {
		case b == 0:
			dst = append(dst, `\x00`...)
		case isWordByte(b) || b >= utf8.RuneSelf:
			dst = append(dst, b)
		default:
			dst = append(dst, '\\', b)
		}
	}
	return dst, nil
}
