package processors

import (
	"strconv"

	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/intern"
	"github.com/weir/weir/internal/vec"
)

// A grouping gives each row the number of its group, from 0 and until the end of the commit.
//
// Each field is numbered by itself, so a string is hashed once however many reports group by it.
// Several fields are then numbered as pairs of numbers, and no key is built for any row.
type grouping interface {
	table
	numbers() []uint32 // by row
	groups() int
	appendKey(dst []byte, group uint32) []byte
	textBytes(group uint32) int // in its key
}

// A table is memory that grows during a commit.
type table interface {
	Bytes() int
	Reset()
}

type numbered struct{ byRow []uint32 }

func (*numbered) textBytes(uint32) int { return 0 }

func (n *numbered) numbers() []uint32 { return n.byRow }

// shared returns the grouping of that name which covers the selection, and builds it if there is none.
func (g *graph) shared(at *selection, name string, build func() grouping) grouping {
	for s := at; s != nil; s = s.parent {
		if found := s.groupings[name]; found != nil {
			return found
		}
	}
	built := build()
	at.groupings[name] = built
	g.tables = append(g.tables, built)
	return built
}

// groupBy returns a grouping by the expressions, and its name.
func (g *graph) groupBy(at *selection, by []*expr.Expr) (grouping, string) {
	if len(by) == 0 {
		return g.shared(g.root, "", func() grouping {
			all := new(oneGroup)
			g.step(func() { all.byRow = vec.Resize(all.byRow, g.batch.Rows) })
			return all
		}), ""
	}
	last, name := g.groupByField(at, by[len(by)-1])
	if len(by) == 1 {
		return last, name
	}
	first, firstName := g.groupBy(at, by[:len(by)-1])
	name = firstName + name
	return g.shared(at, name, func() grouping {
		p := &pairGroups{Words: intern.NewWords(), first: first, second: last}
		g.step(func() { p.number(at.rows, g.batch.Rows) })
		return p
	}), name
}

func (g *graph) groupByField(at *selection, e *expr.Expr) (grouping, string) {
	v, name := g.value(at, e), strconv.Quote(e.Canonical())
	return g.shared(at, name, func() grouping {
		if e.Type() == vec.String {
			t := &textGroups{Strings: intern.NewStrings()}
			g.step(func() { t.number(v.vector, at.rows, g.batch.Rows) })
			return t
		}
		w := &wordGroups{Words: intern.NewWords()}
		g.step(func() { w.number(v.vector, at.rows, g.batch.Rows) })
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

type textGroups struct {
	numbered
	*intern.Strings
}

func (t *textGroups) number(v *vec.Vector, rows vec.Selection, size int) {
	t.byRow = vec.Resize(t.byRow, size)
	for _, row := range rows {
		if v.IsNull(row) {
			t.byRow[row] = nullGroup
			continue
		}
		t.byRow[row] = 1 + t.Number(v.Strings[row])
	}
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
		return appendNullKey(dst)
	}
	return appendTextKey(dst, t.At(group-1))
}

type wordGroups struct {
	numbered
	*intern.Words
}

func (w *wordGroups) number(v *vec.Vector, rows vec.Selection, size int) {
	w.byRow = vec.Resize(w.byRow, size)
	for _, row := range rows {
		if v.IsNull(row) {
			w.byRow[row] = nullGroup
			continue
		}
		w.byRow[row] = 1 + w.Number(v.Word(row))
	}
}

func (w *wordGroups) groups() int { return 1 + w.Len() }

func (w *wordGroups) appendKey(dst []byte, group uint32) []byte {
	if group == nullGroup {
		return appendNullKey(dst)
	}
	return appendWordKey(dst, w.At(group-1))
}

type pairGroups struct {
	numbered
	*intern.Words
	first, second grouping
}

func pair(first, second uint32) uint64 { return uint64(first)<<32 | uint64(second) }

func (p *pairGroups) number(rows vec.Selection, size int) {
	p.byRow = vec.Resize(p.byRow, size)
	first, second := p.first.numbers(), p.second.numbers()
	for _, row := range rows {
		p.byRow[row] = p.Number(pair(first[row], second[row]))
	}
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
