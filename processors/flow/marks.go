package flow

import (
	"encoding/binary"
	"slices"
	"sort"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
)

// A path names a row of a running batch: its number in the batch, and then its place among the rows that
// each expansion on its way has made of its parent. Every flow gets its rows in the order of their paths.
type path []int32

// marks say how far a batch has come in one flow, by one route through the unions and expansions.
//
// They name rows, and do not count them. So they stay true if a step has meanwhile changed its mind
// about some other row, as a filter after a lookup does when the table changes.
type marks struct {
	done   path     // the last row that has had its effects
	failed path     // the last row of the flow above that the reader has rejected
	below  []*marks // by reader

	reader uint32 // whose they are, while they are adopted
}

func (m *marks) reset() {
	m.done, m.failed = m.done[:0], m.failed[:0]
	for _, below := range m.below {
		below.reset()
	}
}

func (m *marks) of(reader int) *marks {
	for len(m.below) <= reader {
		m.below = append(m.below, new(marks))
	}
	return m.below[reader]
}

// append encodes the marks. This is a stored format.
func (m *marks) append(dst []byte) []byte {
	for _, p := range []path{m.done, m.failed} {
		dst = binary.AppendUvarint(dst, uint64(len(p)))
		for _, step := range p {
			dst = binary.AppendUvarint(dst, uint64(step))
		}
	}
	dst = binary.AppendUvarint(dst, uint64(len(m.below)))
	for _, below := range m.below {
		dst = below.append(dst)
	}
	return dst
}

func (m *marks) read(r *wire.Reader) {
	for _, p := range []*path{&m.done, &m.failed} {
		for n := r.Uvarint(); n > 0 && r.More(); n-- {
			*p = append(*p, int32(r.Uvarint()))
		}
	}
	for reader, n := 0, int(r.Uvarint()); reader < n && r.More(); reader++ {
		m.of(reader).read(r)
	}
}

// appendPath appends the path of one of the batch's rows.
func (f *Flow) appendPath(dst path, row int32) path {
	if f.pathOf == nil {
		return append(dst, row)
	}
	return f.pathOf(dst, row)
}

// isAfter reports whether a row comes after a mark.
func (f *Flow) isAfter(row int32, mark path) bool {
	f.scratch = f.appendPath(f.scratch[:0], row)
	return slices.Compare(f.scratch, mark) > 0
}

// countUpTo returns how many of the rows a mark covers.
func (f *Flow) countUpTo(rows vec.Selection, mark path) int {
	if len(rows) == 0 || f.isAfter(rows[0], mark) {
		return 0
	}
	return sort.Search(len(rows), func(i int) bool { return f.isAfter(rows[i], mark) })
}

// reject is Checks.Reject for a reader. It leaves out the rows that were rejected before the batch yielded.
func (m *marks) reject(c *Checks) {
	c.Failures.Settle()
	c.Failures = slices.DeleteFunc(c.Failures, func(f vec.Failure) bool { return !c.flow.isAfter(f.Row, m.failed) })
	if n := len(c.Failures); n > 0 {
		m.failed = c.flow.appendPath(m.failed[:0], c.Failures[n-1].Row)
		c.Reject()
	}
}
