package state

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"
)

// table is a hash table with linear probing that gives the garbage collector nothing to trace.
// Entries are named by their index, and leave only through compact.
type table struct {
	seed  maphash.Seed
	slots []uint64  // hash<<32 | index+1, or 0 if free
	pages [][]entry // so that growing copies no entries
	arena arena
	last  uint32 // the entry last found or added, which is often the next one wanted

	count, liveCount int
	liveBytes        int64 // of the live keys and their values
}

// entry is a key and its value, which follows it in the arena. Without a value, the key is known to be absent.
type entry struct {
	place            place
	keyLen, valueLen uint32
	valueCap         uint32
	generation       uint16 // of its last use
	flags            flags
	epoch            uint64 // of its last write
}

const (
	// entryOverhead is an entry's own 32 bytes, and its average share of slots.
	entryOverhead = 48
	pageEntries   = 1 << 11
)

func (e *entry) live() bool { return e.valueLen > 0 }

func (e *entry) size() int64 { return entryOverhead + int64(e.keyLen) + int64(e.valueCap) }

func newTable() table { return table{seed: maphash.MakeSeed(), slots: make([]uint64, slotsFor(0))} }

// slotsFor keeps the load under three quarters.
func slotsFor(entries int) int { return 1 << bits.Len(uint(entries+entries/3+8)) }

func (t *table) size() int64 { return t.arena.used + int64(t.count)*entryOverhead }

func (t *table) entry(id uint32) *entry { return &t.pages[id/pageEntries][id%pageEntries] }

func (t *table) key(id uint32) []byte {
	e := t.entry(id)
	return t.arena.bytes(e.place, 0, e.keyLen)
}

func (t *table) value(id uint32) []byte {
	e := t.entry(id)
	return t.arena.bytes(e.place, e.keyLen, e.valueLen)
}

func (t *table) hash(key []byte) uint32 { return uint32(maphash.Bytes(t.seed, key)) }

// find returns the key's entry, or else the hash to add it with.
func (t *table) find(key []byte) (id, hash uint32, found bool) {
	if int(t.last) < t.count && bytes.Equal(t.key(t.last), key) {
		return t.last, 0, true
	}
	hash = t.hash(key)
	mask := uint32(len(t.slots) - 1)
	for i := hash & mask; t.slots[i] != 0; i = (i + 1) & mask {
		if slot := t.slots[i]; uint32(slot>>32) == hash && bytes.Equal(t.key(uint32(slot)-1), key) {
			t.last = uint32(slot) - 1
			return t.last, hash, true
		}
	}
	return 0, hash, false
}

// add makes an entry without a value, for a key that find did not find.
func (t *table) add(key []byte, hash uint32) uint32 {
	if t.count >= len(t.slots)/4*3 {
		old := t.slots
		t.slots = make([]uint64, 2*len(old))
		for _, slot := range old {
			if slot != 0 {
				t.occupy(uint32(slot>>32), uint32(slot)-1)
			}
		}
	}
	if t.count == len(t.pages)*pageEntries {
		t.pages = append(t.pages, make([]entry, 0, min(t.count, pageEntries))) // the first starts small
	}
	page := &t.pages[len(t.pages)-1]
	*page = append(*page, entry{place: t.arena.store(key, 0), keyLen: uint32(len(key))})
	t.last = uint32(t.count)
	t.count++
	t.occupy(hash, t.last)
	return t.last
}

func (t *table) occupy(hash, id uint32) {
	mask := uint32(len(t.slots) - 1)
	i := hash & mask
	for t.slots[i] != 0 {
		i = (i + 1) & mask
	}
	t.slots[i] = uint64(hash)<<32 | uint64(id+1)
}

func (t *table) setValue(id uint32, value []byte) {
	e := t.entry(id)
	t.tally(e, -1)
	e.valueLen = uint32(len(value))
	t.tally(e, 1)
	if e.valueLen > e.valueCap {
		capacity := e.valueLen
		if e.valueCap > 0 {
			capacity += capacity / 4 // it has grown once, so it will again
		}
		if !t.arena.extend(e.place, e.keyLen+e.valueCap, capacity-e.valueCap) {
			e.place = t.arena.store(t.key(id), capacity)
		}
		e.valueCap = capacity
	}
	copy(t.value(id), value)
}

func (t *table) tally(e *entry, sign int) {
	if e.live() {
		t.liveCount += sign
		t.liveBytes += int64(sign) * int64(e.keyLen+e.valueLen)
	}
}

// compact drops the entries that keep refuses, and returns the new index of each that stays.
// Their bytes move to a new arena, so slices of the old one stay readable.
func (t *table) compact(keep func(e *entry, key []byte) bool) (moved []uint32) {
	moved = make([]uint32, t.count)
	old, kept := t.arena, uint32(0)
	t.arena = arena{}
	for id := range uint32(t.count) {
		e := t.entry(id)
		if !keep(e, old.bytes(e.place, 0, e.keyLen)) {
			t.tally(e, -1)
			continue
		}
		if !e.live() {
			e.valueCap = 0
		}
		e.place = t.arena.store(old.bytes(e.place, 0, e.keyLen+e.valueLen), e.valueCap-e.valueLen)
		*t.entry(kept), moved[id] = *e, kept
		kept++
	}
	t.count = int(kept)
	t.pages = slices.Delete(t.pages, (t.count+pageEntries-1)/pageEntries, len(t.pages))
	if rest := t.count % pageEntries; rest > 0 {
		t.pages[len(t.pages)-1] = t.pages[len(t.pages)-1][:rest]
	}
	if slots := slotsFor(t.count); slots == len(t.slots) || 2*slots == len(t.slots) {
		clear(t.slots)
	} else {
		t.slots = make([]uint64, slots)
	}
	for id := range kept {
		t.occupy(t.hash(t.key(id)), id)
	}
	return moved
}
