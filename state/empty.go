package state

import (
	"bytes"
	"cmp"
	"slices"
	"sort"

	"github.com/weir/weir/internal/data/keys"
)

const (
	maxEmptyRanges = 64
	// minTombstones is how many deleted keys make a range tombstones its check on every new key.
	minTombstones = 16
)

// emptyRanges remembers ranges that have no live key, in order and without overlap. Deleted keys linger
// as tombstones, so without it a queue that is scanned from its start would take quadratic time.
type emptyRanges []emptyRange

type emptyRange struct {
	keys.Range
	tombstones int // seen in it
}

// search returns the first range that ends after key.
func (e emptyRanges) search(key []byte) int {
	return sort.Search(len(e), func(i int) bool { return e[i].EndsAfter(key) })
}

// around returns the range that has key in it, or nil.
func (e emptyRanges) around(key []byte) *emptyRange {
	if i := e.search(key); i < len(e) && bytes.Compare(e[i].From, key) <= 0 {
		return &e[i]
	}
	return nil
}

// exclude notes that key is live. The part of a range before it stays, which is what a queue needs.
func (e emptyRanges) exclude(key []byte) {
	if r := e.around(key); r != nil {
		r.To = append(r.To[:0], key...)
		if r.To == nil {
			r.To = []byte{}
		}
	}
}

// add notes that r has no live key, and joins it with the ranges that it overlaps.
func (e *emptyRanges) add(r keys.Range, tombstones int) {
	first := e.search(r.From)
	end := first
	for ; end < len(*e) && r.EndsAfter((*e)[end].From); end++ {
		other := (*e)[end]
		if bytes.Compare(other.From, r.From) < 0 {
			r.From = other.From
		}
		if r.To != nil && other.EndsAfter(r.To) {
			r.To = other.To
		}
		tombstones += other.tombstones
	}
	*e = slices.Replace(*e, first, end, emptyRange{keys.Range{From: bytes.Clone(r.From), To: bytes.Clone(r.To)}, tombstones})
	if len(*e) > maxEmptyRanges {
		// The counts fade, or ranges that are never scanned again would keep new ones out.
		least := slices.MinFunc(*e, func(a, b emptyRange) int { return cmp.Compare(a.tombstones, b.tombstones) }).tombstones
		i := slices.IndexFunc(*e, func(r emptyRange) bool { return r.tombstones == least })
		*e = slices.Delete(*e, i, i+1)
		for i := range *e {
			(*e)[i].tombstones -= least
		}
	}
}
