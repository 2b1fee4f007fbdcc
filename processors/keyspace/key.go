package keyspace

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
)

// Keys sort as their values do, with nulls last. This is a stored format.
//
// A field is keyNull, or keyValue and then a word or a text. A text ends with 0, and a 0 within it
// is followed by keyEscaped, which no field starts with.
const (
	keyValue   = 1
	keyNull    = 2
	keyEscaped = 0xFF
)

// TimeBytes is the size of a time in a key.
const TimeBytes = 8

// AppendTime appends a time, which is no field: it cannot be null.
func AppendTime(dst []byte, t int64) []byte {
	return binary.BigEndian.AppendUint64(dst, vec.IntWord(t))
}

// Time reads the time that a key starts with. A shorter key has the earliest.
func Time(key []byte) int64 {
	r := wire.NewReader(key)
	return vec.WordInt(r.Uint64())
}

// AppendNull appends a field that is null.
func AppendNull(dst []byte) []byte { return append(dst, keyNull) }

// AppendWord appends a field of any type but string.
func AppendWord(dst []byte, word uint64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, keyValue), word)
}

// AppendText appends a string field.
func AppendText(dst []byte, text string) []byte {
	dst = append(dst, keyValue)
	for {
		before, after, found := strings.Cut(text, "\x00")
		dst = append(append(dst, before...), 0)
		if !found {
			return dst
		}
		dst, text = append(dst, keyEscaped), after
	}
}

// AppendField appends a row's value.
func AppendField(dst []byte, v *vec.Vector, row int32) []byte {
	switch {
	case v.Type == vec.Null || v.IsNull(row):
		return AppendNull(dst)
	case v.Type.InStrings():
		return AppendText(dst, v.Strings[row])
	}
	return AppendWord(dst, v.Word(row))
}

// AppendSortField inverts a descending value's bytes, except the first, which alone puts nulls last or first.
func AppendSortField(dst []byte, v *vec.Vector, row int32, descending, nullsFirst bool) []byte {
	start := len(dst)
	dst = AppendField(dst, v, row)
	for i := start + 1; descending && i < len(dst); i++ {
		dst[i] = ^dst[i]
	}
	if nullsFirst {
		dst[start] = keyValue + keyNull - dst[start]
	}
	return dst
}

// ReadField sets a row from the next field of a key. A string may borrow the key's bytes.
func ReadField(key *wire.Reader, out *vec.Vector, row int32) {
	switch {
	case key.Byte() != keyValue:
		out.SetNull(row)
	case out.Type.InStrings():
		out.Strings[row] = readText(key)
	default:
		out.SetWord(row, key.Uint64())
	}
}

// CutField returns the bytes of a key's next field.
func CutField(key *wire.Reader, t vec.Type) []byte {
	whole := key.Rest()
	switch {
	case key.Byte() != keyValue:
	case t.InStrings():
		readText(key)
	default:
		key.Uint64()
	}
	return whole[:len(whole)-len(key.Rest())]
}

// Text reads the string field that a key starts with.
func Text(key []byte) string {
	r := wire.NewReader(key)
	r.Byte()
	return readText(&r)
}

func readText(key *wire.Reader) string {
	var escaped []byte
	for {
		part := key.Take(uint64(bytes.IndexByte(key.Rest(), 0)))
		key.Byte()
		if !key.More() || key.Rest()[0] != keyEscaped {
			if escaped != nil {
				part = append(escaped, part...)
			}
			return vec.AsString(part)
		}
		key.Byte()
		escaped = append(append(escaped, part...), 0)
	}
}

// AfterFields ends the range of the keys that go on from prefix with whole fields.
func AfterFields(prefix []byte) []byte { return append(slices.Clip(prefix), keyNull+1) }

// AppendOrdinal appends a number in few bytes, which sort as the numbers do.
func AppendOrdinal(dst []byte, n uint64) []byte {
	size := (bits.Len64(n) + 7) / 8
	return binary.BigEndian.AppendUint64(append(dst, byte(size)), n<<(64-8*size))[:len(dst)+1+size]
}

// ReadOrdinal reads what AppendOrdinal wrote.
func ReadOrdinal(r *wire.Reader) (n uint64) {
	for _, b := range r.Take(uint64(r.Byte())) {
		n = n<<8 | uint64(b)
	}
	return n
}
