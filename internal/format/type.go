package format

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/suggest"
)

// ParseType reads a field's type as a job file writes it.
func ParseType(name string) (vec.Type, error) {
	base, inside, _ := strings.Cut(name, "(")
	inside, closed := strings.CutSuffix(inside, ")")
	switch inside = strings.TrimSpace(inside); strings.TrimSpace(base) {
	case "decimal":
		scale, err := strconv.Atoi(inside)
		if err != nil || !closed || scale < 0 || scale > vec.MaxScale {
			return vec.Null, fmt.Errorf("a decimal is written with its fraction digits alone, from 0 to %d, as in decimal(2)", vec.MaxScale)
		}
		return vec.Decimal(scale), nil
	case "list":
		if !closed || inside == "" {
			return vec.Null, errors.New("a list is written with the type of its items, as in list(string)")
		}
		if strings.HasPrefix(inside, "list") {
			return vec.Null, errors.New("a list cannot hold lists; list(json) keeps each inner one as JSON")
		}
		item, err := ParseType(inside)
		if err != nil {
			return vec.Null, err
		}
		return vec.List(item), nil
	}
	var known []string
	for _, t := range []vec.Type{vec.String, vec.Int, vec.Float, vec.Bool, vec.Time, vec.Date, vec.JSON} {
		if name == t.String() {
			return t, nil
		}
		known = append(known, t.String())
	}
	if meant, ok := suggest.Closest(name, known); ok {
		return vec.Null, fmt.Errorf("unknown type %q; did you mean %q?", name, meant)
	}
	return vec.Null, fmt.Errorf("unknown type %q; expected one of: %s, decimal(S), list(TYPE)", name, strings.Join(known, ", "))
}
