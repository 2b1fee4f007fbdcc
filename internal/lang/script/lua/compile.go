package lua

import (
	"fmt"
	"slices"
)

const (
	maxSourceBytes = 64 << 10
	maxNesting     = 200 // of blocks, brackets and operators in a row
	maxLocals      = 200 // of one function
)

// A Program is compiled source. It is read-only, and shared by its Machines.
type Program struct {
	main             *prototype
	library, strings *Table
}

// Compile takes the body of a function that has the named parameter, or one function without a name.
func Compile(source, parameter string) (*Program, *Error) {
	if len(source) > maxSourceBytes {
		return nil, &Error{Line: 1, Message: fmt.Sprintf("a script has at most %d KiB", maxSourceBytes>>10)}
	}
	program := &Program{main: new(prototype), library: sharedLibrary()}
	program.strings = program.library.Field("string").Table
	return program, catch(func() {
		p := &parser{tokens: tokenize(source), scope: &scope{code: program.main}, library: program.library, effects: new(effects)}
		if p.is("function") && p.tokens[1].kind == "(" {
			p.tokens = slices.Insert(p.tokens, 0, token{kind: "return", line: 1})
			p.functions--
		}
		program.main.parameters = []*local{p.declare(parameter)}
		program.main.body = p.functionBlock()
		p.expect(endOfScript)
		if !p.scope.returns {
			p.failAt(p.tokens[0], "the script never returns a row; end it with \"return %s\"", parameter)
		}
	})
}

type parser struct {
	*effects
	tokens  []token // still to come; the last one stays
	scope   *scope
	library *Table
	nesting int
	cost    int // the tokens of the statement so far, without those of its blocks
}

// A scope is what is known of the function that is being compiled.
type scope struct {
	outer    *scope
	code     *prototype
	locals   []*local
	captures []*local // its upvalues
	loops    int
	gotos    []token // whose labels have not been seen
	returns  bool
}

type local struct {
	name               string
	owner              *scope
	slot               int
	captured, constant bool
}

func (p *parser) failAt(t token, format string, args ...any) {
	panic(&Error{Line: t.line, Offset: t.offset, Message: fmt.Sprintf(format, args...)})
}

func (p *parser) is(kinds ...string) bool { return slices.Contains(kinds, p.tokens[0].kind) }

func (p *parser) take() token {
	t := p.tokens[0]
	if p.cost++; t.kind != endOfScript {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (p *parser) accept(kind string) bool {
	found := p.is(kind)
	if found {
		p.take()
	}
	return found
}

func (p *parser) expect(kind string) token {
	switch {
	case p.is(kind):
	case kind == nameToken:
		p.unexpected("a name")
	case kind == endOfScript:
		p.unexpected(kind)
	default:
		p.unexpected(fmt.Sprintf("%q", kind))
	}
	return p.take()
}

func (p *parser) unexpected(wanted string) {
	if p.is(endOfScript) {
		p.failAt(p.tokens[0], "expected %s, but the script ends", wanted)
	}
	p.failAt(p.tokens[0], "expected %s, not %.40q", wanted, p.tokens[0].text)
}

// deepen bounds how deep the closures call each other. The caller puts the nesting back.
func (p *parser) deepen() {
	if p.nesting++; p.nesting > maxNesting {
		p.failAt(p.tokens[0], "this is nested more than %d deep", maxNesting)
	}
}

func (p *parser) restoreNesting(nesting int) { p.nesting = nesting }

func (p *parser) declare(name string) *local {
	p.write(name)
	s := p.scope
	l := &local{name: name, owner: s, slot: len(s.locals)}
	if s.locals = append(s.locals, l); len(s.locals) > maxLocals {
		p.failAt(p.tokens[0], "a function has at most %d local variables", maxLocals)
	}
	s.code.slots = max(s.code.slots, len(s.locals))
	return l
}

func (s *scope) forgetLocals(keep int) { s.locals = s.locals[:keep] }

func (s *scope) lookUp(name string) *local {
	for ; s != nil; s = s.outer {
		for _, l := range slices.Backward(s.locals) {
			if l.name == name {
				return l
			}
		}
	}
	return nil
}

// capture returns the place of an outer function's variable among the upvalues.
func (s *scope) capture(l *local) int {
	if l.captured = true; !slices.Contains(s.captures, l) {
		s.captures = append(s.captures, l)
	}
	return slices.Index(s.captures, l)
}

func (p *parser) variable(name string) expression {
	p.read(name)
	l := p.scope.lookUp(name)
	if l == nil {
		p.usesTable = p.usesTable || name == "table"
		key, given := String(name), p.library.Field(name)
		return expression{
			variable: name,
			name:     fmt.Sprintf(" (global '%s')", name),
			eval: func(f *frame) Value {
				if f.scan(len(name)); len(f.globals.entries) > 0 {
					if v := f.globals.get(key); v.Kind != NilKind {
						return v
					}
				}
				return given
			},
			store: func(f *frame, _, _, v Value) { f.set(&f.globals, key, v) },
		}
	}
	e := expression{
		variable: name,
		name:     fmt.Sprintf(" (local '%s')", name),
		eval:     func(f *frame) Value { return *f.variable(l) },
		store:    func(f *frame, _, _, v Value) { *f.variable(l) = v },
	}
	if l.owner != p.scope {
		i := p.scope.capture(l)
		e.eval, e.store = func(f *frame) Value { return *f.upvalues[i] }, func(f *frame, _, _, v Value) { *f.upvalues[i] = v }
	}
	if l.constant {
		e.store = nil
	}
	return e
}

func (p *parser) functionBlock() statement {
	body := p.block()
	for _, label := range p.scope.gotos {
		p.failAt(label, "no visible label %q", label.text)
	}
	return body
}

// function compiles what follows the name of one.
func (p *parser) function(isMethod bool) evaluator {
	p.functions++
	outer, code := p.scope, new(prototype)
	p.scope = &scope{outer: outer, code: code}
	if isMethod {
		code.parameters = append(code.parameters, p.declare("self"))
	}
	p.expect("(")
	for more := !p.is(")"); more; more = !code.variadic && p.accept(",") {
		if code.variadic = p.accept("..."); !code.variadic {
			code.parameters = append(code.parameters, p.declare(p.expect(nameToken).text))
		}
	}
	p.expect(")")
	code.body = p.functionBlock()
	p.expect("end")

	var sources []func(*frame) *Value
	for _, l := range p.scope.captures {
		if l.owner == outer {
			sources = append(sources, func(f *frame) *Value { return f.cell(l) })
		} else {
			i := outer.capture(l)
			sources = append(sources, func(f *frame) *Value { return f.upvalues[i] })
		}
	}
	p.scope = outer
	return func(f *frame) Value {
		f.allocate(objectBytes + 8*len(sources))
		fn := &function{code: code, upvalues: make([]*Value, len(sources))}
		for i, source := range sources {
			fn.upvalues[i] = source(f)
		}
		return Value{Kind: FunctionKind, fn: fn}
	}
}
