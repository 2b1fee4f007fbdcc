package keys

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"sync"
)

// An Item keeps eight bytes of a key beside its ID: keys share long prefixes, and fetching both for
// each comparison misses the CPU's cache.
type Item struct{ ID, word uint64 }

// Sort orders the IDs of distinct keys.
func Sort(ids []uint32, key func(uint32) []byte) {
	items := make([]Item, len(ids))
	for i, id := range ids {
		items[i].ID = uint64(id)
	}
	SortItems(items, func(id uint64) []byte { return key(uint32(id)) })
	for i, item := range items {
		ids[i] = uint32(item.ID)
	}
}

// SortItems orders items by their keys. Those of equal keys must come in order of ID, and stay so.
func SortItems(items []Item, key func(id uint64) []byte) {
	s := sorters.Get().(*sorter)
	s.key = key
	s.sortFrom(0, items)
	s.key = nil
	sorters.Put(s)
}

var sorters = sync.Pool{New: func() any { return new(sorter) }}

type sorter struct {
	key   func(id uint64) []byte
	spare []Item
}

// sortFrom sorts items whose keys, padded with zeros, agree before depth.
func (s *sorter) sortFrom(depth int, items []Item) {
	const fewItems, maxDepth = 4, 256
	if len(items) > fewItems && depth < maxDepth {
		shared, equal := s.sharedFrom(depth, items)
		if !equal {
			s.sortAt(depth+shared, items)
		}
		return
	}
	slices.SortFunc(items, func(a, b Item) int {
		return cmp.Or(bytes.Compare(s.key(a.ID), s.key(b.ID)), cmp.Compare(a.ID, b.ID))
	})
}

// sharedFrom counts the bytes from depth on which all the keys agree.
func (s *sorter) sharedFrom(depth int, items []Item) (shared int, equal bool) {
	first := s.key(items[0].ID)
	prefix, equal := first[min(depth, len(first)):], true
	for _, item := range items[1:] {
		key := s.key(item.ID)
		rest := key[min(depth, len(key)):]
		equal = equal && len(key) == len(first)
		for !bytes.HasPrefix(rest, prefix) {
			prefix, equal = prefix[:len(prefix)-1], false
		}
		if len(prefix) == 0 && !equal {
			break
		}
	}
	return len(prefix), equal
}

func (s *sorter) sortAt(depth int, items []Item) {
	for i := range items {
		items[i].word = wordAt(s.key(items[i].ID), depth)
	}
	s.sortByWord(items)
	for len(items) > 0 {
		n := 1
		for n < len(items) && items[n].word == items[0].word {
			n++
		}
		if n > 1 {
			s.sortFrom(depth+8, items[:n])
		}
		items = items[n:]
	}
}

// sortByWord is a radix sort, over the bytes in which the words differ.
func (s *sorter) sortByWord(items []Item) {
	const mostForInsertion, leastForRadix = 24, 128
	if len(items) <= mostForInsertion {
		for i, item := range items {
			for ; i > 0 && items[i-1].word > item.word; i-- {
				items[i] = items[i-1]
			}
			items[i] = item
		}
		return
	}
	if len(items) < leastForRadix {
		slices.SortFunc(items, func(a, b Item) int { return cmp.Or(cmp.Compare(a.word, b.word), cmp.Compare(a.ID, b.ID)) })
		return
	}
	var differing uint64
	for _, item := range items {
		differing |= item.word ^ items[0].word
	}
	s.spare = slices.Grow(s.spare[:0], len(items))
	from, to := items, s.spare[:len(items)]
	for shift := 0; shift < 64; shift += 8 {
		if byte(differing>>shift) == 0 {
			continue
		}
		var starts [256]int
		for _, item := range from {
			starts[byte(item.word>>shift)]++
		}
		total := 0
		for digit, count := range starts {
			starts[digit], total = total, total+count
		}
		for _, item := range from {
			start := &starts[byte(item.word>>shift)]
			to[*start] = item
			*start++
		}
		from, to = to, from
	}
	copy(items, from)
}

func wordAt(key []byte, depth int) uint64 {
	if depth+8 <= len(key) {
		return binary.BigEndian.Uint64(key[depth:])
	}
	var word [8]byte
	copy(word[:], key[min(depth, len(key)):])
	return binary.BigEndian.Uint64(word[:])
}
