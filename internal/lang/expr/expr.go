// Package expr compiles SQL expressions into loops over columns.
//
// Package syntax parses text into nodes. The checker binds each node to a typed term, and
// folds those whose operands are all constant. Terms are shared and read-only; an Evaluator turns
// them into steps that own their buffers.
package expr

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/syntax"
)

// The limits are far above what people write. They bound the stack, and the vectors a worker holds.
const (
	maxStringBytes = 16 << 20  // of a result: as much as a record may have
	maxListItems   = 1_000_000 // so that a batch's elements can be numbered in 31 bits
)

// A Field is a name that an expression may use.
type Field struct {
	Name      string
	Type      vec.Type
	Slot      int
	Canonical string // what the field's value is made from
}

// An Aggregate is one call of an aggregate function.
type Aggregate struct {
	Func        string
	Arg, Filter *Expr // over Scope.Input; either may be nil
	By          *Expr // the second argument, as of arg_min or corr
	Distinct    bool
	Fractions   []float64      // of a quantile; those with a minus sign count from the greatest value
	Separator   string         // of string_agg
	User        Implementation // nil for a built-in
	Type        vec.Type
	Canonical   string

	// Ordered says that the result depends on the rows' order: by Order, then by event time, then as they were read.
	Ordered    bool
	Order      []SortKey
	KeepsNulls bool // rows count even if their Arg is null

	written string // the call without its filter
}

// A SortKey is one item of the order by inside an aggregate.
type SortKey struct {
	Expr                   *Expr
	Descending, NullsFirst bool
}

// Inputs lists all that the call reads: Arg, By, the keys of Order and Filter, as far as it has them.
func (a Aggregate) Inputs() []*Expr {
	inputs := []*Expr{a.Arg, a.By}
	for _, key := range a.Order {
		inputs = append(inputs, key.Expr)
	}
	return slices.DeleteFunc(append(inputs, a.Filter), func(e *Expr) bool { return e == nil })
}

// An Over aggregates a column across one window's groups. Its expressions read Scope.Fields.
type Over struct {
	Aggregate
	Partition []Field
	Canonical string
}

// A Lag is a column's value in an earlier window of the same group.
type Lag struct {
	Field     Field
	Earlier   func(t int64) int64 // the time that much before t, or the least int64 if there is none
	Longest   time.Duration       // that it can reach back
	Canonical string
}

// A Scope is what an expression can refer to.
type Scope struct {
	Fields []Field
	Zone   *time.Location // UTC if nil

	Input     []Field             // what names mean inside an aggregate
	Aggregate func(Aggregate) int // gives the call its result slot; nil where aggregates are not allowed
	Over      func(Over) int      // likewise
	Lag       func(Lag) int

	// Bound returns what a node of kind syntax.Bound stands for. A query's planner resolves names itself.
	Bound func(*syntax.Node) *Expr

	// What a Go user has added, under names that CheckUserName allows.
	Functions  map[string]UserFunction
	Aggregates map[string]UserAggregate
}

// An Error is one fault in an expression's text.
type Error = syntax.Error

// An Expr is a compiled expression. It is safe for concurrent use.
type Expr struct {
	text string
	root *term
}

// Compile parses and checks text. It returns the first syntax error, or else every other error.
func Compile(text string, scope Scope) (*Expr, []Error) {
	tree, err := syntax.ParseExpression(text)
	if err != nil {
		return nil, []Error{*err}
	}
	e, faults := CompileNode(text, tree, scope)
	if e != nil {
		e.text = strings.TrimSpace(text)
	}
	return e, faults
}

// CompileNode checks a tree that was parsed from a part of source.
func CompileNode(source string, tree *syntax.Node, scope Scope) (*Expr, []Error) {
	scope.Zone = cmp.Or(scope.Zone, time.UTC)
	c := checker{source: source, scope: scope, functions: functionsFor(scope), aggregates: aggregateFunctions()}
	c.addUsers()
	root := c.check(tree)
	if root == nil {
		slices.SortStableFunc(c.errors, func(a, b Error) int { return cmp.Compare(a.Offset, b.Offset) })
		return nil, c.errors
	}
	return &Expr{text: root.text, root: root}, nil
}

// Ref returns the expression that is just f.
func Ref(f Field) *Expr { return &Expr{text: f.Name, root: fieldTerm(f)} }

// IsAggregate reports whether a function's name in lower case is an aggregate's.
func (s Scope) IsAggregate(name string) bool {
	c := checker{scope: s, functions: map[string]function{}, aggregates: aggregateFunctions()}
	c.addUsers()
	return c.aggregates[c.keyOf(name)].bind != nil
}

// Knows reports whether a name in lower case is a function's or an aggregate's.
func (s Scope) Knows(name string) bool {
	c := checker{scope: s, functions: functionsFor(s), aggregates: aggregateFunctions()}
	c.addUsers()
	return c.knows(c.keyOf(name))
}

// Constant returns the value, as a vector of one row, if it is the same for all rows. Else it is nil.
func (e *Expr) Constant() *vec.Vector { return e.root.constant }

// ParseInterval returns the parts of an interval's text, such as "1 day 2 hours".
func ParseInterval(text string) (months, days int64, clock time.Duration, err error) {
	iv, err := parseInterval(text)
	return iv.Months, iv.Days, time.Duration(iv.Nanos), err
}

// Type returns the type of the result.
func (e *Expr) Type() vec.Type { return e.root.typ }

// Text returns the expression as it was written.
func (e *Expr) Text() string { return e.text }

// Fallible reports whether the expression can fail a row.
func (e *Expr) Fallible() bool { return e.root.fallible }

// Canonical returns a normal form of bounded size, in which each field is replaced by its own
// Canonical. Spacing, letter case, synonyms and slots make no difference to it; the time zone does,
// where it matters. Fingerprints of stored state are made from it, so it must never change.
func (e *Expr) Canonical() string { return e.root.canonical }

// Slots returns the columns that Eval reads, in ascending order.
func (e *Expr) Slots() []int {
	slots := e.root.appendSlots(nil)
	slices.Sort(slots)
	return slices.Compact(slots)
}
