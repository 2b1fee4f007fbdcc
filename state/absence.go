package state

// absence spares a shard that has outgrown its cache the reads for new keys, of which every window
// is full at first. Pebble's own filters still cost several microseconds a read.
//
// It is a Bloom filter of the keys that may be in Pebble and not in the cache: those that Pebble had
// when it was built, and those evicted since. Deleted keys clog it, so each survey builds it anew.
type absence struct {
	words []uint64 // nil until first built
}

// newAbsence takes an eighth of a large cache's size and a quarter of a small one's, on top of it.
func newAbsence(cacheBytes int64) absence {
	size := max(cacheBytes/8, min(cacheBytes/4, 2<<20))
	return absence{words: make([]uint64, max(size/8, 1))}
}

// bits picks one word, and up to four bits in it.
func (a *absence) bits(hash uint32) (word *uint64, mask uint64) {
	mixed := uint64(hash) * 0x9E3779B97F4A7C15
	mask = 1<<(mixed>>58) | 1<<(mixed>>52&63) | 1<<(mixed>>46&63) | 1<<(mixed>>40&63)
	return &a.words[uint64(hash)*uint64(len(a.words))>>32], mask
}

func (a *absence) add(hash uint32) {
	word, mask := a.bits(hash)
	*word |= mask
}

// proves reports whether a key that is not in the cache is certain not to be in Pebble.
func (a *absence) proves(hash uint32) bool {
	if a.words == nil {
		return false
	}
	word, mask := a.bits(hash)
	return *word&mask != mask
}

// mayBeStored is for a key that the cache lacks.
func (s *Shard) mayBeStored(hash uint32) bool { return !s.complete && !s.absence.proves(hash) }

// noteEvicted is for a live key that leaves the cache. The first needs no scan to start the filter.
func (s *Shard) noteEvicted(key []byte) {
	if s.complete {
		s.complete, s.absence = false, newAbsence(s.budget.limit)
	}
	if s.absence.words != nil {
		s.absence.add(s.table.hash(key))
	}
}
