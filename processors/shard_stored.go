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
	tableKeys   = 'g'
	progressKey = 'p' // rewritten by every commit
)

func (s *Shard) save() {
	if s.catalogChanged {
		text, err := json.Marshal(s.catalog)
		if err != nil {
			s.fail(err)
			return
		}
		s.store.Put([]byte{catalogKey}, text)
		s.catalogChanged = false
	}

	b := binary.AppendUvarint(binary.AppendUvarint(binary.AppendVarint(nil, s.offset), s.drain), s.serial)
	var senders []byte
	// A source that the job has dropped stays too: if it comes back, it goes on where it was.
	for _, source := range slices.Sorted(maps.Keys(s.clocks)) {
		senders = s.clocks[source].append(senders)
	}
	b = wire.AppendBytes(b, senders)
	for _, t := range s.catalog.Nodes {
		for _, time := range []int64{t.open, t.last, t.ending.start, t.ending.end} {
			b = binary.AppendVarint(b, time)
		}
		b = wire.AppendBytes(binary.AppendUvarint(b, t.drain), t.cursor)
	}
	s.store.Put([]byte{progressKey}, b)
}

func (s *Shard) load() error {
	text := s.get([]byte{catalogKey})
	if text == nil {
		return s.err
	}
	if err := json.Unmarshal(text, &s.catalog); err != nil {
		return fmt.Errorf("reading the shard's catalog: %w", err)
	}

	r := wire.NewReader(s.get([]byte{progressKey}))
	s.offset, s.drain, s.serial = r.Varint(), r.Uvarint(), r.Uvarint()
	err := s.hear(r.Bytes())
	for _, t := range s.catalog.Nodes {
		t.progress = progress{open: r.Varint(), last: r.Varint(), ending: span{r.Varint(), r.Varint()}, drain: r.Uvarint()}
		if cursor := r.Bytes(); len(cursor) > 0 {
			t.cursor = bytes.Clone(cursor)
		}
	}
	if err := cmp.Or(s.err, err, r.Err()); err != nil {
		return fmt.Errorf("reading the shard's progress: %w", err)
	}
	return nil
}
