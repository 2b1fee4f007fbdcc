package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/weir/weir/internal/data/vec"
)

// A writtenType is the target of a cast, as the text has it.
type writtenType struct {
	name    string
	numbers []string // in parentheses after the name
	lists   int      // how many times it is made a list
}

// castType parses a type such as int, decimal(10, 2), list(string) or varchar[].
func (p *parser) castType() (t writtenType) {
	for p.accept("list", "(") {
		t.lists++
	}
	if p.next().kind != wordToken {
		p.expected("a type")
	}
	if t.name = p.take().value; t.name == "double" {
		p.accept("precision")
	}
	if (t.name == "decimal" || t.name == "numeric") && p.accept("(") {
		for more := true; more; more = p.accept(",") {
			if p.next().kind != numberToken {
				p.expected("a number of digits")
			}
			t.numbers = append(t.numbers, p.take().value)
		}
		p.expect(")")
	}
	for range t.lists {
		p.expect(")")
	}
	for p.accept("[", "]") {
		t.lists++
	}
	return t
}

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

// resolve returns the type, or that of a list's elements, and the most digits that a decimal may have.
func (w writtenType) resolve() (typ vec.Type, precision int, err error) {
	types := typeNames()
	typ, known := types[w.name]
	switch {
	case !known:
		hint := didYouMean(w.name, slices.Sorted(maps.Keys(types)))
		if hint == "" {
			hint = "; the types are string, int, float, decimal(S), bool, time and list(TYPE)"
		}
		return 0, 0, fmt.Errorf("unknown type %q%s", shorten(w.name), hint)
	case w.lists > 1:
		return 0, 0, errors.New("a list cannot hold lists")
	case !typ.IsDecimal():
		return typ, maxPrecision, nil
	case len(w.numbers) == 0 || len(w.numbers) > 2:
		return 0, 0, errors.New("a decimal names its fraction digits: write decimal(2), or decimal(10, 2) for 10 digits in all")
	}
	scale, err := strconv.Atoi(w.numbers[len(w.numbers)-1])
	if err != nil || scale > vec.MaxScale {
		return 0, 0, fmt.Errorf("a decimal has from 0 to %d fraction digits", vec.MaxScale)
	}
	if len(w.numbers) == 1 {
		return vec.Decimal(scale), maxPrecision, nil
	}
	if precision, err = strconv.Atoi(w.numbers[0]); err != nil || precision < max(scale, 1) || precision > maxPrecision {
		return 0, 0, fmt.Errorf("a decimal with %d fraction digits has from %d to %d digits in all", scale, max(scale, 1), maxPrecision)
	}
	return vec.Decimal(scale), precision, nil
}
