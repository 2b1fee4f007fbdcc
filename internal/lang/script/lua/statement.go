package lua

import "slices"

// An outcome is how a statement ended. After a return, the results are on the stack.
type outcome uint8

const (
	onward outcome = iota
	broke
	returned
	jumped
)

type statement func(*frame) outcome

func (p *parser) block() statement {
	defer p.scope.forgetLocals(len(p.scope.locals))
	return p.statements()
}

func (p *parser) atBlockEnd() bool { return p.is("end", "else", "elseif", "until", endOfScript) }

// statements is a block whose variables stay in scope.
func (p *parser) statements() statement {
	type priced struct {
		run        statement
		cost, line int
	}
	defer p.restoreNesting(p.nesting)
	p.deepen()
	var list []priced
	labels, outerCost, outerGotos := map[string]int{}, p.cost, p.scope.gotos
	p.scope.gotos = nil
	for !p.atBlockEnd() {
		p.cost = 0
		switch line := p.tokens[0].line; {
		case p.accept(";"):
		case p.accept("::"):
			labels[p.expect(nameToken).text] = len(list)
			p.expect("::")
		default:
			run := p.statement()
			list = append(list, priced{run, p.cost, line})
		}
	}
	p.cost = outerCost
	p.scope.gotos = append(outerGotos, slices.DeleteFunc(p.scope.gotos, func(t token) bool { _, found := labels[t.text]; return found })...)
	return func(f *frame) outcome {
		for i := 0; i < len(list); {
			s := &list[i]
			i, f.line = i+1, s.line
			f.spend(s.cost)
			if how := s.run(f); how != onward {
				target, found := labels[f.label]
				if how != jumped || !found {
					return how
				}
				i = target
			}
		}
		return onward
	}
}

func (p *parser) statement() statement {
	if p.is("break", "goto", "return") {
		p.write(anyExit)
	}
	switch t := p.tokens[0]; {
	case p.accept("if"):
		return p.conditional()
	case p.accept("while"):
		return p.whileLoop(t.line)
	case p.accept("repeat"):
		return p.repeatLoop(t.line)
	case p.accept("for"):
		return p.forLoop()
	case p.accept("do"):
		body := p.block()
		p.expect("end")
		return body
	case p.accept("break"):
		if p.scope.loops == 0 {
			p.failAt(t, "break is outside a loop")
		}
		return func(*frame) outcome { return broke }
	case p.accept("goto"):
		label := p.expect(nameToken)
		p.scope.gotos = append(p.scope.gotos, label)
		return func(f *frame) outcome { f.label = label.text; return jumped }
	case p.accept("return"):
		results := pushing()
		if p.scope.returns = true; !p.atBlockEnd() && !p.is(";") {
			results = pushing(p.list()...)
		}
		if p.accept(";"); !p.atBlockEnd() {
			p.unexpected("the block to end after return")
		}
		return func(f *frame) outcome { results(f); return returned }
	case p.accept("local"):
		return p.locals()
	case p.accept("function"):
		target, isMethod := p.variable(p.expect(nameToken).text), false
		for !isMethod && p.is(".", ":") {
			isMethod = p.take().kind == ":"
			target = field(target, p.expect(nameToken).text)
		}
		return p.assignment(t, []expression{target}, []expression{{eval: p.function(isMethod)}})
	}
	return p.callOrAssignment()
}

func (p *parser) callOrAssignment() statement {
	start, targets := p.tokens[0], []expression{p.suffixed()}
	if call := targets[0]; call.spread != nil && !p.is("=", ",") {
		return func(f *frame) outcome { call.eval(f); return onward }
	}
	for p.accept(",") {
		targets = append(targets, p.suffixed())
	}
	p.expect("=")
	return p.assignment(start, targets, p.list())
}

// assignment evaluates all tables, keys and values before it stores any.
func (p *parser) assignment(start token, targets, values []expression) statement {
	for i := range targets {
		if targets[i].store == nil {
			p.failAt(start, "this cannot be assigned to")
		}
		p.write(targets[i].variable)
		if targets[i].table == nil {
			targets[i].table, targets[i].key = constant(Value{}), constant(Value{})
		}
	}
	if target := targets[0]; len(targets) == 1 && len(values) == 1 {
		return func(f *frame) outcome {
			target.store(f, target.table(f), target.key(f), values[0].eval(f))
			return onward
		}
	}
	push := pushing(values...)
	return func(f *frame) outcome {
		base := len(f.stack)
		for _, target := range targets {
			f.push(target.table(f), target.key(f))
		}
		push(f)
		for i, target := range slices.Backward(targets) {
			target.store(f, f.stack[base+2*i], f.stack[base+2*i+1], at(f.stack, base+2*len(targets)+i))
		}
		f.pop(base)
		return onward
	}
}

func (p *parser) locals() statement {
	if p.accept("function") {
		l := p.declare(p.expect(nameToken).text)
		closure := p.function(false)
		return func(f *frame) outcome {
			f.declare(l, Value{})
			fn := closure(f)
			*f.variable(l) = fn
			return onward
		}
	}
	var wanted []local
	for more := true; more; more = p.accept(",") {
		l := local{name: p.expect(nameToken).text, constant: p.accept("<")}
		if l.constant {
			if attribute := p.expect(nameToken); attribute.text != "const" {
				p.failAt(attribute, "the only attribute is <const>")
			}
			p.expect(">")
		}
		wanted = append(wanted, l)
	}
	push := pushing()
	if p.accept("=") {
		push = pushing(p.list()...)
	}
	locals := make([]*local, len(wanted))
	for i, l := range wanted {
		locals[i] = p.declare(l.name)
		locals[i].constant = l.constant
	}
	return func(f *frame) outcome {
		base := len(f.stack)
		push(f)
		f.declareAll(locals, base)
		return onward
	}
}

// declareAll takes the values from base on off the stack, and returns the first.
func (f *frame) declareAll(locals []*local, base int) Value {
	for i, l := range locals {
		f.declare(l, at(f.stack, base+i))
	}
	return f.pop(base)
}

func (p *parser) conditional() statement {
	var conditions []evaluator
	var branches []statement
	for more := true; more; more = p.accept("elseif") {
		conditions = append(conditions, p.expression().eval)
		p.expect("then")
		branches = append(branches, p.block())
	}
	if p.accept("else") {
		conditions, branches = append(conditions, constant(Bool(true))), append(branches, p.block())
	}
	p.expect("end")
	return func(f *frame) outcome {
		for i, condition := range conditions {
			if condition(f).isTrue() {
				return branches[i](f)
			}
		}
		return onward
	}
}
