package intern

import (
	"math/bits"
	"math/rand/v2"
	"slices"
)

// Words numbers 64-bit values.
type Words struct {
	seed  uint64
	slots []wordSlot
	words []uint64
}

type wordSlot struct {
	word uint64
	next uint32 // the number plus one; 0 is free
}

// NewWords returns an empty table.
func NewWords() *Words { return &Words{seed: rand.Uint64(), slots: make([]wordSlot, minSlots)} }

// Number returns w's number, which is Len()-1 if w is new.
func (t *Words) Number(w uint64) uint32 {
	slot := t.find(w)
	if slot.next != 0 {
		return slot.next - 1
	}
	t.words = append(t.words, w)
	*slot = wordSlot{w, uint32(len(t.words))}
	if 2*len(t.words) > len(t.slots) {
		t.slots, t.words = make([]wordSlot, 2*len(t.slots)), slices.Grow(t.words, len(t.words))
		for n, w := range t.words {
			*t.find(w) = wordSlot{w, uint32(n + 1)}
		}
	}
	return uint32(len(t.words) - 1)
}

func (t *Words) find(w uint64) *wordSlot {
	hi, lo := bits.Mul64(w^t.seed, golden)
	for i := hi ^ lo; ; i++ {
		if slot := &t.slots[i&uint64(len(t.slots)-1)]; slot.word == w || slot.next == 0 {
			return slot
		}
	}
}

// At returns the value with that number.
func (t *Words) At(n uint32) uint64 { return t.words[n] }

// Len is the number of values.
func (t *Words) Len() int { return len(t.words) }

// Bytes is the memory that the values need.
func (t *Words) Bytes() int { return 56 * len(t.words) }

// Reset forgets every value.
func (t *Words) Reset() {
	t.slots = emptied(t.slots, len(t.words))
	t.words = Emptied(t.words)
}
