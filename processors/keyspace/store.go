// Package keyspace gives each operator a span of a shard's keys, and keeps count of the memory that the
// open commit takes. It also has the encoding of keys.
package keyspace

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/weir/weir/state"
)

// A Store is one shard's keys, or a snapshot of them, which can only be read, or a sink, which can only be written.
//
// The first failure sticks, and makes every later read come back empty. So operators need not check each
// call: the shard looks at Err before it commits anything.
type Store struct {
	shard    *state.Shard
	snapshot *state.Snapshot
	sink     func(key, value []byte)
	err      error

	// Serial is the last number given out by Space.NextSerial. The shard stores it.
	Serial uint64

	charged, limit int
}

// Open returns a shard's store.
func Open(shard *state.Shard) *Store { return &Store{shard: shard} }

// View returns a store that reads a snapshot.
func View(snapshot *state.Snapshot) *Store { return &Store{snapshot: snapshot} }

// Sink returns a store that hands on what is put, and looks empty.
func Sink(put func(key, value []byte)) *Store { return &Store{sink: put} }

// Fail notes an error, which may be nil.
func (s *Store) Fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// Err returns the first failure.
func (s *Store) Err() error { return s.err }

// Get returns the value of a whole key, or nil. It is valid until the store's next use.
func (s *Store) Get(key []byte) (value []byte) {
	var err error
	if s.shard != nil {
		value, _, err = s.shard.Get(key)
	} else if s.snapshot != nil {
		value, err = s.snapshot.Get(key)
	}
	s.Fail(err)
	return value
}

// Put sets a whole key.
func (s *Store) Put(key, value []byte) {
	if s.sink != nil {
		s.sink(key, value)
	} else {
		s.shard.Put(key, value)
	}
}

// keyOverhead is what a changed key costs in a commit besides its bytes: a cache entry and a changelog record.
const keyOverhead = 192

// Used is roughly the memory that the open commit takes. Work that leaves nothing behind counts too,
// so that it also ends in time for a commit.
func (s *Store) Used() int {
	return s.charged + s.shard.ChangedBytes() + s.shard.ChangedKeys()*keyOverhead
}

// Charge adds to Used.
func (s *Store) Charge(bytes int) { s.charged += bytes }

// Allow lets Used grow by that much before the store is Full.
func (s *Store) Allow(bytes int) { s.limit = s.Used() + bytes }

// Full reports whether work has to yield, because its allowance is spent or something has failed.
func (s *Store) Full() bool { return s.err != nil || s.shard != nil && s.Used() >= s.limit }

// Freeze ends the open commit.
func (s *Store) Freeze() *state.Changes {
	s.charged = 0
	return s.shard.Freeze()
}

// spaceTag starts the keys of all spaces, and the space's number follows. This is a stored format.
const (
	spaceTag    = 'g'
	prefixBytes = 5
)

func prefixOf(number uint32) []byte { return binary.BigEndian.AppendUint32([]byte{spaceTag}, number) }

// A Space is a numbered span of keys. Keys are given and returned without its prefix.
type Space struct {
	store   *Store
	number  uint32
	buffer  []byte // the prefix, then the last key
	hint    []byte // likewise, for Prefetch
	watched bool
}

// Space returns the space of that number.
func (s *Store) Space(number uint32) *Space {
	return &Space{store: s, number: number, buffer: prefixOf(number), hint: prefixOf(number)}
}

// Key joins a kind of key and its parts. The result may be appended to, and is valid until the space is given another key.
func (s *Space) Key(kind byte, parts ...[]byte) []byte {
	s.buffer = append(s.buffer[:prefixBytes], kind)
	for _, part := range parts {
		s.buffer = append(s.buffer, part...)
	}
	return s.buffer[prefixBytes:]
}

func (s *Space) whole(key []byte) []byte {
	s.buffer = append(s.buffer[:prefixBytes], key...)
	return s.buffer
}

// Get returns a key's value, or nil. It is valid until the store's next use.
func (s *Space) Get(key []byte) []byte { return s.store.Get(s.whole(key)) }

// Prefetch says that the key of those two parts will be wanted about prefetch.Distance keys from now.
func (s *Space) Prefetch(start, end []byte) {
	s.hint = append(append(s.hint[:prefixBytes], start...), end...)
	s.store.shard.Prefetch(s.hint)
}

// Put copies a key and a value that is not empty.
func (s *Space) Put(key, value []byte) {
	const rowOverhead = 256
	if !s.watched {
		s.store.Put(s.whole(key), value)
		return
	}
	before := s.store.shard.ChangedKeys()
	s.store.shard.Put(s.whole(key), value)
	if s.store.shard.ChangedKeys() > before {
		s.store.Charge(len(key) + rowOverhead)
	}
}

// Delete removes a key, if it is there.
func (s *Space) Delete(key []byte) { s.store.shard.Delete(s.whole(key)) }

// Scan visits the keys in [from, to) in order, until visit returns false. A nil to is the space's end.
// Key and value are valid during the visit, which may use the store.
func (s *Space) Scan(from, to []byte, visit func(key, value []byte) bool) {
	const scanCost, visitCost = 256, 16
	store, end := s.store, prefixOf(s.number+1)
	if to != nil {
		end = slices.Concat(s.buffer[:prefixBytes], to)
	}
	start := slices.Concat(s.buffer[:prefixBytes], from)
	charged := func(key, value []byte) bool {
		store.Charge(len(key) + len(value) + visitCost)
		return visit(key[prefixBytes:], value)
	}
	store.Charge(scanCost)
	if store.shard != nil {
		store.Fail(store.shard.Scan(start, end, charged))
	} else if store.snapshot != nil {
		store.Fail(store.snapshot.Scan(start, end, charged))
	}
}

// Size is roughly the bytes of a snapshot's space.
func (s *Space) Size() int64 {
	size, err := s.store.snapshot.Size(prefixOf(s.number), prefixOf(s.number+1))
	s.store.Fail(err)
	return size
}

// First returns a copy of the first key in [from, to), or nil.
func (s *Space) First(from, to []byte) (first []byte) {
	s.Scan(from, to, func(key, _ []byte) bool {
		first = bytes.Clone(key)
		return false
	})
	return first
}

// Walk visits the keys in a range until the store is full, and then returns the next one. It visits at least one.
func (s *Space) Walk(from, to []byte, visit func(key, value []byte)) (next []byte) {
	full := false
	s.Scan(from, to, func(key, value []byte) bool {
		if full {
			next = bytes.Clone(key)
			return false
		}
		visit(key, value)
		full = s.store.Full()
		return true
	})
	return next
}

// Consume is Walk that deletes the keys. visit may be nil.
func (s *Space) Consume(from, to []byte, visit func(key, value []byte)) (next []byte) {
	return s.Walk(from, to, func(key, value []byte) {
		if visit != nil {
			visit(key, value)
		}
		s.Delete(key)
	})
}

// Full is Store.Full.
func (s *Space) Full() bool { return s.store.Full() }

// Charge is Store.Charge.
func (s *Space) Charge(bytes int) { s.store.Charge(bytes) }

// Watch says that each changed key will be written as a row, so that Put charges for that too.
func (s *Space) Watch() { s.watched = true }

// Changed visits the live keys put in the open commit. visit may overwrite the value's bytes in place.
func (s *Space) Changed(visit func(key, value []byte)) {
	s.store.shard.Changed(func(key, value []byte) {
		if key[0] == spaceTag && binary.BigEndian.Uint32(key[1:]) == s.number {
			visit(key[prefixBytes:], value)
		}
	})
}

// NextSerial returns a number that the shard has never given out.
func (s *Space) NextSerial() uint64 {
	s.store.Serial++
	return s.store.Serial
}
