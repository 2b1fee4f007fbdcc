package orc

import (
	"errors"
	"slices"
)

// This file decodes the run-length encodings.

// A byteRuns reads bytes, or else their bits from the highest.
type byteRuns struct {
	in        *stream
	left      int
	isLiteral bool
	value     byte

	bits, mask byte
}

func (r *byteRuns) next() byte {
	if r.left == 0 {
		header := int(int8(r.in.byte()))
		if r.left, r.isLiteral = -header, header < 0; !r.isLiteral {
			r.left, r.value = header+3, r.in.byte()
		}
	}
	if r.left--; r.isLiteral {
		return r.in.byte()
	}
	return r.value
}

func (r *byteRuns) nextBit() bool {
	if r.mask >>= 1; r.mask == 0 {
		r.bits, r.mask = r.next(), 0x80
	}
	return r.bits&r.mask != 0
}

// An intRuns reads whole numbers, in either version of their encoding.
type intRuns struct {
	in             *stream
	isSigned, isV2 bool
	run            []int64
	at             int
	patches        []int64
}

func (r *intRuns) next() int64 {
	if r.at == len(r.run) {
		if r.at, r.run = 0, r.run[:0]; r.isV2 {
			r.readV2()
		} else {
			r.readV1()
		}
	}
	r.at++
	return r.run[r.at-1]
}

func unzigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }

func (r *intRuns) valueOf(n uint64) int64 {
	if r.isSigned {
		return unzigzag(n)
	}
	return int64(n)
}

func (r *intRuns) readV1() {
	header := int(int8(r.in.byte()))
	for range -header {
		r.run = append(r.run, r.valueOf(r.in.varint()))
	}
	if header >= 0 {
		step := int64(int8(r.in.byte()))
		r.appendSteps(r.valueOf(r.in.varint()), step, header+3)
	}
}

func (r *intRuns) appendSteps(first, step int64, count int) {
	for i := range int64(count) {
		r.run = append(r.run, first+i*step)
	}
}

// widths are the numbers of bits that values can be packed in, by their codes.
var widths = [32]int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28, 30, 32, 40, 48, 56, 64}

func (r *intRuns) readV2() {
	const shortRepeat, direct, patchedBase = 0, 1, 2
	header := r.in.byte()
	if header>>6 == shortRepeat {
		r.appendSteps(r.valueOf(r.in.bigEndian(int(header>>3&7)+1)), 0, int(header&7)+3)
		return
	}
	code, count := header>>1&0x1F, int(header&1)<<8+int(r.in.byte())+1
	switch header >> 6 {
	case direct:
		r.run = r.unpack(r.run, widths[code], count)
		for i, n := range r.run {
			r.run[i] = r.valueOf(uint64(n))
		}
	case patchedBase:
		r.readPatched(widths[code], count)
	default:
		r.readDeltas(code, count)
	}
}

func (r *intRuns) readDeltas(code byte, count int) {
	first := r.valueOf(r.in.varint())
	step := unzigzag(r.in.varint())
	if code == 0 || count < 2 { // all steps are the same
		r.appendSteps(first, step, count)
		return
	}
	r.run = r.unpack(append(r.run, first, first+step), widths[code], count-2)
	for i := 2; i < count; i++ {
		if step < 0 {
			r.run[i] = r.run[i-1] - r.run[i]
		} else {
			r.run[i] += r.run[i-1]
		}
	}
}

// readPatched reads offsets from a base, of which the few large ones have their high bits in a list of patches.
func (r *intRuns) readPatched(width, count int) {
	sizes := r.in.bigEndian(2)
	baseBytes, patchWidth, gapWidth, patches := int(sizes>>13)+1, widths[sizes>>8&0x1F], int(sizes>>5&7)+1, int(sizes&0x1F)
	written, sign := r.in.bigEndian(baseBytes), uint64(1)<<(8*baseBytes-1)
	base := int64(written &^ sign)
	if written&sign != 0 {
		base = -base
	}
	r.run = r.unpack(r.run, width, count)
	code, _ := slices.BinarySearch(widths[:], patchWidth+gapWidth)
	if code == len(widths) {
		r.in.fail(errPatch)
		return
	}
	r.patches = r.unpack(r.patches[:0], widths[code], patches)
	at := uint64(0)
	for _, patch := range r.patches {
		if at += uint64(patch) >> patchWidth; at >= uint64(count) {
			r.in.fail(errPatch)
			return
		}
		r.run[at] |= patch & (1<<patchWidth - 1) << width
	}
	for i := range r.run {
		r.run[i] += base
	}
}

var errPatch = errors.New("a run of numbers has a malformed patch")

// unpack appends numbers of so many bits each, from the highest bit of each byte on.
func (r *intRuns) unpack(dst []int64, width, count int) []int64 {
	var held uint64
	bits := 0
	for range count {
		for ; bits < width; bits += 8 { // widths beyond 32 are whole bytes, so nothing is shifted out
			held = held<<8 | uint64(r.in.byte())
		}
		bits -= width
		dst, held = append(dst, int64(held>>bits)), held&(1<<bits-1)
	}
	return dst
}
