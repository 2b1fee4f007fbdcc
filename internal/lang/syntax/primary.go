package syntax

import (
	"slices"
	"strings"
	"unicode"
)

// primary parses whatever binds tighter than any operator.
func (p *parser) primary() *Node {
	switch t := p.next(); {
	case t.kind == numberToken:
		return p.leaf(Number)
	case t.kind == stringToken:
		return p.leaf(String)
	case t.kind == quotedNameToken:
		return p.name()
	case t.kind == wordToken:
		return p.word()
	case p.atSubquery(0):
		return p.subquery(t.start, "scalar")
	case p.accept("("):
		n := p.expression()
		if p.accept(",") {
			n = p.operator(t.start, "row", append([]*Node{n}, p.list()...)...)
		}
		p.expect(")")
		return n
	case p.accept("["):
		return p.listLiteral(t.start)
	}
	p.expected("a value")
	return &Node{}
}

func (p *parser) leaf(kind Kind) *Node {
	t := p.take()
	return &Node{Kind: kind, Value: t.value, Start: t.start, End: t.end}
}

// isReserved holds for few words, so that fields may be called time, from, filter or interval.
func isReserved(word string) bool {
	return slices.Contains([]string{
		"and", "as", "between", "distinct", "else", "end", "ilike", "in", "is", "like", "not", "or", "then", "when",
	}, word)
}

func (p *parser) word() *Node {
	t, following := p.next(), p.tokens[1]
	written := p.source[t.start:t.end]
	if n := p.typedLiteral(); n != nil {
		return n
	}
	switch {
	case p.atAny("null", "true", "false"):
		return p.leaf(Keyword)
	case p.at("case") && following.kind != endToken && !p.endsValue(following):
		return p.caseExpression()
	case p.at("not"):
		return p.negation()
	case p.at("exists") && p.atSubquery(1):
		return p.subquery(p.take().start, "exists")
	case isReserved(t.value) || p.at("case") || p.isQuery && startsClause(t.value) && !p.at("left", "(") && !p.at("right", "("):
		p.fail(t.start, `expected a value, found the keyword %s; a field of that name is written "%[1]s"`, written)
		return &Node{}
	case p.accept("cast", "("), p.accept("try_cast", "("):
		operand := p.expression()
		p.expect("as")
		n := p.cast(t.start, t.value, operand)
		p.expect(")")
		n.End = p.taken
		return n
	case p.at("interval") && (following.kind == stringToken || following.kind == numberToken):
		return p.interval()
	case p.at("interval", "("):
		return p.computedInterval()
	case p.isQuery && p.accept("array", "["):
		return p.listLiteral(t.start)
	case p.isQuery && p.atAny("current_date", "current_timestamp", "current_time", "localtimestamp") && following.value != "(":
		return p.leaf(Call)
	case p.at(t.value, "("):
		return p.call()
	}
	return p.name()
}

// name parses a field, which in a query may follow its table's name.
func (p *parser) name() *Node {
	n := &Node{Start: p.next().start}
	for {
		n.Kind = Name
		if p.next().kind == quotedNameToken {
			n.Kind = QuotedName
		}
		n.Value = p.identifier("a column")
		n.End = p.taken
		if !p.accept(".") {
			return n
		}
		if n.Table != "" {
			p.fail(n.Start, "a name has at most two parts, a table and its column; read a nested value with -> or ->>")
		}
		n.Table = n.Value
	}
}

// identifier returns a name as it was written, without quotes.
func (p *parser) identifier(what string) string {
	switch t := p.next(); t.kind {
	case wordToken:
		p.take()
		return p.source[t.start:t.end]
	case quotedNameToken:
		return p.take().value
	}
	p.expected(what)
	return ""
}

// cast parses the type that operand is cast to.
func (p *parser) cast(start int, name string, operand *Node) *Node {
	target := p.castType()
	n := p.operator(start, name, operand)
	n.Target = target
	return n
}

// caseExpression gives the arguments: any subject, each when and its then, and any else.
func (p *parser) caseExpression() *Node {
	start := p.take().start
	name, args := "case", []*Node(nil)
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

// castType parses a type such as int, decimal(10, 2), list(string) or varchar[].
func (p *parser) castType() (t Type) {
	for p.accept("list", "(") {
		t.Lists++
	}
	if p.next().kind != wordToken {
		p.expected("a type")
	}
	if p.isQuery && p.at("time") {
		p.fail(p.next().start, "Weir has no type for a time of day; write strftime(ts, '%%H:%%M:%%S') for one, or timestamptz for an instant")
	}
	switch t.Name = p.take().value; {
	case t.Name == "double":
		p.accept("precision")
	case t.Name == "character":
		p.accept("varying")
	case t.Name == "timestamp" && p.accept("with", "time", "zone"):
		t.Name = "timestamptz"
	case t.Name == "timestamp":
		p.accept("without", "time", "zone")
	}
	if slices.Contains([]string{"decimal", "numeric", "varchar", "char", "character"}, t.Name) && p.accept("(") {
		for more := true; more; more = p.accept(",") {
			if p.next().kind != numberToken {
				p.expected("a number of digits")
			}
			t.Numbers = append(t.Numbers, p.take().value)
		}
		p.expect(")")
	}
	for range t.Lists {
		p.expect(")")
	}
	for p.accept("[", "]") {
		t.Lists++
	}
	return t
}

// interval parses interval '5 minutes', and also interval 5 minute and interval '5' minute.
func (p *parser) interval() *Node {
	start := p.take().start
	value := p.take().value
	if unit := p.next(); unit.kind == wordToken && !strings.ContainsFunc(value, unicode.IsLetter) && !isReserved(unit.value) && !startsClause(unit.value) {
		value += " " + p.take().value
	}
	return &Node{Kind: Interval, Value: value, Start: start, End: p.taken}
}

// IsKeyword reports whether a word in lower case needs quotes to be a field's name in an expression.
func IsKeyword(word string) bool {
	return isReserved(word) || slices.Contains([]string{"null", "true", "false", "case", "not", "cast", "try_cast"}, word)
}

// IsQueryKeyword reports whether a word in lower case needs quotes to be a column's name in a query.
func IsQueryKeyword(word string) bool { return IsKeyword(word) || startsClause(word) }

// IsWord reports whether a text is one name that needs no quotes, unless it is a keyword.
func IsWord(text string) bool {
	tokens, err := tokenize(text, false)
	return err == nil && tokens[0].kind == wordToken && tokens[0].end-tokens[0].start == len(text)
}
