package intern

import (
	"hash/maphash"

	"github.com/weir/weir/internal/vec"
)

// Strings numbers strings, of which it keeps copies.
type Strings struct {
	seed  maphash.Seed
	slots []uint64 // the hash's low half, then the number plus one; 0 is free
	spans []span
	text  []byte
}

type span struct{ start, end uint32 }

// NewStrings returns an empty table, good for 4 GiB of text.
func NewStrings() *Strings {
	return &Strings{seed: maphash.MakeSeed(), slots: make([]uint64, minSlots)}
}

// Number returns s's number, which is Len()-1 if s is new.
func (t *Strings) Number(s string) uint32 {
	hash := uint32(maphash.String(t.seed, s))
	mask := uint32(len(t.slots) - 1)
	for i := hash & mask; ; i = (i + 1) & mask {
		slot := t.slots[i]
		if slot == 0 {
			return t.add(s, hash, i)
		}
		if n := uint32(slot) - 1; uint32(slot>>32) == hash && t.At(n) == s {
			return n
		}
	}
}

func (t *Strings) add(s string, hash, at uint32) uint32 {
	n := uint32(len(t.spans))
	t.spans = append(t.spans, span{uint32(len(t.text)), uint32(len(t.text) + len(s))})
	t.text = append(t.text, s...)
	t.slots[at] = uint64(hash)<<32 | uint64(n+1)
	if 2*len(t.spans) > len(t.slots) {
		t.grow()
	}
	return n
}

func (t *Strings) grow() {
	old := t.slots
	t.slots = make([]uint64, 2*len(old))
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
	s := t.spans[n]
	return vec.AsString(t.text[s.start:s.end])
}

// Len is the number of strings.
func (t *Strings) Len() int { return len(t.spans) }

// Bytes is the memory that the strings need.
func (t *Strings) Bytes() int { return len(t.text) + 32*len(t.spans) }

// Reset forgets every string.
func (t *Strings) Reset() {
	t.slots = emptied(t.slots, len(t.spans))
	t.spans, t.text = Emptied(t.spans), Emptied(t.text)
}
