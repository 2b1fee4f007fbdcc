package accumulate

import (
	"bytes"
	"encoding/binary"

	"github.com/weir/weir/internal/data/wire"
)

// nodeBytes is the size past which a node is split. A new key rewrites its leaf, so they are small.
const nodeBytes = 768

// A tree is a B+ tree in which each node is a bucket, and holds a run of entries. An inner node's entry stands for a
// child: its key is the child's lower bound, its count the total of those below, and its note the child's number.
// With those totals, the key of any rank is found in one descent.
type tree struct {
	id      uint64
	nodes   uint32
	root    uint32
	height  int
	total   uint64
	summary []byte // see collector.summarize

	buckets Buckets // nil for a listed state, which is a tree of one leaf
	leaf    []byte
}

// treeOf reads a state that is listed or spilled.
func treeOf(state []byte, b Buckets) tree {
	if state[0] == listed {
		return tree{leaf: state[1:], total: totalCount(state[1:])}
	}
	r := wire.NewReader(state[1:])
	return tree{id: r.Uvarint(), nodes: uint32(r.Uvarint()), root: uint32(r.Uvarint()), height: int(r.Uvarint()), total: r.Uvarint(), summary: r.Rest(), buckets: b}
}

func (t *tree) append(dst []byte) []byte {
	dst = append(dst, spilled)
	for _, n := range [...]uint64{t.id, uint64(t.nodes), uint64(t.root), uint64(t.height), t.total} {
		dst = binary.AppendUvarint(dst, n)
	}
	return append(dst, t.summary...)
}

// node's result is valid until the next use of the buckets.
func (t *tree) node(number uint32) []byte {
	if t.buckets == nil {
		return t.leaf
	}
	return t.buckets.Get(t.id, number)
}

func childOf(e entry) uint32 {
	r := wire.NewReader(e.note)
	return uint32(r.Uvarint())
}

// keyAt returns the key that has a rank, from 0, if each is repeated by its count.
func (t *tree) keyAt(rank uint64) []byte {
	found := entry{note: binary.AppendUvarint(nil, uint64(t.root))}
	for range t.height + 1 {
		for found = range entriesIn(t.node(childOf(found))) {
			if rank < found.count {
				break
			}
			rank -= found.count
		}
	}
	return bytes.Clone(found.key)
}

// ranksOf returns the ranks [from, to) that a key has, or would have.
func (t *tree) ranksOf(key []byte) (from, to uint64) {
	number := t.root
	for range t.height {
		var child entry
		for e := range entriesIn(t.node(number)) {
			if bytes.Compare(e.key, key) > 0 {
				break
			}
			from, child = from+child.count, e
		}
		number = childOf(child)
	}
	before, rest := cutBefore(t.node(number), key)
	from += totalCount(before)
	if e, _ := cutEntry(rest); bytes.Equal(e.key, key) {
		return from, from + e.count
	}
	return from, from
}

// An insertion merges runs into a tree, and rewrites each node on their way once.
type insertion struct {
	*tree
	counted bool
	raised  []byte      // the entries whose count has grown, as they are now
	scratch [][2][]byte // by height: a node before and after
}

func (in *insertion) insert(run []byte) {
	in.scratch = append(in.scratch, make([][2][]byte, in.height+1-len(in.scratch))...)
	top := in.insertAt(nil, in.root, in.height, nil, run)
	for {
		root, others := cutEntry(top)
		if len(others) == 0 {
			in.root, in.total = childOf(root), root.count
			return
		}
		in.height, in.nodes = in.height+1, in.nodes+1
		top = in.store(nil, in.nodes-1, in.height, nil, top)
	}
}

// insertAt appends the entries that stand for a node from now on.
func (in *insertion) insertAt(dst []byte, number uint32, height int, bound, run []byte) []byte {
	old, merged := append(in.scratch[height][0][:0], in.node(number)...), in.scratch[height][1][:0]
	if height == 0 {
		merged = appendMerged(merged, old, run, in.counted, &in.raised)
	} else {
		merged = in.insertBelow(merged, old, height, run)
	}
	in.scratch[height] = [2][]byte{old, merged}
	if bytes.Equal(merged, old) {
		return appendChild(dst, bound, number, old)
	}
	return in.store(dst, number, height, bound, merged)
}

func (in *insertion) insertBelow(dst, children []byte, height int, run []byte) []byte {
	for len(run) > 0 && len(children) > 0 {
		child, others := cutEntry(children)
		share := run
		if next, _ := cutEntry(others); len(others) > 0 {
			share, _ = cutBefore(run, next.key)
		}
		if len(share) == 0 {
			dst = append(dst, children[:len(children)-len(others)]...)
		} else {
			dst = in.insertAt(dst, childOf(child), height-1, child.key, share)
		}
		children, run = others, run[len(share):]
	}
	return append(dst, children...)
}

// store writes a node, split evenly if it is too large, and appends the entries that stand for its parts.
func (in *insertion) store(dst []byte, number uint32, height int, bound, run []byte) []byte {
	size := len(run) / (len(run)/nodeBytes + 1)
	for {
		var last entry
		rest := run
		if len(run) < size+size/2 {
			rest = nil
		}
		// An inner node needs two children, however long their keys are, or the tree would grow for ever.
		for entries := 0; len(rest) > 0 && (len(run)-len(rest) < size || height > 0 && entries < 2); entries++ {
			last, rest = cutEntry(rest)
		}
		next, others := cutEntry(rest)
		if height > 0 && len(others) == 0 {
			rest = nil
		}
		part := run[:len(run)-len(rest)]
		in.buckets.Put(in.id, number, part)
		if dst = appendChild(dst, bound, number, part); len(rest) == 0 {
			return dst
		}
		if bound = next.key; height == 0 {
			bound = shortestBound(last.key, next.key)
		}
		run, number, in.nodes = rest, in.nodes, in.nodes+1
	}
}

func appendChild(dst, bound []byte, number uint32, node []byte) []byte {
	var note [binary.MaxVarintLen32]byte
	return entry{bound, totalCount(node), binary.AppendUvarint(note[:0], uint64(number))}.append(dst)
}

// shortestBound returns as much of next as makes it greater than last.
func shortestBound(last, next []byte) []byte {
	shared := 0
	for shared < min(len(last), len(next)) && last[shared] == next[shared] {
		shared++
	}
	return next[:min(shared+1, len(next))]
}
