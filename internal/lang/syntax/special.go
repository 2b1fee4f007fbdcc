package syntax

import (
	"slices"
	"strings"
)

// This file has the forms that SQL spells with keywords. As in DuckDB, most stand for a call.

// rewritten makes the call that a form stands for. It ends with the last token taken.
func (p *parser) rewritten(start int, function string, args ...*Node) *Node {
	n := p.operator(start, function, args...)
	n.Kind = Call
	return n
}

// keywordArguments parses the arguments of a call that has keywords between them, and else an ordinary list.
func (p *parser) keywordArguments(call *Node) []*Node {
	switch {
	case call.Value == "extract" && p.peek(1).value == "from":
		call.Value = "date_part"
		isWord := p.next().kind == wordToken
		part := p.leaf(String)
		if unit := strings.TrimSuffix(part.Value, "s"); isWord && slices.Contains([]string{"year", "quarter", "month", "week", "day", "hour", "minute", "second"}, unit) {
			part.Value = strings.ToUpper(unit) // as DuckDB has it in the column's name
		}
		p.take()
		return []*Node{part, p.expression()}
	case call.Value == "position":
		first := nested(p, p.concatenation)
		if p.accept("in") {
			return []*Node{p.expression(), first}
		}
		return p.listFrom(first)
	case call.Value == "substring":
		return p.substringArguments()
	case call.Value == "trim":
		return p.trimArguments(call)
	}
	args := []*Node{p.expression()}
	for p.accept(",") {
		var arg *Node
		if len(args) == 1 && takesLambda(call.Value) {
			arg = p.lambda()
		}
		if arg == nil {
			arg = p.expression()
		}
		args = append(args, arg)
	}
	return args
}

func (p *parser) listFrom(first *Node) []*Node {
	args := []*Node{first}
	for p.accept(",") {
		args = append(args, p.expression())
	}
	return args
}

func (p *parser) substringArguments() []*Node {
	text := p.expression()
	if !p.atAny("from", "for") {
		return p.listFrom(text)
	}
	args := []*Node{text, {Kind: Number, Value: "1", Start: p.taken, End: p.taken}}
	if p.accept("from") {
		args[1] = p.expression()
	}
	if p.accept("for") {
		args = append(args, p.expression())
	}
	return args
}

// trimArguments parses trim([both | leading | trailing] [characters] from text). A field may have a keyword's name.
func (p *parser) trimArguments(call *Node) []*Node {
	valueFollows := func() bool {
		return p.peek(1).kind != symbolToken && !isReserved(p.peek(1).value) || p.peek(1).kind == stringToken
	}
	if p.atAny("both", "leading", "trailing") && valueFollows() {
		call.Value = map[string]string{"both": "trim", "leading": "ltrim", "trailing": "rtrim"}[p.take().value]
	}
	if p.at("from") && valueFollows() {
		p.take()
		return p.list()
	}
	first := p.expression()
	if p.accept("from") {
		return []*Node{p.expression(), first}
	}
	return p.listFrom(first)
}

// takesLambda tells the functions whose "x -> …" is no step into JSON.
func takesLambda(function string) bool {
	name := strings.TrimPrefix(strings.TrimPrefix(function, "list_"), "array_")
	return name == "transform" || name == "apply" || name == "filter" || name == "reduce"
}

// lambda parses "lambda x, i: body", "x -> body" or "(x, i) -> body". It returns nil if none comes next.
func (p *parser) lambda() *Node {
	start := p.next().start
	var parameters []*Node
	switch {
	case p.at("lambda") && p.peek(1).kind != symbolToken:
		p.take()
		parameters = p.parameters()
		p.expect(":")
	case p.peek(1).value == "->":
		parameters = p.parameters()
		p.expect("->")
	case p.at("(") && (p.peek(2).value == "," || p.peek(3).value == "->"):
		p.take()
		parameters = p.parameters()
		p.expect(")")
		p.expect("->")
	default:
		return nil
	}
	return p.lambdaOf(start, parameters, p.expression())
}

func (p *parser) parameters() (parameters []*Node) {
	for more := true; more; more = p.accept(",") {
		start := p.next().start
		name := strings.ToLower(p.identifier("a parameter"))
		parameters = append(parameters, &Node{Kind: Parameter, Value: name, Start: start, End: p.taken})
	}
	if len(parameters) > 2 {
		p.fail(parameters[2].Start, "a lambda takes an element, and perhaps its position")
	}
	return parameters
}

// lambdaOf marks the parameters' uses, so that nothing takes them for columns.
func (p *parser) lambdaOf(start int, parameters []*Node, body *Node) *Node {
	var mark func(*Node)
	mark = func(n *Node) {
		name := strings.ToLower(n.Value)
		if (n.Kind == Name || n.Kind == QuotedName) && n.Table == "" && slices.ContainsFunc(parameters, func(p *Node) bool { return p.Value == name }) {
			n.Kind, n.Value = Parameter, name
		}
		for _, arg := range n.Args {
			mark(arg)
		}
	}
	mark(body)
	return p.operator(start, "lambda", append(slices.Clone(parameters), body)...)
}

// listLiteral parses what follows "[": elements, or "f(x) for x in list if condition".
func (p *parser) listLiteral(start int) *Node {
	var items []*Node
	if !p.at("]") {
		items = p.list()
	}
	if len(items) != 1 || !p.accept("for") {
		p.expect("]")
		return p.operator(start, "[…]", items...)
	}
	parameters := p.parameters()
	if len(parameters) > 1 {
		p.fail(parameters[1].Start, "for the position of an element, write list_transform(list, lambda x, i: …)")
	}
	p.expect("in")
	list := p.expression()
	if p.accept("if") {
		list = p.rewritten(start, "list_filter", list, p.lambdaOf(start, parameters, p.expression()))
	}
	p.expect("]")
	return p.rewritten(start, "list_apply", list, p.lambdaOf(start, parameters, items[0]))
}

// subscript parses what follows "list[": an index, or a slice whose bounds may be left out.
func (p *parser) subscript(start int, list *Node) *Node {
	from, to := &Node{Kind: Number, Value: "1", Start: p.taken, End: p.taken}, &Node{Kind: Number, Value: "-1", Start: p.taken, End: p.taken}
	if !p.at(":") {
		from = p.expression()
	}
	if !p.accept(":") {
		p.expect("]")
		return p.operator(start, "[n]", list, from)
	}
	if !p.at("]") {
		to = p.expression()
	}
	p.expect("]")
	return p.operator(start, "[a:b]", list, from, to)
}

// typedLiteral parses a form such as date '2024-03-01'. It returns nil if none comes next.
func (p *parser) typedLiteral() *Node {
	withZone := p.at("timestamp", "with", "time", "zone") || p.at("timestamp", "without", "time", "zone")
	if !withZone && (!p.atAny("timestamp", "timestamptz", "datetime", "date", "json") || p.peek(1).kind != stringToken) {
		return nil
	}
	start, target := p.next().start, p.castType()
	if p.next().kind != stringToken {
		p.expected("a time in quotes")
	}
	name := "timestamp"
	if target.Name == "date" || target.Name == "json" {
		name = target.Name
	}
	n := p.operator(start, name, p.leaf(String))
	n.Target = target
	return n
}

// computedInterval parses interval (n) minute. The unit is the node's Target.
func (p *parser) computedInterval() *Node {
	start := p.take().start
	p.expect("(")
	amount := p.expression()
	p.expect(")")
	if p.next().kind != wordToken {
		p.expected("a unit of time, as in interval (n) minute")
	}
	unit := p.take().value
	n := p.operator(start, "interval", amount)
	n.Target.Name = unit
	return n
}
