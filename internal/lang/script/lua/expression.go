package lua

import "fmt"

type evaluator func(*frame) Value

type expression struct {
	eval   evaluator
	spread func(*frame) // pushes all the values of a call or of ...
	name   string       // for messages

	// What can be assigned to has a store, which is given the values of table and key.
	store      func(f *frame, table, key, v Value)
	table, key evaluator
	variable   string // its name, or anyTable
}

func constant(v Value) evaluator { return func(*frame) Value { return v } }

func spreading(spread func(*frame)) expression {
	return expression{spread: spread, eval: func(f *frame) Value {
		base := len(f.stack)
		spread(f)
		return f.pop(base)
	}}
}

const unaryPriority = 12

var priorities = map[string]int{
	"or": 1, "and": 2, "<": 3, ">": 3, "<=": 3, ">=": 3, "~=": 3, "==": 3, "|": 4, "~": 5, "&": 6, "<<": 7, ">>": 7,
	"..": 9, "+": 10, "-": 10, "*": 11, "/": 11, "//": 11, "%": 11, "^": 14,
}

func (p *parser) expression() expression { return p.above(0) }

// above compiles the operators that bind tighter than a priority.
func (p *parser) above(least int) (e expression) {
	defer p.restoreNesting(p.nesting)
	if p.deepen(); p.is("not", "-", "#", "~") {
		if p.is("#") {
			p.read(anyTable)
		}
		e.eval = unary(p.take().kind, p.above(unaryPriority))
	} else {
		e = p.simple()
	}
	for priority := priorities[p.tokens[0].kind]; priority > least; priority = priorities[p.tokens[0].kind] {
		if p.deepen(); p.is("..", "^") { // these group to the right
			priority--
		}
		e = expression{eval: binary(p.take().kind, e, p.above(priority))}
	}
	return e
}

func (p *parser) simple() expression {
	switch t := p.tokens[0]; {
	case p.accept(constantToken), p.accept("nil"):
		return expression{eval: constant(t.value)}
	case p.accept("true"), p.accept("false"):
		return expression{eval: constant(Bool(t.kind == "true"))}
	case p.accept("function"):
		return expression{eval: p.function(false)}
	case p.is("{"):
		return expression{eval: p.constructor()}
	case p.scope.code.variadic && p.accept("..."):
		return spreading(func(f *frame) { f.push(f.varargs...) })
	}
	return p.suffixed()
}

func (p *parser) suffixed() (e expression) {
	defer p.restoreNesting(p.nesting)
	switch {
	case p.is(nameToken):
		e = p.variable(p.take().text)
	case p.accept("("):
		e.eval = p.expression().eval
		p.expect(")")
	default:
		p.unexpected("a value")
	}
	for {
		switch p.deepen(); {
		case p.accept("."):
			p.read(anyTable)
			e = field(e, p.expect(nameToken).text)
		case p.accept("["):
			p.read(anyTable)
			e = indexed(e, p.expression().eval)
			p.expect("]")
		case p.accept(":"):
			e = p.methodCall(e, p.expect(nameToken).text)
		case p.is("(", "{") || p.tokens[0].value.Kind == StringKind:
			e = p.call(e)
		default:
			return e
		}
	}
}

func field(table expression, name string) expression {
	e := indexed(table, constant(String(name)))
	e.name = fmt.Sprintf(" (field '%s')", name)
	return e
}

func indexed(table expression, key evaluator) expression {
	return expression{
		table: table.eval, key: key, variable: anyTable,
		eval: func(f *frame) Value { return f.index(table.eval(f), key(f), table.name) },
		store: func(f *frame, t, k, v Value) {
			if t.Kind != TableKind {
				f.fail("attempt to index a %s value%s", t.Kind, table.name)
			}
			f.set(t.Table, k, v)
		},
	}
}

func (p *parser) call(callee expression) expression {
	arguments := p.arguments()
	return spreading(func(f *frame) {
		fn, base := f.callable(callee.eval(f), callee.name), len(f.stack)
		arguments(f)
		f.call(fn, base)
	})
}

func (p *parser) methodCall(receiver expression, method string) expression {
	arguments, name := p.arguments(), fmt.Sprintf(" (method '%s')", method)
	return spreading(func(f *frame) {
		self := receiver.eval(f)
		fn, base := f.callable(f.index(self, String(method), receiver.name), name), len(f.stack)
		f.push(self)
		arguments(f)
		f.call(fn, base)
	})
}

func (p *parser) arguments() func(*frame) {
	p.read(anyCall)
	p.write(anyCall)
	if p.is("{") || p.tokens[0].value.Kind == StringKind {
		return pushing(p.simple())
	}
	if p.expect("("); p.accept(")") {
		return pushing()
	}
	list := p.list()
	p.expect(")")
	return pushing(list...)
}

func (p *parser) list() (list []expression) {
	for more := true; more; more = p.accept(",") {
		list = append(list, p.expression())
	}
	return list
}

// pushing pushes one value of each expression, and all those of the last.
func pushing(list ...expression) func(*frame) {
	return func(f *frame) {
		for i := range list {
			if e := &list[i]; i == len(list)-1 && e.spread != nil {
				e.spread(f)
			} else {
				f.push(e.eval(f))
			}
		}
	}
}

func (p *parser) constructor() evaluator {
	type member struct {
		key evaluator // nil for an item
		expression
	}
	var members []member
	keys := 0
	p.expect("{")
	for more := true; more && !p.is("}"); more = p.accept(",") || p.accept(";") {
		var key evaluator
		if p.accept("[") {
			key = p.expression().eval
			p.expect("]")
		} else if p.is(nameToken) && p.tokens[1].kind == "=" {
			key = constant(String(p.take().text))
		}
		if key != nil {
			p.expect("=")
			keys++
		}
		members = append(members, member{key, p.expression()})
	}
	p.expect("}")
	return func(f *frame) Value {
		t, base := f.newTable(), len(f.stack)
		f.allocate(2 * valueBytes * keys)
		t.entries = make([]entry, 0, keys)
		for i := range members {
			switch m := &members[i]; {
			case m.key != nil:
				f.set(t, m.key(f), m.eval(f))
			case m.spread != nil && i == len(members)-1:
				m.spread(f)
			default:
				f.push(m.eval(f))
			}
		}
		f.setItems(t, f.stack[base:])
		f.pop(base)
		return t.Value()
	}
}
