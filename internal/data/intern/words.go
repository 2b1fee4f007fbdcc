package intern

import (
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/weir/weir/internal/data/prefetch"
	"github.com/weir/weir/internal/data/vec"
)

// Words numbers 64-bit values.
type Words struct {
	seed  uint64
	slots []wordSlot
	words []uint64

	touched uint32 // keeps the compiler from dropping the loads of NumberRows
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
		old := t.slots // in the order of their hashes, so the new ones are written nearly in order
		t.slots, t.words = prefetch.Zeros[wordSlot](2*len(old)), slices.Grow(t.words, len(t.words))
		for _, slot := range old {
			if slot.next != 0 {
				*t.find(slot.word) = slot
			}
		}
	}
	return uint32(len(t.words) - 1)
}

// NumberRows sets the numbers of some rows' values. It is quicker than Number, as it waits for many loads at once.
func (t *Words) NumberRows(values []uint64, rows vec.Selection, numbers []uint32) {
	for some := range slices.Chunk(rows, rowsAtOnce) {
		if slots := t.slots; len(slots) > cachedSlots {
			var sum uint32
			for _, row := range some {
				sum += slots[t.hash(values[row])&uint64(len(slots)-1)].next
			}
			t.touched = sum
		}
		for _, row := range some {
			numbers[row] = t.Number(values[row])
		}
	}
}

func (t *Words) hash(w uint64) uint64 {
	hi, lo := bits.Mul64(w^t.seed, golden)
	return hi ^ lo
}

func (t *Words) find(w uint64) *wordSlot {
	for i := t.hash(w); ; i++ {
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
