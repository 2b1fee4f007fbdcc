package operator

import (
	"bytes"

	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
)

// A Searchable is an Operator whose state holds a report's current rows.
type Searchable interface {
	// Searches returns that report and the fields of the rows, or nil if its rows are elsewhere.
	Searches() (*plan.Report, []expr.Field)
	// ShardOf returns the one shard that can have the rows of a group, if there is just one.
	ShardOf(group []byte, shards int) (shard int, only bool)
	// Search lists rows in the order of their positions. The context reads a snapshot.
	Search(c *Context, s *Search)
}

// maxExamined keys of a shard are looked at for one page, however few of them match.
const maxExamined = 100_000

// A Search is one query at work on one shard.
type Search struct {
	Page
	Filter [][]byte // by the report's by fields: the value as in a key, or nil for any
	From   []byte   // the first position
	Limit  int

	examined int
}

// A Page is one shard's answer, in the order of the rows' positions.
type Page struct {
	Rows []Found `json:"rows"`
	Next []byte  `json:"next"` // the first position that was not looked at; nil if there is none
}

// Found is a row as JSON.
type Found struct {
	Position []byte `json:"position"`
	Row      []byte `json:"row"`
}

// Admits reports whether the search goes on to a position, and else notes that as the next.
func (s *Search) Admits(position []byte) bool {
	s.examined++
	if s.Next == nil && (len(s.Rows) >= s.Limit || s.examined > maxExamined) {
		s.Next = bytes.Clone(position)
	}
	return s.Next == nil
}
