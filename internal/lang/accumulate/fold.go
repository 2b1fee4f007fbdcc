package accumulate

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/codec"
	"github.com/weir/weir/internal/goapi/guard"
)

// A Fold is a Function made of a user's code, whose state is an S. Any of that code may fail or panic.
//
// A failure that is no one row's spoils the group: its state is from then on the cause, with which
// its result is rejected. So the outcome does not depend on how the rows were split into partials.
type Fold[S any] struct {
	Codec codec.Codec[S]
	// NewAdd is called once for each worker. If its function fails, it leaves the state as it was.
	NewAdd  func() func(state *S, first bool, arg *vec.Vector, row int32) error
	Combine func(a, b S) (S, error)
	Result  func(encoded string, out *vec.Vector, row int32) error

	AddSpoils bool // a failure to add a row may be an earlier row's fault
	MaxBytes  int  // of an encoded state
}

// The first byte of a Fold's state. Of two spoiled states the greater wins.
const (
	noRows = iota
	holdsValue
	outgrown
	spoiled
)

const maxCauseRunes = 1000

func appendSpoiled(dst []byte, cause error) []byte {
	return fmt.Appendf(append(dst, spoiled), "%.*v", maxCauseRunes, cause)
}

// NewAccumulator implements Function.
func (f *Fold[S]) NewAccumulator() Accumulator {
	a := &folding[S]{Fold: f, add: f.NewAdd(), causes: map[uint32]error{}}
	if !codec.Flat[S]() {
		a.heapPerRow = guessedHeapPerRow
	}
	return a
}

// Merge implements Function.
func (f *Fold[S]) Merge(dst, a, b []byte) []byte {
	if a[0] != holdsValue || b[0] != holdsValue {
		return append(dst, max(vec.AsString(a), vec.AsString(b))...)
	}
	merged, err := f.merge(vec.AsString(a[1:]), vec.AsString(b[1:]))
	if err != nil {
		return appendSpoiled(dst, err)
	}
	return f.appendValue(dst, merged)
}

func (f *Fold[S]) merge(a, b string) (merged S, err error) {
	defer guard.Recover(&err)
	first, firstErr := f.Codec.Decode(a)
	second, secondErr := f.Codec.Decode(b)
	if err := errors.Join(firstErr, secondErr); err != nil {
		return merged, err
	}
	return f.Combine(first, second)
}

func (f *Fold[S]) appendValue(dst []byte, value S) []byte {
	switch state, err := f.encode(append(dst, holdsValue), value); {
	case err != nil:
		return appendSpoiled(dst, err)
	case len(state)-len(dst) > f.MaxBytes:
		return append(dst, outgrown)
	default:
		return state
	}
}

func (f *Fold[S]) encode(dst []byte, value S) (_ []byte, err error) {
	defer guard.Recover(&err)
	return f.Codec.Append(dst, value)
}

// Finish implements Function.
func (f *Fold[S]) Finish(state []byte, out *vec.Vector, row int32) (err error) {
	defer guard.Recover(&err)
	switch state[0] {
	case noRows:
		out.SetNull(row)
		return nil
	case outgrown:
		return guard.TooLarge(fmt.Sprintf("the group's state has grown past %d KiB", f.MaxBytes>>10))
	case spoiled:
		return errors.New(string(state[1:]))
	}
	return f.Result(vec.AsString(state[1:]), out, row)
}

// guessedHeapPerRow is what each row is taken to add to a state with pointers, which cannot be measured cheaply.
const guessedHeapPerRow = 64

// folding is a Fold's Accumulator.
type folding[S any] struct {
	*Fold[S]
	heapStates[folded[S]]
	add        func(*S, bool, *vec.Vector, int32) error
	heapPerRow int
	causes     map[uint32]error // by group
	refused    vec.Failures
}

type folded[S any] struct {
	value S
	begun bool
}

func (a *folding[S]) Update(groups []uint32, rows vec.Selection, args []*vec.Vector) {
	a.refused, a.heap = a.refused[:0], a.heap+a.heapPerRow*len(rows)
	states, arg := a.of, args[0]
	guard.Each(rows, &a.refused, func(row int32) error {
		state := &states[groups[row]]
		err := a.add(&state.value, !state.begun, arg, row)
		state.begun = state.begun || err == nil
		return err
	})
	if !a.AddSpoils {
		return
	}
	for _, f := range a.refused {
		if a.causes[groups[f.Row]] == nil {
			a.causes[groups[f.Row]] = f.Err
		}
	}
	a.refused = a.refused[:0]
}

func (a *folding[S]) Refused() vec.Failures { return a.refused }

func (a *folding[S]) Try(rows vec.Selection, args []*vec.Vector, failures *vec.Failures) {
	var state S
	guard.Each(rows, failures, func(row int32) error {
		state = *new(S)
		return a.add(&state, true, args[0], row)
	})
}

func (a *folding[S]) AppendState(dst []byte, group uint32) []byte {
	if cause := a.causes[group]; cause != nil {
		return appendSpoiled(dst, cause)
	}
	if !a.of[group].begun {
		return append(dst, noRows)
	}
	return a.appendValue(dst, a.of[group].value)
}

func (a *folding[S]) Bytes() int {
	const causeBytes = 256
	return a.heap + len(a.of)*int(unsafe.Sizeof(folded[S]{})) + len(a.causes)*causeBytes
}

func (a *folding[S]) Reset() {
	a.heapStates.Reset()
	clear(a.causes)
}
