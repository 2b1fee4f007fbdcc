package intern

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/weir/weir/internal/data/prefetch"
	"github.com/weir/weir/internal/data/vec"
)

// Strings numbers strings, of which it keeps copies.
//
// Most keys are short. One of up to 16 bytes is told by its length and two words, its first and its
// last, so it is hashed by one multiplication and compared without a loop.
type Strings struct {
	seed       maphash.Seed
	seeds      [2]uint64
	slots      []uint64 // the hash's low half, then the number plus one; 0 is free
	signatures []signature
	text       []byte
	touched    uint32 // keeps the compiler from dropping the loads of touch
}

const shortBytes = 16

type signature struct {
	first, last uint64
	start, size uint32 // in text
}

// NewStrings returns an empty table, good for 4 GiB of text.
func NewStrings() *Strings {
	return &Strings{seed: maphash.MakeSeed(), seeds: [2]uint64{rand.Uint64(), rand.Uint64()}, slots: make([]uint64, minSlots)}
}

// Number returns s's number, which is Len()-1 if s is new.
func (t *Strings) Number(s string) uint32 {
	var d [1]digest
	t.digest([]string{s}, firstRow, d[:])
	return t.find(s, &d[0])
}

var firstRow = vec.Selection{0}

// A digest is what a string is looked up by.
type digest struct {
	first, last uint64
	hash        uint32
}

// NumberRows sets the numbers of some rows' strings. It is quicker than Number, as it waits for many loads at once.
func (t *Strings) NumberRows(values []string, rows vec.Selection, numbers []uint32) {
	var digests [rowsAtOnce]digest
	for some := range slices.Chunk(rows, rowsAtOnce) {
		if t.digest(values, some, digests[:]); len(t.slots) > cachedSlots && len(t.signatures) > 0 {
			t.touch(digests[:len(some)])
		}
		for i, row := range some {
			numbers[row] = t.find(values[row], &digests[i])
		}
	}
}

// touch loads the slots and the signatures that lookups will need first. No load waits for another's, nor for a branch.
func (t *Strings) touch(digests []digest) {
	var sum uint32
	slots, signatures := t.slots, t.signatures
	for i := range digests {
		hash := digests[i].hash
		slot := slots[hash&uint32(len(slots)-1)]
		matches := (uint64(uint32(slot>>32)^hash) - 1) >> 32 // all ones, or 0
		sum += signatures[(max(uint32(slot), 1)-1)&uint32(matches)].size
	}
	t.touched = sum
}

func (t *Strings) digest(values []string, rows vec.Selection, out []digest) {
	for i, row := range rows {
		var first, last uint64
		s := values[row]
		switch b, size := vec.AsBytes(s), len(s); {
		case size > shortBytes:
			first = maphash.String(t.seed, s)
		case size >= 8:
			first, last = binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[size-8:])
		case size >= 4:
			first, last = uint64(binary.LittleEndian.Uint32(b)), uint64(binary.LittleEndian.Uint32(b[size-4:]))
		case size > 0:
			first = uint64(b[0]) | uint64(b[size/2])<<8 | uint64(b[size-1])<<16
		}
		hi, lo := bits.Mul64(first^t.seeds[0], last^t.seeds[1]+uint64(len(s)))
		out[i] = digest{first, last, uint32((hi ^ lo) * golden >> 32)}
	}
}

func (t *Strings) find(s string, d *digest) uint32 {
	first, last, hash, slots := d.first, d.last, d.hash, t.slots
	for i := hash; ; i++ {
		slot := &slots[i&uint32(len(slots)-1)]
		if *slot == 0 {
			return t.add(s, slot, hash, first, last)
		}
		if n := uint32(*slot) - 1; uint32(*slot>>32) == hash {
			if known := &t.signatures[n]; known.first == first && known.last == last && int(known.size) == len(s) && (len(s) <= shortBytes || t.At(n) == s) {
				return n
			}
		}
	}
}

func (t *Strings) add(s string, slot *uint64, hash uint32, first, last uint64) uint32 {
	n := uint32(len(t.signatures))
	t.signatures = append(t.signatures, signature{first, last, uint32(len(t.text)), uint32(len(s))})
	t.text = append(t.text, s...)
	*slot = uint64(hash)<<32 | uint64(n+1)
	if 2*len(t.signatures) > len(t.slots) {
		t.grow()
	}
	return n
}

func (t *Strings) grow() {
	// Left to append, these would grow by a quarter at a time, and be copied three times as often.
	t.signatures, t.text = slices.Grow(t.signatures, len(t.signatures)), slices.Grow(t.text, len(t.text))
	old := t.slots
	t.slots = prefetch.Zeros[uint64](2 * len(old))
	mask := uint32(len(t.slots) - 1)
	for _, slot := range old {
		if slot == 0 {
			continue
		}
		i := uint32(slot>>32) & mask
		for t.slots[i] != 0 {
			i = (i + 1) & mask
		}
		t.slots[i] = slot
	}
}

// At returns the string with that number, valid until Reset.
func (t *Strings) At(n uint32) string {
	s := &t.signatures[n]
	return vec.AsString(t.text[s.start : s.start+s.size])
}

// Len is the number of strings.
func (t *Strings) Len() int { return len(t.signatures) }

// Bytes is the memory that the strings need.
func (t *Strings) Bytes() int { return len(t.text) + 48*len(t.signatures) }

// Reset forgets every string.
func (t *Strings) Reset() {
	t.slots = emptied(t.slots, len(t.signatures))
	t.signatures, t.text = Emptied(t.signatures), Emptied(t.text)
}
