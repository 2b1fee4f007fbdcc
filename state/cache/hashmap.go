package cache

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/weir/weir/internal/data/prefetch"
	"github.com/weir/weir/internal/invariants"
)

// hashMap probes linearly, and gives the garbage collector nothing to trace.
// Entries are named by an ID, which is their position, and leave only through compact.
type hashMap struct {
	seed  maphash.Seed
	slots []uint64  // hash<<32 | ID+1, or 0 if free
	pages [][]entry // so that growing copies no entries
	arena arena
	last  uint32 // the entry last found or added, which is often the next one wanted

	count, liveCount int
	liveBytes        int64 // of the live keys and their values
}

// entry is a key and its value, which follows it in the arena. Without a value, the key is known to be absent.
type entry struct {
	address          address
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
	// dropped is the ID of no entry.
	dropped = 1<<32 - 1
)

func (e *entry) live() bool { return e.valueLen > 0 }

func (e *entry) size() int64 { return entryOverhead + int64(e.keyLen) + int64(e.valueCap) }

func newHashMap() hashMap {
	return hashMap{seed: maphash.MakeSeed(), slots: make([]uint64, slotsFor(0))}
}

// slotsFor keeps the load under three quarters.
func slotsFor(entries int) int { return 1 << bits.Len(uint(entries+entries/3+8)) }

func (m *hashMap) size() int64 { return m.arena.used + int64(m.count)*entryOverhead }

func (m *hashMap) at(id uint32) *entry { return &m.pages[id/pageEntries][id%pageEntries] }

func (m *hashMap) key(id uint32) []byte {
	e := m.at(id)
	return m.arena.bytes(e.address, 0, e.keyLen)
}

// value is nil unless the entry is live.
func (m *hashMap) value(id uint32) []byte {
	e := m.at(id)
	if !e.live() {
		return nil
	}
	return m.arena.bytes(e.address, e.keyLen, e.valueLen)
}

func (m *hashMap) hash(key []byte) uint32 { return uint32(maphash.Bytes(m.seed, key)) }

// find returns the key's entry, or else the hash to add it with.
func (m *hashMap) find(key []byte) (id, hash uint32, found bool) {
	if int(m.last) < m.count && bytes.Equal(m.key(m.last), key) {
		return m.last, 0, true
	}
	hash = m.hash(key)
	mask := uint32(len(m.slots) - 1)
	for i := hash & mask; m.slots[i] != 0; i = (i + 1) & mask {
		if slot := m.slots[i]; uint32(slot>>32) == hash && bytes.Equal(m.key(uint32(slot)-1), key) {
			m.last = uint32(slot) - 1
			return m.last, hash, true
		}
	}
	return 0, hash, false
}

// add makes an entry without a value, for a key that find did not find.
func (m *hashMap) add(key []byte, hash uint32) uint32 {
	if m.count >= len(m.slots)/4*3 {
		old := m.slots
		m.slots = prefetch.Zeros[uint64](2 * len(old))
		for _, slot := range old {
			if slot != 0 {
				m.occupy(uint32(slot>>32), uint32(slot)-1)
			}
		}
	}
	if m.count == len(m.pages)*pageEntries {
		m.pages = append(m.pages, make([]entry, 0, min(m.count, pageEntries))) // the first starts small
	}
	page := &m.pages[len(m.pages)-1]
	*page = append(*page, entry{address: m.arena.store(key, 0), keyLen: uint32(len(key))})
	m.last = uint32(m.count)
	m.count++
	m.occupy(hash, m.last)
	return m.last
}

func (m *hashMap) occupy(hash, id uint32) {
	mask := uint32(len(m.slots) - 1)
	i := hash & mask
	for m.slots[i] != 0 {
		i = (i + 1) & mask
	}
	m.slots[i] = uint64(hash)<<32 | uint64(id+1)
}

func (m *hashMap) setValue(id uint32, value []byte) {
	e := m.at(id)
	m.tally(e, -1)
	e.valueLen = uint32(len(value))
	m.tally(e, 1)
	if e.valueLen > e.valueCap {
		capacity := e.valueLen
		if e.valueCap > 0 {
			capacity += capacity / 4 // it has grown once, so it will again
		}
		if !m.arena.extend(e.address, e.keyLen+e.valueCap, capacity-e.valueCap) {
			e.address = m.arena.store(m.key(id), capacity)
		}
		e.valueCap = capacity
	}
	copy(m.value(id), value)
}

func (m *hashMap) tally(e *entry, sign int) {
	if e.live() {
		m.liveCount += sign
		m.liveBytes += int64(sign) * int64(e.keyLen+e.valueLen)
	}
}

// compact drops the entries that keep refuses, and returns the new ID of each, or dropped.
// The bytes move to a new arena, and the old one is left to the garbage collector: a Put that evicts
// may have been given a value from it.
func (m *hashMap) compact(keep func(e *entry, key []byte) bool) (newIDs []uint32) {
	newIDs = make([]uint32, m.count)
	old, kept := m.arena, uint32(0)
	m.arena = arena{}
	for id := range uint32(m.count) {
		e := m.at(id)
		if !keep(e, old.bytes(e.address, 0, e.keyLen)) {
			m.tally(e, -1)
			newIDs[id] = dropped
			continue
		}
		if !e.live() {
			e.valueCap = 0
		}
		e.address = m.arena.store(old.bytes(e.address, 0, e.keyLen+e.valueLen), e.valueCap-e.valueLen)
		*m.at(kept), newIDs[id] = *e, kept
		kept++
	}
	for _, chunk := range old.chunks {
		invariants.Scramble(chunk)
	}
	m.count = int(kept)
	m.pages = slices.Delete(m.pages, (m.count+pageEntries-1)/pageEntries, len(m.pages))
	if rest := m.count % pageEntries; rest > 0 {
		m.pages[len(m.pages)-1] = m.pages[len(m.pages)-1][:rest]
	}
	m.renumber(newIDs)
	return newIDs
}

// renumber gives the slots their entries' new IDs. They are in the order of their hashes, so it hashes no key and writes nearly in order.
func (m *hashMap) renumber(newIDs []uint32) {
	old := m.slots
	if size := slotsFor(m.count); 2*size < len(old) {
		m.slots = make([]uint64, size)
	}
	// After a free slot, no entry's probe passes one that is still to be moved. So this works in place too.
	free := slices.Index(old, 0)
	for _, part := range [][]uint64{old[free:], old[:free]} {
		for i, slot := range part {
			if ahead := part[min(i+2*prefetch.Distance, len(part)-1)]; ahead != 0 {
				prefetch.At(&newIDs[uint32(ahead)-1])
			}
			if part[i] = 0; slot != 0 && newIDs[uint32(slot)-1] != dropped {
				m.occupy(uint32(slot>>32), newIDs[uint32(slot)-1])
			}
		}
	}
}
