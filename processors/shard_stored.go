package processors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/wire"
)

// The first byte of a shard's keys. This is a stored format, and the store has its version.
const (
	catalogKey  = 'c'
	groupKeys   = 'g'
	progressKey = 'p' // rewritten by every commit
)

func (s *Shard) save() error {
	if s.catalogChanged {
		text, err := json.Marshal(s.catalog)
		if err != nil {
			return err
		}
		s.store.Put([]byte{catalogKey}, text)
		s.catalogChanged = false
	}

	b := binary.AppendUvarint(binary.AppendVarint(nil, s.offset), s.drain)
	var senders []byte
	// A source that the job has dropped stays too: if it comes back, it goes on where it was.
	for _, source := range slices.Sorted(maps.Keys(s.clocks)) {
		senders = s.clocks[source].append(senders)
	}
	b = wire.AppendBytes(b, senders)
	for _, t := range s.catalog.Tables {
		b = binary.AppendVarint(binary.AppendVarint(b, t.open), t.last)
		b = wire.AppendBytes(b, t.cursor)
	}
	s.store.Put([]byte{progressKey}, b)
	return nil
}

func (s *Shard) load() error {
	text, found, err := s.store.Get([]byte{catalogKey})
	if err != nil || !found {
		return err
	}
	if err := json.Unmarshal(text, &s.catalog); err != nil {
		return fmt.Errorf("reading the shard's catalog: %w", err)
	}

	b, _, err := s.store.Get([]byte{progressKey})
	if err != nil {
		return err
	}
	r := wire.NewReader(b)
	s.offset, s.drain = r.Varint(), r.Uvarint()
	err = s.hear(r.Bytes())
	for _, t := range s.catalog.Tables {
		t.open, t.last = r.Varint(), r.Varint()
		if cursor := r.Bytes(); len(cursor) > 0 {
			t.cursor = bytes.Clone(cursor)
		}
	}
	if err := cmp.Or(err, r.Err()); err != nil {
		return fmt.Errorf("reading the shard's progress: %w", err)
	}
	return nil
}
