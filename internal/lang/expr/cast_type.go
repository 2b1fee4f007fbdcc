package expr

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/syntax"
)

func typeNames() map[string]vec.Type {
	types := map[string]vec.Type{}
	for typ, names := range map[vec.Type]string{
		vec.String: "string varchar text char character bpchar", vec.Int: "int bigint integer int4 int8 int32 int64 long signed hugeint int128",
		vec.Float: "float double real float4 float8", vec.Bool: "bool boolean logical", vec.Decimal(0): "decimal numeric",
		vec.Time: "time timestamp timestamptz datetime", vec.Date: "date", vec.Interval: "interval", vec.JSON: "json",
	} {
		for name := range strings.FieldsSeq(names) {
			types[name] = typ
		}
	}
	for name := range narrowInts() {
		types[name] = vec.Int
	}
	return types
}

// narrowInts has the least and greatest values of the types that a cast holds an int to.
func narrowInts() map[string][2]int64 {
	tiny, small := [2]int64{math.MinInt8, math.MaxInt8}, [2]int64{math.MinInt16, math.MaxInt16}
	return map[string][2]int64{
		"tinyint": tiny, "int1": tiny, "smallint": small, "int2": small, "int16": small, "short": small,
		"utinyint": {0, math.MaxUint8}, "usmallint": {0, math.MaxUint16}, "uinteger": {0, math.MaxUint32}, "ubigint": {0, math.MaxInt64},
	}
}

func (c *call) withinRange(x *term, limits [2]int64, lenient bool) *term {
	outside := fmt.Errorf("the result is not from %d to %d", limits[0], limits[1])
	return c.apply(conversion(vec.Int, lenient, func(n int64) (int64, error) {
		if n < limits[0] || n > limits[1] {
			return 0, outside
		}
		return n, nil
	}), x)
}

// maxPrecision is the most digits that SQL's decimal(P,S) may name. A value still has to fit 64 bits.
const maxPrecision = 38

// resolveType returns the type, or that of a list's elements, and the most digits that a decimal may have.
func resolveType(w syntax.Type) (typ vec.Type, precision int, err error) {
	types := typeNames()
	typ, known := types[w.Name]
	switch {
	case !known:
		hint := didYouMean(w.Name, slices.Sorted(maps.Keys(types)))
		if hint == "" {
			hint = "; the types are string, int, float, decimal(S), bool, time, date, interval, json and list(TYPE)"
		}
		return 0, 0, fmt.Errorf("unknown type %q%s", shorten(w.Name), hint)
	case w.Lists > 1:
		return 0, 0, errors.New("a list cannot hold lists")
	case !typ.IsDecimal():
		return typ, maxPrecision, nil
	case len(w.Numbers) == 0:
		return vec.Decimal(3), vec.MaxScale, nil // as in DuckDB
	case len(w.Numbers) > 2:
		return 0, 0, errors.New("a decimal names its fraction digits: write decimal(2), or decimal(10, 2) for 10 digits in all")
	}
	scale, err := strconv.Atoi(w.Numbers[len(w.Numbers)-1])
	if err != nil || scale > vec.MaxScale {
		return 0, 0, fmt.Errorf("a decimal has from 0 to %d fraction digits", vec.MaxScale)
	}
	if len(w.Numbers) == 1 {
		return vec.Decimal(scale), maxPrecision, nil
	}
	if precision, err = strconv.Atoi(w.Numbers[0]); err != nil || precision < max(scale, 1) || precision > maxPrecision {
		return 0, 0, fmt.Errorf("a decimal with %d fraction digits has from %d to %d digits in all", scale, max(scale, 1), maxPrecision)
	}
	return vec.Decimal(scale), precision, nil
}
