package expr

import (
	"cmp"
	"slices"

	"github.com/weir/weir/internal/data/vec"
)

func (c *call) compare(symbol string, left, right *term) *term {
	pair := []*term{left, right}
	for i, t := range pair {
		if other := pair[1-i].typ; t.typ == vec.JSON && (isNumber(other) || other == vec.Bool) {
			if pair[1-i].digits != "" { // DuckDB would round the JSON to the literal's digits
				return c.fail(t.offset, "%s is json; to compare it with a fraction, write cast(%[1]s as double)", shorten(t.text))
			}
			pair[i] = c.convert(t, other)
		}
	}
	if c.exactly(pair, vec.MaxScale) && pair[0].typ != pair[1].typ {
		if same := c.sameValueAs(pair[1], pair[0].typ); same != nil {
			pair[1] = same
		} else {
			pair = []*term{c.order(pair[0], pair[1]), constantTerm(vec.Int, int64(0))}
		}
	}
	typ, ok := c.unifyScalars(pair)
	if !ok {
		return nil
	}
	comparisonOf := byStorage(typ, comparison[int64], comparison[float64], comparison[string])
	return c.apply(operation{result: vec.Bool, kernel: comparisonOf(symbol)}, c.comparand(pair[0]), c.comparand(pair[1]))
}

func comparison[T scalar](symbol string) kernel {
	return func(f *frame, rows vec.Selection) {
		a, b, out := values[T](f.args[0]), values[T](f.args[1]), f.out.Ints
		if symbol[0] == '>' {
			a, b = b, a
		}
		switch symbol {
		case "=":
			for _, row := range rows {
				out[row] = bit(a[row] == b[row])
			}
		case "<>":
			for _, row := range rows {
				out[row] = bit(a[row] != b[row])
			}
		case "<", ">":
			for _, row := range rows {
				out[row] = bit(a[row] < b[row])
			}
		case "<=", ">=":
			for _, row := range rows {
				out[row] = bit(a[row] <= b[row])
			}
		}
	}
}

func bindIsNull(c *call) *term { return c.isNull(c.args[0]) }

func (c *call) isNull(x *term) *term {
	return c.apply(operation{result: vec.Bool, seesNulls: true, kernel: func(f *frame, rows vec.Selection) {
		for _, row := range rows {
			f.out.Ints[row] = bit(f.args[0].IsNull(row))
		}
	}}, x)
}

func bindIsDistinct(c *call) *term {
	if c.exactly(c.args, vec.MaxScale) {
		return c.share(c.args[0], func(a *term) *term {
			return c.share(c.args[1], func(b *term) *term {
				return c.coalesce(vec.Bool, c.compare("<>", a, b), c.compare("<>", c.isNull(a), c.isNull(b)))
			})
		})
	}
	typ, ok := c.unifyScalars(c.args)
	if !ok {
		return nil
	}
	run := byStorage[kernel](typ, distinct[int64], distinct[float64], distinct[string])
	return c.apply(operation{result: vec.Bool, seesNulls: true, kernel: run}, c.comparand(c.args[0]), c.comparand(c.args[1]))
}

func distinct[T scalar](f *frame, rows vec.Selection) {
	a, b := values[T](f.args[0]), values[T](f.args[1])
	for _, row := range rows {
		aNull, bNull := f.args[0].IsNull(row), f.args[1].IsNull(row)
		f.out.Ints[row] = bit(aNull != bNull || !aNull && a[row] != b[row])
	}
}

// comparable brings terms to one type, except that decimals keep their scales.
func (c *call) comparable(terms []*term) bool {
	if c.exactly(terms, vec.MaxScale) && terms[0].typ != vec.Null {
		return true
	}
	_, ok := c.unifyScalars(terms)
	return ok
}

func bindBetween(c *call) *term {
	if !c.comparable(c.args) {
		return nil
	}
	return c.share(c.args[0], func(x *term) *term {
		return c.logic("and", c.compare(">=", x, c.args[1]), c.compare("<=", x, c.args[2]))
	})
}

func bindIn(c *call) *term {
	if !c.comparable(c.args) {
		return nil
	}
	for i, arg := range c.args {
		c.args[i] = c.comparand(arg)
	}
	typ := c.args[0].typ
	var constants, others []*term
	for _, item := range c.args[1:] {
		if item.typ != typ {
			item = cmp.Or(c.sameValueAs(item, typ), item)
		}
		if item.constant != nil && item.typ == typ {
			constants = append(constants, item)
		} else {
			others = append(others, item)
		}
	}
	memberOf := byStorage(typ, member[int64], member[float64], member[string])
	return c.share(c.args[0], func(x *term) *term {
		found := c.apply(operation{result: vec.Bool, kernel: memberOf(constants)}, x)
		for _, item := range others {
			found = c.logic("or", found, c.compare("=", x, item))
		}
		return found
	})
}

// member tests against constants. With a null among them, a value that is not found is null.
func member[T scalar](constants []*term) kernel {
	const fasterThanHashing = 8
	var list []T
	set := map[T]bool{}
	for _, item := range constants {
		if item.isKnown() {
			value := values[T](item.constant)[0]
			list, set[value] = append(list, value), true
		}
	}
	hasNull := len(list) < len(constants)
	return func(f *frame, rows vec.Selection) {
		x := values[T](f.args[0])
		for _, row := range rows {
			var found bool
			if len(list) <= fasterThanHashing {
				found = slices.Contains(list, x[row])
			} else {
				found = set[x[row]]
			}
			if f.out.Ints[row] = bit(found); hasNull && !found {
				f.out.SetNull(row)
			}
		}
	}
}

func bindExtreme(c *call) *term {
	typ, ok := c.unifyScalars(c.args)
	if !ok {
		return nil
	}
	extremeOf := byStorage(typ, extreme[int64], extreme[float64], extreme[string])
	return c.apply(operation{result: typ, seesNulls: true, kernel: extremeOf(c.name == "greatest")}, c.args...)
}

// extreme finds the least or greatest of the arguments that are not null.
func extreme[T scalar](greatest bool) kernel {
	return func(f *frame, rows vec.Selection) {
		copyRows(f.out, f.args[0], rows)
		out := values[T](f.out)
		for _, arg := range f.args[1:] {
			x := values[T](arg)
			for _, row := range rows {
				switch {
				case arg.IsNull(row):
				case f.out.IsNull(row):
					out[row], f.out.Nulls[row] = x[row], false
				case greatest && x[row] > out[row], !greatest && x[row] < out[row]:
					out[row] = x[row]
				}
			}
		}
	}
}
