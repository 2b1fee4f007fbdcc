package operator

import (
	"errors"
	"fmt"

	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/processors/keyspace"
)

// ErrNotAtRest is the error of a move whose old shards differ in more than their keys.
var ErrNotAtRest = errors.New("the shards have not all finished the same work; let the job run for a moment, and try again")

// A Mover is an Operator whose state can be spread over another number of shards. Every operator that runs on Kafka should be one.
type Mover interface {
	// Move puts each key and each queued item of the old shards on the new shard to which its rows will be sent.
	Move(m *Move)
}

// A Move is an operator's state on its way to other shards. A failure goes to any context's Fail.
//
// The old instances are at rest: they have taken all their entries, have nothing pending and no parked batches,
// and share one frontier. So only keys and queues are left to move. Progress has been carried over already.
type Move struct {
	From []*Context // can only be read
	To   []*Context // can only be written, and each key once
}

// Owner returns the new context of the rows with a key.
func (m *Move) Owner(key []byte) *Context { return m.To[m.ShardOf(key)] }

// ShardOf returns the number of that context's shard.
func (m *Move) ShardOf(key []byte) int { return shuffle.ShardOf(m.To[0].Seed, key, len(m.To)) }

// Each visits a range of the keys in State, on one old shard after another.
func (m *Move) Each(from, to []byte, visit func(old *Context, key, value []byte)) {
	m.each(func(c *Context) *keyspace.Space { return c.State }, from, to, visit)
}

// EachAux is Each for Aux.
func (m *Move) EachAux(from, to []byte, visit func(old *Context, key, value []byte)) {
	m.each(func(c *Context) *keyspace.Space { return c.Aux }, from, to, visit)
}

func (m *Move) each(spaceOf func(*Context) *keyspace.Space, from, to []byte, visit func(old *Context, key, value []byte)) {
	for _, old := range m.From {
		spaceOf(old).Scan(from, to, func(key, value []byte) bool {
			visit(old, key, value)
			return !old.Failed() && !m.To[0].Failed()
		})
	}
}

// Kinds says, for the first byte of each kind of key, how many bytes come before and after the rows' key in the rest.
type Kinds map[byte]struct{ Before, After int }

// CopyState copies all of State, whose keys have to be of those kinds.
func (m *Move) CopyState(kinds Kinds) {
	m.Each(nil, nil, func(old *Context, key, value []byte) { m.Copy(kinds, old, key, value) })
}

// Copy is CopyState for one key.
func (m *Move) Copy(kinds Kinds, old *Context, key, value []byte) {
	if kind, known := kinds[key[0]]; known && len(key) > kind.Before+kind.After {
		m.Owner(key[1+kind.Before:len(key)-kind.After]).State.Put(key, value)
	} else {
		old.FailAt(key)
	}
}

// CopyOwn copies the keys of OwnKind, each of which has to go on with the rows' key.
func (m *Move) CopyOwn() {
	m.EachAux([]byte{OwnKind}, []byte{OwnKind + 1}, func(_ *Context, key, value []byte) { m.Owner(key[1:]).Aux.Put(key, value) })
}

// CopyLegacy copies an Heir's Legacy, whose keys have to be the rows'.
func (m *Move) CopyLegacy() {
	m.each(func(c *Context) *keyspace.Space { return c.Legacy }, nil, nil, func(_ *Context, key, value []byte) { m.Owner(key).Legacy.Put(key, value) })
}

// FailAt fails a move at a key whose shard cannot be told.
func (c *Context) FailAt(key []byte) {
	c.Fail(fmt.Errorf("%s has stored a key of an unknown kind, %.40q", c.Stage.Node, key))
}
