package expr

import (
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/vec"
)

// A binder checks the types of a call's arguments and makes its term. It returns nil after
// reporting an error.
type binder func(*call) *term

// A call is an operator or function with checked arguments, on its way to being a term.
type call struct {
	*checker
	node     *node
	name     string
	args     []*term
	usesZone bool
}

// checkArguments fills args, and returns their normal forms.
func (c *call) checkArguments(check func(*node) *term) (forms []string, ok bool) {
	for _, arg := range c.node.args {
		c.args = append(c.args, check(arg))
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
	t := &term{typ: typ, args: slices.Clone(args), offset: c.node.start, text: c.textOf(c.node)}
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

func article(typ vec.Type) string {
	switch typ {
	case vec.Null:
		return "null"
	case vec.Int, vec.Object:
		return "an " + typ.String()
	}
	return "a " + typ.String()
}

// want converts each argument to its parameter's type. There may be fewer arguments than parameters.
func (c *call) want(parameters ...vec.Type) bool {
	for i, arg := range c.args {
		c.args[i] = c.need(arg, parameters[i])
	}
	return !slices.Contains(c.args, nil)
}

// need converts t to typ if that takes no cast, and otherwise reports it.
func (c *call) need(t *term, typ vec.Type) *term {
	if t.typ == typ || t.typ == vec.Null || t.typ == vec.Int && typ == vec.Float || t.literal && typ == vec.Time {
		return c.convert(t, typ)
	}
	wanted, hint := article(typ), ""
	switch typ {
	case vec.Float:
		wanted = "a number"
	case vec.Bool:
		wanted = "a condition"
	}
	switch {
	case c.name == "+" && t.typ == vec.String:
		hint = "; join text with ||, or cast it to a number"
	case typ != vec.Bool && castable(t.typ, typ) && !t.literal:
		hint = "; use cast(" + shorten(t.text) + " as " + typ.String() + ")"
	}
	return c.fail(t.offset, "%s needs %s, but %s is %s%s", c.title(), wanted, shorten(t.text), article(t.typ), hint)
}

// title names the call in a message.
func (c *call) title() string { return strings.TrimSuffix(c.name, " of") }

// convert makes an implicit cast, which the caller knows to exist. A literal that does not fit is reported.
func (c *call) convert(t *term, typ vec.Type) *term {
	converted := c.cast(t, typ)
	// A cast would round '1.5', and so make it equal to 2.
	rounds := t.literal && typ == vec.Int && strings.Contains(t.constant.Strings[0], ".")
	if rounds || t.literal && converted.constant == nil {
		hint := ""
		if typ == vec.Time {
			hint = "; write it like '2024-03-01 12:30:00'"
		}
		return c.fail(t.offset, "%s is not %s%s", shorten(t.text), article(typ), hint)
	}
	return converted.standingFor(t)
}

// unify converts terms, in place, to one type.
func (c *call) unify(terms []*term) (vec.Type, bool) {
	var model *term
	for _, t := range terms {
		switch {
		case t.typ == vec.Null:
		case model == nil, model.literal, model.typ == vec.Int && t.typ == vec.Float:
			model = t
		case t.literal, t.typ == model.typ, model.typ == vec.Float && t.typ == vec.Int:
		default:
			c.fail(t.offset, "%s needs values of one type, but %s is %s and %s is %s",
				c.title(), shorten(model.text), article(model.typ), shorten(t.text), article(t.typ))
			return vec.Null, false
		}
	}
	if model == nil {
		return vec.Null, true
	}
	for i, t := range terms {
		terms[i] = c.convert(t, model.typ)
	}
	return model.typ, !slices.Contains(terms, nil)
}

func isNumber(typ vec.Type) bool { return typ == vec.Int || typ == vec.Float || typ.IsDecimal() }

func isScalar(typ vec.Type) bool { return !typ.IsList() && typ != vec.Object }

// wantScalars reports the first list or object among terms.
func (c *call) wantScalars(terms ...*term) bool {
	for _, t := range terms {
		if !isScalar(t.typ) {
			c.fail(t.offset, "%s needs a single value, but %s is %s%s", c.title(), shorten(t.text), article(t.typ), listHint(t))
			return false
		}
	}
	return true
}

func listHint(t *term) string {
	if !t.typ.IsList() {
		return ""
	}
	return "; take one element with [1], or a row for each with explode"
}

// wantNumbers converts the arguments to floats if any is one, and otherwise to ints.
func (c *call) wantNumbers() (vec.Type, bool) {
	typ := vec.Int
	if slices.ContainsFunc(c.args, func(t *term) bool { return t.typ != vec.Int && t.typ != vec.Null }) {
		typ = vec.Float
	}
	return typ, c.want(typ, typ)
}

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
