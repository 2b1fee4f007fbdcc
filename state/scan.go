package state

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/internal/data/keys"
	"github.com/weir/weir/internal/invariants"
	"github.com/weir/weir/state/cache"
)

// Scan visits the keys in [from, to) in ascending order, until visit returns false. A nil to means no
// end. It sees unsaved writes. Key and value are valid during the visit only.
//
// visit may read, write and scan the shard. A key that it adds may or may not be visited.
func (s *Shard) Scan(from, to []byte, visit func(key, value []byte) bool) error {
	rest := keys.Range{From: from, To: to}
	if empty := s.empty.around(from); empty != nil {
		if empty.To == nil {
			return nil
		}
		rest.From = empty.To
	}
	if !rest.EndsAfter(rest.From) {
		return nil
	}
	m := merger{cache: s.cache, cached: s.cache.Seek(rest)}
	defer m.cached.Close()
	run := func(it *pebble.Iterator) {
		m.stored, m.hasStored = it, it != nil && it.First()
		key, value := m.next()
		if it != nil { // Pebble passes over its own tombstones in silence
			m.deleted += it.Stats().ForwardStepCount[pebble.InternalIterCall]
		}
		if m.deleted >= minTombstones && !m.failed() {
			empty := keys.Range{From: from, To: to}
			if value != nil {
				empty.To = key
			}
			s.empty.add(empty, m.deleted)
		}
		for value != nil && lendTo(visit, key, value) {
			key, value = m.next()
		}
	}
	if m.cached.Whole {
		run(nil)
		return nil
	}
	return s.store.iterate(s.store.db, bounds(s.id, rest), run)
}

// lendTo calls visit. Under the tag "invariants" it passes copies, and scrambles them afterwards.
func lendTo(visit func(key, value []byte) bool, key, value []byte) bool {
	if invariants.Enabled {
		key, value = bytes.Clone(key), bytes.Clone(value)
		defer invariants.Scramble(key)
		defer invariants.Scramble(value)
	}
	return visit(key, value)
}

// merger reads Pebble's keys and the cache's as one ascending sequence. Where both have a key, the cache is right.
type merger struct {
	cache  *cache.Cache
	cached cache.Cursor

	stored     *pebble.Iterator // nil if the cache has every key
	hasStored  bool
	tookStored bool // the iterator moves on only when it must, since the visitor borrows its bytes

	deleted int // keys passed over
}

func (m *merger) failed() bool { return m.stored != nil && m.stored.Error() != nil }

// next returns the next live key. The value is nil at the end, and after a read error.
func (m *merger) next() (key, value []byte) {
	for ; ; m.deleted++ {
		if m.tookStored {
			m.hasStored = m.stored.Next()
		}
		order := -1 // of Pebble's key against the cache's
		switch {
		case m.hasStored && m.cached.Valid:
			order = bytes.Compare(m.stored.Key()[prefixSize:], m.cached.Key)
		case m.hasStored:
		case m.cached.Valid && !m.failed():
			order = 1
		default:
			return nil, nil
		}
		m.tookStored = order <= 0
		if order >= 0 {
			key = m.cached.Key
			value = m.cached.Take()
		} else {
			var cached bool
			key = m.stored.Key()[prefixSize:]
			value, cached = m.cache.Peek(key) // the visitor may have written the key since the scan began
			if !cached {
				value = m.stored.Value()
			}
		}
		if value != nil {
			return key, value
		}
	}
}
