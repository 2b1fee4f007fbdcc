package operator

import (
	"bytes"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
)

// A Searchable is an Operator whose state may hold its node's current rows.
type Searchable interface {
	// Holds describes those rows. It returns nil if the node's rows are elsewhere.
	Holds(s *plan.Stage) *Held
	// OnlyShard returns the one shard that can have the rows that pass a Search.Filter, if there is just one.
	OnlyShard(filter [][]byte, env *Env) (shard int, only bool)
	// Search lists rows in the order of their positions. The context reads a snapshot.
	Search(c *Context, s *Search)
}

// Held describes a node's current rows.
type Held struct {
	Fields []expr.Field
	Key    []expr.Field // what they can be filtered by
}

// Holder returns the stage whose state has a node's current rows, or nil. A node that was planned a second time,
// for its changing readers, has two. The first is the one that writes its topic.
func Holder(job *plan.Job, node string) (*plan.Stage, *Held) {
	for _, stage := range job.Stages {
		if op, ok := stage.Origin.(Searchable); ok && stage.Node == node {
			if held := op.Holds(stage); held != nil {
				return stage, held
			}
		}
	}
	return nil, nil
}

// ByFields returns the fields of a report's groups.
func ByFields(r *plan.Report) (fields []expr.Field) {
	for _, by := range r.By {
		fields = append(fields, expr.Field{Name: by.Name, Type: by.Expr.Type(), Slot: by.Slot})
	}
	return fields
}

// maxExamined keys of a shard are looked at for one page, however few of them match.
const maxExamined = 100_000

// A Search is one query at work on one shard.
type Search struct {
	Page
	Filter [][]byte // beside Held.Key: the value as in a key, or nil for any
	From   []byte   // the first position
	Limit  int
	// Visit, if it is set, is lent each row in place of the page, and Limit has no effect.
	Visit func(position, row []byte)
	// Skips, if it is set, may turn a row down by its columns, before it is written for Visit.
	Skips func(position []byte, column func(name string) *vec.Vector, row int32) bool

	examined int
}

// A Page is one shard's answer, in the order of the rows' positions.
type Page struct {
	Rows []Found `json:"rows"`
	Next []byte  `json:"next"` // the first position that was not looked at; nil if there is none
	// CatchingUp says that the node is still being built, so that its rows may never have been true. There are none then.
	CatchingUp bool `json:"catchingUp,omitempty"`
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

// Add copies a row to the page.
func (s *Search) Add(position, row []byte) {
	if s.Visit != nil {
		s.Visit(position, row)
		return
	}
	s.Rows = append(s.Rows, Found{Position: bytes.Clone(position), Row: bytes.Clone(row)})
}

// Adder returns a function that adds a row of the batch that a writer is using.
func (s *Search) Adder(w *batch.Writer) func(position []byte, row int32) {
	column := w.Column
	return func(position []byte, row int32) {
		if s.Skips == nil || !s.Skips(position, column, row) {
			s.Add(position, w.Current(row))
		}
	}
}

// Passes reports whether the fields of a key have the wanted values.
func (s *Search) Passes(fields [][]byte) bool {
	for i, wanted := range s.Filter {
		if wanted != nil && !bytes.Equal(wanted, fields[i]) {
			return false
		}
	}
	return true
}

// Prefix joins the first values of a filter, as far as they are all given. whole says that none is missing.
func Prefix(filter [][]byte) (prefix []byte, whole bool) {
	for _, value := range filter {
		if value == nil {
			return prefix, false
		}
		prefix = append(prefix, value...)
	}
	return prefix, true
}
