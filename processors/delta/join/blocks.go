package join

import (
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/processors/keyspace"
)

// Rows that never leave and never change need not be found again one by one. So what outgrows their arrangement's
// head is stored in numbered blocks, which costs a key for many rows. The head then counts the blocks. This is a stored format.

// blockBytes of rows become a block at once. Fewer do when the arrangement is closed.
const blockBytes = 2 << 10

func (a *arrangement) blockKey(number uint64) []byte {
	a.value = keyspace.AppendOrdinal(a.keyOf(nil), number)
	return a.value
}

func (a *arrangement) addToBlocks(r row) {
	if a.listed, a.size = append(a.listed, r), a.size+r.size(); a.size > blockBytes && len(a.listed) > 1 {
		a.storeBlock()
	}
}

func (a *arrangement) storeBlock() {
	a.block = a.appendListed(a.block[:0])
	a.space.Put(a.blockKey(a.spilled), a.block)
	a.listed, a.size, a.spilled = a.listed[:0], 0, a.spilled+1
}

// eachInBlocks visits the blocks from the one that a cursor names, and returns the next cursor if the commit is full.
func (a *arrangement) eachInBlocks(cursor []byte, visit func(*row) (changed bool)) (next []byte) {
	var first uint64
	if len(cursor) > 0 {
		first = keyspace.ReadOrdinal(new(wire.NewReader(cursor)))
	}
	var each row
	for number := first; number < a.spilled; number++ {
		if number > first && a.space.Full() {
			return keyspace.AppendOrdinal(nil, number)
		}
		a.block = append(a.block[:0], a.space.Get(a.blockKey(number))...)
		a.space.Charge(len(a.block))
		for r := wire.NewReader(a.block); r.More(); {
			each = readRow(&r)
			visit(&each)
		}
	}
	return nil
}
