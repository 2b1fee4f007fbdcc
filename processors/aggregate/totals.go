package aggregate

import (
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/data/intern"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
)

// A running total is written only when it has all that a commit sent it, and only when its row has changed.
//
// An aggregate that collects values can make several partials of one commit's rows. The first and the last then have one
// more state, opens or closes. A group with flagNotes has notesBytes after its flags: a count of the commits that are
// open, and a hash of the row last written. This is a stored format.
const (
	flagNotes  = 2
	notesBytes = 1 + 8

	opens, closes = 1, 0xFF // which add up to 0 in a byte
)

func (o Operator) sendsPieces() bool {
	return o.Window.Unit == plan.NoWindow && o.Expire == 0 && o.spills()
}

// needsNotes is false for most totals, since any row changes a count(*).
func (o Operator) needsNotes() bool {
	isWritten := func(call plan.Aggregate) bool {
		return call.Arg == nil && call.Filter == nil && slices.ContainsFunc(o.Columns, func(c plan.Column) bool { return c.Expr.Canonical() == call.Canonical })
	}
	return o.sendsPieces() || o.Window.Unit == plan.NoWindow && o.Output != nil && !slices.ContainsFunc(o.Aggregates, isWritten)
}

// markPieces marks the first and the last partial of each group that has several.
func markPieces(entries [][]byte) [][]byte {
	keys, size := intern.NewStrings(), 0
	var pieces, seen []int32
	for _, partials := range entries {
		size += len(partials)
		for in := wire.NewReader(partials); in.More(); {
			if n := keys.Number(vec.AsString(shuffle.ReadPartial(&in).Key)); int(n) < len(pieces) {
				pieces[n]++
			} else {
				pieces, seen = append(pieces, 1), append(seen, 0)
			}
		}
	}
	out := make([]byte, 0, size+6*len(pieces))
	var states []byte
	for _, partials := range entries {
		for in := wire.NewReader(partials); in.More(); {
			p := shuffle.ReadPartial(&in)
			n := keys.Number(vec.AsString(p.Key))
			if seen[n]++; pieces[n] > 1 && (seen[n] == 1 || seen[n] == pieces[n]) {
				if states = append(append(states[:0], p.States...), 1, opens); seen[n] > 1 {
					states[len(states)-1] = closes
				}
				p.States = states
			}
			out = p.Append(out)
		}
	}
	return [][]byte{out}
}

// appendFlags starts a group's next value from its stored one.
func (g *groups) appendFlags(dst []byte, stored *wire.Reader) []byte {
	flags, mark := stored.Byte(), stateAt(g.sent, g.SentParts)
	if flags&flagNotes == 0 && !g.notes && mark == nil {
		return append(dst, flags)
	}
	var notes [notesBytes]byte
	if flags&flagNotes != 0 {
		copy(notes[:], stored.Take(notesBytes))
	}
	if mark != nil {
		notes[0] += mark[0]
	}
	return append(append(dst, flags|flagNotes), notes[:]...)
}

// cutFlags splits a group's value behind its flags and its notes, if it has those.
func cutFlags(value []byte) (flags, states []byte) {
	if value[0]&flagNotes == 0 {
		return value[:1], value[1:]
	}
	return value[:1+notesBytes], value[1+notesBytes:]
}

func (g group) lacksPieces() bool { return len(g.flags) > 1 && g.flags[1] != 0 }

// noteRow notes the row that a group is about to be written with, or nil for none. It reports whether that was its last.
func (g group) noteRow(row []byte) (isSame bool) {
	if len(g.flags) == 1 {
		return false
	}
	hash, last := xxh3.Hash(row), binary.BigEndian.Uint64(g.flags[2:])
	binary.BigEndian.PutUint64(g.flags[2:], hash)
	return hash == last
}
