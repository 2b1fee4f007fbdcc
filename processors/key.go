package processors

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strings"

	"github.com/weir/weir/internal/vec"
	"github.com/weir/weir/internal/wire"
)

// A group's key is its window's start, if it has a window, then its fields. Keys sort as their
// values do, with nulls last. This is a stored format.
//
// A field is keyNull, or keyValue and then a word or a text. A text ends with 0, and a 0 within it
// is followed by keyEscaped, which no field starts with.
const (
	keyValue   = 1
	keyNull    = 2
	keyEscaped = 0xFF

	windowKeyBytes = 8
)

func appendWindowKey(dst []byte, start int64) []byte {
	return binary.BigEndian.AppendUint64(dst, vec.IntWord(start))
}

func windowOfKey(key []byte) (start int64) {
	r := wire.NewReader(key)
	return vec.WordInt(r.Uint64())
}

func appendNullKey(dst []byte) []byte { return append(dst, keyNull) }

func appendWordKey(dst []byte, word uint64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, keyValue), word)
}

func appendTextKey(dst []byte, text string) []byte {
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

// readKeyField sets a row from the next field of a key. A string may borrow the key's bytes.
func readKeyField(key *wire.Reader, out *vec.Vector, row int32) {
	switch {
	case key.Byte() != keyValue:
		out.SetNull(row)
	case out.Type == vec.String:
		out.Strings[row] = readTextKey(key)
	default:
		out.SetWord(row, key.Uint64())
	}
}

func readTextKey(key *wire.Reader) string {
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

func appendKeyField(dst []byte, v *vec.Vector, row int32) []byte {
	switch {
	case v.Type == vec.Null || v.IsNull(row):
		return appendNullKey(dst)
	case v.Type == vec.String:
		return appendTextKey(dst, v.Strings[row])
	}
	return appendWordKey(dst, v.Word(row))
}

// appendSortField turns a descending value's bytes over, but for the first: nulls stay last.
func appendSortField(dst []byte, v *vec.Vector, row int32, descending bool) []byte {
	start := len(dst)
	dst = appendKeyField(dst, v, row)
	for i := start + 1; descending && i < len(dst); i++ {
		dst[i] = ^dst[i]
	}
	return dst
}

// afterFields ends a range of the keys that go on from some whole fields.
func afterFields(prefix []byte) []byte { return append(prefix[:len(prefix):len(prefix)], keyNull+1) }

// appendOrdinal appends a number in few bytes, which sort as the numbers do.
func appendOrdinal(dst []byte, n uint64) []byte {
	size := (bits.Len64(n) + 7) / 8
	return binary.BigEndian.AppendUint64(append(dst, byte(size)), n<<(64-8*size))[:len(dst)+1+size]
}
