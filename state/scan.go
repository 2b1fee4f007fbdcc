package state

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2"
)

// Scan visits the keys in [from, to) in ascending order, until visit returns false. A nil to means no
// end. It sees unsaved writes. Key and value are valid during the visit only.
//
// visit may read, write and scan the shard. A key that it adds may or may not be visited.
func (s *Shard) Scan(from, to []byte, visit func(key, value []byte) bool) error {
	rest := keyRange{from, to}
	if gap := s.gaps.around(from); gap != nil {
		if gap.to == nil {
			return nil
		}
		rest.from = gap.to
	}
	if !rest.endsAfter(rest.from) {
		return nil
	}
	s.visiting++
	defer func() { s.visiting-- }()

	lower, upper := s.bounds(rest)
	return s.store.iterate(lower, upper, func(it *pebble.Iterator) {
		m := merger{table: &s.table, stored: it, hasStored: it.First()}
		m.rest, m.cached, m.hasCached = s.unsaved.within(nil, &s.table, rest).pop(&s.table)

		key, value := m.next()
		if deleted := m.deletedSoFar(); deleted >= minGapWorth && it.Error() == nil {
			empty := keyRange{from, to}
			if value != nil {
				empty.to = key
			}
			s.gaps.add(empty, deleted)
		}
		for value != nil && visit(key, value) {
			key, value = m.next()
		}
	})
}

func (s *Shard) bounds(r keyRange) (lower, upper []byte) {
	lower = appendDataKey(make([]byte, 0, 2*prefixSize+len(r.from)+len(r.to)), s.id, r.from)
	if r.to == nil {
		return lower, appendPrefix(lower[len(lower):], s.id, endTag)
	}
	return lower, appendDataKey(lower[len(lower):], s.id, r.to)
}

// merger reads Pebble's keys and the unsaved ones as one ascending sequence.
type merger struct {
	table *table

	stored     *pebble.Iterator
	hasStored  bool
	tookStored bool // the iterator moves on only when it must, since the visitor borrows its bytes

	cached    uint32
	hasCached bool
	rest      cursors

	deleted int // keys passed over that the cache knows to be deleted
}

// next returns the next live key. The value is nil at the end, and after a read error.
func (m *merger) next() (key, value []byte) {
	for {
		if m.tookStored {
			m.hasStored, m.tookStored = m.stored.Next(), false
		}
		if !m.hasStored && (!m.hasCached || m.stored.Error() != nil) {
			return nil, nil
		}
		order := m.compareHeads()
		m.tookStored = order <= 0
		id := m.cached
		if order >= 0 {
			m.rest, m.cached, m.hasCached = m.rest.pop(m.table)
			m.table.last = id
		} else {
			// The visitor may have written this key since the scan began.
			key = m.stored.Key()[prefixSize:]
			var cached bool
			if id, _, cached = m.table.find(key); !cached {
				return key, m.stored.Value()
			}
		}
		if m.table.entry(id).live() {
			return m.table.key(id), m.table.value(id)
		}
		m.deleted++
	}
}

// compareHeads is negative if Pebble's key comes first, and positive if the cache's does.
func (m *merger) compareHeads() int {
	switch {
	case !m.hasCached:
		return -1
	case !m.hasStored:
		return 1
	}
	return bytes.Compare(m.stored.Key()[prefixSize:], m.table.key(m.cached))
}

// deletedSoFar estimates how many dead keys were passed over, here and inside Pebble.
func (m *merger) deletedSoFar() int {
	return m.deleted + m.stored.Stats().ForwardStepCount[pebble.InternalIterCall]
}
