package expr

import (
	"math"
	"slices"

	"github.com/weir/weir/internal/data/vec"
)

// An aggregateFunction has its parameters and its result as the manual has them. bind checks the arguments' types,
// may convert them, and sets the result's type. It may also make the call one of another function.
type aggregateFunction struct {
	parameters string
	bind       func(*call, *Aggregate) bool
	doc        string
}

func aggregateFunctions() map[string]aggregateFunction {
	return map[string]aggregateFunction{
		"count":    {"x", bindCount, "The number of rows where `x` is not null. `count(*)` counts all rows, and `count(distinct (x, y))` combinations."},
		"count_if": {"condition", bindCountIf, "The number of rows where the condition is true"},
		"sum":      {"x", bindSum, "Of the type of `x`. For a bool, the number of rows where it is true."},
		"avg":      {"x", bindMean, "The mean: a float for numbers, a time for times and dates, and an interval for intervals"},
		"product":  {"x", bindFloats, "A float"},
		"geomean":  {"x", bindFloats, "The geometric mean, a float. A negative `x` fails."},
		"bool_and": {"condition", bindLogical(vec.Bool), "Whether the condition is true in every row"},
		"bool_or":  {"condition", bindLogical(vec.Bool), "Whether the condition is true in any row"},
		"bit_and":  {"x", bindLogical(vec.Int), "The bits that every int has"},
		"bit_or":   {"x", bindLogical(vec.Int), "The bits that any int has"},
		"bit_xor":  {"x", bindXor, "The bits that an odd number of the ints have"},

		"min":       {"x", bindPick, "The least value"},
		"max":       {"x", bindPick, "The greatest value"},
		"arg_min":   {"x, by", bindPick, "`x` in the row with the least `by`; of several, the least `x`"},
		"arg_max":   {"x, by", bindPick, "`x` in the row with the greatest `by`; of several, the least `x`"},
		"first":     {"x", bindFirst, "`x` in the first row, even if it is null"},
		"last":      {"x", bindFirst, "`x` in the last row, even if it is null"},
		"any_value": {"x", bindAnyValue, "The first `x` that is not null"},

		"list":       {"x", bindListOf, "The values in their rows' order, nulls too"},
		"string_agg": {"x[, separator]", bindStringAgg, "The values in their rows' order, joined as text by a constant separator, or by commas"},

		"median":        {"x", bindMedian, "`quantile_cont(x, 0.5)`, or `quantile_disc(x, 0.5)` for text and bools"},
		"quantile_cont": {"x, fraction", bindQuantileCont, "The number, time or interval at a constant `fraction`, from 0 to 1, of the sorted values, interpolated. A float for ints, and a time for dates. A list of fractions gives a list."},
		"quantile_disc": {"x, fraction", bindQuantileDisc, "The least value that at least a constant `fraction` of the values do not exceed. A list of fractions gives a list."},
		"mode":          {"x", bindMode, "The most frequent value; of several, the first"},

		"stddev":     {"x", bindMoment, "The standard deviation of a sample; null under two values"},
		"stddev_pop": {"x", bindMoment, "The standard deviation of a population"},
		"variance":   {"x", bindMoment, "The variance of a sample; null under two values"},
		"var_pop":    {"x", bindMoment, "The variance of a population"},

		"corr":           {"y, x", bindFloats, "Pearson's correlation; null if either never varies"},
		"covar_samp":     {"y, x", bindFloats, "The covariance of a sample; null under two rows"},
		"covar_pop":      {"y, x", bindFloats, "The covariance of a population"},
		"regr_slope":     {"y, x", bindFloats, "The slope of the least-squares line; null if `x` never varies"},
		"regr_intercept": {"y, x", bindFloats, "The least-squares line's `y` where `x` is 0"},
		"regr_r2":        {"y, x", bindFloats, "The share of the variance of `y` that the least-squares line explains"},
		"regr_count":     {"y, x", bindPairCount, "The number of rows that have both"},
		"regr_avgx":      {"y, x", bindFloats, "The mean of `x` in the rows that have both"},
		"regr_avgy":      {"y, x", bindFloats, "The mean of `y` in the rows that have both"},
		"regr_sxx":       {"y, x", bindFloats, "`regr_count` times the population variance of `x`"},
		"regr_syy":       {"y, x", bindFloats, "`regr_count` times the population variance of `y`"},
		"regr_sxy":       {"y, x", bindFloats, "`regr_count` times `covar_pop`"},

		"approx_count_distinct": {"x", bindCountEstimate, "An estimate of `count(distinct x)`, in at most 16 KiB for a group"},
		"approx_quantile":       {"x, fraction", bindQuantileEstimate, "An estimate of `quantile_disc` of numbers, in at most 30 KiB for a group"},
	}
}

// aggregateSynonyms are the other names that DuckDB has.
var aggregateSynonyms = map[string]string{
	"countif": "count_if", "mean": "avg", "geometric_mean": "geomean", "arbitrary": "first",
	"argmin": "arg_min", "min_by": "arg_min", "argmax": "arg_max", "max_by": "arg_max",
	"array_agg": "list", "group_concat": "string_agg", "listagg": "string_agg",
	"quantile": "quantile_disc", "percentile_disc": "quantile_disc", "percentile_cont": "quantile_cont",
	"stddev_samp": "stddev", "var_samp": "variance",
}

// Collects reports whether the call's state grows with the values of a group.
func (a Aggregate) Collects() bool {
	return a.User == nil && (a.Distinct || slices.Contains([]string{"quantile_cont", "quantile_disc", "mode", "list", "string_agg"}, a.Func))
}

func bindCount(c *call, agg *Aggregate) bool { return !agg.Distinct || c.wantScalars(c.args...) }

func bindCountEstimate(c *call, agg *Aggregate) bool {
	agg.Distinct = false
	return c.wantScalars(c.args...)
}

func bindCountIf(c *call, _ *Aggregate) bool { return c.want(vec.Bool) }

func bindSum(c *call, agg *Aggregate) bool {
	switch typ := c.args[0].typ; {
	case typ == vec.Interval && agg.Distinct:
		c.fail(c.node.Start, "%s of intervals cannot take distinct; make them seconds with epoch", c.name)
		return false
	case typ == vec.Interval:
		agg.Type = typ
		return true
	}
	return c.args[0].typ == vec.Bool || bindNumber(c, agg)
}

func bindMean(c *call, agg *Aggregate) bool {
	switch c.args[0].typ {
	case vec.Interval:
		return bindSum(c, agg)
	case vec.Time, vec.Date:
		return c.wantContinuous(agg)
	}
	return bindMoment(c, agg)
}

func bindNumber(c *call, agg *Aggregate) bool {
	switch arg := c.args[0]; {
	case arg.typ == vec.Bool:
		c.fail(arg.offset, "%s needs a number, but %s is a bool; write %[1]s(cast(%[2]s as int))", c.name, shorten(arg.text))
		return false
	case arg.typ == vec.Null:
		c.args[0] = c.convert(arg, vec.Int)
	case !isNumber(arg.typ):
		c.need(arg, vec.Float)
		return false
	}
	agg.Type = c.args[0].typ
	return true
}

func bindMoment(c *call, agg *Aggregate) bool {
	ok := bindNumber(c, agg)
	agg.Type = vec.Float
	return ok
}

func bindFloats(c *call, agg *Aggregate) bool {
	agg.Type = vec.Float
	return c.want(vec.Float, vec.Float)
}

func bindPairCount(c *call, _ *Aggregate) bool { return c.want(vec.Float, vec.Float) }

// bindLogical binds the aggregates that a repeated value does not change.
func bindLogical(typ vec.Type) func(*call, *Aggregate) bool {
	return func(c *call, agg *Aggregate) bool {
		agg.Type, agg.Distinct = typ, false
		return c.want(typ)
	}
}

func bindXor(c *call, _ *Aggregate) bool { return c.want(vec.Int) }

// bindPick binds the aggregates that give one of the values that they were given.
func bindPick(c *call, agg *Aggregate) bool {
	agg.Type, agg.Distinct = c.args[0].typ, false
	if len(c.args) == 2 && agg.Order != nil { // which decides among equals
		agg.Order = slices.Insert(agg.Order, 0, SortKey{Expr: exprOf(c.args[1]), Descending: agg.Func == "arg_max"})
		agg.Func, agg.Ordered = "first", true
	}
	return c.wantScalars(c.args...)
}

func bindFirst(c *call, agg *Aggregate) bool {
	agg.Ordered, agg.KeepsNulls = true, !c.node.IgnoreNulls
	return bindPick(c, agg)
}

func bindAnyValue(c *call, agg *Aggregate) bool {
	agg.Func, agg.Ordered = "first", true
	return bindPick(c, agg)
}

func bindListOf(c *call, agg *Aggregate) bool {
	agg.Type, agg.Ordered, agg.KeepsNulls = vec.List(c.args[0].typ), true, !c.node.IgnoreNulls
	return c.wantScalars(c.args...)
}

func bindStringAgg(c *call, agg *Aggregate) (ok bool) {
	if !c.wantScalars(c.args...) {
		return false
	}
	if c.args[0] = c.cast(c.args[0], vec.String).standingFor(c.args[0]); !c.want(vec.String, vec.String) {
		return false
	}
	agg.Type, agg.Ordered = vec.String, true
	agg.Separator, ok = setting(c, 1, "separator", ",")
	c.args = c.args[:1]
	return ok
}

func bindMode(c *call, agg *Aggregate) bool {
	agg.Type, agg.Ordered = c.args[0].typ, true
	if agg.Distinct { // so all values are equally frequent
		agg.Func, agg.Distinct = "first", false
	}
	return c.wantScalars(c.args...)
}

func bindMedian(c *call, agg *Aggregate) bool {
	agg.Func, agg.Type, agg.Fractions = "quantile_disc", c.args[0].typ, []float64{0.5}
	if agg.Type == vec.String || agg.Type == vec.JSON || agg.Type == vec.Bool {
		return true
	}
	agg.Func = "quantile_cont"
	return c.wantContinuous(agg)
}

func (c *call) wantContinuous(agg *Aggregate) bool {
	switch agg.Type = c.args[0].typ; {
	case agg.Type == vec.Date:
		agg.Type = vec.Time
	case agg.Type != vec.Time && agg.Type != vec.Interval && !agg.Type.IsDecimal():
		agg.Type = vec.Float
	}
	c.args[0] = c.need(c.args[0], agg.Type)
	return c.args[0] != nil
}

func bindQuantileCont(c *call, agg *Aggregate) bool {
	return c.wantContinuous(agg) && c.wantFractions(agg, -1)
}

func bindQuantileDisc(c *call, agg *Aggregate) bool {
	agg.Type = c.args[0].typ
	return c.wantScalars(c.args[0]) && c.wantFractions(agg, -1)
}

func bindQuantileEstimate(c *call, agg *Aggregate) bool {
	agg.Order = nil
	return bindNumber(c, agg) && c.wantScalars(c.args[1]) && c.wantFractions(agg, 0)
}

// wantFractions takes the second argument off, as the call's Fractions. A list of them makes the result a list.
func (c *call) wantFractions(agg *Aggregate, least float64) bool {
	const maxFractions = 1000
	typ := vec.Float
	if c.args[1].typ.IsList() {
		typ, agg.Type = vec.List(typ), vec.List(agg.Type)
	}
	arg := c.need(c.args[1], typ)
	if arg == nil {
		return false
	}
	if !arg.isKnown() {
		c.fail(arg.offset, "the fraction of %s must be a constant, and not null", c.name)
		return false
	}
	fractions, span := arg.constant, vec.Span{End: 1}
	if typ.IsList() {
		fractions, span = fractions.Items, fractions.Spans[0]
	}
	if count := span.End - span.Start; count == 0 || count > maxFractions {
		c.fail(arg.offset, "%s takes from 1 to %d fractions", c.name, maxFractions)
		return false
	}
	for i := span.Start; i < span.End; i++ {
		fraction := fractions.Floats[i]
		if fractions.IsNull(i) || fraction < least || fraction > 1 {
			c.fail(arg.offset, "the fraction of %s must be from 0 to 1, such as 0.99 for the 99th percentile", c.name)
			return false
		}
		if fraction == 0 {
			fraction = math.Abs(fraction)
		}
		if len(agg.Order) == 1 && agg.Order[0].Descending {
			fraction, c.name = -fraction, agg.Func+" desc"
		}
		agg.Fractions = append(agg.Fractions, fraction)
	}
	c.args = c.args[:1]
	return true
}
