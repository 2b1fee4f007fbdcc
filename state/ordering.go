package state

import (
	"bytes"
	"slices"
	"sort"
)

// passesBeforeSorting is about how many passes over a list cost as much as sorting it.
const passesBeforeSorting = 8

// ordering finds a shard's unsaved entries by key range. Writes only append to it. Scans sort what
// they need into runs, each over twice as long as the next, so there are few to search.
type ordering struct {
	unsorted []uint32
	passes   int        // over unsorted, since it was last empty or pruned
	pruned   uint64     // the saved epoch at the last prune
	runs     [][]uint32 // a scan's cursors point into these, so only prune and renumber write to them
}

func (o *ordering) add(id uint32, e *entry) {
	if e.flags&ordered == 0 {
		e.flags |= ordered
		o.unsorted = append(o.unsorted, id)
	}
}

// prune forgets the entries that Pebble has.
func (o *ordering) prune(t *table, saved uint64) {
	o.pruned = saved
	isSaved := func(id uint32) bool {
		e := t.entry(id)
		if e.epoch > saved {
			return false
		}
		e.flags &^= ordered
		return true
	}
	o.unsorted, o.passes = slices.DeleteFunc(o.unsorted, isSaved), 0
	for i, run := range o.runs {
		o.runs[i] = slices.DeleteFunc(run, isSaved)
	}
	o.runs = slices.DeleteFunc(o.runs, func(run []uint32) bool { return len(run) == 0 })
}

func (o *ordering) renumber(moved []uint32) {
	renumber(o.unsorted, moved)
	for _, run := range o.runs {
		renumber(run, moved)
	}
}

// within appends to c the entries in r.
func (o *ordering) within(c cursors, t *table, r keyRange) cursors {
	o.sort(t, r)
	for _, run := range o.runs {
		run = run[sort.Search(len(run), func(i int) bool { return bytes.Compare(t.key(run[i]), r.from) >= 0 }):]
		run = run[:sort.Search(len(run), func(i int) bool { return !r.endsAfter(t.key(run[i])) })]
		if len(run) > 0 {
			c = append(c, run)
		}
	}
	return c
}

// sort moves at least the entries in r into a run. A commit that writes a million keys and scans one
// narrow range should not sort them all; one that keeps scanning should.
func (o *ordering) sort(t *table, r keyRange) {
	var run []uint32
	o.passes++
	o.unsorted = slices.DeleteFunc(o.unsorted, func(id uint32) bool {
		wanted := o.passes > passesBeforeSorting || r.contains(t.key(id))
		if wanted {
			run = append(run, id)
		}
		return wanted
	})
	if len(o.unsorted) == 0 {
		o.passes = 0
	}
	if len(run) == 0 {
		return
	}
	sortByKey(run, t.key)
	for n := len(o.runs); n > 0 && len(o.runs[n-1]) <= 2*len(run); n-- {
		run = merge(t, o.runs[n-1], run)
		o.runs = slices.Delete(o.runs, n-1, n)
	}
	o.runs = append(o.runs, run)
}

func merge(t *table, a, b []uint32) []uint32 {
	merged := make([]uint32, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if bytes.Compare(t.key(b[0]), t.key(a[0])) < 0 {
			a, b = b, a
		}
		merged, a = append(merged, a[0]), a[1:]
	}
	return append(append(merged, a...), b...)
}

// cursors is the unread parts of sorted runs, none of them empty.
type cursors [][]uint32

// pop removes the entry with the least key.
func (c cursors) pop(t *table) (rest cursors, id uint32, ok bool) {
	if len(c) == 0 {
		return c, 0, false
	}
	least := 0
	for i := 1; i < len(c); i++ {
		if bytes.Compare(t.key(c[i][0]), t.key(c[least][0])) < 0 {
			least = i
		}
	}
	id = c[least][0]
	if c[least] = c[least][1:]; len(c[least]) == 0 {
		c = slices.Delete(c, least, least+1)
	}
	return c, id, true
}
