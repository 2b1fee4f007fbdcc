// Package jsontext writes single values as JSON. Reports' keys are made of them, so their bytes must never change.
package jsontext

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/weir/weir/internal/data/vec"
)

// AppendFloat writes the shortest digits that read back as the same float of 32 or 64 bits, as JavaScript does.
// What JSON has no number for becomes null.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case f == 0: // -0 equals 0, so it must not make another key
		return append(dst, '0')
	case size >= 1e-6 && size < 1e21:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	case math.IsNaN(f) || math.IsInf(f, 0):
		return append(dst, "null"...)
	}
	dst = strconv.AppendFloat(dst, f, 'e', -1, bits)
	if n := len(dst); string(dst[n-4:n-1]) == "e-0" {
		dst = append(dst[:n-2], dst[n-1])
	}
	return dst
}

// AppendString escapes only what JSON requires.
func AppendString(dst []byte, text string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i := 0; i < len(text); i++ {
		for i+8 < len(text) && isPlain(binary.LittleEndian.Uint64(vec.AsBytes(text[i:]))) {
			i += 8
		}
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst = append(dst, text[start:i]...)
		start = i + 1
		switch c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\b', '\t', '\n', '\f', '\r':
			dst = append(dst, '\\', "btn fr"[c-'\b'])
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xF])
		}
	}
	return append(append(dst, text[start:]...), '"')
}

// isPlain reports whether eight bytes are ASCII without a quote, a backslash or a control character.
func isPlain(w uint64) bool {
	const each = 0x0101010101010101
	return (((w^0x02*each)-0x21*each)|((w^'\\'*each)-each))&(0x80*each) == 0
}

// AppendComma separates the members of an object or array: it appends nothing after an opening bracket.
func AppendComma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}

// AppendKey starts an object's next member.
func AppendKey(dst []byte, name string) []byte {
	return append(AppendString(AppendComma(dst), name), ':')
}
