package accumulate

import (
	"bytes"
	"container/heap"
	"iter"
)

// A forest is several states of a bag, read as one. An overlapping window has one for each pane.
type forest struct {
	trees   []tree
	counted bool
}

// entries yields each key once, in order. An entry is valid until the next.
func (f forest) entries() iter.Seq[entry] {
	if len(f.trees) == 1 && f.trees[0].buckets == nil {
		return entriesIn(f.trees[0].leaf)
	}
	return func(yield func(entry) bool) {
		var open cursors
		for i := range f.trees {
			if c := newCursor(&f.trees[i]); c.advance() {
				open = append(open, c)
			}
		}
		heap.Init(&open)
		var sum entry
		for len(open) > 0 {
			if e := open[0].entry; sum.count > 0 && bytes.Equal(e.key, sum.key) {
				joined := sum.plus(e, f.counted)
				sum.count, sum.note = joined.count, append(sum.note[:0], joined.note...)
			} else if sum.count == 0 || yield(sum) {
				sum = entry{append(sum.key[:0], e.key...), e.count, append(sum.note[:0], e.note...)}
			} else {
				return
			}
			if open[0].advance() {
				heap.Fix(&open, 0)
			} else {
				heap.Pop(&open)
			}
		}
		if sum.count > 0 {
			yield(sum)
		}
	}
}

// addsUp reports whether the count of a key is the sum of its counts in the trees.
func (f forest) addsUp() bool { return f.counted || len(f.trees) == 1 }

func (f forest) total() (total uint64) {
	if !f.addsUp() {
		for range f.entries() {
			total++
		}
		return total
	}
	for i := range f.trees {
		total += f.trees[i].total
	}
	return total
}

// scannedNodes in each tree are read sooner than a rank is searched for among several trees.
const scannedNodes = 16

// keysAt returns the keys that have some ranks, which ascend.
func (f forest) keysAt(ranks []uint64) (keys [][]byte) {
	nodes := 0
	for i := range f.trees {
		nodes += int(f.trees[i].nodes)
	}
	if f.addsUp() && nodes > scannedNodes*len(f.trees) {
		for _, rank := range ranks {
			keys = append(keys, f.search(rank))
		}
		return keys
	}
	var passed uint64
	for e := range f.entries() {
		for passed += e.count; len(keys) < len(ranks) && ranks[len(keys)] < passed; {
			keys = append(keys, bytes.Clone(e.key))
		}
		if len(keys) == len(ranks) {
			break
		}
	}
	return keys
}

// search narrows each tree to the ranks that may hold the answer, with the middle key of the widest as a pivot.
func (f forest) search(rank uint64) []byte {
	if len(f.trees) == 1 {
		return f.trees[0].keyAt(rank)
	}
	type span struct{ from, to uint64 }
	left, ofPivot := make([]span, len(f.trees)), make([]span, len(f.trees))
	for i := range f.trees {
		left[i].to = f.trees[i].total
	}
	for before := uint64(1<<64 - 1); ; {
		widest, candidates := 0, uint64(0)
		for i, s := range left {
			if candidates += s.to - s.from; s.to-s.from > left[widest].to-left[widest].from {
				widest = i
			}
		}
		if candidates == before { // only after the store has failed, when reads come back empty
			return nil
		}
		before = candidates
		pivot := f.trees[widest].keyAt((left[widest].from + left[widest].to) / 2)
		var all span
		for i := range f.trees {
			ofPivot[i].from, ofPivot[i].to = f.trees[i].ranksOf(pivot)
			all = span{all.from + ofPivot[i].from, all.to + ofPivot[i].to}
		}
		if all.from <= rank && rank < all.to {
			return pivot
		}
		for i, s := range left {
			if rank < all.from {
				left[i].to = max(s.from, min(s.to, ofPivot[i].from))
			} else {
				left[i].from = min(s.to, max(s.from, ofPivot[i].to))
			}
		}
	}
}

// A cursor walks the leaves of a tree.
type cursor struct {
	entry
	tree          *tree
	nodes, unread [][]byte // by height: a copy of the node that it is in, and what is left of that
}

func newCursor(t *tree) *cursor {
	c := &cursor{tree: t, nodes: make([][]byte, t.height+1), unread: make([][]byte, t.height+1)}
	c.enter(t.height, t.root)
	return c
}

func (c *cursor) enter(height int, number uint32) {
	c.nodes[height] = append(c.nodes[height][:0], c.tree.node(number)...)
	c.unread[height] = c.nodes[height]
}

func (c *cursor) advance() (found bool) {
	for height := 0; height < len(c.unread); {
		if len(c.unread[height]) == 0 {
			height++
			continue
		}
		if c.entry, c.unread[height] = cutEntry(c.unread[height]); height == 0 {
			return true
		}
		height--
		c.enter(height, childOf(c.entry))
	}
	return false
}

// cursors is a heap by key.
type cursors []*cursor

func (h cursors) Len() int           { return len(h) }
func (h cursors) Less(i, j int) bool { return bytes.Compare(h[i].key, h[j].key) < 0 }
func (h cursors) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *cursors) Push(c any)        { *h = append(*h, c.(*cursor)) }

func (h *cursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
