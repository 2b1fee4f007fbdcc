package expr

import (
	"fmt"
	"slices"
)

type nodeKind uint8

const (
	operatorNode nodeKind = iota
	callNode
	nameNode
	quotedNameNode
	numberNode
	stringNode
	keywordNode // null, true or false
	intervalNode
	starNode
)

// A node is a piece of syntax. Each construct has one form: "a not in (b)" is not(in(a, b)).
type node struct {
	kind       nodeKind
	value      string // the operator, function, name or literal
	args       []*node
	filter     *node // of a call
	over       *node // likewise; its args are the partition's keys
	distinct   bool
	target     writtenType // of a cast
	start, end int
}

// A parser descends through PostgreSQL's levels of precedence. At its first error it skips to the
// end of the text, which unwinds it without a check at every call.
type parser struct {
	source    string
	tokens    []token // those left
	taken     int     // where the last token taken ended
	depth     int
	operators int
	err       *Error
}

func parse(text string) (*node, *Error) {
	tokens, err := tokenize(text)
	if err != nil {
		return nil, err
	}
	if len(tokens) == 1 {
		return nil, &Error{Message: "the expression is empty"}
	}
	p := parser{source: text, tokens: tokens}
	tree := p.expression()
	if p.next().kind != endToken {
		p.expected("an operator or the end of the expression")
	}
	return tree, p.err
}

func (p *parser) next() token { return p.tokens[0] }

func (p *parser) take() token {
	t := p.next()
	if t.kind != endToken {
		p.tokens, p.taken = p.tokens[1:], t.end
	}
	return t
}

// at reports whether these keywords or symbols come next.
func (p *parser) at(values ...string) bool {
	for i, value := range values {
		if t := p.tokens[i]; t.value != value || t.kind != wordToken && t.kind != symbolToken {
			return false
		}
	}
	return true
}

func (p *parser) atAny(values ...string) bool {
	return slices.ContainsFunc(values, func(value string) bool { return p.at(value) })
}

func (p *parser) accept(values ...string) bool {
	if !p.at(values...) {
		return false
	}
	for range values {
		p.take()
	}
	return true
}

func (p *parser) expect(value string) {
	if !p.accept(value) {
		p.expected(fmt.Sprintf("%q", value))
	}
}

func (p *parser) expected(what string) {
	if t := p.next(); t.kind == endToken {
		p.fail(t.start, "expected %s, but the expression ends", what)
	} else {
		p.fail(t.start, "expected %s, found %s", what, shorten(p.source[t.start:t.end]))
	}
}

func (p *parser) fail(offset int, format string, args ...any) {
	if p.err == nil {
		p.err = &Error{Offset: offset, Message: fmt.Sprintf(format, args...)}
	}
	p.tokens = p.tokens[len(p.tokens)-1:]
}

// operator makes a node that ends with the last token taken.
func (p *parser) operator(start int, name string, args ...*node) *node {
	if p.operators++; p.operators > maxTerms {
		p.fail(start, "%s", errTooManyTerms)
	}
	return &node{kind: operatorNode, value: name, args: args, start: start, end: p.taken}
}

func (p *parser) nested(rule func() *node) *node {
	if p.depth++; p.depth > maxNesting {
		p.fail(p.next().start, "an expression may nest at most %d levels deep", maxNesting)
	}
	n := rule()
	p.depth--
	return n
}

// chain parses operands joined by operators of one precedence, from the left.
func (p *parser) chain(operand func() *node, operators ...string) *node {
	start := p.next().start
	left := operand()
	for p.atAny(operators...) {
		left = p.operator(start, p.take().value, left, operand())
	}
	return left
}

func (p *parser) expression() *node    { return p.nested(p.disjunction) }
func (p *parser) disjunction() *node   { return p.chain(p.conjunction, "or") }
func (p *parser) conjunction() *node   { return p.chain(p.negation, "and") }
func (p *parser) concatenation() *node { return p.chain(p.sum, "||") }
func (p *parser) sum() *node           { return p.chain(p.product, "+", "-") }
func (p *parser) product() *node       { return p.chain(p.signed, "*", "/", "//", "%") }

func (p *parser) negation() *node {
	if p.at("not") {
		return p.operator(p.take().start, "not", p.nested(p.negation))
	}
	return p.test()
}

func (p *parser) negatedIf(negated bool, n *node) *node {
	if negated {
		return p.operator(n.start, "not", n)
	}
	return n
}

func (p *parser) test() *node {
	start := p.next().start
	n := p.comparison()
	for p.accept("is") {
		negated := p.accept("not")
		switch {
		case p.accept("null"):
			n = p.operator(start, "is null", n)
		case p.accept("distinct", "from"):
			n = p.operator(start, "is distinct from", n, p.comparison())
		case p.atAny("true", "false"):
			n, negated = p.operator(start, "is distinct from", n, p.primary()), !negated
		default:
			p.expected("null, true, false or distinct from")
		}
		n = p.negatedIf(negated, n)
	}
	return n
}

func (p *parser) atComparison() bool { return p.atAny("=", "==", "<>", "!=", "<", "<=", ">", ">=") }

func (p *parser) comparison() *node {
	start := p.next().start
	left := p.membership()
	if !p.atComparison() {
		return left
	}
	name := p.take().value
	switch name {
	case "==":
		name = "="
	case "!=":
		name = "<>"
	}
	n := p.operator(start, name, left, p.membership())
	if p.atComparison() {
		p.fail(p.next().start, "comparisons cannot be chained: join them with and, or use between")
	}
	return n
}

func (p *parser) membership() *node {
	start := p.next().start
	args := []*node{p.concatenation()}
	negated := p.accept("not")
	name := p.next().value
	switch {
	case p.accept("in"):
		p.expect("(")
		args = append(args, p.list()...)
		p.expect(")")
	case p.accept("between"):
		args = append(args, p.concatenation())
		p.expect("and")
		args = append(args, p.concatenation())
	case p.accept("like"), p.accept("ilike"):
		args = append(args, p.concatenation())
		if p.accept("escape") {
			args = append(args, p.concatenation())
		}
	case negated:
		p.expected("in, between, like or ilike")
	default:
		return args[0]
	}
	return p.negatedIf(negated, p.operator(start, name, args...))
}

func (p *parser) list() []*node {
	items := []*node{p.expression()}
	for p.accept(",") {
		items = append(items, p.expression())
	}
	return items
}

func (p *parser) signed() *node {
	if !p.atAny("-", "+") {
		return p.postfix()
	}
	sign := p.take()
	operand := p.nested(p.signed)
	if sign.value == "-" && operand.kind == numberNode && isUnsigned(operand.value) {
		// The least int can only be read along with its sign.
		return &node{kind: numberNode, value: "-" + operand.value, start: sign.start, end: p.taken}
	}
	return p.operator(sign.start, sign.value, operand)
}

func isUnsigned(number string) bool { return number[0] != '-' }

func (p *parser) postfix() *node {
	start := p.next().start
	n := p.primary()
	for {
		switch {
		case p.accept("::"):
			n = p.cast(start, "cast", n)
		case p.accept("["):
			index := p.expression()
			p.expect("]")
			n = p.operator(start, "[n]", n, index)
		default:
			return n
		}
	}
}
