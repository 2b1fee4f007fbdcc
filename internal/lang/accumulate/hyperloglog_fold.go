package accumulate

import (
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/data/vec"
)

// markSets is hyperLogLog's Accumulator.
type markSets struct {
	heapStates[markSet]
	word   [8]byte
	sorted []uint32
}

// A markSet is a hash table of marks until it has too many, and then registers.
type markSet struct {
	slots []uint32 // a power of two of them, 0 where free
	used  int
	dense *registers
}

func (a *markSets) Update(groups []uint32, rows vec.Selection, args []*vec.Vector) {
	for _, row := range rows {
		set, mark := &a.of[groups[row]], markOf(xxh3.Hash(sortable(&a.word, args[0], row)))
		if set.dense != nil {
			set.dense.add(mark)
		} else if len(set.slots) == 0 || *set.slot(mark) != mark {
			a.insert(set, mark)
		}
	}
}

// slot returns where a mark is, or belongs.
func (s *markSet) slot(mark uint32) *uint32 {
	for at := mark >> markRankBits; ; at++ {
		if slot := &s.slots[int(at)&(len(s.slots)-1)]; *slot == mark || *slot == 0 {
			return slot
		}
	}
}

func (a *markSets) insert(s *markSet, mark uint32) {
	old := s.slots
	if s.used == maxMarks {
		*s = markSet{dense: new(registers)}
		a.heap += len(s.dense) - 4*len(old)
		for _, kept := range old {
			if kept != 0 {
				s.dense.add(kept)
			}
		}
		s.dense.add(mark)
		return
	}
	if s.used++; 2*s.used > len(old) {
		s.slots = make([]uint32, max(4, 2*len(old)))
		a.heap += 4 * (len(s.slots) - len(old))
		for _, kept := range old {
			if kept != 0 {
				*s.slot(kept) = kept
			}
		}
	}
	*s.slot(mark) = mark
}

func (a *markSets) AppendState(dst []byte, group uint32) []byte {
	set := &a.of[group]
	if set.dense != nil {
		return append(append(dst, denseForm), set.dense[:]...)
	}
	a.sorted = sortedUsed(a.sorted, set.slots)
	dst = append(dst, sparseForm)
	for _, mark := range a.sorted {
		dst = binary.BigEndian.AppendUint32(dst, mark)
	}
	return dst
}

func (a *markSets) Bytes() int { return a.heap + 40*len(a.of) }

// sortedUsed returns the slots of a hash table that are not 0, reusing dst.
func sortedUsed[T uint32 | uint64](dst, slots []T) []T {
	dst = dst[:0]
	for _, slot := range slots {
		if slot != 0 {
			dst = append(dst, slot)
		}
	}
	slices.Sort(dst)
	return dst
}
