package accumulate

import (
	"bytes"
	"encoding/binary"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
)

// pick is arg_min or arg_max. Its state is 0 for no rows, or else 1, the by value behind its length,
// and the picked value. Both are in bytes that sort as the values do.
type pick struct {
	of, by   vec.Type
	greatest bool
}

func (f pick) NewAccumulator() Accumulator {
	if f.of.InStrings() || f.by.InStrings() {
		return &textPicks{pick: f}
	}
	a := new(wordPicks)
	if f.greatest {
		a.flip = 1<<64 - 1
	}
	return a
}

func appendPick(dst, by, value []byte) []byte {
	return append(wire.AppendBytes(append(dst, 1), by), value...)
}

func readPick(state []byte) (by, value []byte) {
	r := wire.NewReader(state[1:])
	by = r.Bytes()
	return by, r.Rest()
}

// beats reports whether a row is picked over the one in a state.
func (f pick) beats(by, value, state []byte) bool {
	if !hasValue(state) {
		return true
	}
	bestBy, best := readPick(state)
	order := bytes.Compare(by, bestBy)
	if f.greatest {
		order = -order
	}
	return order < 0 || order == 0 && bytes.Compare(value, best) < 0
}

func (f pick) Merge(dst, a, b []byte) []byte {
	if hasValue(b) {
		if by, value := readPick(b); f.beats(by, value, a) {
			return append(dst, b...)
		}
	}
	return append(dst, a...)
}

func (f pick) Finish(state []byte, out *vec.Vector, row int32) error {
	if !hasValue(state) {
		out.SetNull(row)
		return nil
	}
	_, value := readPick(state)
	setSortable(out, row, value)
	return nil
}

// wordPicks keeps the least pair, with by flipped for arg_max.
type wordPicks struct {
	states[wordPick]
	flip uint64
}

type wordPick struct {
	by, value uint64
	seen      bool
}

func (a *wordPicks) Update(groups []uint32, rows vec.Selection, args []*vec.Vector) {
	for _, row := range rows {
		best, by := &a.of[groups[row]], args[1].Word(row)^a.flip
		if !best.seen || by < best.by || by == best.by && args[0].Word(row) < best.value {
			*best = wordPick{by, args[0].Word(row), true}
		}
	}
}

func (a *wordPicks) AppendState(dst []byte, group uint32) []byte {
	best := a.of[group]
	if !best.seen {
		return append(dst, 0)
	}
	var by, value [8]byte
	binary.BigEndian.PutUint64(by[:], best.by^a.flip)
	binary.BigEndian.PutUint64(value[:], best.value)
	return appendPick(dst, by[:], value[:])
}

func (a *wordPicks) Bytes() int { return 24 * len(a.of) }

type textPicks struct {
	encodedStates
	pick pick
}

func (a *textPicks) Update(groups []uint32, rows vec.Selection, args []*vec.Vector) {
	var byWord, valueWord [8]byte
	for _, row := range rows {
		group, by, value := groups[row], sortable(&byWord, args[1], row), sortable(&valueWord, args[0], row)
		if a.pick.beats(by, value, a.of[group]) {
			a.set(group, appendPick(a.of[group][:0], by, value))
		}
	}
}
