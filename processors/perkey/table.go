// Package perkey keeps a value for each key of an operator, with lists that may be larger than memory.
//
// A value is decoded when a commit first needs it, and stored when the commit ends. It holds the newest
// entries of its lists itself, so a key with short lists is one key in the store.
package perkey

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// The kinds of key in the operator's State. Each key ends with the number of a chunk. This is a stored format.
const (
	valueKind = 'v' // a key: the number of its Owner, then its value
	ownedKind = 'b' // an Owner's number, the number of a list or a Counter, and a block's number or what is counted
)

// A Value is what an operator keeps for a key.
type Value interface {
	Append(dst []byte) []byte
	// Read may borrow the reader's bytes.
	Read(r *wire.Reader)
}

// An Entry is a key and its value. It is valid until the table is saved.
type Entry[V Value] struct {
	Key     []byte
	Value   V
	Changed bool // set it to have the value stored

	owner  Owner
	stored bool
}

// A Table holds the values. It takes up all of the operator's State.
type Table[V Value] struct {
	chunks   chunks
	newValue func(*Owner) V
	open     map[string]*Entry[V]
	opened   []*Entry[V]
	encoded  []byte
}

// NewTable takes the function that makes an empty value, whose lists it gets from the Owner.
func NewTable[V Value](c *operator.Context, newValue func(*Owner) V) *Table[V] {
	return &Table[V]{chunks: chunks{Context: c}, newValue: newValue, open: map[string]*Entry[V]{}}
}

// Find returns a key's entry, or nil.
func (t *Table[V]) Find(key []byte) *Entry[V] {
	if e := t.open[string(key)]; e != nil {
		return e
	}
	encoded := t.chunks.get(t.chunks.key(valueKind, key))
	if encoded == nil {
		return nil
	}
	e, r := t.Create(key), wire.NewReader(encoded)
	e.owner.number, e.stored = r.Uvarint(), true
	e.Value.Read(&r)
	t.chunks.Fail(r.Err())
	return e
}

// Create returns an empty entry for a key that has none.
func (t *Table[V]) Create(key []byte) *Entry[V] {
	const overhead = 768 // the value in memory, and its key in the commit
	e := &Entry[V]{Key: bytes.Clone(key), owner: Owner{chunks: &t.chunks}}
	e.Value = t.newValue(&e.owner)
	t.open[vec.AsString(e.Key)], t.opened = e, append(t.opened, e)
	t.chunks.Charge(2*len(key) + overhead)
	return e
}

// Delete removes an entry. Unless the result is nil, Purge has to be given it to remove what the entry's Owner has stored.
func (t *Table[V]) Delete(e *Entry[V]) (remains []byte) {
	delete(t.open, string(e.Key))
	e.Changed = false
	if e.stored {
		t.chunks.put(t.chunks.key(valueKind, e.Key), nil)
	}
	if e.owner.number == 0 {
		return nil
	}
	return keyspace.AppendOrdinal([]byte{ownedKind}, e.owner.number)
}

// Purge removes what Delete has left, until the context is full. It returns what is still left, or nil.
func (t *Table[V]) Purge(remains []byte) []byte {
	const afterLists = math.MaxUint8
	owner := remains[:2+remains[1]]
	return t.chunks.State.Consume(remains, append(slices.Clip(owner), afterLists), nil)
}

// KeysFrom returns the next few keys that were saved, and where to go on, which is nil after the last.
// Start with an empty position.
func (t *Table[V]) KeysFrom(position []byte) (keys [][]byte, next []byte) {
	const atOnce = 64
	t.chunks.State.Scan(append([]byte{valueKind}, position...), []byte{valueKind + 1}, func(key, _ []byte) bool {
		if len(keys) == atOnce {
			next = bytes.Clone(key[1:])
		} else if own, isFirst := bytes.CutSuffix(key[1:], firstChunk); isFirst {
			keys = append(keys, bytes.Clone(own))
		}
		return next == nil
	})
	return keys, next
}

// Save stores the entries that have changed, and lets go of them all.
func (t *Table[V]) Save() {
	if len(t.opened) == 0 {
		return
	}
	for _, e := range t.opened {
		if e.Changed {
			t.encoded = e.Value.Append(binary.AppendUvarint(t.encoded[:0], e.owner.number))
			t.chunks.put(t.chunks.key(valueKind, e.Key), t.encoded)
		}
	}
	t.open, t.opened, t.encoded = map[string]*Entry[V]{}, nil, nil
}
