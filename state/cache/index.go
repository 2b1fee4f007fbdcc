package cache

import (
	"bytes"
	"slices"

	"github.com/weir/weir/internal/data/keys"
)

const (
	// passesBeforeSorting is about how many passes over a list cost as much as sorting it.
	passesBeforeSorting = 8
	// maxFullIndex is the most entries for which keeping all in order is cheaper than scanning the disk.
	maxFullIndex = 1 << 15
)

// index finds entries by key range. It has every pinned entry, since the disk cannot give those to a
// scan. In a small, complete cache it is full: it has every live entry, and scans need no disk at all.
//
// Writes only append to it. Scans sort what they need into runs, each over twice as long as the next,
// so there are few to search.
type index struct {
	unsorted []uint32
	passes   int        // over unsorted, since it was last empty or rewritten
	runs     [][]uint32 // cursors point into these, so only rewrite writes to them
	full     bool
	saved    uint64 // the saved epoch at the last reindex
}

func (x *index) add(id uint32, e *entry) {
	if e.flags&indexed == 0 {
		e.flags |= indexed
		x.unsorted = append(x.unsorted, id)
	}
}

// reindex decides whether the index is to be full, and makes it hold just the entries that it must.
func (c *Cache) reindex() {
	x := &c.index
	x.saved, x.full = c.saved.Load(), c.complete && c.entries.count <= maxFullIndex
	x.rewrite(func(id uint32) uint32 {
		e := c.entries.at(id)
		if e.epoch > x.saved || x.full && e.live() {
			return id
		}
		e.flags &^= indexed
		return dropped
	})
	for id := uint32(0); x.full && int(id) < c.entries.count; id++ {
		if e := c.entries.at(id); e.live() {
			x.add(id, e)
		}
	}
}

// rewrite replaces each ID with newID's answer, or removes it if that is dropped.
func (x *index) rewrite(newID func(uint32) uint32) {
	rewritten := func(ids []uint32) []uint32 {
		kept := ids[:0]
		for _, old := range ids {
			if id := newID(old); id != dropped {
				kept = append(kept, id)
			}
		}
		return kept
	}
	x.unsorted, x.passes = rewritten(x.unsorted), 0
	for i, run := range x.runs {
		x.runs[i] = rewritten(run)
	}
	x.runs = slices.DeleteFunc(x.runs, func(run []uint32) bool { return len(run) == 0 })
}

// sort moves at least the entries in r into a run. A commit that writes a million keys and scans one
// narrow range should not sort them all; one that keeps scanning should.
func (x *index) sort(m *hashMap, r keys.Range) {
	var run []uint32
	x.passes++
	if x.passes > passesBeforeSorting {
		run, x.unsorted = slices.Clone(x.unsorted), x.unsorted[:0]
	}
	x.unsorted = slices.DeleteFunc(x.unsorted, func(id uint32) bool {
		wanted := r.Contains(m.key(id))
		if wanted {
			run = append(run, id)
		}
		return wanted
	})
	if len(x.unsorted) == 0 {
		x.passes = 0
	}
	if len(run) == 0 {
		return
	}
	keys.Sort(run, m.key)
	for n := len(x.runs); n > 0 && len(x.runs[n-1]) <= 2*len(run); n-- {
		run = merge(m, x.runs[n-1], run)
		x.runs = slices.Delete(x.runs, n-1, n)
	}
	x.runs = append(x.runs, run)
}

func merge(m *hashMap, a, b []uint32) []uint32 {
	if bytes.Compare(m.key(a[len(a)-1]), m.key(b[0])) < 0 {
		return slices.Concat(a, b) // keys that start with a time mostly come in order
	}
	merged := make([]uint32, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if bytes.Compare(m.key(b[0]), m.key(a[0])) < 0 {
			a, b = b, a
		}
		merged, a = append(merged, a[0]), a[1:]
	}
	return append(append(merged, a...), b...)
}

// A Cursor reads the indexed entries of a range in order, deleted ones too. Nothing is evicted until it is closed.
type Cursor struct {
	Key   []byte // the next entry's, if Valid
	Valid bool
	Whole bool // the cursor gives every live key in the range, so the disk has none to add

	cache *Cache
	span  keys.Range
	runs  [][]uint32 // their unread parts, none empty, and the one with Key first
}

// Seek returns a cursor at the start of r.
func (c *Cache) Seek(r keys.Range) Cursor {
	c.visiting++
	c.index.sort(&c.entries, r)
	cursor := Cursor{Whole: c.index.full, cache: c, span: r}
	for _, run := range c.index.runs {
		if rest := keys.Seek(run, r.From, c.entries.key); len(rest) > 0 && r.EndsAfter(c.entries.key(rest[0])) {
			cursor.runs = append(cursor.runs, rest)
		}
	}
	cursor.findLeast()
	return cursor
}

// Take returns Key's value as it is now, and moves on.
func (c *Cursor) Take() []byte {
	m, id := &c.cache.entries, c.runs[0][0]
	c.runs[0], m.last = c.runs[0][1:], id
	if len(c.runs[0]) == 0 || !c.span.EndsAfter(m.key(c.runs[0][0])) {
		c.runs = c.runs[1:]
	}
	c.findLeast()
	return m.value(id)
}

func (c *Cursor) findLeast() {
	c.Valid = len(c.runs) > 0
	for i, run := range c.runs {
		if key := c.cache.entries.key(run[0]); i == 0 || bytes.Compare(key, c.Key) < 0 {
			c.Key, c.runs[0], c.runs[i] = key, run, c.runs[0]
		}
	}
}

// Close allows evictions again.
func (c *Cursor) Close() { c.cache.visiting-- }
