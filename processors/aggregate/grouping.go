package aggregate

import (
	"strconv"

	"github.com/weir/weir/internal/data/intern"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/keyspace"
)

// A grouping gives each row the number of its group, from 0 and until the end of the commit.
//
// Each field is numbered by itself, so a string is hashed once however many reports group by it.
// Several fields are then numbered as pairs of numbers, and no key is built for any row.
type grouping interface {
	flow.Buffer
	numbers() []uint32 // by row
	groups() int
	appendKey(dst []byte, group uint32) []byte
	textBytes(group uint32) int // in its key
}

type numbered struct{ byRow []uint32 }

func (*numbered) textBytes(uint32) int { return 0 }

func (n *numbered) numbers() []uint32 { return n.byRow }

// groupBy returns a grouping by the expressions, and its name.
func groupBy(f *flow.Flow, at *flow.Selection, by []*expr.Expr) (grouping, string) {
	if len(by) == 0 {
		return flow.Shared(f, f.Root, "", func() grouping {
			all := new(oneGroup)
			f.Effect(func() { all.byRow = vec.Resize(all.byRow, f.Batch.Rows) })
			return all
		}), ""
	}
	last, name := groupByField(f, at, by[len(by)-1])
	if len(by) == 1 {
		return last, name
	}
	first, firstName := groupBy(f, at, by[:len(by)-1])
	name = firstName + name
	return flow.Shared(f, at, name, func() grouping {
		p := &pairGroups{Words: intern.NewWords(), first: first, second: last}
		f.Effect(func() { p.number(at.Rows, f.Batch.Rows) })
		return p
	}), name
}

func groupByField(f *flow.Flow, at *flow.Selection, e *expr.Expr) (grouping, string) {
	v, name := f.Value(at, e), strconv.Quote(e.Canonical())
	return flow.Shared(f, at, name, func() grouping {
		if e.Type().InStrings() {
			t := &textGroups{Strings: intern.NewStrings()}
			f.Effect(func() { t.number(v.Vector, at.Rows, f.Batch.Rows) })
			return t
		}
		w := &wordGroups{Words: intern.NewWords()}
		f.Effect(func() { w.number(v.Vector, at.Rows, f.Batch.Rows) })
		return w
	}), name
}

// oneGroup never writes its numbers, which stay 0.
type oneGroup struct{ numbered }

func (*oneGroup) groups() int                           { return 1 }
func (*oneGroup) appendKey(dst []byte, _ uint32) []byte { return dst }
func (*oneGroup) Bytes() int                            { return 0 }
func (*oneGroup) Reset()                                {}

// nullGroup comes before the values of a field.
const nullGroup = 0

// nullable numbers the rows by one field.
type nullable struct {
	numbered
	present vec.Selection
}

// withoutNulls numbers the rows whose field is null, and returns the others.
func (n *nullable) withoutNulls(v *vec.Vector, rows vec.Selection, size int) vec.Selection {
	if n.byRow = vec.Resize(n.byRow, size); !v.HasNulls() {
		return rows
	}
	n.present = n.present[:0]
	for _, row := range rows {
		if n.byRow[row] = nullGroup; !v.IsNull(row) {
			n.present = append(n.present, row)
		}
	}
	return n.present
}

func (n *nullable) skipNullGroup(rows vec.Selection) {
	for _, row := range rows {
		n.byRow[row]++
	}
}

type textGroups struct {
	nullable
	*intern.Strings
}

func (t *textGroups) number(v *vec.Vector, rows vec.Selection, size int) {
	rows = t.withoutNulls(v, rows, size)
	t.NumberRows(v.Strings, rows, t.byRow)
	t.skipNullGroup(rows)
}

func (t *textGroups) groups() int { return 1 + t.Len() }

func (t *textGroups) textBytes(group uint32) int {
	if group == nullGroup {
		return 0
	}
	return len(t.At(group - 1))
}

func (t *textGroups) appendKey(dst []byte, group uint32) []byte {
	if group == nullGroup {
		return keyspace.AppendNull(dst)
	}
	return keyspace.AppendText(dst, t.At(group-1))
}

type wordGroups struct {
	nullable
	*intern.Words
	words []uint64 // by row
}

func (w *wordGroups) number(v *vec.Vector, rows vec.Selection, size int) {
	rows, w.words = w.withoutNulls(v, rows, size), vec.Resize(w.words, size)
	for _, row := range rows {
		w.words[row] = v.Word(row)
	}
	w.NumberRows(w.words, rows, w.byRow)
	w.skipNullGroup(rows)
}

func (w *wordGroups) groups() int { return 1 + w.Len() }

func (w *wordGroups) appendKey(dst []byte, group uint32) []byte {
	if group == nullGroup {
		return keyspace.AppendNull(dst)
	}
	return keyspace.AppendWord(dst, w.At(group-1))
}

type pairGroups struct {
	numbered
	*intern.Words
	first, second grouping
	pairs         []uint64 // by row
}

func pair(first, second uint32) uint64 { return uint64(first)<<32 | uint64(second) }

func (p *pairGroups) number(rows vec.Selection, size int) {
	p.byRow, p.pairs = vec.Resize(p.byRow, size), vec.Resize(p.pairs, size)
	first, second := p.first.numbers(), p.second.numbers()
	for _, row := range rows {
		p.pairs[row] = pair(first[row], second[row])
	}
	p.NumberRows(p.pairs, rows, p.byRow)
}

func (p *pairGroups) groups() int { return p.Len() }

func (p *pairGroups) split(group uint32) (first, second uint32) {
	w := p.At(group)
	return uint32(w >> 32), uint32(w)
}

func (p *pairGroups) textBytes(group uint32) int {
	first, second := p.split(group)
	return p.first.textBytes(first) + p.second.textBytes(second)
}

func (p *pairGroups) appendKey(dst []byte, group uint32) []byte {
	first, second := p.split(group)
	return p.second.appendKey(p.first.appendKey(dst, first), second)
}
