package perkey

import (
	"encoding/binary"

	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// chunkBytes lets a chunk and the longest key fit a Kafka record of the default size.
const chunkBytes = 256 << 10

var firstChunk = []byte{0, 0}

// chunks stores values of any size. A chunk starts with a byte that says whether another follows.
type chunks struct {
	*operator.Context
	name, chunk []byte
}

// key is valid until the next call.
func (c *chunks) key(kind byte, rest []byte) []byte {
	c.name = append(append(c.name[:0], kind), rest...)
	return c.name
}

// get returns a copy of a value, or nil.
func (c *chunks) get(key []byte) (value []byte) {
	for i, more := uint16(0), true; more; i++ {
		chunk := c.State.Get(binary.BigEndian.AppendUint16(key, i))
		if chunk == nil {
			return nil
		}
		value, more = append(value, chunk[1:]...), chunk[0] != 0
	}
	c.Charge(2 * len(value)) // most values that are read are stored again
	return value
}

// put replaces a value. An empty one deletes it.
func (c *chunks) put(key, value []byte) {
	for i, stale := uint16(0), true; stale || len(value) > 0; i++ {
		numbered := binary.BigEndian.AppendUint16(key, i)
		old := c.State.Get(numbered)
		stale = old != nil && old[0] != 0
		if len(value) == 0 {
			c.State.Delete(numbered)
			continue
		}
		size := min(len(value), chunkBytes)
		c.chunk = append(append(c.chunk[:0], byte(min(len(value)-size, 1))), value[:size]...)
		c.State.Put(numbered, c.chunk)
		value = value[size:]
	}
}

// An Owner names what a value stores apart from itself. Its number is never used again, so a deleted
// value's blocks can be removed at leisure.
type Owner struct {
	chunks *chunks
	number uint64 // 0 until it stores something
	parts  uint64
}

// A part is one of an Owner's lists or counters, which are numbered as they are made.
type part struct {
	owner  *Owner
	number uint64
}

func (o *Owner) newPart() part {
	o.parts++
	return part{o, o.parts}
}

// prefix starts the part's keys, and is valid until the next key is made.
func (p part) prefix() []byte {
	o := p.owner
	if o.number == 0 {
		o.number = o.chunks.State.NextSerial()
	}
	o.chunks.name = keyspace.AppendOrdinal(keyspace.AppendOrdinal(o.chunks.key(ownedKind, nil), o.number), p.number)
	return o.chunks.name
}

// A Counter counts how often it holds each of any number of short values.
type Counter struct{ part }

// NewCounter returns the Owner's next part as a counter.
func (o *Owner) NewCounter() Counter { return Counter{o.newPart()} }

// Add changes a value's count, and returns the new one.
func (c Counter) Add(value []byte, by int64) int64 {
	state, key := c.owner.chunks.State, append(c.prefix(), value...)
	count, _ := binary.Varint(state.Get(key))
	count += by
	if count == 0 {
		state.Delete(key)
	} else {
		var encoded [binary.MaxVarintLen64]byte
		state.Put(key, binary.AppendVarint(encoded[:0], count))
	}
	return count
}
