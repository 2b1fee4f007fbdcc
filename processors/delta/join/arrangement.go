package join

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/processors/keyspace"
)

// An arrangement is one side's rows of one key.
//
// Its head is stored under the key and the side. It has a byte that says whether the rows are matched, the number
// of rows that have keys of their own, and then the others. A few rows are listed, so that finding them takes one
// read and no scan. More get keys of their own, so that a change does not rewrite them all. This is a stored format.
type arrangement struct {
	space    *keyspace.Space
	side     byte
	inBlocks bool // its rows only come, and count no partners: see blocks.go

	matched bool // for a join without a condition: as which the rows were given alone
	listed  []row
	size    int // of those, as far as addToBlocks needs it
	spilled uint64

	key, stored, value, block []byte
}

type row struct {
	body            []byte
	count, partners int64
}

const (
	// listedBytes of rows are kept in the head, or one row of any size.
	listedBytes = 320
	// spilledTag is added to the side in the key of a row.
	spilledTag = 2
)

func (a *arrangement) open(key []byte) {
	a.key = append(append(a.key[:0], key...), a.side)
	a.stored, a.listed = append(a.stored[:0], a.space.Get(a.key)...), a.listed[:0]
	r := wire.NewReader(a.stored)
	a.matched, a.spilled = r.Byte() != 0, r.Uvarint()
	for a.size = len(r.Rest()); r.More(); {
		a.listed = append(a.listed, readRow(&r))
	}
}

func readRow(r *wire.Reader) row { return row{r.Bytes(), r.Varint(), r.Varint()} }

// size is about what a listed row takes.
func (r row) size() int { return len(r.body) + 3 }

func (a *arrangement) appendListed(dst []byte) []byte {
	for _, r := range a.listed {
		dst = r.appendCounts(wire.AppendBytes(dst, r.body))
	}
	return dst
}

func (a *arrangement) isEmpty() bool { return len(a.listed) == 0 && a.spilled == 0 }

func (a *arrangement) close() {
	if a.inBlocks && a.size > listedBytes && len(a.listed) > 1 {
		a.storeBlock()
	}
	value := append(a.value[:0], 0)
	if a.matched {
		value[0] = 1
	}
	value = a.appendListed(binary.AppendUvarint(value, a.spilled))
	switch a.value = value; {
	case a.isEmpty() && len(a.stored) > 0:
		a.space.Delete(a.key)
	case !a.isEmpty() && !bytes.Equal(value, a.stored):
		a.space.Put(a.key, value)
	}
}

func (r row) appendCounts(dst []byte) []byte {
	return binary.AppendVarint(binary.AppendVarint(dst, r.count), r.partners)
}

func (a *arrangement) keyOf(body []byte) []byte {
	a.value = append(append(a.value[:0], a.key...), body...)
	a.value[len(a.key)-1] += spilledTag
	return a.value
}

func (a *arrangement) put(r row) {
	var counts [2 * binary.MaxVarintLen64]byte
	a.space.Put(a.keyOf(r.body), r.appendCounts(counts[:0]))
}

// add changes a row's count, and sets its partners.
func (a *arrangement) add(r row) {
	if a.inBlocks {
		a.addToBlocks(r)
		return
	}
	if a.spilled > 0 {
		a.addSpilled(r)
		return
	}
	size := 0
	for i, old := range a.listed {
		if size += old.size(); !bytes.Equal(old.body, r.body) {
			continue
		}
		if a.listed[i].count += r.count; a.listed[i].count == 0 {
			a.listed = slices.Delete(a.listed, i, i+1)
		}
		return
	}
	// One more than fits may stay, since an update can bring its new row before it takes back the old.
	if a.listed = append(a.listed, r); len(a.listed) > 2 && size > listedBytes || size+len(r.body) > 64*listedBytes && len(a.listed) > 1 {
		for _, r := range a.listed {
			a.put(r)
		}
		a.listed, a.spilled = a.listed[:0], uint64(len(a.listed))
	}
}

func (a *arrangement) addSpilled(r row) {
	stored := wire.NewReader(a.space.Get(a.keyOf(r.body)))
	if !stored.More() {
		a.spilled++
	}
	if r.count += stored.Varint(); r.count != 0 {
		a.put(r)
		return
	}
	a.spilled--
	a.space.Delete(a.keyOf(r.body))
}

// each visits the rows from a key on, and stores those that visit has changed. If the commit is full it returns the next key.
func (a *arrangement) each(from []byte, visit func(*row) (changed bool)) (next []byte) {
	for i := 0; i < len(a.listed) && len(from) == 0; i++ {
		visit(&a.listed[i])
	}
	if a.spilled == 0 {
		return nil
	}
	if a.inBlocks {
		return a.eachInBlocks(from, visit)
	}
	first := bytes.Clone(a.keyOf(nil))
	end := bytes.Clone(first)
	if end[len(end)-1]++; len(from) > 0 {
		first = from
	}
	var r row
	return a.space.Walk(first, end, func(key, value []byte) {
		counts := wire.NewReader(value)
		if r = (row{key[len(a.key):], counts.Varint(), counts.Varint()}); visit(&r) {
			a.put(r)
		}
	})
}
