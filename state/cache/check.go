package cache

import (
	"bytes"
	"slices"

	"github.com/weir/weir/internal/invariants"
)

// checkInvariants panics if the cache's parts disagree, in a build with the tag "invariants".
func (c *Cache) checkInvariants() {
	if !invariants.Enabled {
		return
	}
	require := func(holds bool, what string) {
		if !holds {
			panic("state cache: it must hold that " + what)
		}
	}
	require(c.visiting == 0, "Freeze is not called during a visit")
	require(c.complete || !c.index.full, "only a complete cache has a full index")
	m, saved := &c.entries, c.saved.Load()
	for _, run := range c.index.runs {
		require(slices.IsSortedFunc(run, func(a, b uint32) int { return bytes.Compare(m.key(a), m.key(b)) }), "runs are sorted")
	}
	inIndex := make([]int, m.count)
	for _, id := range append(slices.Concat(c.index.runs...), c.index.unsorted...) {
		inIndex[id]++
	}
	var recount hashMap
	changed, changedBytes := 0, 0
	for id := range uint32(m.count) {
		e := m.at(id)
		found, _, cached := m.find(m.key(id))
		require(cached && found == id, "each entry is found by its key")
		require(inIndex[id] <= 1 && (inIndex[id] == 1) == (e.flags&indexed != 0), "the index has each flagged entry once")
		require(inIndex[id] == 1 || e.epoch <= saved && (!c.index.full || !e.live()), "scans can find each entry that they need")
		recount.tally(e, 1)
		if e.epoch == c.epoch {
			changed, changedBytes = changed+1, changedBytes+int(e.keyLen+e.valueLen)
		}
	}
	require(recount.liveCount == m.liveCount && recount.liveBytes == m.liveBytes, "live entries are counted")
	require(changed == len(c.changed) && changedBytes == c.changedBytes, "this epoch's writes are counted")
}
