package accumulate

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/goapi/guard"
)

// A result may be as large as any list or text in an expression.
const (
	maxListValues = 1_000_000
	maxListBytes  = 16 << 20
)

const errOverfull = guard.TooLarge("the result would have more than 1,000,000 values or 16 MiB of text; use a shorter window, a filter or distinct")

// list collects for list and string_agg. The summary is the size of the keys' values.
//
// With distinct, a key is a nullable value, and its note the sort key of its first row. Otherwise a key is
// a row's sort key, 0, its nullable value and the length of that in three bytes. So rows mostly go to the last leaf.
type list struct {
	distinct  bool
	ofText    bool
	joined    bool // string_agg
	separator string
}

const lengthBytes = 3

func (l list) appendKey(dst []byte, args []*vec.Vector, row int32) ([]byte, string) {
	if l.distinct {
		return appendNullable(dst, args[0], row), args[1].Strings[row]
	}
	dst = append(append(dst, args[1].Strings[row]...), 0)
	start := len(dst)
	dst = appendNullable(dst, args[0], row)
	length := min(len(dst)-start, 1<<(8*lengthBytes)-1)
	return append(dst, byte(length>>16), byte(length>>8), byte(length)), ""
}

func (l list) valueOf(e entry) []byte {
	if l.distinct {
		return e.key
	}
	end := len(e.key) - lengthBytes
	return e.key[end-(int(e.key[end])<<16|int(e.key[end+1])<<8|int(e.key[end+2])) : end]
}

// listSize is what the limits count.
type listSize struct{ values, textBytes uint64 }

func (l list) grown(s listSize, value []byte, count uint64) (_ listSize, fits bool) {
	if s.values += count; l.ofText {
		s.textBytes += count * uint64(len(value)-1+len(l.separator))
	}
	return s, s.values <= maxListValues && s.textBytes <= maxListBytes+uint64(len(l.separator))
}

func (l list) summarize(summary, raised []byte) (_ []byte, fits bool) {
	r := wire.NewReader(summary)
	size := listSize{r.Uvarint(), r.Uvarint()}
	for e := range entriesIn(raised) {
		if size, fits = l.grown(size, l.valueOf(e), 1); !fits {
			return nil, false
		}
	}
	return binary.AppendUvarint(binary.AppendUvarint(nil, size.values), size.textBytes), true
}

// gather's result is a nullable text for string_agg, and otherwise each nullable value behind its length.
func (l list) gather(dst []byte, f forest) (_ []byte, fits bool) {
	var size listSize
	var unsorted []byte
	var starts []uint32
	start := len(dst)
	for e := range f.entries() {
		if size, fits = l.grown(size, l.valueOf(e), e.count); !fits {
			return nil, false
		}
		if l.distinct {
			starts, unsorted = append(starts, uint32(len(unsorted))), e.append(unsorted)
			continue
		}
		for range e.count {
			dst = l.appendValue(dst, l.valueOf(e), len(dst) == start)
		}
	}
	at := func(start uint32) entry {
		e, _ := cutEntry(unsorted[start:])
		return e
	}
	slices.SortStableFunc(starts, func(a, b uint32) int { return bytes.Compare(at(a).note, at(b).note) })
	for i, start := range starts {
		dst = l.appendValue(dst, at(start).key, i == 0)
	}
	return dst, true
}

func (l list) appendValue(dst, value []byte, isFirst bool) []byte {
	switch {
	case !l.joined:
		return wire.AppendBytes(dst, value)
	case isFirst:
		return append(dst, value...)
	}
	return append(append(dst, l.separator...), value[1:]...)
}

func (l list) finish(result []byte, out *vec.Vector, row int32) error {
	if l.joined {
		setNullable(out, row, result)
	} else {
		setList(out, row, result)
	}
	return nil
}

// setList sets a row from nullable values behind their lengths. Without any it is null.
func setList(out *vec.Vector, row int32, values []byte) {
	start := int32(out.Items.Len())
	for r := wire.NewReader(values); r.More(); {
		setNullable(out.Items, out.Items.AddRow(), r.Bytes())
	}
	if out.Spans[row] = (vec.Span{Start: start, End: int32(out.Items.Len())}); len(values) == 0 {
		out.SetNull(row)
	}
}
