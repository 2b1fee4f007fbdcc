package window

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/processors/perkey"
)

// A position says where a row is in its partition. Rows and groups of peers are numbered from 0.
type position struct {
	time       int64
	row, group int64
	groupStart int64 // the number of its first peer
}

// A partition is all that is kept for a key. How it and its parts are encoded is a stored format.
type partition struct {
	newest  position // its row is -1 while there is none
	sortKey []byte   // the newest row's
	peerKey []byte   // and its values of the order keys

	sealed int64             // a row up to this time would have been in the frame of one that was given
	timers [purgeTimer]int64 // when the next of each kind fires, or shuffle.Forever

	waiting perkey.List // the rows that have not been given
	tracks  []track     // by framed call
}

func newPartition(owner *perkey.Owner, tracks int) *partition {
	p := &partition{
		newest: position{time: shuffle.Never, row: -1, group: -1}, sealed: shuffle.Never,
		timers: [...]int64{shuffle.Forever, shuffle.Forever}, waiting: owner.NewList(), tracks: make([]track, tracks),
	}
	for i := range p.tracks {
		p.tracks[i] = track{elements: owner.NewList(), suffixes: owner.NewList(), counts: owner.NewCounter()}
	}
	return p
}

// next returns the position of a row that comes after all the others.
func (p *partition) next(time int64, peerKey []byte) position {
	at := p.newest
	at.row++
	if at.row == 0 || time != at.time || !bytes.Equal(peerKey, p.peerKey) {
		at.time, at.group, at.groupStart = time, at.group+1, at.row
	}
	return at
}

func (p *partition) rows() int64 { return p.newest.row + 1 }

// Append implements perkey.Value.
func (p *partition) Append(dst []byte) []byte {
	dst = wire.AppendBytes(wire.AppendBytes(p.newest.append(dst), p.sortKey), p.peerKey)
	dst = p.waiting.Append(appendInts(dst, p.sealed, p.timers[giveTimer], p.timers[forgetTimer]))
	for i := range p.tracks {
		dst = p.tracks[i].append(dst)
	}
	return dst
}

// Read implements perkey.Value.
func (p *partition) Read(r *wire.Reader) {
	p.newest, p.sortKey, p.peerKey = readPosition(r), slices.Clip(r.Bytes()), slices.Clip(r.Bytes())
	p.sealed, p.timers[giveTimer], p.timers[forgetTimer] = r.Varint(), r.Varint(), r.Varint()
	p.waiting.Read(r)
	for i := range p.tracks {
		p.tracks[i].read(r)
	}
}

func appendInts(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = binary.AppendVarint(dst, n)
	}
	return dst
}

func (at position) append(dst []byte) []byte {
	return appendInts(dst, at.time, at.row, at.group, at.groupStart)
}

func readPosition(r *wire.Reader) position {
	return position{r.Varint(), r.Varint(), r.Varint(), r.Varint()}
}

// A waitingRow has not been given yet.
type waitingRow struct {
	position
	sortKey, fields []byte
	notes           []note // by framed call
}

// A note is what a call has computed from a row for that row's own result.
type note struct {
	startEdge, endEdge []byte // as sort keys
	fallback           []byte // the encoded default of a lag or a lead
}

func (w *waitingRow) append(dst []byte) []byte {
	dst = wire.AppendBytes(wire.AppendBytes(w.position.append(dst), w.sortKey), w.fields)
	for _, n := range w.notes {
		dst = wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(dst, n.startEdge), n.endEdge), n.fallback)
	}
	return dst
}

func (w *waitingRow) read(encoded []byte) {
	r := wire.NewReader(encoded)
	w.position, w.sortKey, w.fields = readPosition(&r), r.Bytes(), r.Bytes()
	for i := range w.notes {
		w.notes[i] = note{r.Bytes(), r.Bytes(), r.Bytes()}
	}
}

// A track is one call's elements in a partition, and how far its frame has come. Rows that cannot change
// the call's result, as a null cannot change a sum, have no element.
type track struct {
	elements   perkey.List
	start, end int64 // the frame
	keep       int64 // no later frame needs the elements before this, unless it is unbounded

	// dropped is what an unbounded frame needs of the elements that are gone.
	dropped []byte

	// An aggregate covers the elements up to covered. See slider and distinctCounter for the rest.
	pivot, covered int64
	back           []byte
	suffixes       perkey.List
	counts         perkey.Counter
	distinct       int64

	// final is the result of a frame that is the whole partition. It replaces a state that may be far larger.
	final []byte
	// result is that of the frame resultOf, for the rows that share one. It is not stored.
	result   []byte
	resultOf [2]int64
}

func (t *track) append(dst []byte) []byte {
	dst = appendInts(t.suffixes.Append(t.elements.Append(dst)), t.start, t.end, t.keep, t.pivot, t.covered, t.distinct)
	return wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(dst, t.dropped), t.back), t.final)
}

func (t *track) read(r *wire.Reader) {
	t.elements.Read(r)
	t.suffixes.Read(r)
	t.start, t.end, t.keep, t.pivot, t.covered, t.distinct = r.Varint(), r.Varint(), r.Varint(), r.Varint(), r.Varint(), r.Varint()
	t.dropped, t.back, t.final = r.Bytes(), r.Bytes(), r.Bytes()
}
