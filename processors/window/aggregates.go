package window

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/accumulate"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// aggregate is the base of the functions whose element is an aggregate's state of one row.
type aggregate struct {
	*framer
	call        *expr.Aggregate
	function    accumulate.Function
	accumulator accumulate.Accumulator
	filter      *input
	inputs      []*input
	order       []sortInput

	args     []*vec.Vector
	sortKey  []byte
	sortKeys vec.Vector
	finished vec.Vector
}

func newAggregate(f *framer, call *expr.Aggregate) function {
	a := aggregate{framer: f, call: call, function: accumulate.For(*call), filter: newInput(call.Filter)}
	a.accumulator = a.function.NewAccumulator()
	for _, e := range []*expr.Expr{call.Arg, call.By} {
		if e != nil {
			a.inputs = append(a.inputs, newInput(e))
		}
	}
	for _, key := range call.Order {
		a.order = append(a.order, sortInput{newInput(key.Expr), key.Descending, key.NullsFirst})
	}
	if call.Func == "count" && call.Distinct {
		return &distinctCounter{a}
	}
	return &slider{aggregate: a, empty: accumulate.AppendEmpty(nil, a.function)}
}

var onlyGroup = []uint32{0}

func (f *aggregate) appendValue(dst []byte, a *arrival) ([]byte, bool) {
	if f.filter != nil {
		if kept := a.eval(f.filter); isNull(kept) || kept.Ints[0] == 0 {
			return dst, false
		}
	}
	f.args = f.args[:0]
	for _, in := range f.inputs {
		f.args = append(f.args, a.eval(in))
	}
	if a.failure != nil || !f.call.KeepsNulls && slices.ContainsFunc(f.args, isNull) {
		return dst, false
	}
	if f.call.Ordered {
		f.sortKey = keyspace.AppendWord(a.appendSortKey(f.sortKey[:0], f.order...), uint64(a.row))
		f.sortKeys.Reset(vec.String, 1)
		f.sortKeys.Strings[0], f.args = vec.AsString(f.sortKey), append(f.args, &f.sortKeys)
	}
	f.accumulator.Reset()
	f.accumulator.Grow(1)
	f.accumulator.Update(onlyGroup, batch.First, f.args)
	if fallible, ok := f.accumulator.(accumulate.Fallible); ok {
		a.fail(f.call.Text(), fallible.Refused())
	}
	return f.accumulator.AppendState(dst, 0), true
}

// A slider merges the states in a frame with two stacks, so a row costs a few merges whatever the
// frame's length, and no aggregate has to be able to take a row back.
//
// The frame is split at the track's pivot. back is the state of the elements after it, and grows as they
// enter. Each of suffixes is the number of an element and the state from there to the pivot, with the longest
// last, and they are popped as the elements leave. When the frame's start passes the pivot, its end becomes
// the next pivot. An empty state stands for no elements.
type slider struct {
	aggregate
	empty []byte // the function's own state of no rows
	entry []byte
}

// suffixBytes is the most that the suffixes take for each element. Large states are stored for only some.
const suffixBytes = 256

// addedAtOnce is how many elements are merged in pairs before they are added to a state. It grows with the
// state, so that one that holds all its values is not copied for each.
func addedAtOnce(state []byte) int64 { return 64 + int64(len(state))/32 }

func (f *slider) merge(a, b []byte) []byte {
	switch {
	case len(a) == 0:
		return b
	case len(b) == 0:
		return a
	}
	merged := f.function.Merge(make([]byte, 0, max(len(a), len(b))+8), a, b)
	f.Charge(len(merged))
	return merged
}

func (f *slider) mergeSpan(t *track, from, to int64) []byte {
	switch to - from {
	case 0:
		return nil
	case 1:
		return f.element(t, from).value
	}
	middle := (from + to) / 2
	return f.merge(f.mergeSpan(t, from, middle), f.mergeSpan(t, middle, to))
}

// longestSuffix returns the first element that it covers, and its state.
func (*slider) longestSuffix(t *track) (from int64, state []byte) {
	if t.suffixes.Empty() {
		return t.pivot, nil
	}
	r := wire.NewReader(t.suffixes.At(t.suffixes.End() - 1))
	from = r.Varint()
	return from, r.Rest()
}

func (f *slider) follow(t *track) operator.Status {
	for {
		from, suffix := f.longestSuffix(t)
		stride := 1 + int64(len(suffix))/suffixBytes
		outside := t.start > t.pivot || t.end < t.covered
		switch first := t.elements.First(); {
		case !outside && t.covered == t.end && first == t.keep && from >= t.start && from-stride < t.start:
			return operator.Done
		case !f.step():
			return operator.Again
		case first < t.keep:
			f.drop(t, min(t.keep, first+addedAtOnce(t.dropped)))
		case !t.suffixes.Empty() && (outside || from < t.start):
			t.suffixes.Pop()
		case outside:
			t.pivot, t.covered, t.back = t.end, t.end, nil
		case t.covered < t.end:
			to := min(t.end, t.covered+addedAtOnce(t.back))
			t.back, t.covered = f.merge(t.back, f.mergeSpan(t, t.covered, to)), to
		default:
			suffix = f.merge(f.mergeSpan(t, from-stride, from), suffix)
			f.entry = append(binary.AppendVarint(f.entry[:0], from-stride), suffix...)
			t.suffixes.Push(f.entry)
		}
	}
}

func (f *slider) drop(t *track, before int64) {
	if f.unbounded() {
		t.dropped = f.merge(t.dropped, f.mergeSpan(t, t.elements.First(), before))
	}
	for t.elements.First() < before {
		t.elements.Drop()
	}
}

func (f *slider) result(_ *partition, t *track) ([]byte, error) {
	if len(t.final) > 0 {
		return t.final, nil
	}
	frame := [2]int64{t.start, t.end}
	if t.result != nil && t.resultOf == frame {
		return t.result, nil
	}
	from, suffix := f.longestSuffix(t)
	state := f.merge(f.merge(t.dropped, f.merge(f.mergeSpan(t, t.start, from), suffix)), t.back)
	if len(state) == 0 {
		state = f.empty
	}
	f.finished.Reset(f.call.Type, 1)
	if err := f.function.Finish(state, &f.finished, 0); err != nil {
		return nil, fmt.Errorf("%s over the frame: %w", f.call.Text(), err)
	}
	t.result, t.resultOf = batch.AppendValue(make([]byte, 0, 16), &f.finished, 0), frame
	if f.unbounded() && f.End.Kind == UnboundedFollowing {
		t.final, t.dropped = t.result, nil
	}
	return t.result, nil
}

// A distinctCounter is count(distinct x), whose merged states would be as large as the frame. It counts how
// often each value is among the elements from the track's pivot to covered.
type distinctCounter struct{ aggregate }

func (f *distinctCounter) follow(t *track) operator.Status {
	for {
		atStart := t.pivot == t.start || f.unbounded()
		switch {
		case atStart && t.covered == t.end:
			return f.dropBefore(t, t.keep)
		case !f.step():
			return operator.Again
		case t.covered < t.end:
			f.count(t, t.covered, 1)
			t.covered++
		case !atStart && t.pivot > t.start:
			t.pivot--
			f.count(t, t.pivot, 1)
		case !atStart:
			f.count(t, t.pivot, -1)
			t.pivot++
		default:
			t.covered--
			f.count(t, t.covered, -1)
		}
	}
}

func (f *distinctCounter) count(t *track, i, by int64) {
	if count := t.counts.Add(f.element(t, i).value, by); count == 0 || count == by {
		t.distinct += by
	}
}

func (f *distinctCounter) result(_ *partition, t *track) ([]byte, error) {
	f.finished.Reset(vec.Int, 1)
	f.finished.Ints[0] = t.distinct
	return batch.AppendValue(nil, &f.finished, 0), nil
}
