// Package multiset is a sorted multiset in an operator's state, of any size.
//
// It is a B+ tree whose pages are keys of the store. An inner entry has the count of all that is below it, and
// may have a summary of that. So the element of any rank, and an aggregate over any ranks, take one descent.
// The root is in its owner's value, which makes a small set cost no key of its own.
package multiset

import (
	"bytes"
	"slices"
	"sort"

	"github.com/weir/weir/processors/keyspace"
)

// An Entry is one distinct element.
type Entry struct {
	Key   []byte
	Count int64
	Note  []byte // the owner's; no summary may depend on it
}

// A Summarizer aggregates elements. A summary is never empty.
type Summarizer interface {
	Summarize(dst, key []byte, count int64) []byte
	Merge(dst, a, b []byte) []byte
}

// A Set holds one multiset between Open and Close. What it has read stays in memory until then.
type Set struct {
	space      *keyspace.Space
	summarizer Summarizer // may be nil

	prefix    []byte // of its pages' keys
	root      entry
	pages     uint64 // ever numbered
	rootPaged bool
	scratch   []byte
}

// An entry of an inner node stands for a child. Its Key is the child's lower bound, and its Note the summary.
type entry struct {
	Entry
	page  uint64
	child *node // nil until it is read
	stale bool  // the summary is
}

type node struct {
	entries []entry
	leaf    bool
	dirty   bool
	stored  bool // under its entry's page
}

// maxEntries makes a node split at once. Its bytes are looked at only by Close.
const maxEntries = 64

// New returns a set that is not open.
func New(space *keyspace.Space, summarizer Summarizer) *Set {
	return &Set{space: space, summarizer: summarizer, root: entry{child: new(node)}}
}

// Len is the number of elements, with their repeats.
func (s *Set) Len() int64 { return s.root.Count }

// Add changes an element's count, but not below 0. It returns the entry as it was. The key must not change while the set is open.
func (s *Set) Add(key []byte, delta int64) (old Entry) {
	old = s.add(&s.root, key, &delta)
	for root := s.root.child; !root.leaf && len(root.entries) < 2; root = s.root.child {
		if len(root.entries) == 0 {
			root.leaf = true
			break
		}
		only := &root.entries[0]
		s.root.child = s.child(only)
		s.drop(only)
		s.root.child.dirty = true
	}
	if len(s.root.child.entries) > maxEntries {
		s.grow()
	}
	return old
}

func (s *Set) add(at *entry, key []byte, delta *int64) (old Entry) {
	n := s.child(at)
	if n.leaf {
		old = n.addToLeaf(key, delta)
	} else {
		i := n.childFor(key)
		below := &n.entries[i]
		switch old = s.add(below, key, delta); {
		case below.Count == 0:
			s.drop(below)
			n.entries = slices.Delete(n.entries, i, i+1)
		case len(below.child.entries) > maxEntries:
			n.entries = slices.Replace(n.entries, i, i+1, s.split(nil, *below)...)
		}
	}
	if *delta != 0 {
		at.Count, at.stale, n.dirty = at.Count+*delta, true, true
	}
	return old
}

func (n *node) addToLeaf(key []byte, delta *int64) (old Entry) {
	i, found := n.search(key)
	if found {
		old = n.entries[i].Entry
	}
	switch *delta = max(*delta, -old.Count); {
	case *delta == 0:
	case !found:
		n.entries = slices.Insert(n.entries, i, entry{Entry: Entry{Key: key, Count: *delta}})
	case old.Count+*delta == 0:
		n.entries = slices.Delete(n.entries, i, i+1)
	default:
		n.entries[i].Count += *delta
	}
	return old
}

func (n *node) search(key []byte) (place int, found bool) {
	i := sort.Search(len(n.entries), func(i int) bool { return bytes.Compare(n.entries[i].Key, key) >= 0 })
	return i, i < len(n.entries) && bytes.Equal(n.entries[i].Key, key)
}

// childFor ignores the first child's bound, since keys below it go there too.
func (n *node) childFor(key []byte) int {
	return sort.Search(len(n.entries)-1, func(i int) bool { return bytes.Compare(n.entries[i+1].Key, key) > 0 })
}

func total(entries []entry) (count int64) {
	for i := range entries {
		count += entries[i].Count
	}
	return count
}

// Rank returns the number of elements that are less than a key.
func (s *Set) Rank(key []byte) (rank int64) {
	n := s.root.child
	for !n.leaf {
		i := n.childFor(key)
		rank, n = rank+total(n.entries[:i]), s.child(&n.entries[i])
	}
	i, _ := n.search(key)
	return rank + total(n.entries[:i])
}

// At returns the element of a rank, from 0. It is empty if there is none, as after the store has failed.
func (s *Set) At(rank int64) Entry { return *s.find(rank, false) }

// SetNote sets the note of the element of a rank. The note must not change while the set is open.
func (s *Set) SetNote(rank int64, note []byte) { s.find(rank, true).Note = note }

func (s *Set) find(rank int64, writing bool) *Entry {
	for n := s.root.child; ; {
		n.dirty = n.dirty || writing && n.leaf
		i := 0
		for ; i < len(n.entries) && rank >= n.entries[i].Count; i++ {
			rank -= n.entries[i].Count
		}
		switch {
		case i == len(n.entries) || rank < 0:
			return new(Entry)
		case n.leaf:
			return &n.entries[i].Entry
		}
		n = s.child(&n.entries[i])
	}
}

// Summary aggregates the elements of the ranks [from, to), which must not divide an entry. It is empty if there are none.
func (s *Set) Summary(from, to int64) []byte {
	var f folder
	s.fold(&f, s.root.child, from, to)
	return f.sum
}

type folder struct{ sum, spare []byte }

func (s *Set) fold(f *folder, n *node, from, to int64) {
	for i := 0; i < len(n.entries) && to > 0; i++ {
		var part []byte
		switch e := &n.entries[i]; {
		case from >= e.Count:
		case n.leaf:
			s.scratch = s.summarizer.Summarize(s.scratch[:0], e.Key, e.Count)
			part = s.scratch
		case from <= 0 && to >= e.Count:
			part = s.summaryOf(e)
		default:
			s.fold(f, s.child(e), from, to)
		}
		if len(f.sum) == 0 {
			f.sum = append(f.sum, part...)
		} else if len(part) > 0 {
			f.sum, f.spare = s.summarizer.Merge(f.spare[:0], f.sum, part), f.sum
		}
		from, to = from-n.entries[i].Count, to-n.entries[i].Count
	}
}

func (s *Set) summaryOf(e *entry) []byte {
	if e.stale && s.summarizer != nil {
		var f folder
		s.fold(&f, e.child, 0, e.Count)
		e.Note, e.stale = f.sum, false
	}
	return e.Note
}
