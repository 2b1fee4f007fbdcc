package state

import "github.com/cockroachdb/pebble/v2"

// A survey is one pass over a shard's keys in Pebble. It loads those that fit into the cache, and notes the
// rest in the absence filter. It is made once the reads that it would have spared have cost as much as
// it does, so a restart never waits for it.
type survey struct {
	spared   int // reads since the last one
	patience int // the reads that pay for one; 0 until known
}

const (
	leastPatience = 1024
	// A read costs about as much as scanning this many bytes of Pebble's files.
	bytesPerRead = 256
	// preloadBytes of cache are filled when a shard is opened, which for most is all.
	preloadBytes = 2 << 20
)

func (s *Shard) span() (lower, upper []byte) {
	return appendPrefix(nil, s.id, dataTag), appendPrefix(nil, s.id, endTag)
}

func (s *Shard) fits(key, value []byte, limit int64) bool {
	return s.table.size()+int64(entryOverhead+len(key)+len(value)) <= min(limit, s.budget.target())
}

func (s *Shard) preload() error {
	lower, upper := s.span()
	return s.store.iterate(lower, upper, func(it *pebble.Iterator) {
		for more := it.First(); more; more = it.Next() {
			key, value := it.Key()[prefixSize:], it.Value()
			if !s.fits(key, value, preloadBytes) {
				return
			}
			s.load(s.table.add(key, s.table.hash(key)), value)
		}
		s.complete = true
	})
}

// readUncached returns Pebble's value for a key that the cache lacks, or nil.
func (s *Shard) readUncached(key []byte, hash uint32) ([]byte, error) {
	if !s.mayBeStored(hash) {
		return nil, nil
	}
	value, err := s.read(key)
	if value == nil || s.absence.words == nil { // after the first survey, the cache is full
		s.survey.spared++
	}
	return value, err
}

// surveyIfDue may add entries.
func (s *Shard) surveyIfDue() error {
	if s.survey.spared < max(s.survey.patience, leastPatience) {
		return nil
	}
	lower, upper := s.span()
	size, err := s.store.diskUsage(lower, upper)
	if s.survey.patience = int(size / bytesPerRead); err != nil || s.survey.spared < s.survey.patience {
		return err
	}
	s.survey.spared, s.absence = 0, absence{}
	var rest absence
	err = s.store.iterate(lower, upper, func(it *pebble.Iterator) {
		for more := it.First(); more; more = it.Next() {
			key := it.Key()[prefixSize:]
			if rest.words != nil {
				rest.add(s.table.hash(key))
			} else if _, hash, cached := s.table.find(key); cached {
				continue
			} else if s.fits(key, it.Value(), s.budget.limit) {
				s.load(s.table.add(key, hash), it.Value())
			} else {
				rest = newAbsence(s.budget.limit)
				rest.add(hash)
			}
		}
	})
	if err == nil {
		s.absence, s.complete = rest, rest.words == nil
	}
	return err
}
