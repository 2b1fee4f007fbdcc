package format

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// The scanners look at eight bytes at a time, as a little-endian word. A test on a word gives a mask
// with the top bit set in the first byte that passes; borrows may set bits in later bytes too.
const (
	wordBytes = 8
	eachByte  = 0x0101010101010101
	topBits   = 0x80 * eachByte
)

// load returns the word at text[i:], which must have eight bytes.
func load(text string, i int) uint64 {
	return binary.LittleEndian.Uint64((*[wordBytes]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(text)), i))[:])
}

// A padded is a copy of a record with zeros after it. Every scan stops at a zero, so none needs to
// test for the end, which saves more than the copy costs.
type padded [maxPaddedBytes + paddingBytes]byte

const (
	maxPaddedBytes = 64 << 10
	paddingBytes   = 2 * wordBytes
)

// fill reports whether the record fitted.
func (p *padded) fill(text string) bool {
	if len(text) > maxPaddedBytes {
		return false
	}
	*(*[paddingBytes]byte)(p[copy(p[:], text):]) = [paddingBytes]byte{}
	return true
}

// word returns the word at i, which must be at most a word past the record's end.
func (p *padded) word(i int) uint64 {
	return binary.LittleEndian.Uint64((*[wordBytes]byte)(unsafe.Add(unsafe.Pointer(p), i))[:])
}

// stringEnd returns the place of the first of the stringStops from i on.
func (p *padded) stringEnd(i int) int {
	for ; ; i += wordBytes {
		if stops := stringStops(p.word(i)); stops != 0 {
			return i + firstMarked(stops)
		}
	}
}

// firstMarked returns the place of a mask's first byte, or 8 if it has none.
func firstMarked(mask uint64) int { return bits.TrailingZeros64(mask) >> 3 }

// quotesAndControls marks '"' and the bytes below ' ', but only in a word of ASCII.
// Flipping one bit makes the quote the space, so that one subtraction finds them all.
func quotesAndControls(w uint64) uint64 { return (w ^ 0x02*eachByte) - 0x21*eachByte }

// stringStops marks quotes, backslashes, control characters and all that is not ASCII.
// Every byte from 0x80 on keeps its top bit through one subtraction or the other.
func stringStops(w uint64) uint64 {
	return (quotesAndControls(w) | ((w ^ '\\'*eachByte) - eachByte)) & topBits
}

// cellStops marks a separator, given in each byte of a word, quotes, control characters and all that is not ASCII.
func cellStops(w, separators uint64) uint64 {
	return (quotesAndControls(w) | ((w ^ separators) - eachByte) | w) & topBits
}

// leadingDigits counts the digits that a word starts with.
func leadingDigits(w uint64) int {
	return firstMarked(((w + (0x7F-'9')*eachByte) | (w - '0'*eachByte)) & topBits)
}

// digitsValue returns the number in a word's first n bytes, which are digits; n is 1 to 8.
func digitsValue(w uint64, n int) int64 {
	w = w << (uint(-n*8) & 63) & (0x0F * eachByte)
	w = w * (10<<8 + 1) >> 8 & 0x00FF00FF00FF00FF
	w = w * (100<<16 + 1) >> 16 & 0x0000FFFF0000FFFF
	return int64(w * (10000<<32 + 1) >> 32)
}

// varint returns the number that a word starts with, and its size, which is more than 8 if the word does not hold it.
func varint(w uint64) (n uint64, size int) {
	last := ^w & topBits
	w &= (last - 1) &^ last &^ topBits
	w = w&0x007F007F007F007F | w>>1&0x3F803F803F803F80
	w = w&0x00003FFF00003FFF | w>>2&0x0FFFC0000FFFC000
	return w&0x0FFFFFFF | w>>4&0x00FFFFFFF0000000, firstMarked(last) + 1
}

// isASCII reports whether the record is from start to end.
func (p *padded) isASCII(start, end int) bool {
	var all uint64
	for ; end-start >= wordBytes; start += wordBytes {
		all |= p.word(start)
	}
	return (all|p.word(start)&(1<<(uint(end-start)*8&63)-1))&topBits == 0
}
