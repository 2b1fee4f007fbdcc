package state

import (
	"bytes"
	"cmp"
	"slices"
	"sort"
)

const (
	maxGaps = 64
	// minGapWorth is how many deleted keys make a gap worth its check on every new key.
	minGapWorth = 16
)

// keyRange is [from, to). A nil to means no end.
type keyRange struct{ from, to []byte }

func (r keyRange) endsAfter(key []byte) bool { return r.to == nil || bytes.Compare(key, r.to) < 0 }

func (r keyRange) contains(key []byte) bool {
	return bytes.Compare(r.from, key) <= 0 && r.endsAfter(key)
}

// gaps remembers ranges that have no live key, in order and without overlap. Deleted keys linger
// as tombstones, so without it a queue that is scanned from its start would take quadratic time.
type gaps []gap

type gap struct {
	keyRange
	worth int // deleted keys seen in it
}

// search returns the first gap that ends after key.
func (g gaps) search(key []byte) int {
	return sort.Search(len(g), func(i int) bool { return g[i].endsAfter(key) })
}

// around returns the gap that has key in it, or nil.
func (g gaps) around(key []byte) *gap {
	if i := g.search(key); i < len(g) && bytes.Compare(g[i].from, key) <= 0 {
		return &g[i]
	}
	return nil
}

// fill notes that key is live. The part of a gap before it stays, which is what a queue needs.
func (g gaps) fill(key []byte) {
	if gap := g.around(key); gap != nil {
		gap.to = append(gap.to[:0], key...)
		if gap.to == nil {
			gap.to = []byte{}
		}
	}
}

// add notes that r has no live key, and joins it with the gaps that it overlaps.
func (g *gaps) add(r keyRange, worth int) {
	first := g.search(r.from)
	end := first
	for ; end < len(*g) && r.endsAfter((*g)[end].from); end++ {
		other := (*g)[end]
		if bytes.Compare(other.from, r.from) < 0 {
			r.from = other.from
		}
		if r.to != nil && other.endsAfter(r.to) {
			r.to = other.to
		}
		worth += other.worth
	}
	*g = slices.Replace(*g, first, end, gap{keyRange{bytes.Clone(r.from), bytes.Clone(r.to)}, worth})
	if len(*g) > maxGaps {
		// Worth fades, or gaps that are never scanned again would keep new ones out.
		least := slices.MinFunc(*g, func(a, b gap) int { return cmp.Compare(a.worth, b.worth) }).worth
		i := slices.IndexFunc(*g, func(gap gap) bool { return gap.worth == least })
		*g = slices.Delete(*g, i, i+1)
		for i := range *g {
			(*g)[i].worth -= least
		}
	}
}
