package syntax

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A parser descends through PostgreSQL's levels of precedence. At its first error it skips to the
// end of the text, which unwinds it without a check at every call.
type parser struct {
	source    string
	tokens    []token // those left
	taken     int     // where the last token taken ended
	isQuery   bool
	depth     int
	operators int
	err       *Error
}

func (p *parser) next() token { return p.tokens[0] }

func (p *parser) peek(ahead int) token { return p.tokens[min(ahead, len(p.tokens)-1)] }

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
		if t := p.peek(i); t.value != value || t.kind != wordToken && t.kind != symbolToken {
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
		p.fail(t.start, "expected %s, but the %s ends", what, p.subject())
	} else {
		p.fail(t.start, "expected %s, found %s", what, Shorten(p.source[t.start:t.end]))
	}
}

func (p *parser) fail(offset int, format string, args ...any) {
	if p.err == nil {
		p.err = &Error{Offset: offset, Message: fmt.Sprintf(format, args...)}
	}
	p.tokens = p.tokens[len(p.tokens)-1:]
}

// operator makes a node that ends with the last token taken.
func (p *parser) operator(start int, name string, args ...*Node) *Node {
	p.count(start)
	return &Node{Kind: Operator, Value: name, Args: args, Start: start, End: p.taken}
}

func (p *parser) subject() string {
	if p.isQuery {
		return "query"
	}
	return "expression"
}

// count refuses a text of too many parts.
func (p *parser) count(at int) {
	p.operators++
	if p.isQuery && p.operators > maxQueryTerms {
		p.fail(at, "a query may have at most %d operators, joins and unions", maxQueryTerms)
	} else if !p.isQuery && p.operators > MaxTerms {
		p.fail(at, "%s", ErrTooManyTerms)
	}
}

func nested[T any](p *parser, rule func() *T) *T {
	p.depth++
	if p.depth > maxNesting {
		p.fail(p.next().start, "%s may nest at most %d levels deep", map[bool]string{true: "a query", false: "an expression"}[p.isQuery], maxNesting)
		return new(T)
	}
	n := rule()
	p.depth--
	return n
}

// chain parses operands joined by operators of one precedence, from the left.
func (p *parser) chain(operand func() *Node, operators ...string) *Node {
	start := p.next().start
	left := operand()
	for p.atAny(operators...) {
		left = p.operator(start, p.take().value, left, operand())
	}
	return left
}

func (p *parser) expression() *Node  { return nested(p, p.disjunction) }
func (p *parser) disjunction() *Node { return p.chain(p.conjunction, "or") }
func (p *parser) conjunction() *Node { return p.chain(p.negation, "and") }
func (p *parser) sum() *Node         { return p.chain(p.product, "+", "-") }
func (p *parser) product() *Node     { return p.chain(p.power, "*", "/", "//", "%") }
func (p *parser) power() *Node       { return p.chain(p.zoned, "^", "**") }

// concatenation parses || and the other operators of its precedence.
func (p *parser) concatenation() *Node {
	start := p.next().start
	left := p.sum()
	for p.atAny("||", "->", "->>", "&", "|", "<<", ">>", "^@", "~", "~*", "~~", "~~*", "!~", "!~*", "!~~", "!~~*") {
		name, negated := strings.CutPrefix(p.take().value, "!")
		name = cmp.Or(map[string]string{"~~": "like", "~~*": "ilike"}[name], name)
		left = p.negatedIf(negated, p.operator(start, name, left, p.sum()))
		if name == "->" && p.at("||") { // DuckDB would join the path
			p.fail(p.next().start, "|| after -> needs parentheses, around the path or around what is extracted")
		}
	}
	return left
}

func (p *parser) zoned() *Node {
	start := p.next().start
	n := p.signed()
	for p.accept("at", "time", "zone") {
		n = p.rewritten(start, "timezone", p.signed(), n)
	}
	return n
}

func (p *parser) negation() *Node {
	if p.at("not") {
		return p.operator(p.take().start, "not", nested(p, p.negation))
	}
	return p.test()
}

func (p *parser) negatedIf(negated bool, n *Node) *Node {
	if negated {
		return p.operator(n.Start, "not", n)
	}
	return n
}

func (p *parser) test() *Node {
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

func (p *parser) comparison() *Node {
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
	var n *Node
	if p.isQuery && (p.at("any", "(") || p.at("some", "(") || p.at("all", "(")) {
		n = p.subquery(start, name+" "+strings.Replace(p.take().value, "some", "any", 1), left)
	} else {
		n = p.operator(start, name, left, p.membership())
	}
	if p.atComparison() {
		p.fail(p.next().start, "comparisons cannot be chained: join them with and, or use between")
	}
	return n
}

func (p *parser) membership() *Node {
	start := p.next().start
	args := []*Node{p.concatenation()}
	negated := p.accept("not")
	name := p.next().value
	switch {
	case p.at("in") && p.atSubquery(1):
		p.take()
		return p.negatedIf(negated, p.subquery(start, "= any", args[0]))
	case p.at("in") && !p.at("in", "("):
		p.take()
		return p.negatedIf(negated, p.rewritten(start, "contains", p.concatenation(), args[0]))
	case p.accept("similar", "to"):
		return p.negatedIf(negated, p.rewritten(start, "regexp_full_match", args[0], p.concatenation()))
	case p.accept("glob"):
		args = append(args, p.concatenation())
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

func (p *parser) list() []*Node {
	items := []*Node{p.expression()}
	for p.accept(",") {
		items = append(items, p.expression())
	}
	return items
}

func (p *parser) signed() *Node {
	if p.at("~") {
		return p.operator(p.take().start, "~", nested(p, p.sum))
	}
	if !p.atAny("-", "+") {
		return p.postfix()
	}
	sign := p.take()
	operand := nested(p, p.signed)
	if sign.value == "-" && operand.Kind == Number && isUnsigned(operand.Value) {
		// The least int can only be read along with its sign.
		return &Node{Kind: Number, Value: "-" + operand.Value, Start: sign.start, End: p.taken}
	}
	return p.operator(sign.start, sign.value, operand)
}

func isUnsigned(number string) bool { return number[0] != '-' }

func (p *parser) postfix() *Node {
	start := p.next().start
	n := p.primary()
	for {
		switch {
		case p.accept("::"):
			n = p.cast(start, "cast", n)
		case p.accept("["):
			n = p.subscript(start, n)
		default:
			return n
		}
	}
}
