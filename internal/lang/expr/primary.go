package expr

import "slices"

// primary parses whatever binds tighter than any operator.
func (p *parser) primary() *node {
	switch t := p.next(); {
	case t.kind == numberToken:
		return p.leaf(numberNode)
	case t.kind == stringToken:
		return p.leaf(stringNode)
	case t.kind == quotedNameToken:
		return p.leaf(quotedNameNode)
	case t.kind == wordToken:
		return p.word()
	case p.accept("("):
		n := p.expression()
		p.expect(")")
		return n
	case p.accept("["):
		var items []*node
		if !p.at("]") {
			items = p.list()
		}
		p.expect("]")
		return p.operator(t.start, "[…]", items...)
	}
	p.expected("a value")
	return &node{}
}

func (p *parser) leaf(kind nodeKind) *node {
	t := p.take()
	return &node{kind: kind, value: t.value, start: t.start, end: t.end}
}

// isReserved holds for few words, so that fields may be called time, from, filter or interval.
func isReserved(word string) bool {
	return slices.Contains([]string{
		"and", "as", "between", "distinct", "else", "end", "ilike", "in", "is", "like", "not", "or", "then", "when",
	}, word)
}

func (p *parser) word() *node {
	t, following := p.next(), p.tokens[1]
	written := p.source[t.start:t.end]
	switch {
	case p.atAny("null", "true", "false"):
		return p.leaf(keywordNode)
	case p.at("case"):
		return p.caseExpression()
	case p.at("not"):
		return p.negation()
	case isReserved(t.value):
		p.fail(t.start, `expected a value, found the keyword %s; a field of that name is written "%[1]s"`, written)
		return &node{}
	case p.accept("cast", "("), p.accept("try_cast", "("):
		operand := p.expression()
		p.expect("as")
		n := p.cast(t.start, t.value, operand)
		p.expect(")")
		n.end = p.taken
		return n
	case p.at("interval") && (following.kind == stringToken || following.kind == numberToken):
		return p.interval()
	case p.atAny("timestamp", "timestamptz") && following.kind == stringToken:
		p.take()
		return p.operator(t.start, "timestamp", p.leaf(stringNode))
	case p.at(t.value, "("):
		return p.call()
	}
	n := p.leaf(nameNode)
	n.value = written
	return n
}

// cast parses the type that operand is cast to.
func (p *parser) cast(start int, name string, operand *node) *node {
	target := p.castType()
	n := p.operator(start, name, operand)
	n.target = target
	return n
}

// caseExpression gives the arguments: any subject, each when and its then, and any else.
func (p *parser) caseExpression() *node {
	start := p.take().start
	name, args := "case", []*node(nil)
	if !p.at("when") {
		name, args = "case of", append(args, p.expression())
	}
	for p.expect("when"); ; {
		args = append(args, p.expression())
		p.expect("then")
		args = append(args, p.expression())
		if !p.accept("when") {
			break
		}
	}
	if p.accept("else") {
		args = append(args, p.expression())
	}
	p.expect("end")
	return p.operator(start, name, args...)
}

// interval parses interval '5 minutes', and also interval 5 minute.
func (p *parser) interval() *node {
	start := p.take().start
	value := p.take().value
	if _, isUnit := unitNamed(p.next().value); isUnit && p.next().kind == wordToken {
		value += " " + p.take().value
	}
	return &node{kind: intervalNode, value: value, start: start, end: p.taken}
}

func (p *parser) call() *node {
	n := p.leaf(callNode)
	p.expect("(")
	switch {
	case p.accept("distinct"):
		n.distinct, n.args = true, p.list()
	case p.at("*"):
		n.args = []*node{p.leaf(starNode)}
	case !p.at(")"):
		n.args = p.list()
	}
	p.expect(")")
	if p.accept("filter") {
		p.expect("(")
		p.accept("where")
		n.filter = p.expression()
		p.expect(")")
	}
	if p.at("over") {
		n.over = p.over()
	}
	n.end = p.taken
	return n
}

func (p *parser) over() *node {
	n := p.leaf(operatorNode)
	p.expect("(")
	if p.accept("partition") {
		p.expect("by")
		n.args = p.list()
	}
	if p.atAny("order", "rows", "range") {
		p.fail(p.next().start, "over takes only partition by; to rank groups, give the report an order")
	}
	p.expect(")")
	return n
}
