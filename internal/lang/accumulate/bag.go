package accumulate

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/intern"
	"github.com/weir/weir/internal/data/vec"
)

// A bag is an aggregate that needs all of a group's values. It keeps them sorted, with their counts.
// Its state is listed and then a run of entries, or spilled and then a tree.
type bag struct {
	collector
	counted bool // false for distinct
}

// A collector is what differs between bags.
type collector interface {
	// appendKey also returns the note of the row's entry.
	appendKey(dst []byte, args []*vec.Vector, row int32) (key []byte, note string)
	// summarize brings a tree's summary, at first empty, up to date with the entries whose count has grown.
	// A running total can then be given without reading the tree. fits is false if there can be no result any more.
	summarize(summary, raised []byte) (updated []byte, fits bool)
	gather(dst []byte, f forest) (result []byte, fits bool)
	finish(result []byte, out *vec.Vector, row int32) error
}

func (b bag) NewAccumulator() Accumulator { return &bags{bag: b, keys: intern.NewStrings()} }

func (b bag) Merge(dst, x, y []byte) []byte {
	if len(x) < len(y) {
		x, y = y, x
	}
	return appendMerged(append(dst, listed), x[1:], y[1:], b.counted, nil)
}

func (b bag) Add(dst, have, sent []byte, buckets Buckets) []byte {
	if len(have) == 0 {
		have = []byte{listed}
	}
	var t tree
	switch {
	case have[0] == overfull || len(sent) == 1:
		return append(dst, have...)
	case have[0] == spilled:
		t = treeOf(have, buckets)
	default:
		merged := b.Merge(dst, have, sent)
		if len(merged)-len(dst) <= listedBytes {
			return merged
		}
		t, sent = tree{id: buckets.NewSet(), nodes: 1, buckets: buckets}, merged[len(dst):]
	}
	in := insertion{tree: &t, counted: b.counted}
	in.insert(sent[1:])
	summary, fits := b.summarize(t.summary, in.raised)
	if !fits {
		buckets.Drop(t.id, t.nodes)
		return append(dst, overfull)
	}
	t.summary = summary
	return t.append(dst)
}

func (b bag) Gather(dst []byte, states [][]byte, buckets Buckets) []byte {
	f := forest{counted: b.counted}
	for _, state := range states {
		if state[0] == gathered || state[0] == overfull {
			return append(dst, state...)
		}
		f.trees = append(f.trees, treeOf(state, buckets))
	}
	result, fits := b.gather(append(dst, gathered), f)
	if !fits {
		return append(dst, overfull)
	}
	return result
}

func (bag) Free(state []byte, buckets Buckets) {
	if len(state) > 0 && state[0] == spilled {
		t := treeOf(state, buckets)
		buckets.Drop(t.id, t.nodes)
	}
}

func (bag) Copy(dst, state []byte, from, to Buckets) []byte {
	if state[0] != spilled {
		return append(dst, state...)
	}
	t := treeOf(state, from)
	t.id = copySet(t.id, t.nodes, from, to)
	return t.append(dst)
}

func (b bag) Finish(state []byte, out *vec.Vector, row int32) error {
	if state[0] == listed {
		state = b.Gather(nil, [][]byte{state}, nil)
	}
	if state[0] == overfull {
		return errOverfull
	}
	return b.finish(state[1:], out, row)
}

// summaryOf returns the summary of all of a forest's entries.
func summaryOf(c collector, f forest) []byte {
	if len(f.trees) == 1 && f.trees[0].buckets != nil {
		return f.trees[0].summary
	}
	var summary, run []byte
	for e := range f.entries() {
		if run = e.append(run); len(run) > chunkBytes {
			summary, _ = c.summarize(summary, run)
			run = run[:0]
		}
	}
	summary, _ = c.summarize(summary, run)
	return summary
}

// bags is a bag's Accumulator.
type bags struct {
	bag
	keys    *intern.Strings // a group's number, then a key
	tallies []tally         // by key
	last    states[uint32]  // by group: its newest key's number, plus one
	notes   vec.Arena
	bytes   int // of the notes

	scratch []byte
	unsent  []uint32 // the keys of the group that is being appended, in order
}

type tally struct {
	count    uint64
	note     string
	previous uint32 // the number of the group's key before, plus one
}

const groupBytes = 4

func (a *bags) Grow(groups int) { a.last.Grow(groups) }

func (a *bags) Update(groups []uint32, rows vec.Selection, args []*vec.Vector) {
	for _, row := range rows {
		group, note := groups[row], ""
		a.scratch, note = a.appendKey(binary.LittleEndian.AppendUint32(a.scratch[:0], group), args, row)
		number := a.keys.Number(vec.AsString(a.scratch))
		isNew := int(number) == len(a.tallies)
		if isNew {
			a.tallies, a.last.of[group] = append(a.tallies, tally{previous: a.last.of[group]}), number+1
		}
		t := &a.tallies[number]
		if isNew || a.counted {
			t.count++
		}
		if note != "" && (isNew || note < t.note) {
			t.note, a.bytes = a.notes.Keep(vec.AsBytes(note)), a.bytes+len(note)
		}
	}
}

func (a *bags) AppendState(dst []byte, group uint32) []byte {
	a.sort(group)
	return a.appendUnsent(dst, math.MaxInt)
}

func (a *bags) AppendChunk(dst []byte, group uint32) []byte {
	if len(a.unsent) == 0 {
		a.sort(group)
		a.last.of[group] = 0
	}
	return a.appendUnsent(dst, len(dst)+chunkBytes)
}

func (a *bags) More(uint32) bool { return len(a.unsent) > 0 }

func (a *bags) sort(group uint32) {
	a.unsent = a.unsent[:0]
	for next := a.last.of[group]; next != 0; next = a.tallies[next-1].previous {
		a.unsent = append(a.unsent, next-1)
	}
	slices.SortFunc(a.unsent, func(i, j uint32) int { return strings.Compare(a.keys.At(i), a.keys.At(j)) })
}

func (a *bags) appendUnsent(dst []byte, end int) []byte {
	dst = append(dst, listed)
	rest := a.unsent
	for ; len(rest) > 0 && len(dst) < end; rest = rest[1:] {
		t := a.tallies[rest[0]]
		dst = entry{vec.AsBytes(a.keys.At(rest[0])[groupBytes:]), t.count, vec.AsBytes(t.note)}.append(dst)
	}
	if len(rest) == 0 {
		rest = a.unsent[:0]
	}
	a.unsent = rest
	return dst
}

// Bytes counts the keys and notes twice, since they are copied into the partials.
func (a *bags) Bytes() int { return 2*(a.keys.Bytes()+a.bytes) + 4*len(a.last.of) }

func (a *bags) Reset() {
	a.keys.Reset()
	a.last.Reset()
	clear(a.tallies)
	if a.notes.Reset(); a.bytes > chunkBytes { // gives a burst's memory back
		a.notes = vec.Arena{}
	}
	a.tallies, a.unsent, a.bytes = intern.Emptied(a.tallies), nil, 0
}
