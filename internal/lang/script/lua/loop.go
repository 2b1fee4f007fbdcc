package lua

import "math"

// A turn runs a loop's body once, and pays for the loop's own tokens. It is false if the loop ends with the outcome.
type turn func(*frame) (outcome, bool)

func (p *parser) turn(body statement) turn {
	cost := p.cost
	return func(f *frame) (outcome, bool) {
		f.spend(cost)
		how := body(f)
		if how == broke {
			return onward, false
		}
		return how, how == onward
	}
}

func (p *parser) loopBody() turn {
	p.expect("do")
	p.scope.loops++
	body := p.block()
	p.scope.loops--
	p.expect("end")
	return p.turn(body)
}

// condition also returns what the condition reads.
func (p *parser) condition() (evaluator, []string) {
	before := len(p.reads)
	condition := p.expression().eval
	return condition, p.reads[before:]
}

func (p *parser) whileLoop(line int) statement {
	condition, reads := p.condition()
	before := len(p.writes)
	body := p.loopBody()
	goOn := p.failIfEndless(reads, p.writes[before:], line)
	return func(f *frame) outcome {
		for condition(f).isTrue() {
			if how, more := body(f); !more {
				return how
			}
			goOn(f)
		}
		return onward
	}
}

func (p *parser) repeatLoop(line int) statement {
	defer p.scope.forgetLocals(len(p.scope.locals))
	before := len(p.writes)
	p.scope.loops++
	statements := p.statements()
	p.scope.loops--
	p.expect("until")
	condition, reads := p.condition()
	body, goOn := p.turn(statements), p.failIfEndless(reads, p.writes[before:], line)
	return func(f *frame) outcome {
		for {
			if how, more := body(f); !more || condition(f).isTrue() {
				return how
			}
			goOn(f)
		}
	}
}

func (p *parser) forLoop() statement {
	defer p.scope.forgetLocals(len(p.scope.locals))
	names := []string{p.expect(nameToken).text}
	if p.accept("=") {
		return p.countingLoop(names[0])
	}
	for p.accept(",") {
		names = append(names, p.expect(nameToken).text)
	}
	p.expect("in")
	p.write(anyCall)
	push, locals := pushing(p.list()...), make([]*local, len(names))
	for i, name := range names {
		locals[i] = p.declare(name)
	}
	body := p.loopBody()
	return func(f *frame) outcome {
		base := len(f.stack)
		push(f)
		state, control := at(f.stack, base+1), at(f.stack, base+2)
		for next := f.callable(f.pop(base), " (a for loop needs pairs or ipairs)"); ; {
			f.push(state, control)
			f.call(next, base)
			if control = f.declareAll(locals, base); control.Kind == NilKind {
				return onward
			}
			if how, more := body(f); !more {
				return how
			}
		}
	}
}

func (p *parser) countingLoop(name string) statement {
	from := p.expression().eval
	p.expect(",")
	to, by := p.expression().eval, constant(Int(1))
	if p.accept(",") {
		by = p.expression().eval
	}
	const inLoop = " (a for loop needs numbers)"
	counter := p.declare(name)
	body := p.loopBody()
	return func(f *frame) outcome {
		i, limit, step := from(f), to(f), by(f)
		countsInFloats := i.Kind != IntKind || step.Kind != IntKind
		i, limit, step = f.number(i, inLoop), f.number(limit, inLoop), f.number(step, inLoop)
		if step.Float() == 0 {
			f.fail("a for loop needs a step other than 0")
		}
		if countsInFloats {
			i = Float(i.Float())
		}
		for before := -int(math.Copysign(1, step.Float())); ; {
			order := f.compare(i, limit)
			if order != before && order != 0 {
				return onward
			}
			f.declare(counter, i)
			if how, more := body(f); !more {
				return how
			}
			if i.Kind == FloatKind {
				i = Float(i.Float() + step.Float())
			} else if next := i.Int + step.Int; next > i.Int == (step.Int > 0) {
				i = Int(next)
			} else {
				return onward
			}
		}
	}
}
