// Package wire has the few primitives that Weir's stored formats are made of.
package wire

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
)

// ErrMalformed means that bytes ended early or hold an impossible length.
var ErrMalformed = errors.New("malformed data")

// Reserve makes room for n more bytes. It doubles a buffer, where append would add a quarter to a large
// one, and so copy it four times over.
func Reserve(b []byte, n int) []byte {
	if cap(b)-len(b) >= n {
		return b
	}
	return slices.Grow(b, max(len(b), n))
}

// AppendBytes appends b behind its length.
func AppendBytes(dst, b []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

// BytesSize is how much AppendBytes appends.
func BytesSize(b []byte) int { return (bits.Len(uint(len(b))|1)+6)/7 + len(b) }

// BeginBytes starts a field whose length is not yet known. Append its content, then call EndBytes.
func BeginBytes(dst []byte) (out []byte, start int) { return append(dst, 0), len(dst) + 1 }

// EndBytes finishes a field as AppendBytes would have written it.
func EndBytes(dst []byte, start int) []byte {
	if size := len(dst) - start; size < 0x80 {
		dst[start-1] = byte(size)
		return dst
	}
	return endLongBytes(dst, start)
}

func endLongBytes(dst []byte, start int) []byte {
	return slices.Replace(dst, start-1, start, binary.AppendUvarint(nil, uint64(len(dst)-start))...)
}

// A Reader takes values off the front of some bytes. After a fault it returns zeros, so
// callers check Err once, at the end.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader reads b, and returns views of it.
func NewReader(b []byte) Reader { return Reader{rest: b} }

// More reports whether any bytes are left.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Rest returns the bytes that are left.
func (r *Reader) Rest() []byte { return r.rest }

// Err is ErrMalformed after a fault.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

func (r *Reader) fail() { r.rest, r.failed = nil, true }

// Uvarint reads what binary.AppendUvarint wrote.
func (r *Reader) Uvarint() uint64 {
	if len(r.rest) > 0 && r.rest[0] < 0x80 {
		v := r.rest[0]
		r.rest = r.rest[1:]
		return uint64(v)
	}
	if len(r.rest) >= 9 { // times take as many bytes, and a loop would be slow at those
		word := binary.LittleEndian.Uint64(r.rest)
		if size := bits.TrailingZeros64(^word&continuations)/8 + 1; size < 9 {
			r.rest = r.rest[size:]
			return packSevens(word & (1<<(8*size) - 1))
		} else if last := r.rest[8]; last < 0x80 {
			r.rest = r.rest[9:]
			return packSevens(word) | uint64(last)<<56
		}
	}
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

const continuations = 0x8080808080808080

// packSevens joins the low seven bits of each byte.
func packSevens(w uint64) uint64 {
	w = w&0x007F007F007F007F | w&0x7F007F007F007F00>>1
	w = w&0x00003FFF00003FFF | w&0x3FFF00003FFF0000>>2
	return w&0x000000000FFFFFFF | w&0x0FFFFFFF00000000>>4
}

// Varint reads what binary.AppendVarint wrote.
func (r *Reader) Varint() int64 {
	v := r.Uvarint()
	return int64(v>>1) ^ -int64(v&1)
}

// Uint64 reads eight bytes, the most significant first.
func (r *Reader) Uint64() uint64 {
	if b := r.Take(8); b != nil {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.Take(1); b != nil {
		return b[0]
	}
	return 0
}

// Bytes reads what AppendBytes wrote.
func (r *Reader) Bytes() []byte {
	if b := r.rest; len(b) > 0 && b[0] < 0x80 && int(b[0]) < len(b) {
		end := 1 + int(b[0])
		r.rest = b[end:]
		return b[1:end:end]
	}
	return r.Take(r.Uvarint())
}

// Take reads n bytes.
func (r *Reader) Take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.fail()
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}
