package multiset

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/processors/keyspace"
)

// A node is a byte for its kind, and then its entries: a key, a count, a note and, in an inner node, a page's number.
// A set's head is the count of its pages and then its root, or nothing for an empty set. A root that is too large
// for that is page 0. This is a stored format.
const (
	innerNode = iota
	leafNode
	pagedRoot
)

// pageBytes is the size past which a node is split. A change rewrites a node of each level, so they are small.
const pageBytes = 768

// Open takes up the set that has that head, and whose pages' keys start with a key and a tag. The head must not change while it is open.
func (s *Set) Open(key []byte, tag byte, head []byte) {
	s.prefix = append(append(s.prefix[:0], key...), tag)
	r := wire.NewReader(head)
	s.pages = r.Uvarint()
	encoded := r.Rest()
	if s.rootPaged = len(encoded) > 0 && encoded[0] == pagedRoot; s.rootPaged {
		encoded = bytes.Clone(s.space.Get(s.keyOf(0)))
	}
	root := s.root.child
	clear(root.entries)
	*root = node{entries: root.entries[:0]}
	root.decode(encoded)
	s.root.Count = total(root.entries)
}

func (s *Set) keyOf(page uint64) []byte { return keyspace.AppendOrdinal(s.prefix, page) }

// decode gives an empty leaf for no bytes, which is also what a store that has failed reads.
func (n *node) decode(encoded []byte) {
	r := wire.NewReader(encoded)
	n.leaf = !r.More() || r.Byte() == leafNode
	for r.More() {
		e := entry{Entry: Entry{r.Bytes(), int64(r.Uvarint()), r.Bytes()}}
		if !n.leaf {
			e.page = r.Uvarint()
		}
		n.entries = append(n.entries, e)
	}
}

func (s *Set) child(e *entry) *node {
	if e.child == nil {
		encoded := bytes.Clone(s.space.Get(s.keyOf(e.page)))
		e.child = &node{stored: true}
		e.child.decode(encoded)
		s.space.Charge(4 * len(encoded))
	}
	return e.child
}

// drop deletes the page of a child that has been read.
func (s *Set) drop(e *entry) {
	if e.child.stored {
		s.space.Delete(s.keyOf(e.page))
		e.child.stored = false
	}
}

func (s *Set) sizeOf(n *node) (size int) {
	const framing = 6
	for i := range n.entries {
		size += len(n.entries[i].Key) + len(s.summaryOf(&n.entries[i])) + framing
	}
	return size
}

// split appends the entries that stand for a child once it is cut into nodes that fit a page.
func (s *Set) split(dst []entry, e entry) []entry {
	n, half := e.child, len(e.child.entries)/2
	// An inner node needs two children, however large they are, or the tree would grow for ever.
	if half == 0 || half == 1 && !n.leaf || len(n.entries) <= maxEntries && s.sizeOf(n) <= pageBytes {
		return append(dst, e)
	}
	s.pages++
	right := entry{page: s.pages, child: &node{entries: slices.Clone(n.entries[half:]), leaf: n.leaf, dirty: true}, stale: true}
	if right.Key = n.entries[half].Key; n.leaf {
		right.Key = shortestBound(n.entries[half-1].Key, right.Key)
	}
	right.Count = total(right.child.entries)
	e.Count, e.stale, n.entries, n.dirty = e.Count-right.Count, true, n.entries[:half], true
	return s.split(s.split(dst, e), right)
}

// shortestBound returns as much of next as makes it greater than last.
func shortestBound(last, next []byte) []byte {
	shared := 0
	for shared < len(last) && last[shared] == next[shared] {
		shared++
	}
	return next[:shared+1]
}

// grow puts a level above the root if that has to be split, and reports whether it did.
func (s *Set) grow() bool {
	var buffer [2]entry
	parts := s.split(buffer[:0], s.root)
	if len(parts) == 1 {
		return false
	}
	s.pages++
	parts[0].page = s.pages
	s.root.child = &node{entries: slices.Clone(parts), dirty: true}
	return true
}

// Close stores the pages that have changed, and appends the head.
func (s *Set) Close(dst []byte) []byte {
	for s.storeBelow(s.root.child); s.grow(); {
		s.storeBelow(s.root.child)
	}
	root := s.root.child
	paged := s.sizeOf(root) > pageBytes
	switch {
	case paged && root.dirty:
		s.put(0, root)
	case s.rootPaged && !paged:
		s.space.Delete(s.keyOf(0))
	}
	if len(root.entries) == 0 {
		return dst
	}
	if dst = binary.AppendUvarint(dst, s.pages); paged {
		return append(dst, pagedRoot)
	}
	return s.appendNode(dst, root)
}

func (s *Set) storeBelow(n *node) {
	for i := 0; i < len(n.entries) && !n.leaf; i++ {
		e := n.entries[i]
		if e.child == nil {
			continue
		}
		if s.storeBelow(e.child); !e.child.dirty {
			continue
		}
		var buffer [2]entry
		parts := s.split(buffer[:0], e)
		for _, part := range parts {
			s.put(part.page, part.child)
		}
		if len(parts) > 1 {
			n.entries, n.dirty = slices.Replace(n.entries, i, i+1, parts...), true
			i += len(parts) - 1
		}
	}
}

func (s *Set) put(page uint64, n *node) {
	s.space.Put(s.keyOf(page), s.appendNode(make([]byte, 0, pageBytes), n))
	n.dirty, n.stored = false, true
}

func (s *Set) appendNode(dst []byte, n *node) []byte {
	if dst = append(dst, innerNode); n.leaf {
		dst[len(dst)-1] = leafNode
	}
	for i := range n.entries {
		e := &n.entries[i]
		if dst = wire.AppendBytes(binary.AppendUvarint(wire.AppendBytes(dst, e.Key), uint64(e.Count)), s.summaryOf(e)); !n.leaf {
			dst = binary.AppendUvarint(dst, e.page)
		}
	}
	return dst
}
