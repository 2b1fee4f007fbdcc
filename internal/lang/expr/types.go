package expr

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/vec"
)

func article(typ vec.Type) string {
	switch typ {
	case vec.Null:
		return "null"
	case vec.JSON:
		return "json"
	case vec.Int, vec.Object, vec.Interval:
		return "an " + typ.String()
	}
	return "a " + typ.String()
}

func isNumber(typ vec.Type) bool { return typ == vec.Int || typ == vec.Float || typ.IsDecimal() }

func isScalar(typ vec.Type) bool { return !typ.IsList() && typ != vec.Object }

// scaleOf takes an int for a decimal without a fraction.
func scaleOf(typ vec.Type) int {
	if typ.IsDecimal() {
		return typ.Scale()
	}
	return 0
}

// widens reports whether one type becomes another without a cast.
func widens(from, to vec.Type) bool {
	switch {
	case from == to || from == vec.Null:
		return true
	case from.IsList() && to.IsList():
		return widens(from.Item(), to.Item())
	case to.IsDecimal():
		return from == vec.Int || from.IsDecimal() && from.Scale() < to.Scale()
	}
	return to == vec.Float && isNumber(from) || from == vec.Date && to == vec.Time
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
	if typ.IsDecimal() {
		t = c.asDecimal(t, typ.Scale())
	}
	if widens(t.typ, typ) || t.literal && (typ == vec.Time || typ == vec.Date || typ == vec.Interval) || t.typ == vec.JSON && typ == vec.String {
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
	case t.typ.IsList() && !typ.IsList():
		hint = listHint(t)
	case typ != vec.Bool && castable(t.typ, typ) && !t.literal:
		hint = "; use cast(" + shorten(t.text) + " as " + typ.String() + ")"
	}
	return c.fail(t.offset, "%s needs %s, but %s is %s%s", c.title(), wanted, shorten(t.text), article(t.typ), hint)
}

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
	return "; use [1] for an element, contains to look for one, array_to_string to join them, or explode for a row each"
}

// wantNumbers converts the arguments to floats unless all are ints.
func (c *call) wantNumbers() (vec.Type, bool) {
	typ := vec.Int
	if slices.ContainsFunc(c.args, func(t *term) bool { return t.typ != vec.Int && t.typ != vec.Null }) {
		typ = vec.Float
	}
	return typ, c.want(typ, typ)
}

// convert makes an implicit cast, which the caller knows to exist. A literal that does not fit is reported.
func (c *call) convert(t *term, typ vec.Type) *term {
	converted := c.cast(t, typ)
	// A cast would round '1.5', and so make it equal to 2.
	rounds := t.literal && (typ == vec.Int && strings.Contains(t.constant.Strings[0], ".") || typ.IsDecimal())
	if rounds || t.literal && converted.constant == nil {
		hint := map[vec.Type]string{vec.Time: "; write it like '2024-03-01 12:30:00'", vec.JSON: "; ->> extracts a value as text"}[typ]
		return c.fail(t.offset, "%s is not %s%s", shorten(t.text), article(typ), hint)
	}
	return converted.standingFor(t)
}

// unify converts terms, in place, to one type.
func (c *call) unify(terms []*term) (vec.Type, bool) {
	c.exactly(terms, max(maxLiteralScale, finestScale(terms)))
	var model *term
	for _, t := range terms {
		switch {
		case t.typ == vec.Object:
			return vec.Null, c.wantScalars(t)
		case t.typ == vec.Null:
		case model == nil, model.literal && !t.typ.IsList(), model.typ != t.typ && widens(model.typ, t.typ):
			model = t
		case t.literal && !model.typ.IsList(), widens(t.typ, model.typ):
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

func (c *call) unifyScalars(terms []*term) (vec.Type, bool) {
	if !c.wantScalars(terms...) {
		return vec.Null, false
	}
	return c.unify(terms)
}
