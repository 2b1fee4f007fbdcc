package processors

import (
	"bytes"
	"math"

	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/internal/wire"
)

// merging is a Shard's scratch memory.
type merging struct {
	key, value []byte
	sent       [][]byte
	touched    int // groups put since the last Seal
}

// merge adds a section of partials to their groups.
func (s *Shard) merge(body []byte) error {
	r := wire.NewReader(body)
	t, err := s.sentTable(r.Uvarint())
	if t == nil {
		return err
	}
	s.key = tablePrefix(s.key[:0], t.Number)
	for r.More() {
		p := shuffle.ReadPartial(&r)
		if r.Err() != nil {
			break
		}
		// A running total's group is whole from its first row, whenever that comes.
		start := int64(math.MaxInt64)
		if t.report.windowed() {
			start = windowOfKey(p.Key)
		}
		switch {
		case t.Begun != shuffle.Never && start <= t.Begun:
		case start < t.open:
			err = s.rejectPartial(t, p)
		default:
			err = s.mergeGroup(t, p, start)
		}
		if err != nil {
			return err
		}
	}
	return r.Err()
}

func (s *Shard) mergeGroup(t *groupTable, p shuffle.Partial, start int64) error {
	s.key = append(s.key[:tablePrefixBytes], p.Key...)
	old, found, err := s.store.Get(s.key)
	if err != nil {
		return err
	}
	s.sent = splitStates(s.sent, p.States)
	stored := wire.NewReader(old)
	value := append(s.value[:0], stored.Byte())
	for _, place := range t.Places {
		have, sent := stored.Bytes(), stateAt(s.sent, place.sent)
		var at int
		value, at = wire.BeginBytes(value)
		switch {
		case sent == nil || place.Begun != shuffle.Never && start <= place.Begun:
		case !found:
			value = append(value, sent...)
		case len(have) > 0:
			value = t.report.functions[place.function].Merge(value, have, sent)
		}
		value = wire.EndBytes(value, at)
	}
	s.value = value
	if !bytes.Equal(value, old) {
		s.store.Put(s.key, value)
		s.touched++
	}
	return nil
}
