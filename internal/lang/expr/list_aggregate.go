package expr

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/vec"
)

// A listAggregate sums a list up in one value. It is bound to one argument, which is a list.
type listAggregate struct {
	name   string
	bind   binder
	result string
}

func listAggregates() []listAggregate {
	return []listAggregate{
		{"count", bindListCount, "The number of elements that are not null"},
		{"sum", bindListSum, "Their sum. This and those below are null for a list without any."},
		{"product", ofFloats(1, product), "Their product, as a float"},
		{"avg", ofFloats(1, mean), "Their mean"},
		{"median", bindListMedian, "The median of ints or floats"},
		{"var_samp", ofFloats(2, func(x []float64) float64 { return squaredDeviations(x) / float64(len(x)-1) }), "The sample variance"},
		{"var_pop", ofFloats(1, func(x []float64) float64 { return squaredDeviations(x) / float64(len(x)) }), "The population variance"},
		{"stddev_samp", ofFloats(2, func(x []float64) float64 { return math.Sqrt(squaredDeviations(x) / float64(len(x)-1)) }), "The sample standard deviation"},
		{"stddev_pop", ofFloats(1, func(x []float64) float64 { return math.Sqrt(squaredDeviations(x) / float64(len(x))) }), "That of the population"},
		{"min", bestElement(-1), "The least"},
		{"max", bestElement(1), "The greatest"},
		{"bool_and", ofBools(bestElement(-1)), "Whether all are true"},
		{"bool_or", ofBools(bestElement(1)), "Whether any is"},
		{"any_value", bestElement(0), "The first"},
		{"string_agg", bindListStringAgg, "Their texts, joined by commas"},
		{"first", elementAt(1), "The first element, even if it is null"},
		{"last", elementAt(-1), "The last"},
	}
}

func bindListAggregate(c *call) *term {
	if !c.wantList() || !c.want(c.args[0].typ, vec.String) {
		return nil
	}
	name, ok := setting(c, 1, "name", "")
	if !ok {
		return nil
	}
	name = strings.ToLower(name)
	name = cmp.Or(map[string]string{"mean": "avg", "stddev": "stddev_samp", "variance": "var_samp"}[name], name)
	var names []string
	for _, a := range listAggregates() {
		if names = append(names, a.name); a.name == name {
			c.args = c.args[:1]
			return a.bind(c)
		}
	}
	return c.fail(c.args[1].offset, "%s cannot compute %q; it takes %s", c.name, shorten(name), strings.Join(names, ", "))
}

// reduce gives each row the places of its list's elements that are not null. With fewer than least, the row is null.
func (c *call) reduce(result vec.Type, least int, compute func(f *frame, row int32, items *vec.Vector, places []int32)) *term {
	return c.apply(operation{result: result, fallible: true, newKernel: func() kernel {
		var places []int32
		return func(f *frame, rows vec.Selection) {
			items := f.args[0].Items
			for _, row := range rows {
				if places = slices.DeleteFunc(placesOf(f.args[0], row, places), items.IsNull); len(places) < least {
					f.out.SetNull(row)
				} else {
					compute(f, row, items, places)
				}
			}
		}
	}}, c.args[0])
}

func bindListCount(c *call) *term {
	return c.reduce(vec.Int, 0, func(f *frame, row int32, _ *vec.Vector, places []int32) { f.out.Ints[row] = int64(len(places)) })
}

func bindListSum(c *call) *term {
	item := c.args[0].typ.Item()
	if item != vec.Int && !item.IsDecimal() {
		return ofFloats(1, sum)(c)
	}
	return c.reduce(item, 1, func(f *frame, row int32, items *vec.Vector, places []int32) {
		var total, wraps int64
		for _, at := range places {
			var fits bool
			if total, fits = addInts(total, items.Ints[at]); !fits {
				wraps += int64(cmp.Compare(items.Ints[at], 0))
			}
		}
		if f.out.Ints[row] = total; wraps != 0 {
			f.fail(row, errIntOverflow)
		}
	})
}

func ofFloats(least int, compute func([]float64) float64) binder {
	return func(c *call) *term {
		if !c.want(vec.List(vec.Float)) {
			return nil
		}
		return c.reduce(vec.Float, least, func(f *frame, row int32, items *vec.Vector, places []int32) {
			numbers := make([]float64, len(places))
			for i, at := range places {
				numbers[i] = items.Floats[at]
			}
			if f.out.Floats[row] = compute(numbers); !isFinite(f.out.Floats[row]) {
				f.fail(row, errNotFinite)
			}
		})
	}
}

func sum(numbers []float64) (total float64) {
	for _, x := range numbers {
		total += x
	}
	return total
}

func product(numbers []float64) float64 {
	total := 1.0
	for _, x := range numbers {
		total *= x
	}
	return total
}

func mean(numbers []float64) float64 { return sum(numbers) / float64(len(numbers)) }

// squaredDeviations uses Welford's method.
func squaredDeviations(numbers []float64) (total float64) {
	centre := 0.0
	for i, x := range numbers {
		step := x - centre
		centre += step / float64(i+1)
		total += step * (x - centre)
	}
	return total
}

func bindListMedian(c *call) *term {
	if list := c.args[0]; list.typ.Item().IsDecimal() {
		return c.fail(list.offset, "%s takes no decimals; use cast(%s as double[])", c.name, shorten(list.text))
	}
	return ofFloats(1, func(numbers []float64) float64 {
		slices.Sort(numbers)
		return numbers[(len(numbers)-1)/2]/2 + numbers[len(numbers)/2]/2
	})(c)
}

// bestElement takes the least for the direction -1, the greatest for 1, and the first for 0.
func bestElement(direction int) binder {
	return func(c *call) *term {
		return c.reduce(c.args[0].typ.Item(), 1, func(f *frame, row int32, items *vec.Vector, places []int32) {
			f.out.Set(row, items, slices.MaxFunc(places, func(i, j int32) int { return direction * keyOf(items, i).compare(keyOf(items, j)) }))
		})
	}
}

func ofBools(bind binder) binder {
	return func(c *call) *term {
		if !c.want(vec.List(vec.Bool)) {
			return nil
		}
		return bind(c)
	}
}

func elementAt(n int64) binder {
	return func(c *call) *term {
		c.args = append(c.args, constantTerm(vec.Int, n))
		return bindElement(c)
	}
}

func bindListStringAgg(c *call) *term {
	c.args[0] = c.convert(c.args[0], vec.List(vec.String))
	return c.reduce(vec.String, 1, func(f *frame, row int32, items *vec.Vector, places []int32) {
		text := f.scratch[:0]
		for i := 0; i < len(places) && len(text) <= maxStringBytes+1; i++ {
			text = append(append(text, items.Strings[places[i]]...), ',')
		}
		f.setString(row, text[:len(text)-1])
	})
}
