package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/syntax"
)

func typeNames() map[string]vec.Type {
	return map[string]vec.Type{
		"string": vec.String, "varchar": vec.String, "text": vec.String,
		"int": vec.Int, "bigint": vec.Int, "integer": vec.Int,
		"float": vec.Float, "double": vec.Float,
		"bool": vec.Bool, "boolean": vec.Bool,
		"time": vec.Time, "timestamp": vec.Time, "timestamptz": vec.Time,
		"decimal": vec.Decimal(0), "numeric": vec.Decimal(0),
	}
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
			hint = "; the types are string, int, float, decimal(S), bool, time and list(TYPE)"
		}
		return 0, 0, fmt.Errorf("unknown type %q%s", shorten(w.Name), hint)
	case w.Lists > 1:
		return 0, 0, errors.New("a list cannot hold lists")
	case !typ.IsDecimal():
		return typ, maxPrecision, nil
	case len(w.Numbers) == 0 || len(w.Numbers) > 2:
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
