package expr

import (
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/syntax"
)

// A binder checks the types of a call's arguments and makes its term. It returns nil after
// reporting an error.
type binder func(*call) *term

// A call is an operator or function with checked arguments, on its way to being a term.
type call struct {
	*checker
	node     *syntax.Node
	name     string
	args     []*term
	usesZone bool

	takesBytes, takesLambda bool
	result                  traits

	exactForms []string // of the literals that were read as decimals
}

// checkArguments fills args, and returns their normal forms.
func (c *call) checkArguments(check func(*syntax.Node) *term) (forms []string, ok bool) {
	for _, arg := range c.node.Args {
		if len(c.args) == 1 && arg.Kind == syntax.Operator && arg.Value == "lambda" {
			c.args = append(c.args, c.lambda(arg, c.args[0]))
		} else {
			c.args = append(c.args, check(arg))
		}
	}
	if slices.Contains(c.args, nil) {
		return nil, false
	}
	for _, arg := range c.args {
		forms = append(forms, arg.canonical)
	}
	return forms, true
}

// zone returns the job's time zone, and makes it part of the call's normal form.
func (c *call) zone() *time.Location {
	c.usesZone = true
	return c.scope.Zone
}

// newTerm makes a term of this call. The caller sets build, and then folds it.
func (c *call) newTerm(typ vec.Type, args ...*term) *term {
	t := &term{typ: typ, args: slices.Clone(args), offset: c.node.Start, text: c.textOf(c.node)}
	for _, arg := range args {
		t.fallible = t.fallible || arg.fallible
		t.below += 1 + arg.below
	}
	return t
}

func (c *call) apply(op operation, args ...*term) *term {
	t := c.newTerm(op.result, args...)
	t.fallible = t.fallible || op.fallible
	t.build = func(v *Evaluator) step { return op.step(v, t) }
	return fold(t)
}

// fixed binds an operation whose parameters always have the same types.
func fixed(op operation, parameters ...vec.Type) binder {
	return func(c *call) *term {
		if !c.want(parameters...) {
			return nil
		}
		return c.apply(op, c.args...)
	}
}

// title names the call in a message.
func (c *call) title() string { return strings.TrimSuffix(c.name, " of") }

// setting returns the optional argument at index, which must be a constant.
func setting[T scalar](c *call, index int, what string, otherwise T) (T, bool) {
	if index >= len(c.args) {
		return otherwise, true
	}
	arg := c.args[index]
	if !arg.isKnown() {
		c.fail(arg.offset, "the %s of %s must be a constant, and not null", what, c.name)
		return otherwise, false
	}
	return values[T](arg.constant)[0], true
}

// A patterned operation has an argument that must be compiled, such as a regular expression.
type patterned[P any] struct {
	result   vec.Type
	index    int // of the pattern among the arguments
	compile  func(pattern string) (P, error)
	run      func(f *frame, pattern P, rows vec.Selection)
	fallible bool
}

// bind compiles a constant pattern now. Any other is compiled as the rows bring it.
func (p patterned[P]) bind(c *call, args ...*term) *term {
	arg := args[p.index]
	if !arg.isKnown() {
		return c.apply(operation{result: p.result, newKernel: p.varyingKernel, fallible: true}, args...)
	}
	pattern, err := p.compile(arg.constant.Strings[0])
	if err != nil {
		return c.fail(arg.offset, "%s", err)
	}
	run := func(f *frame, rows vec.Selection) { p.run(f, pattern, rows) }
	return c.apply(operation{result: p.result, kernel: run, fallible: p.fallible}, args...)
}

func (p patterned[P]) varyingKernel() kernel {
	const remembered = 64
	cache := map[string]P{}
	return func(f *frame, rows vec.Selection) {
		for i, row := range rows {
			text := f.args[p.index].Strings[row]
			pattern, known := cache[text]
			if !known {
				text = strings.Clone(text)
				var err error
				if pattern, err = p.compile(text); err != nil {
					f.fail(row, err)
					continue
				}
				if len(cache) == remembered {
					clear(cache)
				}
				cache[text] = pattern
			}
			p.run(f, pattern, rows[i:i+1])
		}
	}
}
