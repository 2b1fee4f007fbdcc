package processors

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/progress"
)

// stored is what a shard keeps of itself, besides its operators' keys.
type stored struct {
	catalog catalog
	clocks  progress.Clocks
	offset  int64           // of the next message
	taken   messagePosition // in that
	drain   uint64          // the last one that every source has ended for
}

// A messagePosition is some bytes into a section, which are numbered from 1.
type messagePosition struct{ section, bytes int }

// The shard's own keys. This is a stored format.
//
// The progress is rewritten by every commit. It is format 1's value, in which the clocks are left empty,
// and then what format 2 has added.
var (
	catalogKey  = []byte{'c'}
	progressKey = []byte{'p'}
)

func (s *stored) save(store *keyspace.Store) {
	if s.catalog.changed {
		text, err := json.Marshal(s.catalog)
		if store.Fail(err); err != nil {
			return
		}
		store.Put(catalogKey, text)
		s.catalog.changed = false
	}
	b := wire.AppendBytes(binary.AppendUvarint(binary.AppendUvarint(binary.AppendVarint(nil, s.offset), s.drain), store.Serial), nil)
	for _, e := range s.catalog.Entries {
		p := e.progress
		b = appendVarints(b, p.Frontier, p.Last, p.Ending.Start, p.Ending.End)
		b = wire.AppendBytes(binary.AppendUvarint(b, e.drain), p.Cursor)
	}
	// A source that the job has dropped keeps its clock: if it comes back, it goes on where it was.
	b = wire.AppendBytes(appendVarints(b, int64(s.taken.section), int64(s.taken.bytes)), s.clocks.Append(nil))
	for _, e := range s.catalog.Entries {
		p := e.progress
		b = wire.AppendBytes(binary.AppendUvarint(appendVarints(b, p.Frontier-p.Floor, e.until, p.Taken), p.Version), p.Revisiting)
	}
	for _, e := range s.catalog.Entries {
		b = appendVarints(b, e.progress.Frontier-e.given, e.progress.Last-e.endedAt)
	}
	store.Put(progressKey, b)
}

func appendVarints(dst []byte, values ...int64) []byte {
	for _, v := range values {
		dst = binary.AppendVarint(dst, v)
	}
	return dst
}

func (s *stored) load(store *keyspace.Store) error {
	s.clocks = progress.Clocks{}
	text := store.Get(catalogKey)
	if text == nil {
		return store.Err()
	}
	if err := json.Unmarshal(text, &s.catalog); err != nil {
		return fmt.Errorf("reading the shard's catalog: %w", err)
	}

	r := wire.NewReader(store.Get(progressKey))
	optional := func() []byte { return append([]byte(nil), r.Bytes()...) } // nil if it is empty
	s.offset, s.drain, store.Serial = r.Varint(), r.Uvarint(), r.Uvarint()
	err := s.clocks.Hear(shuffle.KindProgress, r.Bytes())
	for _, e := range s.catalog.Entries {
		p := &operator.Progress{Frontier: r.Varint(), Last: r.Varint(), Ending: operator.Span{Start: r.Varint(), End: r.Varint()}}
		e.progress, e.drain, e.until, p.Floor = p, r.Uvarint(), shuffle.Forever, p.Frontier
		p.Cursor = optional()
	}
	if r.More() {
		s.taken = messagePosition{int(r.Varint()), int(r.Varint())}
		err = cmp.Or(err, s.clocks.Hear(shuffle.KindSummary, r.Bytes()))
		for _, e := range s.catalog.Entries {
			p := e.progress
			p.Floor, e.until, p.Taken, p.Version = p.Frontier-r.Varint(), r.Varint(), r.Varint(), r.Uvarint()
			p.Revisiting = optional()
		}
	}
	for _, e := range s.catalog.Entries {
		p := e.progress
		if e.given, e.endedAt = p.Frontier, min(p.Frontier, p.Last); r.More() {
			e.given, e.endedAt = p.Frontier-r.Varint(), p.Last-r.Varint()
		}
	}
	if err := cmp.Or(store.Err(), err, r.Err()); err != nil {
		return fmt.Errorf("reading the shard's progress: %w", err)
	}
	return nil
}
