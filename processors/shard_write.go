package processors

import (
	"bytes"
	"encoding/binary"
)

// writeClosed writes and deletes the groups of closed windows, while the budget lasts.
func (s *Shard) writeClosed(budget *int) error {
	for _, t := range s.catalog.Tables {
		if t.cursor == nil || *budget <= 0 {
			continue
		}
		from, to := append(tablePrefix(nil, t.Number), t.cursor...), tablePrefix(nil, t.Number+1)
		if t.report.windowed() {
			to = appendWindowKey(tablePrefix(nil, t.Number), t.open)
		}
		e := s.emitterOf(t)
		next, err := s.consume(from, to, budget, func(key, value []byte) {
			e.addFinal(key[tablePrefixBytes:], value)
		})
		if err != nil {
			return err
		}
		e.flush()
		if t.cursor = nil; next != nil {
			t.cursor = next[tablePrefixBytes:]
		}
	}
	return nil
}

// deleteDropped deletes the groups of reports that the job no longer has, while the budget lasts.
func (s *Shard) deleteDropped(budget *int) error {
	for len(s.catalog.Dropped) > 0 && *budget > 0 {
		number, from := s.catalog.Dropped[0], s.dropping
		if from == nil {
			from = tablePrefix(nil, number)
		}
		var err error
		if s.dropping, err = s.consume(from, tablePrefix(nil, number+1), budget, func(_, _ []byte) {}); err != nil {
			return err
		}
		if s.dropping == nil {
			s.catalog.Dropped, s.catalogChanged = s.catalog.Dropped[1:], true
		}
	}
	return nil
}

// consume visits and deletes the groups in a range. If the budget runs out, it returns the next one's key.
func (s *Shard) consume(from, to []byte, budget *int, visit func(key, value []byte)) (next []byte, err error) {
	err = s.store.Scan(from, to, func(key, value []byte) bool {
		if *budget <= 0 {
			next = bytes.Clone(key)
			return false
		}
		*budget -= 3*len(key) + 2*len(value) + groupOverhead
		visit(key, value)
		s.store.Delete(key)
		return true
	})
	return next, err
}

// writeUpdates writes the running row of each group that has changed in this commit.
func (s *Shard) writeUpdates() {
	updating := map[uint32]*emitter{}
	for _, t := range s.catalog.Tables {
		if t.report.Updates && !s.program.run.Bounded {
			updating[t.Number] = s.emitterOf(t)
		}
	}
	if len(updating) == 0 {
		return
	}
	var number uint32 // groups come in runs of one table
	var e *emitter
	s.store.Changed(func(key, value []byte) {
		if key[0] != groupKeys {
			return
		}
		if n := binary.BigEndian.Uint32(key[1:]); n != number {
			number, e = n, updating[n]
		}
		if e != nil {
			e.addUpdate(key[tablePrefixBytes:], value)
		}
	})
	for _, t := range s.catalog.Tables {
		if e := updating[t.Number]; e != nil {
			e.flush()
		}
	}
}
