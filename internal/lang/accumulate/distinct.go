package accumulate

import (
	"crypto/sha256"
	"encoding/binary"
	"math"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/intern"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
)

// distinct is count(distinct x). Its state is listed and then the values, or spilled and then a set.
//
// A value is its length in a byte, then a varint of its word, or its text. A text longer than a digest
// is replaced by its SHA-256, with a length that no text has.
type distinct struct{}

const digestLength = sha256.Size + 1

func (distinct) NewAccumulator() Accumulator { return &distinctValues{table: intern.NewStrings()} }

func (distinct) Merge(dst, a, b []byte) []byte {
	if len(a) < len(b) {
		a, b = b, a
	}
	dst = append(dst, a...)
	isKnown := func(value []byte) bool { return contains(a[1:], value) }
	if len(b) > listedBytes {
		known := make(map[string]bool, len(a)/8)
		for value := range valuesIn(a[1:]) {
			known[vec.AsString(value)] = true
		}
		isKnown = func(value []byte) bool { return known[string(value)] }
	}
	for value := range valuesIn(b[1:]) {
		if !isKnown(value) {
			dst = append(dst, value...)
		}
	}
	return dst
}

func (distinct) Finish(state []byte, out *vec.Vector, row int32) error {
	if out.Ints[row] = 0; state[0] == spilled {
		out.Ints[row] = int64(readSet(state).size)
		return nil
	}
	for range valuesIn(state[1:]) {
		out.Ints[row]++
	}
	return nil
}

func readSet(state []byte) set {
	r := wire.NewReader(state[1:])
	return set{r.Uvarint(), r.Uvarint(), uint32(r.Uvarint())}
}

// distinctValues is the Accumulator of count(distinct x).
type distinctValues struct {
	table      *intern.Strings // a group's number, then a value
	previous   []uint32        // by entry: the group's one before, plus one
	last       states[uint32]  // by group
	scratch    []byte
	unnumbered intern.Batch

	// recent spares the table the words that keep coming. It is empty until a batch is large enough to be worth it.
	recent []groupWord
}

type groupWord struct {
	word  uint64
	group uint32 // plus one
}

const recentBits, leastForRecent = 11, 256

// isRecent reports whether a group is known to have a word, and else notes that it will.
func (v *distinctValues) isRecent(group uint32, word uint64) bool {
	const golden = 0x9E3779B97F4A7C15
	slot, wanted := &v.recent[(word+uint64(group)<<32)*golden>>(64-recentBits)], groupWord{word, group + 1}
	known := *slot == wanted
	*slot = wanted
	return known
}

func (v *distinctValues) Grow(groups int) { v.last.Grow(groups) }

func (v *distinctValues) Update(groups []uint32, rows vec.Selection, args []*vec.Vector) {
	filters := !args[0].Type.InStrings() && len(rows) >= leastForRecent
	if filters && len(v.recent) == 0 {
		v.recent = append(v.recent, make([]groupWord, 1<<recentBits)...)
	}
	for _, row := range rows {
		group := groups[row]
		if filters && v.isRecent(group, args[0].Word(row)) {
			continue
		}
		v.scratch = appendDistinct(binary.LittleEndian.AppendUint32(v.scratch[:0], group), args[0], row)
		if v.unnumbered.Add(v.scratch); v.unnumbered.Full() {
			v.number()
		}
	}
	v.number()
}

func (v *distinctValues) number() {
	for _, entry := range v.unnumbered.Number(v.table) {
		if int(entry) == len(v.previous) {
			last := &v.last.of[binary.LittleEndian.Uint32(vec.AsBytes(v.table.At(entry)))]
			v.previous, *last = append(v.previous, *last), entry+1
		}
	}
}

func appendDistinct(dst []byte, v *vec.Vector, row int32) []byte {
	if !v.Type.InStrings() {
		start := len(dst)
		dst = binary.AppendVarint(append(dst, 0), vec.WordInt(v.Word(row)))
		dst[start] = byte(len(dst) - start - 1)
		return dst
	}
	text := v.Strings[row]
	if v.Type == vec.Interval { // a day and 24 hours are one value
		text = text[:calendar.IntervalLengthBytes]
	}
	if len(text) <= sha256.Size {
		return append(append(dst, byte(len(text))), text...)
	}
	digest := sha256.Sum256(vec.AsBytes(text))
	return append(append(append(dst, digestLength), digest[:]...), 0)
}

func (v *distinctValues) AppendState(dst []byte, group uint32) []byte {
	dst, _ = v.appendValues(dst, v.last.of[group], math.MaxInt)
	return dst
}

func (v *distinctValues) AppendChunk(dst []byte, group uint32) []byte {
	dst, v.last.of[group] = v.appendValues(dst, v.last.of[group], len(dst)+chunkBytes)
	return dst
}

func (v *distinctValues) appendValues(dst []byte, next uint32, end int) (_ []byte, rest uint32) {
	for dst = append(dst, listed); next != 0 && len(dst) < end; next = v.previous[next-1] {
		dst = append(dst, v.table.At(next - 1)[groupBytes:]...)
	}
	return dst, next
}

func (v *distinctValues) More(group uint32) bool { return v.last.of[group] != 0 }

func (v *distinctValues) Bytes() int { return v.table.Bytes() + 24*len(v.previous) + 4*len(v.last.of) }

func (v *distinctValues) Reset() {
	v.table.Reset()
	v.last.Reset()
	v.previous, v.recent = intern.Emptied(v.previous), v.recent[:0]
}

// AppendEmpty appends a function's state of no rows.
func AppendEmpty(dst []byte, f Function) []byte {
	a := f.NewAccumulator()
	a.Grow(1)
	return a.AppendState(dst, 0)
}
