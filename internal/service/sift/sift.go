// Package sift searches, filters, sorts and pages through rows of JSON in one pass, holding about one page of them.
//
// A page is named by the sort key of the row before it, so the last page of a million rows costs what the first does.
// The pages that several sieves have made of different rows merge into the page of all those rows.
package sift

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/data/vec"
)

const (
	// maxPageBytes of rows make a page, however few they are.
	maxPageBytes = 16 << 20
	// maxKeyBytes of a text or a position are in a sort key, which has to fit in an address.
	maxKeyBytes = 200
)

// A Question asks for one page.
type Question struct {
	Text    string   `json:"text"` // that some cell contains, in any letter case
	Filters []Filter `json:"filters"`
	Order   []Order  `json:"order"` // then by position
	Limit   int      `json:"limit"`

	Cursor   []byte `json:"cursor"`   // the page follows the row with this key
	Backward bool   `json:"backward"` // or ends before it
}

// An Order puts nulls last in either direction.
type Order struct {
	Field
	Descending bool `json:"descending"`
}

// A Row is one of a page.
type Row struct {
	Key  []byte `json:"key"`
	JSON []byte `json:"json"`

	// Of a row from a topic:
	Written int64 `json:"-"`
	Deleted bool  `json:"-"`
}

// A Page has the rows that are nearest to the cursor, the nearest first.
type Page struct {
	Rows    []Row `json:"rows"`
	Total   int64 `json:"total"`
	Matched int64 `json:"matched"`
	Passed  int64 `json:"passed"` // of those, the rows up to the cursor
	// Edge is the key beyond which rows have been left out, if any have.
	Edge []byte `json:"edge"`
}

// compare orders keys by their distance from the cursor.
func (q *Question) compare(a, b []byte) int {
	if q.Backward {
		return bytes.Compare(b, a)
	}
	return bytes.Compare(a, b)
}

// Merge adds the page that was made of other rows.
func (q *Question) Merge(p *Page, other Page) {
	p.Rows, p.Total, p.Matched, p.Passed = append(p.Rows, other.Rows...), p.Total+other.Total, p.Matched+other.Matched, p.Passed+other.Passed
	if other.Edge != nil && (p.Edge == nil || q.compare(other.Edge, p.Edge) < 0) {
		p.Edge = other.Edge
	}
	q.trim(p)
}

func (q *Question) trim(p *Page) (size int) {
	slices.SortFunc(p.Rows, func(a, b Row) int { return q.compare(a.Key, b.Key) })
	for i, row := range p.Rows {
		if i > 0 && (i == q.Limit || size+len(row.JSON) > maxPageBytes) {
			if last := p.Rows[i-1].Key; p.Edge == nil || q.compare(last, p.Edge) < 0 {
				p.Edge = last
			}
		}
		if p.Edge != nil && q.compare(row.Key, p.Edge) > 0 {
			p.Rows = slices.Delete(p.Rows, i, len(p.Rows))
			break
		}
		size += len(row.JSON)
	}
	return size
}

// InOrder returns a page's rows in the order that was asked for, and how many matching rows come before them.
func (q *Question) InOrder(p Page) (rows []Row, before int64) {
	if !q.Backward {
		return p.Rows, p.Passed
	}
	rows = slices.Clone(p.Rows)
	slices.Reverse(rows)
	return rows, p.Matched - p.Passed - int64(len(rows))
}

// A Sieve makes a page of the rows that it is shown.
type Sieve struct {
	*Question
	page Page
	size int

	text   string
	values [][]byte       // of the filters, as keys
	names  []string       // of the filters' fields, and then of the orders'
	cells  []gjson.Result // beside names
	key    []byte
}

// NewSieve takes a question with a positive limit.
func NewSieve(q *Question) *Sieve {
	s := &Sieve{Question: q, text: strings.ToLower(q.Text)}
	for _, f := range q.Filters {
		s.names, s.values = append(s.names, f.Name), append(s.values, f.key())
	}
	for _, o := range q.Order {
		s.names = append(s.names, o.Name)
	}
	s.cells = make([]gjson.Result, len(s.names))
	return s
}

// Matches reports whether a row has the text and passes the filters.
func (s *Sieve) Matches(row []byte) bool {
	clear(s.cells)
	missing, hasText := len(s.names), s.text == ""
	if missing == 0 && hasText {
		return true
	}
	gjson.Parse(vec.AsString(row)).ForEach(func(name, cell gjson.Result) bool {
		for i := range s.names {
			if s.names[i] == name.Str {
				s.cells[i], missing = cell, missing-1
			}
		}
		hasText = hasText || contains(cell, s.text)
		return missing > 0 || !hasText
	})
	for i := 0; hasText && i < len(s.Filters); i++ {
		if !s.passes(i) {
			return false
		}
	}
	return hasText
}

// Add borrows a row. Its Key is its position, which no other row has.
func (s *Sieve) Add(row Row) {
	if s.page.Total++; !s.Matches(row.JSON) {
		return
	}
	s.page.Matched++
	s.key = s.key[:0]
	for i, o := range s.Order {
		s.key = o.appendKey(s.key, s.cells[len(s.Filters)+i])
	}
	if s.key = appendPosition(s.key, row.Key); s.isPassed() {
		s.page.Passed++
	} else if s.isWithinEdge() {
		row.Key, row.JSON = bytes.Clone(s.key), bytes.Clone(row.JSON)
		s.page.Rows, s.size = append(s.page.Rows, row), s.size+len(row.JSON)
		if len(s.page.Rows) > 2*s.Limit || s.size > 2*maxPageBytes {
			s.size = s.trim(&s.page)
		}
	}
}

// Skips counts a row whose columns show that it is not on the page, which spares writing it. Any other row is for Add.
func (s *Sieve) Skips(position []byte, column func(name string) *vec.Vector, row int32) bool {
	if s.text != "" || len(s.Filters) > 0 {
		return false
	}
	s.key = s.key[:0]
	for _, o := range s.Order {
		cell, ok := cellOf(column(o.Name), row)
		if !ok {
			return false
		}
		s.key = o.appendKey(s.key, cell)
	}
	if s.key = appendPosition(s.key, position); s.isPassed() {
		s.page.Passed++
	} else if s.isWithinEdge() {
		return false
	}
	s.page.Total, s.page.Matched = s.page.Total+1, s.page.Matched+1
	return true
}

func appendPosition(key, position []byte) []byte {
	key = append(append(key, 0), position[:min(len(position), maxKeyBytes)]...)
	if len(position) > maxKeyBytes {
		return binary.BigEndian.AppendUint64(key, xxh3.Hash(position))
	}
	return key
}

func (s *Sieve) isPassed() bool { return s.Cursor != nil && s.compare(s.key, s.Cursor) <= 0 }

func (s *Sieve) isWithinEdge() bool { return s.page.Edge == nil || s.compare(s.key, s.page.Edge) < 0 }

// Page returns the page of the rows so far.
func (s *Sieve) Page() Page {
	s.size = s.trim(&s.page)
	return s.page
}
