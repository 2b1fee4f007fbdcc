package engine_test

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"
)

// A modelValue is nil, int64, float64, string, bool, time.Time or failed.
type modelValue = any

// failed is the value of an overflow or a bad cast.
type failed struct{}

type modelRow map[string]modelValue

type kind string

const (
	intKind    kind = "int"
	stringKind kind = "string"
	floatKind  kind = "float" // in quarters, so that sums are exact in any order
	boolKind   kind = "bool"
	timeKind   kind = "time"
	ratioKind  kind = "ratio" // a float that may be rounded, so that nothing may depend on it
)

// A formula is an expression twice over: as a job file writes it, and as the model computes it.
type formula struct {
	text string
	kind kind
	eval func(modelRow) modelValue
}

type modelField struct {
	name string
	kind kind
	used *bool // of a source's field
}

func (f modelField) use() formula {
	if f.used != nil {
		*f.used = true
	}
	return formula{f.name, f.kind, func(r modelRow) modelValue { return r[f.name] }}
}

// lenient makes a formula that fails if an operand does.
func lenient(k kind, pattern string, apply func([]modelValue) modelValue, operands ...formula) formula {
	var texts []any
	for _, o := range operands {
		texts = append(texts, o.text)
	}
	return formula{fmt.Sprintf(pattern, texts...), k, func(r modelRow) modelValue {
		var values []modelValue
		for _, o := range operands {
			values = append(values, o.eval(r))
		}
		if slices.Contains(values, modelValue(failed{})) {
			return failed{}
		}
		return apply(values)
	}}
}

// strict makes a formula that is also null if an operand is.
func strict(k kind, pattern string, apply func([]modelValue) modelValue, operands ...formula) formula {
	return lenient(k, pattern, func(v []modelValue) modelValue {
		if slices.Contains(v, nil) {
			return nil
		}
		return apply(v)
	}, operands...)
}

func narrowInt(n *big.Int) modelValue {
	if !n.IsInt64() {
		return failed{}
	}
	return n.Int64()
}

func compareValues(a, b modelValue) int {
	switch a := a.(type) {
	case int64:
		return cmp.Compare(a, b.(int64))
	case float64:
		return cmp.Compare(a, b.(float64))
	case string:
		return cmp.Compare(a, b.(string))
	}
	return a.(time.Time).Compare(b.(time.Time))
}

func oneOf[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "choice") }

// rarely is true about once in n draws, and shrinks to false. rapid favours the ends of a range, so it takes the middle.
func rarely(t *rapid.T, n int) bool {
	return rapid.Uint64().Draw(t, "odds")*0x9e3779b97f4a7c15>>32%uint64(n) == 1
}

// A modelScope draws formulas over some fields.
type modelScope struct {
	*rapid.T
	zone      *time.Location
	fields    []modelField
	aggregate func(kind) formula // nil outside a report's results
	// safe forbids formulas that can fail. SQL leaves open whether "and", "or" and coalesce evaluate all their operands.
	safe bool
}

func (s modelScope) safely() modelScope {
	s.safe = true
	return s
}

func (s modelScope) fieldsOf(k kind) []modelField {
	return slices.DeleteFunc(slices.Clone(s.fields), func(f modelField) bool { return f.kind != k })
}

// ordered draws a kind that can be compared.
func (s modelScope) ordered() kind {
	if len(s.fieldsOf(timeKind)) > 0 && rarely(s.T, 6) {
		return timeKind
	}
	return oneOf(s.T, intKind, stringKind, floatKind)
}

func (s modelScope) anyKind() kind {
	if rarely(s.T, 6) {
		return boolKind
	}
	return s.ordered()
}

func (s modelScope) literal(k kind) formula {
	var v modelValue
	var text string
	switch k {
	case intKind:
		v = oneOf[int64](s.T, 2, 0, 1, 5)
		text = fmt.Sprint(v)
	case floatKind:
		v = oneOf(s.T, 0.5, 2.25)
		text = fmt.Sprint(v)
	case stringKind:
		v = oneOf(s.T, "a", "7", "")
		text = fmt.Sprintf("'%s'", v)
	case boolKind:
		v, text = true, "true"
	default:
		return s.leaf(k)
	}
	return formula{text, k, func(modelRow) modelValue { return v }}
}

func (s modelScope) leaf(k kind) formula {
	fields := s.fieldsOf(k)
	if s.aggregate != nil && k != boolKind && k != timeKind && (len(fields) == 0 || rarely(s.T, 3)) {
		return s.aggregate(k)
	}
	if len(fields) == 0 {
		return s.literal(k)
	}
	return oneOf(s.T, fields...).use()
}

func (s modelScope) operand(k kind, depth int) formula {
	if rapid.Bool().Draw(s.T, "field") {
		return s.formula(k, depth)
	}
	return s.literal(k)
}

func (s modelScope) formula(k kind, depth int) formula {
	if depth == 0 || k != boolKind && !rapid.Bool().Draw(s.T, "compound") {
		return s.leaf(k)
	}
	depth--
	if rarely(s.T, 8) {
		return s.choice(k, depth)
	}
	switch k {
	case intKind:
		return s.integer(depth)
	case boolKind:
		return s.condition(depth)
	case floatKind:
		return strict(k, "(%s - %s)", func(v []modelValue) modelValue { return v[0].(float64) - v[1].(float64) }, s.formula(k, depth), s.operand(k, depth))
	case timeKind:
		return strict(k, "date_trunc('day', %s)", func(v []modelValue) modelValue {
			start, _ := windowAround("1d", v[0].(time.Time), s.zone)
			return start
		}, s.formula(k, depth))
	}
	if rapid.Bool().Draw(s.T, "upper") {
		return strict(k, "upper(%s)", func(v []modelValue) modelValue { return strings.ToUpper(v[0].(string)) }, s.formula(k, depth))
	}
	return strict(k, "(%s || %s)", func(v []modelValue) modelValue { return v[0].(string) + v[1].(string) }, s.formula(k, depth), s.operand(k, depth))
}

func (s modelScope) choice(k kind, depth int) formula {
	if rapid.Bool().Draw(s.T, "coalesce") {
		return lenient(k, "coalesce(%s, %s)", func(v []modelValue) modelValue { return cmp.Or(v...) }, s.formula(k, depth), s.safely().operand(k, depth))
	}
	when, then, otherwise := s.formula(boolKind, depth), s.formula(k, depth), s.operand(k, depth)
	return formula{fmt.Sprintf("case when %s then %s else %s end", when.text, then.text, otherwise.text), k, func(r modelRow) modelValue {
		switch when.eval(r) {
		case failed{}:
			return failed{}
		case true:
			return then.eval(r)
		}
		return otherwise.eval(r)
	}}
}

func (s modelScope) integer(depth int) formula {
	operations := []string{"+", "*", "cast", "-", "%", "//", "try_cast", "length", "hour"}
	if s.safe {
		operations = operations[4:]
	}
	switch op := oneOf(s.T, operations...); op {
	case "cast", "try_cast":
		// A cast of a constant could be refused when the job is loaded.
		if texts := s.fieldsOf(stringKind); len(texts) > 0 {
			return strict(intKind, op+"(%s as int)", func(v []modelValue) modelValue {
				if n, err := strconv.ParseInt(v[0].(string), 10, 64); err == nil {
					return n
				}
				return map[string]modelValue{"cast": failed{}}[op]
			}, oneOf(s.T, texts...).use())
		}
	case "length":
		return strict(intKind, "length(%s)", func(v []modelValue) modelValue { return int64(utf8.RuneCountInString(v[0].(string))) }, s.formula(stringKind, depth))
	case "hour":
		if len(s.fieldsOf(timeKind)) > 0 {
			return strict(intKind, "hour(%s)", func(v []modelValue) modelValue { return int64(v[0].(time.Time).In(s.zone).Hour()) }, s.formula(timeKind, depth))
		}
	case "%", "//":
		return arithmetic(op, s.formula(intKind, depth), s.literal(intKind))
	default:
		return arithmetic(op, s.formula(intKind, depth), s.operand(intKind, depth))
	}
	return s.leaf(intKind)
}

func arithmetic(op string, left, right formula) formula {
	apply := map[string]func(z, a, b *big.Int) *big.Int{
		"+": (*big.Int).Add, "-": (*big.Int).Sub, "*": (*big.Int).Mul, "//": (*big.Int).Quo, "%": (*big.Int).Rem,
	}[op]
	return strict(intKind, "(%s "+strings.ReplaceAll(op, "%", "%%")+" %s)", func(v []modelValue) modelValue {
		if v[1] == int64(0) && (op == "//" || op == "%") {
			return nil
		}
		return narrowInt(apply(new(big.Int), big.NewInt(v[0].(int64)), big.NewInt(v[1].(int64))))
	}, left, right)
}

func (s modelScope) ratio() formula {
	return strict(ratioKind, "%s / %s", func(v []modelValue) modelValue {
		if v[1] == int64(0) {
			return nil
		}
		return float64(v[0].(int64)) / float64(v[1].(int64))
	}, s.leaf(intKind), s.leaf(intKind))
}

func (s modelScope) condition(depth int) formula {
	switch op := oneOf(s.T, "<>", "<", "or", ">=", "and", "is not null", "not", "=", "field"); op {
	case "field":
		return s.leaf(boolKind)
	case "not":
		return strict(boolKind, "(not %s)", func(v []modelValue) modelValue { return v[0] == false }, s.formula(boolKind, depth))
	case "is not null":
		return lenient(boolKind, "(%s is not null)", func(v []modelValue) modelValue { return v[0] != nil }, s.formula(s.anyKind(), depth))
	case "and", "or":
		return lenient(boolKind, "(%s "+op+" %s)", func(v []modelValue) modelValue {
			if decisive := modelValue(op == "or"); slices.Contains(v, decisive) {
				return decisive
			} else if slices.Contains(v, nil) {
				return nil
			}
			return v[0]
		}, s.safely().formula(boolKind, depth), s.safely().formula(boolKind, depth))
	default:
		k := s.ordered()
		return strict(boolKind, "(%s "+op+" %s)", func(v []modelValue) modelValue {
			order := compareValues(v[0], v[1])
			return map[string]bool{"<>": order != 0, "<": order < 0, ">=": order >= 0, "=": order == 0}[op]
		}, s.formula(k, depth), s.operand(k, depth))
	}
}
