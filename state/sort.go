package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// sortByKey orders ids by their keys, and equal keys by id. It compares eight bytes at a time, kept
// beside the id: keys share long prefixes, and fetching both for each comparison misses the CPU's cache.
func sortByKey(ids []uint32, key func(uint32) []byte) {
	items := make([]sortItem, len(ids))
	for i, id := range ids {
		items[i].id = id
	}
	sortFrom(0, items, key)
	for i, item := range items {
		ids[i] = item.id
	}
}

type sortItem struct {
	word uint64
	id   uint32
}

// sortFrom sorts items whose keys, padded with zeros, agree before depth.
func sortFrom(depth int, items []sortItem, key func(uint32) []byte) {
	const fewItems, maxDepth = 8, 128
	if len(items) <= fewItems || depth >= maxDepth {
		slices.SortFunc(items, func(a, b sortItem) int {
			return cmp.Or(bytes.Compare(key(a.id), key(b.id)), cmp.Compare(a.id, b.id))
		})
		return
	}
	for i := range items {
		items[i].word = wordAt(key(items[i].id), depth)
	}
	slices.SortFunc(items, func(a, b sortItem) int { return cmp.Compare(a.word, b.word) })
	for len(items) > 0 {
		n := 1
		for n < len(items) && items[n].word == items[0].word {
			n++
		}
		if n > 1 {
			sortFrom(depth+8, items[:n], key)
		}
		items = items[n:]
	}
}

func wordAt(key []byte, depth int) uint64 {
	var word [8]byte
	copy(word[:], key[min(depth, len(key)):])
	return binary.BigEndian.Uint64(word[:])
}
