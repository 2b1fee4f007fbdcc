// Package bind turns a parsed query into relational algebra: it resolves names, checks types, makes joins of
// subqueries and pushes conditions down. It knows nothing of time or state, so it is the same for every kind of view.
package bind

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/syntax"
)

// The limits count a named query or an alias each time that it is used, so that a short text cannot take long.
const (
	maxTables  = 500
	maxColumns = 20_000
	maxTerms   = 200_000
	maxItems   = 4000 // of one select

	columnsPerTerm = 100 // looking through that many takes about as long as a term
	termsPerQuery  = 50  // and that many terms as long as a subquery
)

// A Catalog is what a query can name.
type Catalog struct {
	Scope expr.Scope // for its zone and functions
	Find  func(name string) (Node, error)
	// Finite says that the input ends, so that rows can be sorted. Printed leaves a last limit without an order to the caller.
	Finite, Printed bool
	// Changing says that rows may be taken back, and come in no order of time.
	Changing bool
}

// A Node is one of the job's, under its proper name.
type Node struct {
	Name   string
	Fields []expr.Field
	Key    []expr.Field // in which no two of its rows agree; nil if none is known
}

// A Query is a bound query.
type Query struct {
	Text     string
	Root     Relation
	Columns  []Column // by number
	Output   []Output
	ReadsNow bool

	Order         []syntax.OrderItem // for printing, if the rows are not Sorted
	Sorted        bool
	Limit, Offset int64 // left to the caller; Limit is -1 for none

	scope expr.Scope
}

// A Column is any value that a relation's rows have.
type Column struct {
	Name string
	Type vec.Type
}

// An Output is a column of a query's result.
type Output struct {
	Name   string
	Column int
}

// A Fault unwinds the binder, or a planner, from the first thing that is wrong with a query.
type Fault struct {
	Offset int
	Err    error
}

func (f *Fault) Error() string { return f.Err.Error() }
func (f *Fault) Unwrap() error { return f.Err }

// Fail panics with a Fault.
func Fail(offset int, format string, args ...any) { panic(&Fault{offset, fmt.Errorf(format, args...)}) }

// Catch is deferred to turn a Fail into a result.
func Catch(into **Fault) {
	switch cause := recover().(type) {
	case nil:
	case *Fault:
		*into = cause
	default:
		panic(cause)
	}
}

type binder struct {
	*Query
	catalog       Catalog
	named         *namedQuery // the innermost
	tables, terms int
}

// Bind parses and binds a query.
func Bind(text string, catalog Catalog) (_ *Query, fault *Fault) {
	tree, err := syntax.ParseQuery(text)
	if err != nil {
		return nil, &Fault{err.Offset, err}
	}
	defer Catch(&fault)
	b := binder{Query: &Query{Text: text, Limit: -1, scope: catalog.Scope}, catalog: catalog}
	result := b.query(tree, nil, true)
	b.Root, b.Output = result.Relation, result.columns
	return b.Query, nil
}

// Compile checks an expression of the query. value gives its columns, or nil for Now where that has no value, and aggregate, which may be nil, its aggregates' slots.
func (q *Query) Compile(n *syntax.Node, value func(column int) *expr.Expr, aggregate func(expr.Aggregate) int) *expr.Expr {
	scope := q.scope
	scope.Aggregate = aggregate
	scope.Bound = func(n *syntax.Node) *expr.Expr {
		e := value(n.Column)
		if e == nil {
			refuseNow(n)
		}
		return e
	}
	e, faults := expr.CompileNode(q.Text, n, scope)
	if len(faults) > 0 {
		panic(&Fault{faults[0].Offset, faults[0]})
	}
	return e
}

// Check compiles an expression only to learn of it.
func (q *Query) Check(n *syntax.Node) *expr.Expr {
	return q.Compile(n, func(column int) *expr.Expr {
		if column == Now {
			return expr.Ref(expr.Field{Name: "now()", Type: vec.Time, Canonical: "now()"})
		}
		return expr.Ref(expr.Field{Name: q.Columns[column].Name, Type: q.Columns[column].Type, Canonical: "#" + strconv.Itoa(column)})
	}, func(expr.Aggregate) int { return 0 })
}

// TextOf returns an expression as it was written, short enough for a message.
func (q *Query) TextOf(n *syntax.Node) string { return syntax.Shorten(q.Text[n.Start:n.End]) }

// Ref returns the expression that is a column, at the place of at.
func Ref(at *syntax.Node, column int) *syntax.Node {
	return &syntax.Node{Kind: syntax.Bound, Column: column, Start: at.Start, End: at.End}
}

// Convert casts an expression unless it has that type.
func (q *Query) Convert(n *syntax.Node, to vec.Type) *syntax.Node {
	if q.Check(n).Type() == to {
		return n
	}
	return syntax.Template(n, "cast(_0 as "+to.String()+")", n)
}

// CommonType returns the type that two values become when they meet.
func (q *Query) CommonType(a, b *syntax.Node) vec.Type {
	either := syntax.Template(b, "coalesce(_0, _1)", a, b)
	defer func() {
		if cause := recover(); cause != nil {
			Fail(b.Start, "%s is of type %s, which does not go with the %s of %s; cast one of them", q.TextOf(b), q.Check(b).Type(), q.Check(a).Type(), q.TextOf(a))
		}
	}()
	return q.Check(either).Type()
}

// Count returns the value of a constant that is a whole number.
func (q *Query) Count(n *syntax.Node, what string) int64 {
	value := q.Check(n).Constant()
	if value == nil || value.Type != vec.Int || value.IsNull(0) {
		Fail(n.Start, "%s must be a whole number that is the same for all rows", what)
	}
	return value.Ints[0]
}

// ConstantText returns a constant text, or a constant interval as text. It is empty for anything else.
func (q *Query) ConstantText(n *syntax.Node) string {
	if n.Kind == syntax.Interval || n.Kind == syntax.String {
		return n.Value
	}
	if !IsConstant(n) || !slices.Contains([]vec.Type{vec.Interval, vec.String}, q.Check(n).Type()) {
		return ""
	}
	if text := q.Check(q.Convert(n, vec.String)).Constant(); text != nil && !text.IsNull(0) {
		return text.Strings[0]
	}
	return ""
}

// spend counts a term, for which some columns had to be looked through.
func (b *binder) spend(at *syntax.Node, columns int) {
	if b.terms += 1 + columns/columnsPerTerm; b.terms > maxTerms {
		Fail(at.Start, "with its aliases and named queries written out, a query may have at most %d terms", maxTerms)
	}
}

func (b *binder) newColumn(at int, name string, t vec.Type) int {
	if len(b.Columns) == maxColumns {
		Fail(at, "a query may have at most %d columns in all its parts", maxColumns)
	}
	b.Columns = append(b.Columns, Column{name, t})
	return len(b.Columns) - 1
}

func (b *binder) define(name string, e *syntax.Node) Definition {
	return Definition{b.newColumn(e.Start, name, b.Check(e).Type()), e}
}

// compute returns the column that has an expression's value, and adds it to a relation if there is none.
func (b *binder) compute(r *Relation, name string, e *syntax.Node) int {
	if e.Kind == syntax.Bound && e.Column != Now {
		return e.Column
	}
	d := b.define(name, e)
	*r = &Compute{From{*r}, d}
	return d.Column
}

// A result is a bound query or subquery.
type result struct {
	Relation
	columns []Output
}

func (r result) refs(at *syntax.Node) (refs []*syntax.Node) {
	for _, c := range r.columns {
		refs = append(refs, Ref(at, c.Column))
	}
	return refs
}

func place(offset int) *syntax.Node { return &syntax.Node{Start: offset, End: offset} }

// rewrite replaces each largest part of an expression for which replace gives something.
func rewrite(n *syntax.Node, replace func(*syntax.Node) *syntax.Node) *syntax.Node {
	if other := replace(n); other != nil {
		return other
	}
	return n.Map(func(child *syntax.Node) *syntax.Node { return rewrite(child, replace) })
}

// Substitute replaces the columns that are defined by their definitions.
func Substitute(n *syntax.Node, definitions ...Definition) *syntax.Node {
	return rewrite(n, func(n *syntax.Node) *syntax.Node {
		if i := slices.IndexFunc(definitions, func(d Definition) bool { return n.Kind == syntax.Bound && d.Column == n.Column }); i >= 0 {
			return definitions[i].Expr
		}
		return nil
	})
}

func indexOf(definitions []Definition, e *syntax.Node) int {
	return slices.IndexFunc(definitions, func(d Definition) bool { return syntax.Equal(d.Expr, e) })
}
