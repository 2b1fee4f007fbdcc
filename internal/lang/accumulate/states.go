package accumulate

import (
	"encoding/binary"

	"github.com/weir/weir/internal/data/intern"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
)

// states is the array behind an accumulator. The zero value of T is the state of no rows.
type states[T any] struct{ of []T }

func (s *states[T]) Grow(groups int) {
	if groups > len(s.of) {
		s.of = append(s.of, make([]T, groups-len(s.of))...)
	}
}

func (s *states[T]) Reset() { s.of = intern.Emptied(s.of) }

// heapStates are states that point to memory of their own.
type heapStates[T any] struct {
	states[T]
	heap int // bytes
}

func (s *heapStates[T]) Reset() {
	clear(s.of)
	s.states.Reset()
	s.heap = 0
}

// encodedStates keeps each group's state as it is stored, or nil for the state 0.
type encodedStates struct{ heapStates[[]byte] }

func (s *encodedStates) set(group uint32, state []byte) {
	s.heap += cap(state) - cap(s.of[group])
	s.of[group] = state
}

func (s *encodedStates) AppendState(dst []byte, group uint32) []byte {
	if s.of[group] == nil {
		return append(dst, 0)
	}
	return append(dst, s.of[group]...)
}

func (s *encodedStates) Bytes() int { return s.heap + 24*len(s.of) }

// sortable returns a value in bytes that sort as the values do: a string's own, or else its word in buffer.
func sortable(buffer *[8]byte, v *vec.Vector, row int32) []byte {
	if v.Type.InStrings() {
		return vec.AsBytes(v.Strings[row])
	}
	binary.BigEndian.PutUint64(buffer[:], v.Word(row))
	return buffer[:]
}

// setSortable undoes sortable. A string borrows the bytes.
func setSortable(out *vec.Vector, row int32, value []byte) {
	if out.Type.InStrings() {
		out.Strings[row] = vec.AsString(value)
		return
	}
	r := wire.NewReader(value)
	out.SetWord(row, r.Uint64())
}

// A nullable value is isNull, or notNull and then its sortable bytes.
const (
	isNull = iota
	notNull
)

func appendNullable(dst []byte, v *vec.Vector, row int32) []byte {
	if v.Type == vec.Null || v.IsNull(row) {
		return append(dst, isNull)
	}
	var word [8]byte
	return append(append(dst, notNull), sortable(&word, v, row)...)
}

// setNullable undoes appendNullable. No bytes are null too.
func setNullable(out *vec.Vector, row int32, value []byte) {
	if hasValue(value) {
		setSortable(out, row, value[1:])
	} else {
		out.SetNull(row)
	}
}
