// Package syntax parses expressions and queries in DuckDB's dialect of SQL. It knows no names and no types.
package syntax

import (
	"fmt"
	"strings"
)

// The limits are far above what people write. They bound the stack, and the time that checking takes.
const (
	maxTextBytes  = 256 << 10 // leaves room for long lists after "in"
	maxNesting    = 200
	maxQueryTerms = 20_000

	// MaxTerms is the most operators and operands of one expression.
	MaxTerms = 5000
)

// ErrTooManyTerms is the error past MaxTerms.
var ErrTooManyTerms = fmt.Errorf("an expression may have at most %d operators and operands", MaxTerms)

// An Error is one fault in a text.
type Error struct {
	Offset  int // in bytes
	Message string
	Name    string // the unknown field, if that is the fault
}

func (e Error) Error() string { return e.Message }

// A Kind says what a node is.
type Kind uint8

// The kinds of node.
const (
	Operator Kind = iota
	Call
	Name
	QuotedName
	Number
	String
	Keyword // null, true or false
	Interval
	Star
	Subquery  // its value is "scalar", "exists", or a comparison and "any" or "all"; "in" is "= any"
	Bound     // a name that a planner has resolved to its Column
	Parameter // of a lambda, which is the operator "lambda" of its parameters and its body
)

// A Node is a piece of an expression. Each construct has one form: "a not in (b)" is not(in(a, b)).
type Node struct {
	Kind       Kind
	Value      string // the operator, function, name or literal
	Args       []*Node
	Start, End int // in the text

	Table  string // before a name or a star
	Column int
	Target Type // of a cast
	Query  *Query

	// Of a call:
	Distinct    bool
	Order       []OrderItem
	IgnoreNulls bool
	Filter      *Node
	Over        *Window
}

// A Type is the target of a cast, as the text has it.
type Type struct {
	Name    string
	Numbers []string // in parentheses after the name
	Lists   int      // how many times it is made a list
}

// An OrderItem is one key of an order.
type OrderItem struct {
	Expr       *Node
	Descending bool
	NullsFirst bool
}

// A Window is what follows over.
type Window struct {
	Start     int
	Name      string // of a window that it extends, or that it is
	Partition []*Node
	Order     []OrderItem
	Frame     *Frame // nil for the default
}

// A Frame is the rows around the current one that a window function sees.
type Frame struct {
	Unit       string // rows, range or groups
	Start, End FrameBound
}

// A FrameBound is one end of a frame.
type FrameBound struct {
	Side   string // preceding, current or following
	Offset *Node  // nil for unbounded, and for the current row
}

// ParseExpression parses a text that is one expression.
func ParseExpression(text string) (*Node, *Error) {
	p, err := newParser(text, false)
	if err != nil {
		return nil, err
	}
	tree := p.expression()
	if p.next().kind != endToken {
		p.expected("an operator or the end of the expression")
	}
	return tree, p.err
}

// ParseQuery parses a text that is one query.
func ParseQuery(text string) (*Query, *Error) {
	p, err := newParser(text, true)
	if err != nil {
		return nil, err
	}
	q := p.query()
	p.refuseForeign()
	if p.accept(";") && p.next().kind != endToken {
		p.fail(p.next().start, "there can be only one query; name the others with \"with\", or make each a view")
	} else if p.next().kind != endToken {
		p.expected("the next clause or the end of the query")
	}
	return q, p.err
}

func newParser(text string, isQuery bool) (*parser, *Error) {
	p := &parser{source: text, isQuery: isQuery}
	if len(text) > maxTextBytes {
		return nil, &Error{Message: fmt.Sprintf("%s may have at most %d KiB", map[bool]string{true: "a query", false: "an expression"}[isQuery], maxTextBytes>>10)}
	}
	var err *Error
	if p.tokens, err = tokenize(text, isQuery); err == nil && len(p.tokens) == 1 {
		err = &Error{Message: "the " + p.subject() + " is empty"}
	}
	return p, err
}

// Shorten cuts text to what a message can show.
func Shorten(text string) string {
	const longest = 100
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "…"
}
