package jsontext

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/data/vec"
)

// Strict returns a text as strict JSON, with null for NaN and Infinity. It is not ok if the text is no JSON.
func Strict(text string) (_ string, ok bool) {
	if json.Valid(vec.AsBytes(text)) { // unlike gjson.Valid, this limits nesting
		return text, true
	}
	text = NullNonFinite(text)
	return text, json.Valid(vec.AsBytes(text))
}

// AppendCompact appends valid JSON without its white space, so that it fits on a line.
func AppendCompact(dst []byte, document string) []byte {
	for i := 0; i < len(document); i++ {
		if c := document[i]; c == '"' {
			end := stringEnd(document, i)
			dst, i = append(dst, document[i:end]...), end-1
		} else if c > ' ' {
			dst = append(dst, c)
		}
	}
	return dst
}

// AppendNormal appends valid JSON as DuckDB writes it: compact, with the fewest escapes and the shortest floats.
func AppendNormal(dst []byte, document string) []byte {
	for i := 0; i < len(document); {
		end := i + 1
		switch c := document[i]; {
		case c == '"':
			end = stringEnd(document, i)
			if quoted := document[i:end]; strings.IndexByte(quoted, '\\') < 0 {
				dst = append(dst, quoted...)
			} else {
				dst = AppendNormalString(dst, gjson.Parse(quoted).Str)
			}
		case c == '-' || '0' <= c && c <= '9':
			for end < len(document) && strings.IndexByte("0123456789.eE+-", document[end]) >= 0 {
				end++
			}
			dst = appendNormalNumber(dst, document[i:end])
		case c > ' ':
			dst = append(dst, c)
		}
		i = end
	}
	return dst
}

func stringEnd(document string, start int) int {
	for i := start + 1; i < len(document); i++ {
		switch document[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(document)
}

// AppendNormalString is AppendString with DuckDB's capitals in an escape such as \u001F.
func AppendNormalString(dst []byte, text string) []byte {
	start := len(dst)
	dst = AppendString(dst, text)
	for i := start; i < len(dst); i++ {
		if dst[i] != '\\' {
			continue
		}
		if i++; dst[i] == 'u' && dst[i+4] >= 'a' {
			dst[i+4] -= 'a' - 'A'
		}
	}
	return dst
}

func appendNormalNumber(dst []byte, number string) []byte {
	if number == "-0" {
		return append(dst, '0')
	}
	if strings.ContainsAny(number, ".eE") {
		if x, err := strconv.ParseFloat(number, 64); err == nil {
			return AppendNormalFloat(dst, x)
		}
	}
	return append(dst, number...)
}

// AppendNormalFloat writes a finite float as DuckDB does in JSON: always with a point or an exponent.
func AppendNormalFloat(dst []byte, x float64) []byte {
	if x == 0 && math.Signbit(x) {
		return append(dst, "-0.0"...)
	}
	start := len(dst)
	dst = AppendFloat(dst, x, 64)
	if plus := bytes.IndexByte(dst[start:], '+'); plus >= 0 {
		return append(dst[:start+plus], dst[start+plus+1:]...)
	}
	if !bytes.ContainsAny(dst[start:], ".e") {
		return append(dst, ".0"...)
	}
	return dst
}
