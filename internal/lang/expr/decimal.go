package expr

import (
	"cmp"
	"math"
	"slices"

	"github.com/weir/weir/internal/data/vec"
)

// maxLiteralScale is the most fraction digits with which a literal counts as a decimal in arithmetic.
// One like 0.333333333333 is no exact amount, and would leave the result too few digits before the point.
const maxLiteralScale = 6

// asDecimal returns the decimal that a float or text literal spells, if it has at most maxScale
// fraction digits, and otherwise t itself.
func (c *call) asDecimal(t *term, maxScale int) *term {
	written := t.digits
	if t.literal {
		written = t.constant.Strings[0]
	}
	for scale := 0; scale <= maxScale && written != ""; scale++ {
		if count, exact, err := parseDecimal(written, scale); exact && err == nil {
			// The literal's own normal form is a float's, which has fewer digits.
			c.exactForms = append(c.exactForms, string(vec.AppendDecimal(nil, count, scale)))
			return constantTerm(vec.Decimal(scale), count).standingFor(t)
		}
	}
	return t
}

// exactly reports whether terms are decimals, perhaps with ints, nulls and literals. If so it makes
// the literals decimals, in place. Those may have maxScale fraction digits.
func (c *call) exactly(terms []*term, maxScale int) bool {
	if !slices.ContainsFunc(terms, func(t *term) bool { return t.typ.IsDecimal() }) {
		return false
	}
	exact := make([]*term, len(terms))
	for i, t := range terms {
		if exact[i] = c.asDecimal(t, maxScale); !widens(exact[i].typ, vec.Decimal(vec.MaxScale)) {
			return false
		}
	}
	copy(terms, exact)
	return true
}

func finestScale(terms []*term) (scale int) {
	for _, t := range terms {
		scale = max(scale, scaleOf(t.typ))
	}
	return scale
}

// bindDecimalArithmetic binds every operator but /, for arguments that exactly has taken.
func bindDecimalArithmetic(c *call) *term {
	if c.name == "*" {
		a, b := c.args[0], c.args[1]
		scale := scaleOf(a.typ) + scaleOf(b.typ)
		if scale > vec.MaxScale {
			return c.fail(c.node.Start, "the product of %s and %s has %d fraction digits, and a decimal at most %d; round one of them, or cast it to a float",
				article(a.typ), article(b.typ), scale, vec.MaxScale)
		}
		return c.apply(operation{result: vec.Decimal(scale), kernel: intArithmetic(c.name), fallible: true}, a, b)
	}
	typ, _ := c.unify(c.args)
	switch {
	case len(c.args) == 1 && c.name == "+":
		return c.args[0]
	case len(c.args) == 1:
		return c.apply(try1(typ, negate), c.args...)
	case c.name == "//":
		typ = vec.Int
	}
	return c.apply(operation{result: typ, kernel: intArithmetic(c.name), fallible: c.name != "%"}, c.args...)
}

// order is -1, 0 or 1 as two decimals or ints compare. Unlike bringing them to one scale, it cannot overflow.
func (c *call) order(a, b *term) *term {
	scale := finestScale([]*term{a, b})
	aUnit, bUnit := vec.Pow10(scale-scaleOf(a.typ)), vec.Pow10(scale-scaleOf(b.typ))
	return c.apply(map2(vec.Int, func(a, b int64) int64 {
		x, aFits := multiplyInts(a, aUnit)
		y, bFits := multiplyInts(b, bUnit)
		switch {
		case !aFits:
			x, y = a, 0
		case !bFits:
			x, y = 0, b
		}
		return int64(cmp.Compare(x, y))
	}), a, b)
}

// sameValueAs returns a constant decimal or int in another such type, or nil if that has no equal value.
func (c *call) sameValueAs(t *term, typ vec.Type) *term {
	if t.constant == nil {
		return nil
	}
	converted := c.cast(t, typ)
	if converted.constant == nil || t.isKnown() && c.order(t, converted).constant.Ints[0] != 0 {
		return nil
	}
	return converted.standingFor(t)
}

// divideRounded divides by a power of ten, halves away from zero.
func divideRounded(n, unit int64) int64 {
	if unit == 1 {
		return n
	}
	return n/unit + n%unit/(unit/2)
}

func bindRoundDecimal(c *call) *term {
	if !c.want(c.args[0].typ, vec.Int) {
		return nil
	}
	digits, ok := setting[int64](c, 1, "digits", 0)
	if !ok {
		return nil
	}
	x := c.args[0]
	if digits >= 0 {
		return c.cast(x, vec.Decimal(int(min(digits, int64(x.typ.Scale())))))
	}
	// The fraction cannot tip a rounding to tens.
	one := vec.Pow10(x.typ.Scale())
	return c.apply(try1(vec.Decimal(0), func(n int64) (int64, error) { return roundInt(n/one, digits) }), x)
}

// bindWhole binds floor and ceil.
func bindWhole(c *call) *term {
	direction, round := int64(-1), math.Floor
	if c.name == "ceil" {
		direction, round = 1, math.Ceil
	}
	if !c.args[0].typ.IsDecimal() {
		return fixed(map1(vec.Float, round), vec.Float)(c)
	}
	one := vec.Pow10(c.args[0].typ.Scale())
	return c.apply(map1(vec.Decimal(0), func(n int64) int64 { return n/one + direction*bit(n%one*direction > 0) }), c.args...)
}
